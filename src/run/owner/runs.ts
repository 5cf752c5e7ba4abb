// The one registry of a runtime's live runs. It starts them, and opens those that are stored.
import { AsyncSubject } from 'rxjs';
import { lru } from 'tiny-lru';
import { createContext } from '../../../machines/loop/context.js';
import { startDeadline, waitForAbort } from '../../define/abort.js';
import type { AnyLoop } from '../../define/context.js';
import { getLoopSpec } from '../../define/loop.js';
import { createKeyedQueue } from '../../define/patience.js';
import { claimRun } from '../../store/claims.js';
import { type Checkpoint, findNextSeq, isEnded, readStanding } from '../../store/steps.js';
import { noSuchRun, readLatest, type Store, StoreError } from '../../store/store.js';
import type { Order } from '../command.js';
import type { Hosted } from '../hosting.js';
import { Journal } from '../journal.js';
import type { Launch, Launched, Launcher, Neighbours } from '../launch.js';
import type { LiveOptions } from '../options.js';
import { checkSameLoop, MismatchError } from '../resume/compatible.js';
import { prepareForOrder, recordAttachmentNames } from '../resume/stored-launch.js';
import type { Run } from '../run.js';
import type { Broadcaster } from '../shared/broadcaster.js';
import type { Peers } from '../shared/peers.js';
import type { Reopening } from '../shared/shared-runs.js';
import { type HandleHost, RunHandle } from './run-handle.js';

/**
 * Past this many waiting runs, the oldest lose their sessions. They are in the store, so they can still be answered.
 */
const MAX_IDLE = 1_000;
/**
 * A run outside a thread listens for other processes' commands only after this long, since most such runs are over
 * sooner. A sender that isn't heard asks again.
 */
const LISTEN_AFTER_MS = 50;

/** A run that has a session in this process. */
export type Live = Launched & { readonly loop: AnyLoop; readonly thread: string | undefined };

/** A stored run that has a session in this process. */
export type HeldRun = Live & {
  readonly run: RunHandle;
  readonly journal: Journal;
  readonly broadcaster: Broadcaster | undefined;
  /** Set if today's loop no longer fits the run, which was opened only to be cancelled. */
  readonly isStranded: boolean;
};

/** What this process needs to go on with a stored run. */
export interface Means {
  readonly loop: AnyLoop;
  readonly live: LiveOptions & Hosted;
  /** A handle that a caller already has, under which the run is to go on. */
  readonly handle?: RunHandle;
  readonly reopening?: Reopening;
}

/** The parts of a runtime that build on the registry, and that its runs call back. */
export interface Services {
  readonly peers: Peers;
  send(id: string, order: Order, means: Means): Promise<boolean>;
  wake(id: string, means: Means): Promise<unknown>;
}

export class Runs {
  /**
   * The loops that this runtime has seen, by name, so that a stored run that is cancelled here can run its `finalize`.
   */
  readonly loops = new Map<string, AnyLoop>();
  /** Queues all work that claims or commands one run, so that two answers at the same moment both arrive. */
  readonly inTurn = createKeyedQueue();
  isDraining = false;
  readonly #store: Store | undefined;
  readonly #launcher: Launcher;
  readonly #services: () => Services;
  readonly #neighbours: (launch: Launch) => Neighbours;
  readonly #live = new Map<string, Live>();
  readonly #idle = lru<RunHandle>(MAX_IDLE);
  readonly #idleKeys = new WeakMap<RunHandle, number>();
  #handles = 0;
  #drained$: AsyncSubject<void> | undefined;

  constructor(
    store: Store | undefined,
    launcher: Launcher,
    services: () => Services,
    neighbours: (launch: Launch) => Neighbours,
  ) {
    this.#store = store;
    this.#launcher = launcher;
    this.#services = services;
    this.#neighbours = neighbours;
  }

  /** It is made on first use, so that a process which only awaits its runs never loads RxJS. */
  get drained$(): AsyncSubject<void> {
    this.#drained$ ??= new AsyncSubject();
    return this.#drained$;
  }

  get live(): Live[] {
    return [...this.#live.values()];
  }

  get(id: string): Live | undefined {
    return this.#live.get(id);
  }

  /** Returns a stored run if this process has its session, which means that it is `here` or `parked`. */
  findHeld(id: string): HeldRun | undefined {
    const live = this.#live.get(id);
    return live?.journal && !live.session.isOver ? (live as HeldRun) : undefined;
  }

  launch(launch: Launch & { readonly isStranded?: boolean }, given?: RunHandle): Launched {
    this.refuseIfDraining();
    const { loop, root, reopening, isStranded = false } = launch;
    const { id, thread } = root.run;
    const store = this.#store;
    const neighbours = this.#neighbours(launch);
    this.loops.set(loop.name, loop);
    if (!store) return this.#register({ ...this.#launcher.launch(launch, neighbours), loop, thread });

    const { journal = new Journal(store) } = launch;
    // The handle outlives the request that made it, so it doesn't keep that request's signal.
    const live = { ...launch.live, signal: undefined };
    const handle = given ?? this.createHandle(root, { loop, live, reopening });
    const adopt: Launch['adopt'] = (session) => handle.adopt(session, journal);
    const launched = this.#launcher.launch(
      { ...launch, journal, root: recordAttachmentNames(launch), adopt },
      neighbours,
    );
    const { peers } = this.#services();
    const broadcaster = thread === undefined ? undefined : peers.createBroadcaster(id);
    journal.onCommit = (committed) => peers.tellCommitted(id, committed);
    const keepDeps = (): void => {
      live.deps = launched.resources.deps;
    };
    launched.session.publisher.watchers.push(...(broadcaster ? [broadcaster] : []), { end: keepDeps });
    return this.#register({ ...launched, loop, thread, broadcaster, isStranded });
  }

  /**
   * Claims a stored run and gives it a session, which starts after this tick. `order` is the command that it is opened
   * for, if any.
   */
  async open(id: string, means: Means, order?: Order): Promise<Run> {
    const { loop, live, handle, reopening } = means;
    const store = this.needStore();
    const parked = this.findHeld(id);
    if (parked && !parked.run.isHere) await parked.run.letGo();
    const lease = await claimRun(store, id);
    try {
      await handle?.refresh(true);
      const stored = await readLatest(store, id);
      if (!stored) throw noSuchRun(id);
      const standing = readStanding(stored.steps);
      const { context } = standing[0] as Checkpoint;
      const seq = findNextSeq(stored.steps);
      checkSameLoop(getLoopSpec(loop), context);
      if (isEnded(stored.summary.status)) {
        await lease.release();
        await handle?.refresh(true);
        const shown = { loop, root: context, checkpoints: standing, live, seq, ended: true };
        return handle ?? this.#launcher.launch(shown, this.#neighbours(shown)).run;
      }
      if (stored.summary.temporal)
        throw new MismatchError(`The run "${id}" is Temporal's. Reach it through createTemporalRuntime.`);
      const launch = await prepareForOrder(order, loop, this.#launcher, standing, live, store);
      const journal = new Journal(store, { stored, standing, lease });
      // The handle has ended, because its run was removed or it was detached, and so can't take a new session.
      if (handle?.hasEnded) throw noSuchRun(id);
      return this.launch({ ...launch, seq, journal, reopening }, handle).run;
    } catch (thrown) {
      await lease.release();
      throw thrown;
    }
  }

  /** Makes a run's handle. This is apart from `launch` so that the handle's closures keep no session in memory. */
  createHandle(root: Launch['root'], means: Omit<Means, 'handle'>): RunHandle {
    const { peers, send, wake } = this.#services();
    const { id, thread } = root.run;
    const host: HandleHost = {
      store: this.needStore(),
      loop: getLoopSpec(means.loop),
      send: (handle, order) => send(id, order, { ...means, handle }),
      wake: (handle) => wake(id, { ...means, handle }),
      takeCommands: () => (thread === undefined ? listenSoon(peers) : peers.listen()),
      setIdle: (handle, isIdle) => this.#setIdle(handle, isIdle),
    };
    return new RunHandle(host, createContext(root));
  }

  /** Lets go of each run at its next step, or wherever it is after `ms`. */
  async drain(ms: number): Promise<void> {
    this.needStore();
    this.isDraining = true;
    const timer = startDeadline(ms, 'drain');
    const timeIsUp = waitForAbort(timer.signal);
    const letGo = async ({ session, journal }: Live): Promise<void> => {
      await Promise.race([session.halt(), timeIsUp]);
      // A store that fails here leaves the run as a crash would.
      if (!session.isOver) for (const checkpoint of session.unbegun) journal?.checkpoint(checkpoint)?.catch(() => {});
      session.detach();
      await (session.closed ?? session.result);
    };
    await Promise.all(this.live.map(letGo));
    timer.clear();
    for (const handle of this.#idle.values()) handle?.detach();
    this.drained$.next();
    this.drained$.complete();
  }

  refuseIfDraining(): void {
    if (this.isDraining) throw new StoreError('This runtime is draining, and takes no new work.', { code: 'draining' });
  }

  needStore(): Store {
    if (!this.#store) throw new StoreError('This needs stored runs. Give createRuntime a "store".');
    return this.#store;
  }

  #register<Entry extends Live>(live: Entry): Entry {
    const { id } = live.run;
    // A second run with a live run's id doesn't replace it here. The store will refuse that run.
    if (this.#live.get(id)?.session.isOver !== false) this.#live.set(id, live);
    live.session.publisher.watchers.push({ end: () => void (this.#live.get(id) === live && this.#live.delete(id)) });
    return live;
  }

  #setIdle(handle: RunHandle, isIdle: boolean): void {
    // A run may have several handles, so each handle gets a number of its own as its key.
    const key = this.#idleKeys.get(handle) ?? this.#handles++;
    this.#idleKeys.set(handle, key);
    if (isIdle) this.#idle.setWithEvicted(key, handle)?.value.evict();
    else this.#idle.delete(key);
  }
}

function listenSoon(peers: Peers): () => void {
  let stop = (): void => clearTimeout(timer);
  const timer = setTimeout(() => {
    stop = peers.listen();
  }, LISTEN_AFTER_MS);
  // This timer must not keep the process alive for a run that hangs.
  Object(timer).unref?.();
  return () => stop();
}
