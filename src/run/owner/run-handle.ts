// The `Run` object of a stored run. It outlives the run's sessions, and machines/ownership.ts tracks which process has
// the run.
import pLimit from 'p-limit';
import { type Actor, createActor } from 'xstate';
import type { FlowEvent } from '../../../machines/flow.js';
import { getChart } from '../../../machines/loop/chart.js';
import { buildRunResult, createContext, type LoopContext } from '../../../machines/loop/context.js';
import { acceptsSteer } from '../../../machines/loop/steering.js';
import { type Failure, failOutcome, type Reason, type RunResult } from '../../../machines/outcome.js';
import { type Holder, ownershipChart } from '../../../machines/ownership.js';
import { sleep } from '../../define/abort.js';
import { MAX_TIMER_MS } from '../../define/checks.js';
import { mutableCopy } from '../../define/json/copy.js';
import { toFailure } from '../../define/json/failure.js';
import type { LoopSpec } from '../../define/loop.js';
import { redactSaid } from '../../define/secrets/taken.js';
import type { WaitResponse } from '../../states/work/perform.js';
import { noSuchRun, runKey, type Store } from '../../store/store.js';
import type { Order } from '../command.js';
import type { Journal, JournalPosition } from '../journal.js';
import type { Run } from '../run.js';
import { sendToFlow } from '../send-event.js';
import type { LoopActor } from '../session/actor.js';
import { DETACHED, type Session, type Waiting } from '../session/session.js';
import { checkResponse, noSuchWait, type OpenWait } from '../session/waits.js';
import { StepReader } from '../shared/step-reader.js';
import { EventOutlet } from './event-outlet.js';

/**
 * How often `settled` reads the store, in case a notice was lost. The timer also keeps the process alive for whoever
 * awaits it.
 */
const LOOK_EVERY_MS = 250;

/** What a handle asks of its runtime. */
export interface HandleHost {
  readonly store: Store;
  readonly loop: LoopSpec;
  /** Gives the command to the run, wherever it is. If nobody owns the run, this handle takes it. */
  send(handle: RunHandle, order: Order): Promise<boolean>;
  /** Goes on with the run under this handle, since its deadline has passed. */
  wake(handle: RunHandle): Promise<unknown>;
  takeCommands(): () => void;
  setIdle(handle: RunHandle, isIdle: boolean): void;
}

type AttachedSession = { readonly session: Session; readonly journal: Journal };

export class RunHandle implements Run, Holder {
  readonly id: string;
  readonly loop: string;
  readonly #host: HandleHost;
  readonly #ownership: Actor<typeof ownershipChart> = createActor(ownershipChart, { input: this }).start();
  readonly #outlet = new EventOutlet();
  readonly #refreshInTurn = pLimit(1);
  /** The waits whose answers are on their way to the run. */
  readonly #answering = new Set<string>();
  /** Set while the run is `here` or `parked`. */
  #held: AttachedSession | undefined;
  /** Set while the run is `elsewhere`. `left` has the waits that were open when this handle last had the run. */
  #away: { readonly follower: StepReader; readonly left: readonly OpenWait[] } | undefined;
  /** The root's context without its history and prompt, so that a run that nobody looks at takes little memory. */
  #outline: LoopContext;
  #deadlineTimer: ReturnType<typeof setTimeout> | undefined;

  constructor(host: HandleHost, root: LoopContext) {
    this.id = root.run.id;
    this.loop = root.run.loop;
    this.#host = host;
    this.#outline = outlineContext(root);
  }

  get result(): Run['result'] {
    const { result } = this.#outlet;
    this.#attend();
    return result;
  }

  get settled(): Run['settled'] {
    return this.#settle();
  }

  get events$(): Run['events$'] {
    this.#attend();
    return this.#outlet.events$;
  }

  get actor(): LoopActor {
    return this.#held?.session.actor ?? createActor(getChart(this.#outline.run.guards), { input: this.#outline });
  }

  get waits(): readonly OpenWait[] {
    this.#attend();
    const open = this.#is('ended') ? [] : (this.#held?.session.waits.open ?? this.#storedWaits);
    return open.filter(({ waitId }) => !this.#answering.has(waitId));
  }

  readonly cancel = (): void => {
    if (this.isHere) this.#held?.session.cancel();
    else this.#send({ type: 'cancel' }).catch(() => {});
  };

  readonly steer = (given: string): boolean => {
    const said = redactSaid(String(given), this.#host.loop.redact);
    if (this.#held && this.isHere) return this.#held.session.steer(said);
    const listens = !this.#is('ended') && acceptsSteer(this.#held?.session.live[0]?.context ?? this.#outline);
    if (listens) this.#send({ type: 'steer', ...said }).catch(() => {});
    return listens;
  };

  readonly send = (given: FlowEvent): Promise<boolean> => {
    const { loop, store } = this.#host;
    return sendToFlow({ loop, threads: store, thread: this.#outline.run.thread }, given, async (event) => {
      const held = this.isHere && this.#held;
      if (!held) return this.#send({ type: 'send', event });
      const isTaken = held.session.send(event);
      await held.session.started.then(() => held.journal.commit());
      return isTaken;
    });
  };

  readonly respond = (waitId: string, response: WaitResponse): Promise<void> => {
    const wait = this.#held?.session.waits.findUnanswered(waitId) ?? this.waits.find((open) => open.waitId === waitId);
    if (!wait || this.#answering.has(waitId)) throw noSuchWait(waitId);
    const checked = this.#held?.session.checkResponse(waitId, response) ?? checkResponse(wait, response);
    this.#answering.add(waitId);
    const answered = this.#send({ type: 'respond', waitId, response: checked })
      .then((isTaken) => (isTaken ? undefined : Promise.reject(noSuchWait(waitId))))
      .finally(() => this.#answering.delete(waitId));
    answered.catch(() => {});
    return answered;
  };

  readonly detach = (): void => (this.#held ? this.#held.session.detach() : this.#stop('detached', DETACHED));

  get isHere(): boolean {
    return this.#is('here');
  }

  get hasEnded(): boolean {
    return this.#is('ended');
  }

  get isNeeded(): boolean {
    return this.#outlet.isAttended || this.#deadline !== undefined;
  }

  /** Attaches a session that is about to start, so that the run is `here`. */
  adopt(session: Session, journal: Journal): this {
    const isAgain = this.#away !== undefined;
    this.#held = { session, journal };
    this.#away = undefined;
    clearTimeout(this.#deadlineTimer);
    session.publisher.listen((event) => this.#outlet.emit(event, isAgain));
    session.publisher.watchers.push({ parked: () => this.#ownership.send({ type: 'parked' }) });
    session.mayWake = async (isReady) => {
      if (!(isReady && (await this.reclaim().catch(() => false)))) await this.letGo();
    };
    void session.result.then((result) => this.#finish(result));
    this.#ownership.send({ type: 'claimed' });
    return this;
  }

  /** Makes this handle follow a run that another process has, from that position in its steps. */
  follow(from: JournalPosition, left: readonly OpenWait[] = []): this {
    this.#away = { follower: new StepReader(this.#host.store, this.id, from), left };
    return this;
  }

  /**
   * Claims a parked run again. Resolves to false if another process has moved it since, and rejects if one owns it now.
   */
  async reclaim(): Promise<boolean> {
    const held = this.#held;
    if (!held || !(await held.journal.reclaim(this.id))) return false;
    if (this.#held === held) this.#ownership.send({ type: 'claimed' });
    // The session was dropped while the claim was under way.
    else await held.journal.release();
    return this.#held === held;
  }

  /** Releases a run that was claimed for a command which it didn't take, if the run still only waits. */
  async releaseIfParked(): Promise<void> {
    if (!this.#held?.session.isParked) return;
    this.#ownership.send({ type: 'parked' });
    await this.#held.journal.release();
  }

  /** Drops a session that only waits. Its jobs and deadlines go on, and the run is followed from the store. */
  async letGo(): Promise<void> {
    const session = this.#held?.session;
    if (!session || session.isOver) return;
    this.#ownership.send({ type: 'parked' });
    this.#ownership.send({ type: 'left' });
    await session.closed;
  }

  /**
   * Frees memory when too many runs wait in this process. It drops the session, and stops following the store unless
   * something depends on this run.
   */
  evict(): void {
    if (this.#is('parked')) void this.letGo();
    this.#ownership.send({ type: 'evicted' });
  }

  /**
   * Buffers the events for a caller who can't subscribe yet. They are delivered a tick after the returned function is
   * called.
   */
  holdEvents(): () => void {
    const release = this.#outlet.hold();
    this.#ownership.send({ type: 'command.sent' });
    return () =>
      void setTimeout(() => {
        release();
        this.#ownership.send({ type: 'command.settled' });
      });
  }

  /**
   * Reads from the store what other processes have done. With `inFull`, it reads their steps even if nobody is
   * listening.
   */
  refresh(inFull = false): Promise<void> {
    // A failed read is tried again at the next notice. Anyone who acts on the run gets the store's error then.
    return this.#refreshInTurn(() => this.#catchUp(inFull)).catch(() => {});
  }

  takeCommands(): () => void {
    return this.#host.takeCommands();
  }

  watchStore(): () => void {
    const subscribed = (async () => {
      const stop = await this.#host.store.subscribe(runKey(this.id), (message) => message ?? void this.refresh());
      // Another process may have moved the run before the subscription began.
      void this.refresh();
      return stop;
    })().catch(() => () => {});
    return () => void subscribed.then((stop) => stop());
  }

  dropSession(): void {
    const { session, journal } = this.#held as AttachedSession;
    this.#outline = outlineContext(session.live[0]?.context ?? this.#outline);
    this.#held = undefined;
    this.follow(journal.position, session.waits.all);
    this.#outlet.keepJobs(session.yield());
  }

  setIdle(isIdle: boolean): void {
    this.#host.setIdle(this, isIdle);
  }

  #is(state: 'here' | 'parked' | 'elsewhere' | 'ended'): boolean {
    return this.#ownership.getSnapshot().matches(state);
  }

  get #commands(): number {
    return this.#ownership.getSnapshot().context.commands;
  }

  get #storedWaits(): readonly OpenWait[] {
    const summary = this.#away?.follower.summary;
    return (summary ? summary.waits : this.#away?.left) ?? [];
  }

  get #deadline(): number | undefined {
    const deadlines = this.#storedWaits.flatMap(({ deadline }) => deadline ?? []);
    return deadlines.length > 0 ? Math.min(...deadlines) : undefined;
  }

  get #isWaitingElsewhere(): boolean {
    return (this.#away?.follower.summary?.status ?? 'waiting') === 'waiting';
  }

  #attend(): void {
    if (!this.#away) return;
    this.#ownership.send({ type: 'asked' });
    void this.refresh();
  }

  #send(order: Order): Promise<boolean> {
    return this.#countAsCommand(async () => {
      // The run may have been removed since the last notice, and its id given to another.
      if (!this.isHere) await this.refresh();
      return !this.#is('ended') && this.#host.send(this, order);
    });
  }

  /** Does work during which `settled` must not resolve, such as sending a command. */
  async #countAsCommand<Result>(work: () => Promise<Result>): Promise<Result> {
    this.#ownership.send({ type: 'command.sent' });
    try {
      return await work();
    } finally {
      this.#ownership.send({ type: 'command.settled' });
    }
  }

  async #catchUp(inFull: boolean): Promise<void> {
    const held = this.#is('parked') && this.#held;
    if (held && (await held.journal.isBehind(this.id)) && this.#held === held && this.#is('parked')) void this.letGo();
    const follower = this.#away?.follower;
    if (!follower || this.#is('ended')) return;
    const news = inFull || this.isNeeded ? await follower.read() : (await follower.readSummary()) && { events: [] };
    if (this.#away?.follower !== follower) return;
    if (!news) return this.#stop('store_error', toFailure(noSuchRun(this.id)));
    if (follower.root) this.#outline = outlineContext(follower.root);
    for (const { event } of news.events) this.#outlet.emit(event, true);
    if (follower.hasEnding) return this.#finish(mutableCopy(buildRunResult(this.#outline)));
    this.#armDeadline();
    this.#ownership.send({ type: 'caughtUp' });
  }

  async #settle(): Promise<RunResult | Waiting> {
    for (;;) {
      if (!this.isHere) await this.refresh(true);
      if (this.#is('ended')) return this.#outlet.result;
      const changed = this.#waitForChange();
      if (this.#commands > 0) await changed;
      else if (this.#held) {
        const settled = await Promise.race([this.#held.session.settled, changed]);
        if (settled && this.#commands === 0) return settled.status === 'waiting' ? settled : this.#outlet.result;
      } else if (
        this.#isWaitingElsewhere &&
        ((this.#deadline ?? Number.POSITIVE_INFINITY) > Date.now() || !this.#deadlineTimer)
      )
        return { status: 'waiting', waits: this.#storedWaits };
      else await Promise.race([changed, sleep(LOOK_EVERY_MS)]);
    }
  }

  #waitForChange(): Promise<undefined> {
    return new Promise((resolve) => {
      const subscription = this.#ownership.subscribe(() => {
        subscription.unsubscribe();
        resolve(undefined);
      });
    });
  }

  #armDeadline(): void {
    const deadline = this.#deadline;
    clearTimeout(this.#deadlineTimer);
    this.#deadlineTimer = undefined;
    if (deadline === undefined || !this.#isWaitingElsewhere) return;
    const fire = (): void => {
      this.#deadlineTimer = undefined;
      // If this process can't go on with the run, the deadline is left to one that can.
      if (deadline < Date.now()) this.#countAsCommand(() => this.#host.wake(this)).catch(() => {});
      else this.#armDeadline();
    };
    this.#deadlineTimer = setTimeout(fire, Math.min(MAX_TIMER_MS, deadline + 1 - Date.now()));
  }

  #stop(reason: Reason, error: Failure): void {
    if (this.#is('ended')) return;
    const result = buildRunResult(this.#outline, failOutcome(null, reason, error));
    const { iterations: iteration, runId, loop, status } = result;
    const seq = this.#away?.follower.nextSeq ?? 0;
    const envelope = { at: Date.now(), runId, loop, iteration, depth: 0 };
    this.#outlet.emit({ type: 'result', ...result, ...envelope, seq }, false);
    this.#outlet.emit({ type: 'run.end', status, reason, ...envelope, seq: seq + 1 }, false);
    this.#finish(mutableCopy(result));
  }

  #finish(result: RunResult): void {
    clearTimeout(this.#deadlineTimer);
    this.#ownership.send({ type: 'ended' });
    this.#outlet.finish(result);
  }
}

function outlineContext({ run, vars, options, iteration, meter, outcome, sources, flow }: LoopContext): LoopContext {
  return { ...createContext({ run, vars, options }), iteration, meter, outcome, sources, flow };
}
