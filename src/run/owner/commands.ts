// Delivers a cancel, a steer, an event or a response to a stored run. It goes to the session if the run is here, to the
// owner if that is another process, and otherwise this process claims the run.
import { startDeadline, unlessAborted } from '../../define/abort.js';
import { keepTrying } from '../../define/patience.js';
import { isUnowned } from '../../store/claims.js';
import { isEnded } from '../../store/steps.js';
import { hasCode, type RunSummary, type Store, StoreError } from '../../store/store.js';
import { isRunWithdrawn } from '../../store/thread/withdrawal.js';
import { type Command, isRefusal } from '../command.js';
import { MismatchError } from '../resume/compatible.js';
import { Peers } from '../shared/peers.js';
import type { Reopening } from '../shared/shared-runs.js';
import { closeStored } from './close-stored.js';
import type { HeldRun, Means, Runs } from './runs.js';

/** How long a command is tried. This is longer than a store takes to give up on an owner that has frozen. */
const PATIENCE_MS = 45_000;
/** A cancel or a denial waits this long for its `deps`, and then goes ahead without them. */
const DEPS_MS = 5_000;

/** Called when the command reaches a session in this process, just before that session is given it. */
type OnReach = (held: HeldRun) => void;

export class Commands {
  readonly peers: Peers;
  readonly #store: Store;
  readonly #runs: Runs;

  constructor(store: Store, runs: Runs) {
    this.#store = store;
    this.#runs = runs;
    this.peers = new Peers(store, (id) => {
      const held = runs.findHeld(id);
      const obey = (command: Command): Promise<boolean | undefined> =>
        runs.inTurn(id, async () =>
          runs.findHeld(id) === held && held?.run.isHere ? this.#obey(held, command) : undefined,
        );
      return held?.run.isHere ? { broadcaster: held.broadcaster, obey } : undefined;
    });
  }

  /**
   * Delivers a command. Resolves to true once it is in the store, where a crash can't lose it, or to false if it came
   * too late. A steer must already have passed the loop's `redact`.
   */
  async send(id: string, command: Command, source: Means | Reopening, onReach?: OnReach): Promise<boolean> {
    const attempt = async (): Promise<boolean | undefined> =>
      (await this.#sendHere(id, command, source, onReach)) ?? this.peers.ask(id, command);
    const taken = await keepTrying(attempt, PATIENCE_MS);
    if (taken === undefined)
      throw new StoreError(`The process that owns the run "${id}" doesn't answer.`, { code: 'owned' });
    return taken;
  }

  /** Cancels the run, and resolves once it has ended. */
  async end(id: string, reopening: Reopening): Promise<void> {
    await keepTrying(async () => {
      let ending: Promise<unknown> | undefined;
      // The cancel is sent again on each try, in case the run's owner has died before the end.
      await this.send(id, { type: 'cancel', id: '' }, reopening, ({ session }) => {
        ending = session.result;
      });
      await ending;
      const summary = await this.#store.readSummary(id);
      return !summary || isEnded(summary.status) || undefined;
    });
  }

  /**
   * Applies the command in this process, claiming the run if nobody owns it. Returns undefined if another process does.
   */
  async #sendHere(
    id: string,
    command: Command,
    source: Means | Reopening,
    onReach?: OnReach,
  ): Promise<boolean | undefined> {
    const atWork = this.#runs.findHeld(id);
    if (atWork?.run.isHere) await atWork.session.started.then(() => atWork.journal.commit());
    const summary = await this.#store.readSummary(id);
    if (summary?.commands?.includes(command.id)) return true;
    if (!summary || isEnded(summary.status)) return command.type === 'cancel';
    if (command.type === 'respond' && !summary.waits?.some(({ waitId }) => waitId === command.waitId)) return false;
    if (command.type !== 'cancel' && (await isRunWithdrawn(this.#store, summary))) return false;
    if (!this.#runs.findHeld(id) && !(await isUnowned(this.#store, id))) return undefined;

    const isAsItIs = this.#runs.findHeld(id)?.run.isHere && command.type !== 'respond';
    const means = 'loop' in source ? source : isAsItIs ? undefined : await this.#gatherMeans(summary, command, source);
    try {
      return await this.#runs.inTurn(id, () => this.#takeAndObey(id, command, means, onReach));
    } catch (thrown) {
      if (hasCode(thrown, 'owned')) return undefined;
      throw thrown;
    }
  }

  async #takeAndObey(
    id: string,
    command: Command,
    means: Means | undefined,
    onReach?: OnReach,
  ): Promise<boolean | undefined> {
    let held = this.#runs.findHeld(id);
    if (!held?.run.isHere) {
      this.#runs.refuseIfDraining();
      const mayReclaim = held && (means?.handle ?? held.run) === held.run;
      if (!(mayReclaim && (await held?.run.reclaim()))) {
        if (means) await this.#runs.open(id, means, command);
        else if (isRefusal(command)) return closeStored(this.#store, id).then(() => true);
        held = this.#runs.findHeld(id);
      }
    }
    // The run has just ended or moved to another process, which the next try will see in the store.
    if (!held?.run.isHere) return undefined;
    onReach?.(held);
    // A request that answers a wait may bring new deps. A command through a handle brings none, since the run has the
    // handle's already.
    const deps = command.type === 'respond' && !means?.handle ? means?.live.deps : undefined;
    return this.#obey(held, command, deps);
  }

  async #obey(
    { run, session, journal, resources, isStranded }: HeldRun,
    command: Command,
    deps?: unknown,
  ): Promise<boolean | undefined> {
    if (journal.hasApplied(command.id)) return journal.commit().then(() => true);
    const earlierDeps = resources.deps;
    let isTaken = false;
    try {
      if (deps !== undefined) resources.deps = deps;
      if (isStranded) isTaken = isRefusal(command) && (await session.obey({ type: 'cancel', id: command.id }));
      else isTaken = await session.obey(command);
      // A refusal waits for the store too, since a crash would undo the steps that made the command too late.
      await journal.commit();
      // A session that has just been dropped refuses everything, so the next try asks the store.
      return !isTaken && session.isOver ? undefined : isTaken;
    } catch (thrown) {
      // The session was dropped before it had stored the command, so the next try sends that to whoever has the run
      // now.
      if (session.isOver && !journal.hasApplied(command.id)) return undefined;
      throw thrown;
    } finally {
      if (!isTaken) resources.deps = earlierDeps;
      if (!isTaken) await run.releaseIfParked();
    }
  }

  /**
   * Finds the loop and the deps with which to open a stored run. Returns undefined for a cancel or a denial whose loop
   * is unknown here.
   */
  async #gatherMeans(summary: RunSummary, command: Command, reopening: Reopening): Promise<Means | undefined> {
    const { id, loop: name } = summary;
    const served = reopening.loops.find((loop) => loop.name === name);
    if (!isRefusal(command)) {
      if (!served) throw new MismatchError(`The run "${id}" is of the loop "${name}", which isn't among "loops".`);
      return { loop: served, live: { deps: await reopening.deps(summary) }, reopening };
    }
    const loop = served ?? this.#runs.loops.get(name);
    const timer = startDeadline(DEPS_MS, '"deps"');
    const deps = await unlessAborted(() => loop && reopening.deps(summary), timer.signal)
      .catch((thrown: unknown) => void reopening.onError(thrown, summary))
      .finally(timer.clear);
    return loop && { loop, live: { deps }, reopening };
  }
}
