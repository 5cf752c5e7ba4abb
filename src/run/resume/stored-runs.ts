// Going on with stored runs: resume, respond and fork.
import type { AnyLoop } from '../../define/context.js';
import { loopSpecOf } from '../../define/loop.js';
import type { WaitResponse } from '../../states/work/perform.js';
import type { Checkpoint } from '../../store/steps.js';
import { isEnded, nextSeqOf, standingOf } from '../../store/steps.js';
import { claimRun, noSuchRun, type Store, type StoredRun, StoreError } from '../../store/store.js';
import { HOSTING, type Hosted } from '../hosting.js';
import { Journal } from '../journal.js';
import type { Launch, Launched, Launcher } from '../launch.js';
import type { LiveOptions } from '../options.js';
import type { Run } from '../run.js';
import { checkResponse, noSuchWait } from '../session/waits.js';
import { checkSameLoop } from './compatible.js';
import { type ForkPoint, forkAt } from './fork.js';
import { launchFrom, namingAttachments } from './stored-launch.js';

/** Parked runs past this many are let go. They are in the store, so they can still be answered. */
const MAX_PARKED = 1_000;

export class StoredRuns {
  readonly #store: Store | undefined;
  readonly #launcher: Launcher;
  readonly #live = new Map<string, Launched>();
  readonly #parked = new Set<Launched>();
  /** Openings of one run go one at a time, so that two answers at once both arrive. */
  readonly #opening = new Map<string, Promise<unknown>>();

  constructor(store: Store | undefined, launcher: Launcher) {
    this.#store = store;
    this.#launcher = launcher;
  }

  launch(launch: Launch): Launched {
    if (!this.#store) return this.#launcher.launch(launch);
    const launched = this.#launcher.launch({
      journal: new Journal(this.#store),
      ...launch,
      root: namingAttachments(launch),
    });
    const { id } = launched.run;
    if (!this.#live.has(id)) this.#live.set(id, launched);
    launched.session.publisher.watchers.push({
      checkpoint: () => void this.#parked.delete(launched),
      parked: () => {
        const [oldest] = this.#parked.add(launched);
        if (this.#parked.size > MAX_PARKED) oldest?.run.detach();
      },
      end: () => {
        this.#parked.delete(launched);
        if (this.#live.get(id) === launched) this.#live.delete(id);
      },
    });
    return launched;
  }

  async resume(loop: AnyLoop, id: string, live: LiveOptions & Hosted): Promise<Run> {
    const saved = live[HOSTING]?.saved;
    if (saved && !this.#store) {
      if (!saved.steps) throw noSuchRun(id);
      const { checkpoints, seq } = saved.steps;
      return this.launch({ ...(await launchFrom(loop, this.#launcher.guards, checkpoints, live, this.#store)), seq })
        .run;
    }
    return this.#inTurn(id, async () => {
      const here = this.#live.get(id);
      if (here?.session.isParked) await letGo(here);
      return this.#open(loop, id, live);
    });
  }

  async respond(loop: AnyLoop, runId: string, waitId: string, response: WaitResponse, live: LiveOptions): Promise<Run> {
    const id = await this.#rootIdOf(runId);
    return this.#inTurn(id, async () => {
      const here = this.#live.get(id);
      if (here) checkSameLoop(loopSpecOf(loop), here.run.actor.getSnapshot().context);
      if (here && (await here.journal?.reclaim(id))) return this.#respondHere(here, waitId, response, live);
      if (here) await letGo(here);
      const run = await this.#open(loop, id, live, (standing) => {
        const wait = standing.find(({ context }) => context.wait?.waitId === waitId)?.context.wait;
        if (!wait) throw noSuchWait(waitId);
        checkResponse(wait, response);
      });
      run.respond(waitId, response);
      return run;
    });
  }

  async fork(
    loop: AnyLoop,
    source: string | StoredRun,
    point: ForkPoint<object>,
    id: string,
    live: LiveOptions,
  ): Promise<Run> {
    const stored = typeof source === 'string' ? await this.#read(source) : source;
    const launch = await launchFrom(loop, this.#launcher.guards, forkAt(stored, point, id), live, this.#store);
    if (!this.#store) return this.launch(launch).run;
    // The whole tree is stored first. A child with no step would start again from its beginning after a crash.
    const journal = new Journal(this.#store);
    try {
      await Promise.all(
        launch.checkpoints.map((checkpoint) => journal.checkpoint({ ...checkpoint, cause: 'run.restored' })),
      );
    } catch (thrown) {
      await journal.end().catch(() => {});
      throw thrown;
    }
    return this.launch({ ...launch, journal }).run;
  }

  async #respondHere(
    here: Launched,
    waitId: string,
    response: WaitResponse,
    { deps, signal }: LiveOptions,
  ): Promise<Run> {
    try {
      here.run.respond(waitId, response);
    } catch (thrown) {
      if (here.session.isParked) await here.journal?.release();
      throw thrown;
    }
    if (deps !== undefined) here.resources.deps = deps;
    if (signal?.aborted) here.run.cancel();
    signal?.addEventListener('abort', here.run.cancel);
    void here.run.result.then(() => signal?.removeEventListener('abort', here.run.cancel));
    return here.run;
  }

  async #open(
    loop: AnyLoop,
    id: string,
    live: LiveOptions,
    check?: (standing: readonly Checkpoint[]) => void,
  ): Promise<Run> {
    const store = this.#needStore();
    const lease = await claimRun(store, id);
    try {
      const stored = await this.#read(id);
      const standing = standingOf(stored.steps);
      const { context } = standing[0] as Checkpoint;
      checkSameLoop(loopSpecOf(loop), context);
      check?.(standing);
      const seq = nextSeqOf(stored.steps);
      if (!isEnded(stored.summary.status)) {
        return this.launch({
          ...(await launchFrom(loop, this.#launcher.guards, standing, live, this.#store)),
          seq,
          journal: new Journal(store, { stored, standing, lease }),
        }).run;
      }
      await lease.release();
      return this.#launcher.launch({ loop, root: context, checkpoints: standing, live, seq, ended: true }).run;
    } catch (thrown) {
      await lease.release();
      throw thrown;
    }
  }

  /** A wait's event carries the id of the child that waits, which starts with its root's. */
  async #rootIdOf(runId: string): Promise<string> {
    const parentId = runId.replace(/\.\d+$/, '');
    if (parentId === runId || this.#live.has(runId) || (await this.#needStore().readSummary(runId))) return runId;
    return this.#rootIdOf(parentId);
  }

  async #read(id: string): Promise<StoredRun> {
    const stored = await this.#needStore().read(id);
    if (!stored) throw noSuchRun(id);
    return stored;
  }

  #needStore(): Store {
    if (!this.#store) throw new StoreError('This needs stored runs. Give createRuntime a "store".');
    return this.#store;
  }

  #inTurn(id: string, open: () => Promise<Run>): Promise<Run> {
    const opened = (this.#opening.get(id) ?? Promise.resolve()).then(open);
    const done: Promise<unknown> = opened
      .catch(() => {})
      .then(() => this.#opening.get(id) === done && this.#opening.delete(id));
    this.#opening.set(id, done);
    return opened;
  }
}

async function letGo({ run }: Launched): Promise<void> {
  run.detach();
  await run.result;
}
