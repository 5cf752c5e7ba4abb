// Runs the chart for one root run and its descendants. It knows nothing of definitions, models or stores.
import type { InspectionEvent } from 'xstate';
import { type LoopContext, type RunStart, resultOf, startingContext } from '../../../machines/loop/context.js';
import type { LoopEvent, Phase, Stage } from '../../../machines/loop/events.js';
import type { StageInput } from '../../../machines/loop/setup.js';
import { type Failure, failed, type Outcome, type Reason, type RunResult } from '../../../machines/outcome.js';
import { mutableCopy } from '../../define/json/copy.js';
import { failureOf } from '../../define/json/failure.js';
import type { Perform, WaitResponse } from '../../states/work/perform.js';
import type { Checkpoint } from '../../store/steps.js';
import { createLoopActor, type Driver, type LoopActor } from './actor.js';
import { announce } from './announce.js';
import { LiveRun } from './live-run.js';
import { Parking, type Waiting } from './parking.js';
import { Publisher } from './publisher.js';
import { type Host, StateWork } from './state-work.js';
import { Waits } from './waits.js';

export type { Waiting };

export interface SessionOptions {
  readonly root: RunStart;
  /** To go on with stored runs: the last checkpoint of the root and of each child that it hasn't joined. */
  readonly checkpoints?: readonly Checkpoint[];
  readonly perform: Perform;
  /** The first event's `seq`. */
  readonly seq?: number;
  readonly inspect?: (event: InspectionEvent) => void;
}

export class Session implements Driver, Host {
  readonly actor: LoopActor;
  readonly publisher: Publisher;
  readonly perform: Perform;
  readonly waits = new Waits();
  readonly result: Promise<RunResult>;
  readonly #root: LiveRun;
  readonly #runs = new Map<string, LiveRun>();
  readonly parking = new Parking(this.#runs, this.waits, (then) => this.#whenCommitted(this.publisher.parked(), then));
  readonly #stored: Map<string, Checkpoint>;
  #resolve!: (result: RunResult) => void;
  /** Cancels and steers that came before the start. */
  #early: LoopEvent[] | undefined = [];
  #over = false;

  constructor({ root, checkpoints = [], perform, seq = 0, inspect }: SessionOptions) {
    this.perform = (stage, context, io) => this.publisher.around(context.run.id, () => perform(stage, context, io));
    this.publisher = new Publisher(seq);
    this.#stored = new Map(checkpoints.map((checkpoint) => [checkpoint.context.run.id, checkpoint]));
    for (const { context } of checkpoints) this.#noteWait(context);
    this.#root = this.#add(root, undefined);
    this.actor = createLoopActor(this.#root.context, this, inspect);
    this.result = new Promise((resolve) => {
      this.#resolve = resolve;
    });
    this.actor.subscribe({
      error: (thrown) => this.abandon('hook_error', failureOf(thrown)),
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

  /** Where each live run stands, the root first, with what it has spent by now. */
  get standing(): Checkpoint[] {
    return [...this.#runs.values()].map((run) => ({
      phase: run.phase ?? run.restoredAt ?? 'start',
      context: { ...run.context, meter: run.meter() },
      cause: 'run.restored',
    }));
  }

  tokensLeft(runId: string): number {
    return (this.#runs.get(runId) as LiveRun).tokensLeft();
  }

  start(): void {
    const early = this.#early ?? [];
    this.#early = undefined;
    if (!this.#over) this.actor.start();
    for (const event of early) this.#send(event);
  }

  cancel(): void {
    this.#send({ type: 'cancel' });
  }

  /** False once the run is ending, and has no next turn. */
  steer(text: string): boolean {
    const listens = !this.#over && this.#root.context.outcome === null;
    if (listens) this.#send({ type: 'steer', text });
    return listens;
  }

  respond(waitId: string, response: WaitResponse): void {
    this.waits.respond(waitId, response);
    this.parking.wake();
  }

  detach(): void {
    this.abandon('detached', { name: 'DetachedError', message: 'This process let go of the run before it ended.' });
  }

  /** Stops at once, with no `finalize`, since the run itself isn't over. */
  abandon(reason: Reason, error: Failure): void {
    if (this.#over) return;
    this.#over = true;
    for (const run of this.#runs.values()) run.stopClock();
    this.actor.stop();
    const result = resultOf({ ...this.#root.context, meter: this.#root.meter() }, failed(null, reason, error));
    void this.#close(this.#root, result);
  }

  enter(stage: Stage, input: StageInput, sendBack: (event: LoopEvent) => void): () => void {
    const run = this.#runs.get(input.context.run.id) as LiveRun;
    const { restoredAt } = run;
    // Before anyone hears of the run, so that a cancel or a steer finds it in its real state.
    if (stage === 'start' && restoredAt) sendBack({ type: 'run.restored', phase: restoredAt });
    if (stage === 'start') this.#announceStart(run);
    if (stage === 'start' && restoredAt) return () => {};
    this.parking.wake();
    // The clock doesn't run while the run queues for its thread.
    if (stage !== 'start') run.startClock();
    const held = this.#arrive(run, stage, input);
    const visit = new StateWork(this, run, input.cause, sendBack);
    void this.#whenCommitted(held, () => visit.work(stage));
    // Without waiting for the store, so that no handler at any depth starts after a cancel.
    if (stage === 'stopping') run.stopChildren();
    return () => visit.leave();
  }

  steered(context: LoopContext, text: string): void {
    const run = this.#runs.get(context.run.id) as LiveRun;
    this.parking.wake();
    run.context = context;
    run.emit({ type: 'steer', text });
    void this.#whenCommitted(this.publisher.checkpoint({ phase: run.phase ?? 'start', context, cause: 'steer' }), () =>
      this.parking.parkIfIdle(),
    );
    for (const child of run.children) if (child.context.outcome === null) child.actor?.send({ type: 'steer', text });
  }

  hurry(context: LoopContext): void {
    this.#runs.get(context.run.id)?.controller?.abort();
  }

  end(input: StageInput): void {
    const run = this.#runs.get(input.context.run.id) as LiveRun;
    const outcome = input.context.outcome as Outcome;
    run.stopClock();
    void this.#whenCommitted(this.#arrive(run, outcome.status, input), () => {
      const result = resultOf(run.context);
      if (run.context.steers.length > 0 && !run.parent && run.context.spawned === 0)
        run.emit({ type: 'warning', message: 'The run ended before the model saw the last message from steer().' });
      run.streams.deliver(outcome);
      this.#over ||= !run.parent;
      return this.#close(run, result);
    });
  }

  wasStarted(seed: RunStart): boolean {
    return this.#stored.has(seed.run.id);
  }

  admit(parent: LiveRun, seed: RunStart): RunStart {
    return this.#add(seed, parent).context;
  }

  #send(event: LoopEvent): void {
    if (this.#early) this.#early.push(event);
    else if (!this.#over && this.actor.getSnapshot().status === 'active') this.actor.send(event);
  }

  #add(seed: RunStart, parent: LiveRun | undefined): LiveRun {
    const stored = this.#stored.get(seed.run.id);
    this.#stored.delete(seed.run.id);
    const context = stored?.context ?? startingContext(seed);
    const run: LiveRun = new LiveRun(
      context,
      stored?.phase,
      parent,
      () => this.actor,
      (event) => {
        if (this.#runs.has(seed.run.id)) this.publisher.publish(event, run.context);
      },
    );
    this.#runs.set(seed.run.id, run);
    return run;
  }

  #announceStart({ context: { run: facts }, parent, restoredAt, emit }: LiveRun): void {
    const { id, loop, input, thread } = facts;
    parent?.emit({ type: 'child.start', childId: id, childLoop: loop, input });
    emit({ type: 'run.start', input, thread, resumed: restoredAt ? true : undefined });
  }

  #noteWait({ wait, run }: LoopContext): void {
    if (wait) this.waits.add({ ...wait, runId: run.id, loop: run.loop });
  }

  #arrive(run: LiveRun, phase: Phase, { context, cause }: StageInput): Promise<unknown> | undefined {
    announce(cause, run.context, context, run.emit);
    if (phase === 'prompt') run.streams.withdrawAnswer();
    const moved = phase !== run.phase;
    run.context = context;
    run.phase = phase;
    this.#noteWait(context);
    if (moved) run.emit({ type: 'state', state: phase, cause: cause.type });
    return this.#over ? undefined : this.publisher.checkpoint({ phase, context, cause: cause.type });
  }

  /** Nothing happens that the store hasn't recorded. Always later, so that no work runs inside a transition. */
  async #whenCommitted(held: Promise<unknown> | undefined, work: () => unknown): Promise<void> {
    try {
      await held;
    } catch (thrown) {
      return this.abandon('store_error', failureOf(thrown));
    }
    if (!this.#over) void work();
  }

  async #close(run: LiveRun, result: RunResult): Promise<void> {
    run.emit({ type: 'result', ...result });
    run.emit({ type: 'run.end', status: result.status, reason: result.reason });
    const { parent } = run;
    if (!parent) {
      this.#runs.clear();
      await this.publisher.end();
      // The run's vars are frozen, and the caller gets a copy that is its own.
      return this.#resolve(mutableCopy(result));
    }
    this.#runs.delete(result.runId);
    parent.children.delete(run);
    parent.spend(result.usage);
    if (!this.#over) parent.actor?.send({ type: 'child.ended', result, meter: parent.meter() });
  }
}
