// Stored runs by their id, whichever process has them.
import { sleep } from '../../define/abort.js';
import { checkConfig, is } from '../../define/checks.js';
import type { AnyLoop, Awaitable } from '../../define/context.js';
import type { WaitResponse } from '../../states/work/perform.js';
import { randomId } from '../../states/work/run-start.js';
import { isEnded } from '../../store/steps.js';
import { isBeingRun, type RunSummary, type Store, StoreError } from '../../store/store.js';
import type { LiveOptions, RunOptions } from '../options.js';
import type { Run } from '../run.js';
import { Follower, isUnowned, type RunListener } from './follower.js';
import { type Control, committed, type Held, type Peers } from './peers.js';

/** Longer than a store takes to give up on an owner that has frozen. */
const PATIENCE_MS = 45_000;
const RIVAL_START_MS = 5_000;
const PAUSE_MS = 25;

export interface RecoverOptions {
  /** Gives the `deps` of a run that this process is about to go on with. A handler's runs have their user's id in `meta.owner`. */
  deps?(summary: RunSummary): Awaitable<unknown>;
  /** Told of a run that couldn't go on, which stops no other. `console.error` unless set. */
  onError?(error: unknown, summary: RunSummary): void;
}

/** What this process needs to go on with a stored run. */
export interface Reopening extends Required<RecoverOptions> {
  readonly loops: readonly AnyLoop[];
}

/** What `createHandler` asks of a runtime. The runs are those of threads, and any process may own them. */
export interface SharedRuns {
  readonly store: Store;
  /** Resolves once the run is stored. If one of that id is stored already, it starts nothing. */
  start(loop: AnyLoop, input: string, options: RunOptions & { readonly id: string }): Promise<void>;
  /** Gives the function that stops following. */
  follow(id: string, listener: RunListener, reopening: Reopening): () => void;
  /** True once the command is stored. False if it came too late; it rejects if the run refused an answer. */
  control(id: string, control: Control, reopening: Reopening): Promise<boolean>;
  /** Goes on with the run if its owner has died, or its deadline has passed. */
  takeOver(summary: RunSummary, reopening: Reopening): Promise<unknown>;
}

interface LocalRuns {
  run(loop: AnyLoop, input: string, options: RunOptions): Run;
  resume(loop: AnyLoop, id: string, live: LiveOptions): Promise<Run>;
  respond(loop: AnyLoop, id: string, waitId: string, response: WaitResponse, live: LiveOptions): Promise<Run>;
}

export class StoreSharedRuns implements SharedRuns {
  readonly store: Store;
  readonly #peers: Peers;
  readonly #local: LocalRuns;
  readonly #starting = new Map<string, Promise<void>>();

  constructor(store: Store, peers: Peers, local: LocalRuns) {
    this.store = store;
    this.#peers = peers;
    this.#local = local;
  }

  start(loop: AnyLoop, input: string, options: RunOptions & { readonly id: string }): Promise<void> {
    const { id } = options;
    const started =
      this.#starting.get(id) ?? this.#start(loop, input, options).finally(() => this.#starting.delete(id));
    this.#starting.set(id, started);
    return started;
  }

  follow(id: string, listener: RunListener, reopening: Reopening): () => void {
    let hasFailed = false;
    // A follower keeps trying, and one report is enough.
    const onError: Reopening['onError'] = (...report) => {
      if (!hasFailed) reopening.onError(...report);
      hasFailed = true;
    };
    const takeOver = (summary: RunSummary): Promise<unknown> => this.takeOver(summary, { ...reopening, onError });
    return new Follower({ store: this.store, peers: this.#peers, id, listener, takeOver }).stop;
  }

  async control(id: string, control: Control, reopening: Reopening): Promise<boolean> {
    const commandId = randomId(12);
    for (const giveUpAt = Date.now() + PATIENCE_MS; Date.now() < giveUpAt; ) {
      const summary = await this.store.readSummary(id);
      if (!summary || isEnded(summary.status)) return control.type === 'cancel';
      if (control.type === 'respond' && !summary.waits?.some(({ waitId }) => waitId === control.waitId)) return false;
      const taken =
        (await unlessOwned(id, this.#controlHere(summary, control, reopening))) ??
        (await this.#peers.ask(id, commandId, control));
      if (taken !== undefined) return taken;
    }
    throw new StoreError(`The process that owns the run "${id}" doesn't answer.`);
  }

  async takeOver(summary: RunSummary, reopening: Reopening): Promise<Run | undefined> {
    const { id } = summary;
    const loop = reopening.loops.find(({ name }) => name === summary.loop);
    try {
      if (!loop || !needsOwner(summary) || this.#peers.held(id)?.isAtWork || !(await isUnowned(this.store, id))) return;
      // Its owner may have let it go in good order since that summary was read.
      const latest = await this.store.readSummary(id);
      if (!latest || !needsOwner(latest)) return;
      return await unlessOwned(id, this.#local.resume(loop, id, { deps: await reopening.deps(latest) }));
    } catch (thrown) {
      reopening.onError(thrown, summary);
      return undefined;
    }
  }

  async recover(loops: readonly AnyLoop[], options: RecoverOptions): Promise<Run[]> {
    checkConfig('runtime.recover', { ...options, loops }, { loops: is.list, deps: is.function, onError: is.function }, [
      'loops',
    ]);
    const reopening = { loops, deps: options.deps ?? (() => undefined), onError: options.onError ?? report };
    const found = [
      ...(await this.store.list({ status: 'running' })),
      ...(await this.store.list({ dueBy: Date.now() })),
    ];
    const runs: Run[] = [];
    // The earliest first, so that a thread's runs keep their order.
    for (const summary of new Map(found.reverse().map((one) => [one.id, one])).values()) {
      const run = await this.takeOver(summary, reopening);
      if (run) runs.push(run);
    }
    return runs;
  }

  async #start(loop: AnyLoop, input: string, options: RunOptions & { readonly id: string }): Promise<void> {
    const { id } = options;
    if (await this.store.readSummary(id)) return;
    this.#local.run(loop, input, options);
    try {
      await committed((this.#peers.held(id) as Held).journal);
    } catch (thrown) {
      // Another process may have been sent the same message at the same time.
      for (const giveUpAt = Date.now() + RIVAL_START_MS; !(await this.store.readSummary(id)); await sleep(PAUSE_MS))
        if (!isBeingRun(thrown, id) || Date.now() > giveUpAt) throw thrown;
    }
  }

  /** Nothing if another process is at work on the run. */
  async #controlHere(summary: RunSummary, control: Control, reopening: Reopening): Promise<boolean | undefined> {
    const { id } = summary;
    const held = this.#peers.held(id);
    if (held?.isAtWork) return this.#peers.obey(held, control);
    if (!(await isUnowned(this.store, id))) return undefined;
    const loop = reopening.loops.find(({ name }) => name === summary.loop);
    if (!loop) throw new StoreError(`The run "${id}" is of the loop "${summary.loop}", which isn't among "loops".`);
    // A job of a run that is parked here is at work here.
    if (control.type !== 'respond' && held && (await held.journal.reclaim(id))) return this.#peers.obey(held, control);
    const live = { deps: await reopening.deps(summary) };
    if (control.type === 'respond') {
      const { waitId, response } = control;
      await this.#local.respond(loop, id, waitId, response, live);
      return true;
    }
    await this.#local.resume(loop, id, live);
    const resumed = this.#peers.held(id);
    return resumed ? this.#peers.obey(resumed, control) : control.type === 'cancel';
  }
}

function report(error: unknown, { id }: RunSummary): void {
  console.error(`loopchart: the run "${id}" could not be recovered.`, error);
}

function needsOwner({ status, temporal, deadline = Number.POSITIVE_INFINITY }: RunSummary): boolean {
  return !temporal && (status === 'running' || (status === 'waiting' && deadline <= Date.now()));
}

/** Nothing if another process got the run first. */
function unlessOwned<Result>(id: string, work: Promise<Result>): Promise<Result | undefined> {
  return work.catch((thrown: unknown) => (isBeingRun(thrown, id) ? undefined : Promise.reject(thrown)));
}
