// What a runtime with a store does with runs by their id, whichever process has them.
import type { Observable } from 'rxjs';
import type { AnyLoop } from '../../define/context.js';
import { getLoopSpec } from '../../define/loop.js';
import { createKeyedQueue, keepTrying } from '../../define/patience.js';
import { redactSaid } from '../../define/secrets/taken.js';
import type { WaitResponse } from '../../states/work/perform.js';
import { type Checkpoint, readStanding } from '../../store/steps.js';
import { hasCode, noSuchRun, type RunSummary, readLatest, type Store } from '../../store/store.js';
import { type Command, withId } from '../command.js';
import { cancelOnAbort, type Launched } from '../launch.js';
import type { LiveOptions, RunOptions } from '../options.js';
import { checkSameLoop } from '../resume/compatible.js';
import type { Run } from '../run.js';
import { checkResponse, noSuchWait } from '../session/waits.js';
import type { Peers } from '../shared/peers.js';
import { Relay, type RunListener } from '../shared/relay.js';
import type { Reopening, SharedRuns } from '../shared/shared-runs.js';
import { Commands } from './commands.js';
import { Recovery } from './recovery.js';
import type { Runs, Services } from './runs.js';

const RIVAL_START_MS = 5_000;

type Start = (loop: AnyLoop, input: string, options: RunOptions, reopening: Reopening) => Launched;

export class StoredRuns implements SharedRuns, Services {
  readonly store: Store;
  readonly peers: Peers;
  readonly recovery: Recovery;
  readonly #runs: Runs;
  readonly #commands: Commands;
  readonly #start: Start;
  readonly #startInTurn = createKeyedQueue();

  constructor(store: Store, runs: Runs, start: Start) {
    this.store = store;
    this.recovery = new Recovery(store, runs);
    this.#runs = runs;
    this.#commands = new Commands(store, runs);
    this.#start = start;
    this.peers = this.#commands.peers;
  }

  get drained$(): Observable<void> {
    return this.#runs.drained$;
  }

  readonly send: Services['send'] = (id, order, means) => this.#commands.send(id, withId(order), means);

  readonly wake: Services['wake'] = (id, means) => this.recovery.wake(id, means);

  start(
    loop: AnyLoop,
    input: string,
    options: RunOptions & { readonly id: string },
    reopening: Reopening,
  ): Promise<void> {
    const { id } = options;
    return this.#startInTurn(id, async () => {
      if (await this.store.readSummary(id)) return;
      const { session, journal } = this.#start(loop, input, options, reopening);
      try {
        await session.started;
        await journal?.commit();
      } catch (thrown) {
        // Another process may have been sent the same message at the same time.
        const find = async (): Promise<RunSummary | undefined> => this.store.readSummary(id);
        if (!(await keepTrying(find, hasCode(thrown, 'owned') ? RIVAL_START_MS : -1))) throw thrown;
      }
    });
  }

  follow(id: string, listener: RunListener, reopening: Reopening): () => void {
    let hasFailed = false;
    // The relay keeps trying to take the run over, so only the first failure is reported.
    const onError: Reopening['onError'] = (...report) => {
      if (!hasFailed) reopening.onError(...report);
      hasFailed = true;
    };
    const takeOver = (summary: RunSummary): Promise<unknown> => this.takeOver(summary, { ...reopening, onError });
    return new Relay({ store: this.store, peers: this.peers, id, listener, takeOver }).stop;
  }

  async control(id: string, command: Command, reopening: Reopening): Promise<boolean> {
    if (command.type !== 'steer') return this.#commands.send(id, command, reopening);
    const name = (await this.store.readSummary(id))?.loop;
    const loop = reopening.loops.find((served) => served.name === name) ?? this.#runs.loops.get(name ?? '');
    return (
      loop !== undefined &&
      this.#commands.send(id, { ...command, ...redactSaid(command.text, getLoopSpec(loop).redact) }, reopening)
    );
  }

  takeOver(summary: RunSummary, reopening: Reopening): Promise<Run | undefined> {
    return this.recovery.takeOver(summary, reopening);
  }

  end(id: string, reopening: Reopening): Promise<void> {
    return this.#commands.end(id, reopening);
  }

  /** Answers a wait, and returns a handle on the run whose events begin with that answer. */
  async respond(loop: AnyLoop, runId: string, waitId: string, response: WaitResponse, live: LiveOptions): Promise<Run> {
    const summary = await this.#findRoot(runId);
    const { id } = summary;
    checkSameLoop(getLoopSpec(loop), { run: summary });
    const wait = summary.waits?.find((open) => open.waitId === waitId);
    const command = withId({ type: 'respond', waitId, response: wait ? checkResponse(wait, response) : response });
    let reached: { readonly run: Run; readonly releaseEvents: () => void } | undefined;
    try {
      const isTaken = await this.#commands.send(
        id,
        command,
        { loop, live: { ...live, signal: undefined } },
        ({ run, session }) => {
          reached?.releaseEvents();
          reached = { run, releaseEvents: run.holdEvents() };
          // The signal is attached in a microtask, after the session has been given the answer.
          queueMicrotask(
            () =>
              session.waits.findUnanswered(waitId) || cancelOnAbort(run, session, live.signal, { untilParked: true }),
          );
        },
      );
      // If the caller's signal has cancelled the run before the answer applied, the run's result says so, and this is
      // no error.
      if (!isTaken && !(reached && live.signal?.aborted)) throw noSuchWait(waitId);
      return reached?.run ?? (await this.#followElsewhere(id, loop, live));
    } finally {
      reached?.releaseEvents();
    }
  }

  async #followElsewhere(id: string, loop: AnyLoop, live: LiveOptions): Promise<Run> {
    const stored = await readLatest(this.store, id);
    if (!stored) throw noSuchRun(id);
    const { base = 0, startedAt, waits } = stored.summary;
    const { context } = readStanding(stored.steps)[0] as Checkpoint;
    const handle = this.#runs.createHandle(context, { loop, live: { ...live, signal: undefined } });
    return handle.follow({ index: base + stored.steps.length, base, startedAt }, waits);
  }

  /** Finds the root of a run. The id may be that of a child that waits, which starts with its root's id. */
  async #findRoot(runId: string): Promise<RunSummary> {
    const held = this.#runs.findHeld(runId);
    await held?.session.started.then(() => held.journal.commit());
    const summary = await this.store.readSummary(runId);
    if (summary) return summary;
    const parentId = runId.replace(/\.\d+$/, '');
    if (parentId === runId) throw noSuchRun(runId);
    return this.#findRoot(parentId);
  }
}
