// A stored run in hand. While it waits it belongs to no process, so it follows the store, and takes the run back to act on it.
import { Subject } from 'rxjs/internal/Subject';
import { createActor } from 'xstate';
import { chartFor } from '../../../machines/loop/chart.js';
import { type LoopContext, resultOf, startingContext } from '../../../machines/loop/context.js';
import { acceptsSteer } from '../../../machines/loop/steering.js';
import { type Failure, failed, type Reason, type RunResult } from '../../../machines/outcome.js';
import { sleep } from '../../define/abort.js';
import { MAX_TIMER_MS } from '../../define/checks.js';
import type { RunEvent } from '../../define/events.js';
import { mutableCopy } from '../../define/json/copy.js';
import { failureOf } from '../../define/json/failure.js';
import type { WaitResponse } from '../../states/work/perform.js';
import { isBeingRun, noSuchRun, runKey, type Store } from '../../store/store.js';
import type { Journal } from '../journal.js';
import type { Run } from '../run.js';
import type { LoopActor } from '../session/actor.js';
import { DETACHED, type Session, type Waiting } from '../session/session.js';
import { checkResponse, noSuchWait, type OpenWait } from '../session/waits.js';
import { Elsewhere } from './elsewhere.js';

/** In case a notice was lost. It also keeps the process alive for whoever awaits the run. */
const LOOK_EVERY_MS = 250;

export interface RunSource {
  readonly store: Store;
  /** Opens the run from the store, and has this handle `adopt` it. */
  reopen(run: FollowedRun): Promise<void>;
  /** The run has begun to wait, or has stopped. */
  idle(run: FollowedRun, isIdle: boolean): void;
}

export class FollowedRun implements Run {
  readonly id: string;
  readonly loop: string;
  readonly #source: RunSource;
  readonly #redact: (text: string) => string;
  readonly #events = new Subject<RunEvent>();
  readonly #result: Promise<RunResult>;
  /** The jobs that were started here, and whose session has been let go. */
  readonly #jobs = new Map<string, AbortController>();
  /** The open waits and live children, which every process that takes the run up announces again. */
  readonly #announced = new Set<string>();
  #resolve!: (result: RunResult) => void;
  #here: { readonly session: Session; readonly journal: Journal } | undefined;
  #elsewhere: Elsewhere | undefined;
  /** Without its history and prompt, so that a run that nobody looks at costs little. */
  #outline: LoopContext;
  #hasEnded = false;
  #isAwaited = false;
  #commands = 0;
  #listening: Promise<() => void> | undefined;
  #refreshing: Promise<void> = Promise.resolve();
  #timer: ReturnType<typeof setTimeout> | undefined;
  #onChange: (() => void)[] = [];
  /** What is held back until a caller who is about to get this run can subscribe. */
  #heldBack: (() => void)[] | undefined;

  constructor(source: RunSource, root: LoopContext, redact: (text: string) => string) {
    this.#redact = redact;
    this.id = root.run.id;
    this.loop = root.run.loop;
    this.#source = source;
    this.#outline = outlineOf(root);
    this.#result = new Promise((resolve) => {
      this.#resolve = resolve;
    });
  }

  get result(): Run['result'] {
    this.#isAwaited = true;
    this.#attend();
    return this.#result;
  }

  get settled(): Run['settled'] {
    return this.#settle();
  }

  get events$(): Run['events$'] {
    this.#attend();
    return this.#events.asObservable();
  }

  get actor(): LoopActor {
    return this.#here?.session.actor ?? createActor(chartFor(this.#outline.run.guards), { input: this.#outline });
  }

  get waits(): readonly OpenWait[] {
    this.#attend();
    return this.#here?.session.waits.open ?? (this.#hasEnded ? [] : (this.#elsewhere?.waits ?? []));
  }

  readonly cancel = (): void => void this.#command((session) => session.cancel()).catch(() => {});

  readonly steer = (given: string): boolean => {
    const text = this.#redact(String(given));
    if (this.#here?.journal.isOwned) return this.#here.session.steer(text);
    // What another process is at work on may end before it is free to be told.
    if (this.#hasEnded || this.#elsewhere?.status === 'running') return false;
    const listens = acceptsSteer(this.#here?.session.live[0]?.context ?? this.#outline);
    if (listens) void this.#command((session) => session.steer(text)).catch(() => {});
    return listens;
  };

  readonly respond = (waitId: string, response: WaitResponse): Promise<void> => {
    const isOpen = (): OpenWait | undefined => this.waits.find((wait) => wait.waitId === waitId);
    const later = async (): Promise<void> => {
      if (!(await this.#command((session) => session.respond(waitId, response), isOpen))) throw noSuchWait(waitId);
    };
    const here = this.#here;
    if (!here) checkResponse(isOpen() ?? refuse(waitId), response);
    const stored = here?.session.respond(waitId, response).catch((thrown: unknown) => {
      if (this.#here === here) throw thrown;
      return later();
    });
    const answered = (stored ?? later()).then(() => this.#here?.journal.commit());
    answered.catch(() => {});
    return answered;
  };

  readonly detach = (): void => (this.#here ? this.#here.session.detach() : this.#stop('detached', DETACHED));

  /** Call it before the session starts. */
  adopt(session: Session, journal: Journal): this {
    const isAgain = this.#elsewhere !== undefined;
    const here = { session, journal };
    this.#here = here;
    this.#elsewhere = undefined;
    clearTimeout(this.#timer);
    session.publisher.events$.subscribe((event) => {
      if (isAgain && isRestored(event)) return;
      if (this.#heldBack) this.#heldBack.push(() => this.#emit(event));
      else this.#emit(event);
    });
    session.publisher.watchers.push({
      checkpoint: () => this.#source.idle(this, false),
      parked: () => this.#rest(),
    });
    session.mayWake = async (isReady) => {
      if (!(isReady && (await journal.reclaim(this.id).catch(() => false)))) await this.letGo();
    };
    void session.result.then((result) =>
      this.#heldBack ? this.#heldBack.push(() => this.#finish(result)) : this.#finish(result),
    );
    this.#changed();
    return this;
  }

  /** Keeps the events until a tick after `work`, for a caller who can only subscribe then. */
  async holdEventsDuring(work: Promise<void>): Promise<void> {
    if (this.#events.observed || this.#heldBack) return work;
    const held: (() => void)[] = [];
    this.#heldBack = held;
    this.#commands++;
    await work.finally(() =>
      setTimeout(() => {
        for (const tell of held) tell();
        this.#heldBack = undefined;
        this.#commands--;
        this.#changed();
      }),
    );
  }

  /** Drops a session that only waits. Its jobs and deadlines go on, and the run is followed from the store. */
  async letGo(isEvicted = false): Promise<void> {
    if (!this.#here || this.#here.session.isOver) return;
    const { session, journal } = this.#here;
    this.#outline = outlineOf(session.live[0]?.context ?? this.#outline);
    this.#elsewhere = new Elsewhere(this.#source.store, this.id, journal.position, session.waits.all);
    this.#here = undefined;
    const { jobs, done } = session.yield();
    for (const [waitId, job] of jobs) this.#jobs.set(waitId, job);
    if (!isEvicted) this.#source.idle(this, true);
    this.#listen();
    this.#changed();
    void this.refresh();
    await done;
  }

  /** Too many runs wait in this process. Unless something depends on this one, nothing holds it until it is next used. */
  evict(): void {
    if (this.#here?.session.isParked) void this.letGo(true);
    if (!this.#here && !this.#isNeeded) this.#stopListening();
  }

  /** Learns what other processes have done. With `inFull`, also if nobody is listening. */
  refresh(inFull = false): Promise<void> {
    // A store that can't be read now is read again at the next notice, and whoever acts on the run is told.
    this.#refreshing = this.#refreshing.then(() => this.#catchUp(inFull)).catch(() => {});
    return this.#refreshing;
  }

  get #isNeeded(): boolean {
    return this.#isAwaited || this.#events.observed || this.#jobs.size > 0 || this.#elsewhere?.deadline !== undefined;
  }

  async #catchUp(inFull: boolean): Promise<void> {
    const here = this.#here;
    if (here && (await here.journal.isBehind(this.id)) && this.#here === here) void this.letGo();
    const elsewhere = this.#elsewhere;
    if (!elsewhere || this.#hasEnded) return;
    const events = await elsewhere.read(inFull || this.#isNeeded);
    if (this.#elsewhere !== elsewhere) return;
    if (!events) return this.#stop('store_error', failureOf(noSuchRun(this.id)));
    if (elsewhere.root) this.#outline = outlineOf(elsewhere.root);
    for (const event of events) if (!isRestored(event)) this.#emit(event);
    if (elsewhere.result) return this.#finish(mutableCopy(elsewhere.result));
    this.#armDeadline(elsewhere.deadline);
    this.#changed();
  }

  async #settle(): Promise<RunResult | Waiting> {
    for (;;) {
      if (!this.#here?.journal.isOwned) await this.refresh(true);
      if (this.#hasEnded) return this.#result;
      const changed = new Promise<void>((resolve) => this.#onChange.push(resolve));
      const { status, waits = [], deadline = Number.POSITIVE_INFINITY } = this.#elsewhere ?? {};
      if (this.#commands > 0) await changed;
      else if (this.#here) {
        const settled = await Promise.race([this.#here.session.settled, changed]);
        if (settled && this.#commands === 0) return settled.status === 'waiting' ? settled : this.#result;
      } else if (status === 'waiting' && (deadline > Date.now() || !this.#timer)) return { status, waits };
      else await Promise.race([changed, sleep(LOOK_EVERY_MS)]);
    }
  }

  /** Gives it to a session that owns the run. False if the run has ended, or the command is no longer wanted. */
  async #command(give: (session: Session) => unknown, isWanted: () => unknown = () => true): Promise<boolean> {
    let given: unknown;
    if (this.#here?.journal.isOwned) given = give(this.#here.session);
    else {
      this.#commands++;
      try {
        while (!this.#hasEnded && isWanted() && !this.#here?.journal.isOwned) await this.#takeBack();
        if (!this.#here?.journal.isOwned) return false;
        given = give(this.#here.session);
      } finally {
        this.#commands--;
        this.#changed();
      }
    }
    await given;
    return true;
  }

  async #takeBack(): Promise<void> {
    try {
      if (!this.#here) await this.#source.reopen(this);
      else if (!(await this.#here.journal.reclaim(this.id))) await this.letGo();
    } catch (thrown) {
      if (!isBeingRun(thrown, this.id)) throw thrown;
      await sleep(LOOK_EVERY_MS);
      await this.refresh();
    }
  }

  #armDeadline(deadline: number | undefined): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (deadline === undefined || this.#elsewhere?.status !== 'waiting') return;
    const isDue = (): boolean => (this.#elsewhere?.deadline ?? Number.POSITIVE_INFINITY) < Date.now();
    const fire = (): void => {
      this.#timer = undefined;
      if (!isDue()) return void this.refresh();
      // A process that can't go on with the run leaves the deadline to one that can.
      this.#command(() => {}, isDue).catch(() => {});
    };
    this.#timer = setTimeout(fire, Math.min(MAX_TIMER_MS, deadline + 1 - Date.now()));
  }

  #rest(): void {
    this.#source.idle(this, true);
    this.#listen();
  }

  #listen(): void {
    this.#listening ??= (async () => {
      const stop = await this.#source.store.subscribe(runKey(this.id), (message) => message ?? void this.refresh());
      // Another process may have been quicker than the subscription.
      void this.refresh();
      return stop;
    })().catch(() => () => {});
  }

  #attend(): void {
    if (!this.#elsewhere || this.#hasEnded) return;
    if (this.#listening) void this.refresh();
    else this.#rest();
  }

  #stopListening(): void {
    void this.#listening?.then((stop) => stop());
    this.#listening = undefined;
  }

  #emit(event: RunEvent): void {
    if (event.type === 'wait' || event.type === 'child.start') {
      const id = event.type === 'wait' ? event.waitId : event.childId;
      if (this.#announced.has(id)) return;
      this.#announced.add(id);
    }
    if (event.type === 'child.end') this.#announced.delete(event.childId);
    if (event.type === 'wait.end') {
      this.#announced.delete(event.waitId);
      if (event.how === 'cancelled' || event.how === 'timeout') this.#jobs.get(event.waitId)?.abort();
      this.#jobs.delete(event.waitId);
    }
    this.#events.next(event);
  }

  #stop(reason: Reason, error: Failure): void {
    if (this.#hasEnded) return;
    const result = resultOf(this.#outline, failed(null, reason, error));
    const { iterations: iteration, runId, loop, status } = result;
    const seq = this.#elsewhere?.nextSeq ?? 0;
    const envelope = { at: Date.now(), runId, loop, iteration, depth: 0 };
    this.#emit({ type: 'result', ...result, ...envelope, seq });
    this.#emit({ type: 'run.end', status, reason, ...envelope, seq: seq + 1 });
    this.#finish(mutableCopy(result));
  }

  #finish(result: RunResult): void {
    this.#hasEnded = true;
    clearTimeout(this.#timer);
    this.#stopListening();
    this.#source.idle(this, false);
    for (const job of this.#jobs.values()) job.abort();
    this.#events.complete();
    this.#resolve(result);
    this.#changed();
  }

  #changed(): void {
    for (const tell of this.#onChange.splice(0)) tell();
  }
}

function outlineOf({ run, vars, options, iteration, meter, outcome }: LoopContext): LoopContext {
  return { ...startingContext({ run, vars, options }), iteration, meter, outcome };
}

function isRestored(event: RunEvent): boolean {
  return (
    (event.type === 'run.start' && event.resumed === true) || (event.type === 'state' && event.cause === 'run.restored')
  );
}

function refuse(waitId: string): never {
  throw noSuchWait(waitId);
}
