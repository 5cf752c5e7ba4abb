// Runs the chart for one root run and its descendants. It knows nothing of definitions, models or stores.
import type { AnyActorRef } from 'xstate';
import type { FlowEvent } from '../../../machines/flow.js';
import { buildRunResult, createContext, type LoopContext, type RunStart } from '../../../machines/loop/context.js';
import { type EventOf, isAction, isDueAnswer, type LoopEvent } from '../../../machines/loop/events.js';
import { withoutAnswer } from '../../../machines/loop/guards.js';
import { type Position, type Stage, toPosition } from '../../../machines/loop/position.js';
import type { StageInput } from '../../../machines/loop/setup.js';
import { acceptsSteer, addSteer } from '../../../machines/loop/steering.js';
import { type Failure, failOutcome, type Outcome, type Reason, type RunResult } from '../../../machines/outcome.js';
import type { EventBody } from '../../define/events.js';
import { mutableCopy } from '../../define/json/copy.js';
import { toError, toFailure } from '../../define/json/failure.js';
import type { Said } from '../../define/secrets/taken.js';
import type { Perform, WaitResponse } from '../../states/work/perform.js';
import { type Checkpoint, collectTree, isEnded } from '../../store/steps.js';
import type { Command } from '../command.js';
import { createLoopActor, type Driver, type Inspect, type LoopActor } from './actor.js';
import { announce } from './announce.js';
import { LiveRun } from './live-run.js';
import { Parking, type Waiting } from './parking.js';
import { Publisher } from './publisher.js';
import { SharedFlows } from './shared-flows.js';
import { type Host, StateWork } from './state-work.js';
import { checkResponse, noSuchWait, RespondError, Waits } from './waits.js';

export type { Waiting };

export const DETACHED: Failure = { name: 'DetachedError', message: 'This process let go of the run before it ended.' };

/** The states that only wait or supervise children, and so need no place among their siblings. */
const WITHOUT_PLACE: readonly string[] = ['approval', 'waiting', 'delegating', 'stopping'];

type Answer = { readonly waitId: string; readonly command?: string; resolve(): void; reject(thrown: unknown): void };

export interface SessionOptions {
  readonly root: RunStart;
  /** To go on with stored runs: the last checkpoint of the root and of each child that it hasn't joined. */
  readonly checkpoints?: readonly Checkpoint[];
  readonly perform: Perform;
  /** Masks the secrets that the root knows of. */
  readonly mask?: (text: string, context: LoopContext) => string;
  /** Calls `work` after the current task. Defaults to a timer. */
  readonly later?: (work: () => void) => void;
  /** The first event's `seq`. */
  readonly seq?: number;
  readonly inspect?: Inspect;
  /** The actor of an app's own machine, in whose system the runs live. */
  readonly host?: AnyActorRef;
  /**
   * Throws if a run couldn't act on this response here. `contexts` lists its ancestors and then the run. With no
   * response, its deadline has passed.
   */
  readonly checkAnswer?: (contexts: readonly LoopContext[], response?: WaitResponse) => void;
}

export class Session implements Driver, Host {
  readonly actor: LoopActor;
  readonly publisher: Publisher;
  readonly perform: Perform;
  readonly waits: Waits;
  readonly parking: Parking;
  readonly flows: SharedFlows | undefined;
  readonly result: Promise<RunResult>;
  /** Resolves once the run has made its first step, and has taken the cancels and steers that came before that. */
  readonly started: Promise<void>;
  hasYielded = false;
  /** Set by `yield`. It resolves once the watchers are done. */
  closed: Promise<void> | undefined;
  /**
   * Is awaited before a run acts on an answer or a deadline. If this process can't claim the run, it makes the session
   * `yield`.
   */
  mayWake: ((isReady: boolean) => Promise<void>) | undefined;
  readonly #root: LiveRun;
  readonly #mask: SessionOptions['mask'];
  readonly #checkAnswer: SessionOptions['checkAnswer'];
  /** The answer that each run has yet to act on, by the run's id. */
  readonly #answers = new Map<string, Answer>();
  /**
   * Each run's last checkpoint, by id. XState's snapshot of the tree won't do for a resume: it would start a handler
   * again, and it lacks the children that a resume has yet to spawn.
   */
  readonly #checkpoints: Map<string, Checkpoint>;
  #resolve!: (result: RunResult) => void;
  #onStarted!: () => void;
  /** Cancels and steers that came before the start. */
  #early: LoopEvent[] | undefined = [];
  #over = false;
  /** Set by `halt`, and called once no work is under way. */
  #onStill: (() => void) | undefined;

  constructor({ root, checkpoints = [], perform, seq = 0, inspect, host, checkAnswer, mask, later }: SessionOptions) {
    this.waits = new Waits(later);
    this.#mask = mask;
    this.#checkAnswer = checkAnswer;
    this.perform = (task, io) => {
      const { id, parentId, guards } = task.context.run;
      const inherits = parentId !== undefined && guards.some(({ depth }) => depth !== undefined);
      return this.publisher.around(id, () =>
        perform(inherits ? { ...task, above: this.listContextsDownTo(parentId) } : task, io),
      );
    };
    this.publisher = new Publisher(seq);
    this.#checkpoints = new Map(checkpoints.map((checkpoint) => [checkpoint.context.run.id, checkpoint]));
    for (const { context } of checkpoints) this.#noteWait(context);
    const context = this.findStoredCheckpoint(root)?.context ?? createContext(root);
    this.flows = context.run.flow && new SharedFlows(checkpoints, () => this.#root.context);
    this.actor = createLoopActor(context, this, host, inspect);
    this.#root = new LiveRun(this.actor, context, this.publisher);
    this.parking = new Parking(this.#root, this.waits, (then) => this.#whenCommitted(this.publisher.parked(), then));
    this.result = new Promise((resolve) => {
      this.#resolve = resolve;
    });
    this.started = new Promise((resolve) => {
      this.#onStarted = resolve;
    });
    this.actor.subscribe({
      error: (thrown) => this.crash(thrown),
      complete: () => this.actor.getSnapshot().status === 'stopped' && this.detach(),
    });
  }

  /** The result, or the open waits as soon as there is nothing else to do. */
  get settled(): Promise<RunResult | Waiting> {
    return this.#over ? this.result : Promise.race([this.result, this.parking.next()]);
  }

  get isOver(): boolean {
    return this.#over;
  }

  get isParked(): boolean {
    return this.parking.isParked;
  }

  /** The runs that have an actor by now, the root first. */
  get live(): readonly LiveRun[] {
    return this.#root.tree;
  }

  /** The checkpoints from which another session could go on, with the time that each run has worked by now. */
  get standing(): Checkpoint[] {
    const live = new Map(this.live.map((run) => [run.context.run.id, run]));
    return collectTree(this.#checkpoints, this.#root.context.run.id).map(({ context, ...position }) => {
      const elapsedMs = live.get(context.run.id)?.readMeter().elapsedMs;
      const meter = elapsedMs === undefined ? context.meter : { ...context.meter, elapsedMs };
      return { ...position, context: { ...context, meter }, cause: 'run.restored' };
    });
  }

  readonly clocks = {
    stop: (): void => {
      for (const run of this.live) run.stopClock();
    },
    start: (): void => {
      if (this.#over || this.isParked) return;
      for (const run of this.live) if (run.phase && !isEnded(run.phase)) run.startClock();
    },
  };

  start(): void {
    const early = this.#early ?? [];
    this.#early = undefined;
    if (!this.#over) this.actor.start();
    for (const event of early) this.#send(event);
    this.#onStarted();
  }

  cancel(): void {
    this.#send({ type: 'cancel', shown: this.#early ? undefined : this.#root.shown });
  }

  /** Adds a steer. Returns false unless the run has a turn left in which to read it. */
  steer({ text, secrets }: Said, command?: string): boolean {
    const { context } = this.#root;
    const listens = !this.#over && acceptsSteer(context);
    if (listens) this.#send({ type: 'steer', text: this.#mask?.(text, context) ?? text, secrets, command });
    return listens;
  }

  /** Gives an event to the root's flow, which takes it before its next stage. False if the run is ending. */
  send(event: FlowEvent, command?: string): boolean {
    const root = this.#root;
    if (this.#over || !this.flows || root.context.outcome) return false;
    // Queue what the user has said so far first, so that the flow takes it before this event.
    for (const { context } of this.live) this.flows.postWords(context);
    this.flows.post({ event, loop: root.context.run.loop });
    // If the run hasn't started, its first step will store the event.
    if (root.position) this.#storeAside(root, root.context, 'flush', command);
    return true;
  }

  /** Throws if the run would refuse this answer. */
  checkResponse(waitId: string, response: WaitResponse): WaitResponse {
    const wait = !this.#over && this.waits.findUnanswered(waitId);
    if (!wait) throw noSuchWait(waitId);
    const checked = checkResponse(wait, response);
    this.#checkAnswer?.(this.listContextsDownTo(wait.runId), checked);
    return checked;
  }

  /** Throws for an answer that is refused at once. The promise resolves when the run has acted on it. */
  respond(waitId: string, response: WaitResponse, command?: string): Promise<void> {
    const runId = this.waits.respond(waitId, this.checkResponse(waitId, response));
    this.parking.wake();
    const applied = new Promise<void>((resolve, reject) =>
      this.#answers.set(runId, { waitId, command, resolve, reject }),
    );
    applied.catch(() => {});
    return applied;
  }

  beforeWaking({ run }: LoopContext, response: WaitResponse | undefined): Promise<void> | undefined {
    try {
      if (!response && this.mayWake) this.#checkAnswer?.(this.listContextsDownTo(run.id));
      return this.mayWake?.(true);
    } catch {
      return this.mayWake?.(false);
    }
  }

  /** Applies a command, and resolves to true once the run has acted on it, or to false if it came too late. */
  async obey(command: Command): Promise<boolean> {
    if (command.type === 'steer' && !this.steer(command, command.id)) return false;
    if (command.type === 'send') return this.started.then(() => this.send(command.event, command.id));
    if (command.type === 'cancel') this.cancel();
    try {
      if (command.type === 'respond') await this.respond(command.waitId, command.response, command.id);
    } catch (thrown) {
      if (thrown instanceof RespondError && thrown.code === 'closed') return false;
      throw thrown;
    }
    await this.started;
    return true;
  }

  /** Starts no more work. Resolves once the work that had begun is over, and every run stands at a step or waits. */
  async halt(): Promise<unknown> {
    const still = new Promise<void>((resolve) => {
      this.#onStill = resolve;
    });
    await this.started;
    this.#checkStill();
    return Promise.race([still, this.result]);
  }

  /**
   * New checkpoints for the runs whose work hasn't begun. They count one start less, so that the next owner won't think
   * that the work was cut off.
   */
  get unbegun(): Checkpoint[] {
    return this.live.flatMap(({ hasBegun, position, context }) =>
      hasBegun || !position || isEnded(position.phase)
        ? []
        : { ...position, starts: (position.starts ?? 1) - 1, context, cause: 'flush' },
    );
  }

  #checkStill(): void {
    const isStill = ({ hasBegun, phase = 'start', context }: LiveRun): boolean =>
      hasBegun
        ? WITHOUT_PLACE.includes(phase)
        : !isEnded(phase) && !context.hasDeferred && !context.wait && !context.batch.some(({ result }) => result);
    if (this.#answers.size === 0 && this.live.every(isStill)) this.#onStill?.();
  }

  detach(): void {
    this.abandon('detached', DETACHED);
  }

  crash(thrown: unknown): void {
    this.abandon('hook_error', toFailure(thrown));
  }

  /** Stops at once, with no `finalize`, since the run itself isn't over. */
  abandon(reason: Reason, error: Failure): void {
    if (this.#over) return;
    this.#stop(error);
    const result = buildRunResult(
      { ...this.#root.context, meter: this.#root.readMeter() },
      failOutcome(null, reason, error),
    );
    void this.#close(result);
  }

  /**
   * Stops without a result, so that another session can go on from the store. Returns the running jobs, by the ids of
   * their waits.
   */
  yield(): [string, AbortController][] {
    const jobs = this.live.flatMap(({ context: { wait }, controller }): [string, AbortController][] =>
      wait?.kind === 'job' && controller ? [[wait.waitId, controller]] : [],
    );
    this.hasYielded = true;
    this.#stop(DETACHED);
    this.closed = this.publisher.end();
    return jobs;
  }

  /**
   * Unlinks the root actor from the app's machine. XState won't stop an actor that has a parent, and would report its
   * end to a parent that is gone.
   */
  leaveHost(): void {
    this.actor._parent = undefined;
  }

  enter(actor: LoopActor, stage: Stage | 'call', input: StageInput, sendBack: (event: LoopEvent) => void): () => void {
    const run = LiveRun.of(actor) ?? new LiveRun(actor, input.context, this.publisher);
    if (stage === 'start' && this.#restore(run, sendBack)) return () => {};
    this.parking.wake();
    // The clock doesn't run while the run queues for its thread.
    if (stage !== 'start') run.startClock();
    // Asking which guard is due isn't stored as a step. The state that follows is stored instead, with the event that
    // came before the asking.
    if (stage === 'due')
      run.unrecorded = run.unrecorded && isDueAnswer(input.cause) ? { ...input, cause: run.unrecorded.cause } : input;
    const isStep = stage !== 'call' && stage !== 'due';
    const held = isStep ? this.#arrive(run, toPosition(stage, input.post), input) : undefined;
    const work = new StateWork(this, run, stage, input, sendBack);
    const needsPlace = isStep && !WITHOUT_PLACE.includes(stage) && input.context.outcome?.status !== 'cancelled';
    // After a restart, the run that holds the flow's gate must not wait for a place that is held by a run waiting at
    // that gate.
    const hasPlace = !needsPlace || this.flows?.holdsGate(input.context) ? undefined : run.takePlaces();
    const placed = stage === 'gate' && input.context.run.flow === 'own' ? this.#enterGate(run, hasPlace) : hasPlace;
    // A halt doesn't stop a batch that has begun, or an ending with deferred callbacks, which no other process could
    // call.
    const mayStop = isStep && !input.context.hasDeferred && input.cause.type !== 'call.ended' && !input.context.wait;
    void this.#whenCommitted(
      placed ? Promise.all([held, placed]) : held,
      () => (this.#onStill && mayStop) || work.begin(),
    );
    // The check is put off, since this transition's children have yet to start and its wait has yet to open.
    if (this.#onStill)
      void this.#whenCommitted(isStep && input.context.wait ? held : undefined, () => this.#checkStill());
    return () => work.leave();
  }

  steered(actor: LoopActor, event: EventOf<'steer'>): void {
    const { text, command } = event;
    const run = LiveRun.of(actor) as LiveRun;
    // The steer is added to the last stored context, since the chart may have moved on from that to ask which guard is
    // due.
    this.#storeAside(run, { ...run.context, ...addSteer(run.context, event) }, 'steer', command, {
      type: 'steer',
      text,
    });
  }

  shortenDeadline(actor: LoopActor): void {
    LiveRun.of(actor)?.controller?.abort();
  }

  /**
   * Is called when a run has reached its final state. A child's ending is stored before its parent's next step, so only
   * the root waits for the store here.
   */
  end(actor: LoopActor, input: StageInput): void {
    const run = LiveRun.of(actor) as LiveRun;
    const outcome = input.context.outcome as Outcome;
    const result = buildRunResult(input.context);
    run.stopClock();
    run.parent?.places.leave(input.context.run.id);
    const held = this.#arrive(run, { phase: outcome.status }, input);
    if (run.parent) {
      run.deliver(outcome);
      const isHeld = input.context.run.handoff && run.parent.holdsAnswer;
      announceEnd(run, isHeld ? buildRunResult(input.context, withoutAnswer(outcome)) : result);
    }
    void this.#whenCommitted(held, () => {
      if (run.parent) return;
      const { count, heard } = input.context.steering;
      if (heard < count)
        run.emit({
          type: 'warning',
          message: 'The run was stopped before the model saw the last message from steer().',
        });
      run.deliver(outcome);
      this.#over = true;
      return this.#close(result);
    });
  }

  findStoredCheckpoint({ run }: RunStart): Checkpoint | undefined {
    return this.#checkpoints.get(run.id);
  }

  /** Stores a change that leaves the run in its state. */
  #storeAside(run: LiveRun, changed: LoopContext, cause: 'steer' | 'flush', command?: string, event?: EventBody): void {
    const context = this.flows?.addTo(changed) ?? changed;
    const checkpoint = { phase: 'start', ...run.position, context, cause };
    this.parking.wake();
    run.context = context;
    this.#checkpoints.set(context.run.id, checkpoint);
    if (event) run.emit(event);
    void this.#whenCommitted(this.publisher.checkpoint(command ? { ...checkpoint, command } : checkpoint), () =>
      this.parking.parkIfIdle(),
    );
  }

  async #enterGate(run: LiveRun, placed: Promise<void> | undefined): Promise<void> {
    const { position } = run;
    await placed;
    if (run.position === position) await this.flows?.enterGate(run.context);
  }

  #stop(error: Failure): void {
    this.#over = true;
    this.clocks.stop();
    for (const answer of this.#answers.values()) answer.reject(toError(error));
    this.leaveHost();
    this.actor.stop();
  }

  /** Returns the contexts of a run's ancestors from the root down, and then its own. */
  listContextsDownTo(id: string | undefined): LoopContext[] {
    const context = id === undefined ? undefined : this.#checkpoints.get(id)?.context;
    return context ? [...this.listContextsDownTo(context.run.parentId), context] : [];
  }

  /** Resolves the promise of an answer that the run has now acted on, and returns the id of its command. */
  #settleAnswer({ context, cause }: StageInput): string | undefined {
    const answer = this.#answers.get(context.run.id);
    if (!answer || answer.waitId === context.wait?.waitId) return undefined;
    this.#answers.delete(context.run.id);
    if (cause.type === 'cancel' || cause.type === 'budget.expired')
      return void answer.reject(noSuchWait(answer.waitId));
    answer.resolve();
    return answer.command;
  }

  #send(event: LoopEvent): void {
    if (this.#early) this.#early.push(event);
    else if (!this.#over && this.actor.getSnapshot().status === 'active') this.actor.send(event);
  }

  /**
   * Announces that a run has started. For a stored run, it also sends the chart to the state where it stopped, and
   * returns true.
   */
  #restore({ context, parent, emit }: LiveRun, sendBack: (event: LoopEvent) => void): boolean {
    const { id, loop, input, redactedInput = input, thread, handoff } = context.run;
    const { phase = 'start', point, starts } = this.#checkpoints.get(id) ?? {};
    const resumed = phase !== 'start' || undefined;
    // This comes before the announcement, so that a cancel or a steer from a listener finds the run in its real state.
    if (resumed) sendBack({ type: 'run.restored', phase, point, isUnbegun: starts === 0 });
    parent?.emit({ type: 'child.start', childId: id, childLoop: loop, input: redactedInput, handoff });
    emit({ type: 'run.start', input: redactedInput, thread, resumed });
    return resumed ?? false;
  }

  #noteWait({ wait, run }: LoopContext): void {
    if (wait) this.waits.add({ ...wait, runId: run.id, loop: run.loop });
  }

  /**
   * Records that a run has entered a state, emits its events, and gives the checkpoint to the watchers. The state's
   * work must wait for any promise that this returns.
   */
  #arrive(run: LiveRun, entered: Position, input: StageInput): Promise<unknown> | undefined {
    const { phase } = entered;
    if (phase !== 'gate' && phase !== 'handle') this.flows?.leave(run.context, input.context, run.hasBegun);
    const context = this.flows?.addTo(input.context) ?? input.context;
    const stored = input.cause.type === 'run.restored' && this.#checkpoints.get(context.run.id);
    const position = stored ? { ...entered, starts: (stored.starts ?? 1) + 1 } : entered;
    const { unrecorded } = run;
    const cause = unrecorded && isDueAnswer(input.cause) ? unrecorded.cause : input.cause;
    const checkpoint = { ...position, context, cause: cause.type };
    run.unrecorded = undefined;
    // Deferred callbacks can't be stored, so no step is until they have run. After a crash, the run goes back to the
    // hooks that deferred them.
    const isKept = !context.hasDeferred || isEnded(phase);
    if (isKept) this.#checkpoints.set(context.run.id, checkpoint);
    if (cause.type === 'child.ended') {
      this.#checkpoints.delete(cause.result.runId);
      run.spend(cause.result.usage);
    }
    run.hasBegun = false;
    const command = this.#settleAnswer({ context, cause });
    // The run was interrupted while it asked which guard is due. The step before that still happened, so it is
    // announced too.
    if (unrecorded && unrecorded.cause !== cause) {
      announce(unrecorded.cause, run.context, unrecorded.context, run.emit, run.holdsAnswer);
      run.context = unrecorded.context;
    }
    announce(cause, run.context, context, run.emit, run.holdsAnswer);
    if (phase === 'prompt') run.answer.withdraw();
    if (isAction(cause) || phase === 'retry') run.endReply();
    const moved = phase !== run.phase;
    run.context = context;
    run.position = position;
    this.#noteWait(context);
    if (moved) run.emit({ type: 'state', state: phase, cause: cause.type });
    if (this.#over || !isKept) return undefined;
    return this.publisher.checkpoint(command ? { ...checkpoint, command } : checkpoint);
  }

  /**
   * Does `work` once the step is stored, so that nothing happens that the store lacks. It is always async, so that no
   * work runs inside a transition.
   */
  async #whenCommitted(held: Promise<unknown> | undefined, work: () => unknown): Promise<void> {
    try {
      await held;
    } catch (thrown) {
      return this.abandon('store_error', toFailure(thrown));
    }
    if (!this.#over) void work();
  }

  async #close(result: RunResult): Promise<void> {
    announceEnd(this.#root, result);
    await this.publisher.end();
    // The run's vars are frozen, and the caller gets a copy that is its own.
    this.#resolve(mutableCopy(result));
  }
}

function announceEnd({ emit }: LiveRun, result: RunResult): void {
  emit({ type: 'result', ...result });
  emit({ type: 'run.end', status: result.status, reason: result.reason });
}
