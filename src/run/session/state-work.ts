// The work that one run does from when it enters a state until it leaves it.
import { lastTurn } from '../../../machines/history.js';
import { callsSideBySide, prepareNextResult } from '../../../machines/loop/batch.js';
import type { Checkpoint } from '../../../machines/loop/checkpoint.js';
import {
  type CallResult,
  type LoopContext,
  listPendingChildren,
  type RunStart,
  type Wait,
} from '../../../machines/loop/context.js';
import type { LoopEvent } from '../../../machines/loop/events.js';
import { applyOp } from '../../../machines/loop/ops.js';
import { type GuardPlace, isClosing, type Position, type Stage } from '../../../machines/loop/position.js';
import type { StageInput } from '../../../machines/loop/setup.js';
import type { Usage } from '../../../machines/outcome.js';
import type { Emit } from '../../define/events.js';
import { toFailure } from '../../define/json/failure.js';
import { backOff } from '../../model/back-off.js';
import {
  type Perform,
  type StageIO,
  toCrashEvent,
  type WaitResponse,
  type WorkerTask,
} from '../../states/work/perform.js';
import { registerMachine } from './actor.js';
import type { LiveRun } from './live-run.js';
import type { Parking } from './parking.js';
import { type FlowWork, listSent, type SharedFlows } from './shared-flows.js';
import type { Waits } from './waits.js';

/** What a state's work needs of its session. */
export interface Host {
  readonly perform: Perform;
  readonly waits: Waits;
  readonly parking: Parking;
  /** Undefined if no loop of the tree has a flow. */
  readonly flows: SharedFlows | undefined;
  readonly isOver: boolean;
  /** Set if the runs go on in another session, in which case their jobs must not be aborted. */
  readonly hasYielded: boolean;
  beforeWaking(context: LoopContext, response: WaitResponse | undefined): Promise<void> | undefined;
  /** Returns a child's last checkpoint, if the child had started before the session was resumed. */
  findStoredCheckpoint(start: RunStart): Checkpoint | undefined;
}

export const RUN_LIMIT_ERROR = 'RunLimitError';

/** The states that do no work of their own, and are left whenever a child or a call ends. */
const SUPERVISING: readonly string[] = ['delegating', 'stopping', 'parallel'];

export class StateWork implements StageIO {
  readonly cutOffs: number;
  readonly spend: (usage: Usage) => void;
  readonly isOverBudget: () => boolean;
  response: WaitResponse | undefined;
  readonly #host: Host;
  readonly #run: LiveRun;
  readonly #stage: Stage | 'call';
  readonly #context: LoopContext;
  readonly #post: GuardPlace | undefined;
  readonly #controller: AbortController;
  readonly #sendBack: (event: LoopEvent) => void;
  /** The `nodeId` of each open stream, by the stream's id. */
  readonly #openStreams = new Map<string, string>();
  #state: 'working' | 'done' | 'interrupted' = 'working';
  #openWait: Wait | undefined;
  #timedOut = false;
  #flowWork: FlowWork<WorkerTask> | undefined;

  constructor(
    host: Host,
    run: LiveRun,
    stage: Stage | 'call',
    { context, cause, post }: StageInput,
    sendBack: (event: LoopEvent) => void,
  ) {
    this.#host = host;
    this.#run = run;
    this.#stage = stage;
    this.#context = context;
    this.#post = post;
    this.#sendBack = sendBack;
    this.cutOffs = cause.type === 'calls.ready' ? cause.cutOffs : stage === 'due' ? 0 : (run.position?.starts ?? 1) - 1;
    this.spend = run.spend;
    this.isOverBudget = run.isOverBudget;
    // The previous state's signal is kept in two cases: a job needs it for as long as its wait lasts, and the closing
    // states share one so that a cancel shortens them all.
    const mayOwnJob =
      (cause.type === 'op.Wait' ||
        context.held?.kind === 'question' ||
        context.wait?.kind === 'job' ||
        callsSideBySide(run.context).length > 0) &&
      !run.controller?.signal.aborted;
    const keepsSignal = mayOwnJob || isClosing({ phase: stage, point: post?.point });
    this.#controller = (keepsSignal && run.controller) || new AbortController();
    run.controller = this.#controller;
  }

  /** Node makes a controller's signal when it is first read, and most stages never need theirs. */
  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /**
   * Emits an event, unless the work was interrupted. After the work is done, stream events are dropped, and so is
   * everything once the run is closing.
   */
  readonly emit: Emit = (event) => {
    if (this.#state === 'interrupted') return;
    if (this.#state === 'done' && ('nodeId' in event || isClosing(this.#run.position as Position))) return;
    if (event.type === 'stream.start') this.#openStreams.set(event.streamId, event.nodeId);
    else if (event.type === 'stream.end') this.#openStreams.delete(event.streamId);
    this.#run.emit(event);
  };

  async begin(): Promise<void> {
    if (this.#state !== 'working') return;
    this.#run.hasBegun = true;
    const stage = this.#stage;
    const event = await (stage === 'call' ? this.#handleCall() : this.#runStage(stage));
    if (event && this.#state === 'working') this.#endStreams();
    // A subscriber may have cancelled the run on seeing a stream end.
    if (!event || this.#state !== 'working') return;
    this.#state = 'done';
    if (stage === 'applying') this.#host.flows?.post(...listSent(event, this.#context.run.loop));
    this.#sendBack({ ...this.#enforceMaxRuns(this.#flowWork?.settle(event) ?? event), meter: this.#run.readMeter() });
  }

  /** The chart has left the state: by this work's own event, or else by an interruption. */
  leave(): void {
    const { wait } = this.#context;
    if (wait) this.#host.waits.delete(wait.waitId);
    this.#run.fillPlaces = undefined;
    // The wait has timed out, so its job is told to stop.
    if (this.#timedOut) this.#controller.abort();
    if (this.#state === 'done') return;
    this.#state = 'interrupted';
    this.#endStreams();
    this.#closeWait('cancelled');
    if (!SUPERVISING.includes(this.#stage) && !this.#host.hasYielded) this.#controller.abort();
  }

  async #runStage(stage: Stage): Promise<LoopEvent | undefined> {
    const context = this.#context;
    const task = { stage, context, post: this.#post } as WorkerTask;
    try {
      switch (stage) {
        case 'prompt':
        case 'llm':
          // The run's latest context has the steers that came while a watcher held it here.
          return await this.#perform({ stage, context: this.#run.context });
        case 'limits':
          return { type: 'limit.reached' };
        case 'retry':
          await backOff(context.attempts, this.emit, this.signal);
          return { type: 'retry.due' };
        case 'parallel':
          return void this.#sendBack({ type: 'calls.ready', cutOffs: this.cutOffs });
        case 'applying':
          return prepareNextResult(context);
        case 'delegating':
          if (listPendingChildren(context).length === 0) return { type: 'children.none' };
          this.#run.fillPlaces = () => this.#fillPlaces();
          return void this.#fillPlaces();
        case 'stopping':
          // Children that never started need no `finalize`. Stored children that a resume hasn't spawned yet do, so
          // they are spawned to be cancelled.
          if (this.#spawn(this.#listUnspawned().filter((start) => this.#host.findStoredCheckpoint(start))))
            return undefined;
          return this.#run.children.length === 0 ? { type: 'children.stopped' } : undefined;
        case 'approval':
        case 'waiting':
          await this.#wait(context.wait as Wait);
          return this.#state === 'working' ? await this.#perform(task) : undefined;
        default:
          return await this.#perform(task);
      }
    } catch (thrown) {
      return toCrashEvent(task, toFailure(thrown));
    }
  }

  #perform(task: WorkerTask): Promise<LoopEvent> {
    // What a `parallel` call sends waits until its result applies, so that the flow takes it in the order of the calls.
    if (this.#stage !== 'call' && this.#stage !== 'due')
      this.#flowWork = this.#host.flows?.begin(task, this.#run.context);
    return this.#host.perform(this.#flowWork?.task ?? task, this);
  }

  async #handleCall(): Promise<LoopEvent> {
    const { history, call } = this.#context;
    const { id: callId = '', action: name = '' } = lastTurn(history).calls[call] ?? {};
    this.emit({ type: 'call.start', callId, name });
    const { sources, ...result } = (await this.#runStage('handle')) as CallResult & Pick<LoopEvent, 'sources'>;
    this.emit({ type: 'call.end', callId, name, error: 'error' in result ? result.error : undefined });
    return { type: 'call.ended', call, result, sources };
  }

  /**
   * Turns an `op.Spawn` that would pass `maxRuns` into an `op.Fail`. This is done here, since only the session sees the
   * whole tree.
   */
  #enforceMaxRuns(event: LoopEvent): LoopEvent {
    if (event.type !== 'op.Spawn') return event;
    const { spawned = 0 } = applyOp(this.#context, event);
    const full = this.#run.reserveRuns(spawned - this.#context.spawned)?.context.run;
    if (!full) return event;
    const { children: _children, ...changes } = event;
    const message = `"${full.loop}" would have more than ${full.settings.maxRuns} runs below it. Raise "maxRuns" if that is meant.`;
    return { ...changes, type: 'op.Fail', error: { name: RUN_LIMIT_ERROR, message } };
  }

  #endStreams(): void {
    for (const [streamId, nodeId] of this.#openStreams) {
      this.#openStreams.delete(streamId);
      this.#run.emit({ type: 'stream.end', streamId, nodeId });
    }
  }

  async #wait(wait: Wait): Promise<void> {
    const { waits, parking } = this.#host;
    this.#openWait = wait;
    const answer = waits.waitForResponse(wait);
    if (!waits.isAnswered(wait.waitId)) this.emit({ type: 'wait', ...wait });
    if (!waits.isAnswered(wait.waitId)) this.#rest();
    const response = await answer;
    if (this.#state === 'working') await this.#host.beforeWaking(this.#context, response);
    if (this.#state !== 'working') return;
    parking.wake();
    this.response = response;
    this.#timedOut = !response;
    if (!response) this.#closeWait('timeout');
    else if ('approved' in response) this.#closeWait(response.approved ? 'approved' : 'denied');
    else this.#closeWait('answered');
  }

  #closeWait(how: 'answered' | 'approved' | 'denied' | 'timeout' | 'cancelled'): void {
    const wait = this.#openWait;
    this.#openWait = undefined;
    // When the session only lets go, the wait stays open in the store.
    if (wait && !this.#host.isOver) this.#run.emit({ type: 'wait.end', waitId: wait.waitId, kind: wait.kind, how });
  }

  /**
   * Spawns as many children as there are free places. Stored children are all spawned first, and take their places when
   * they have work to do.
   */
  #fillPlaces(): void {
    const { places } = this.#run;
    const unspawned = this.#listUnspawned();
    const stored = unspawned.filter((start) => this.#host.findStoredCheckpoint(start));
    const starting = stored.length > 0 ? stored : unspawned.slice(0, places.free);
    if (stored.length === 0) for (const { run } of starting) places.take(run.id);
    this.#spawn(starting);
    // The stored children that work have now taken their places, and some may be left for new children.
    if (stored.length > 0 && this.#state === 'working') this.#fillPlaces();
    else this.#rest();
  }

  #rest(): void {
    if (this.#state === 'working') this.#run.leavePlaceIfResting();
    if (this.#state === 'working') this.#host.parking.parkIfIdle();
  }

  #listUnspawned(): RunStart[] {
    const { children } = this.#run.actor.getSnapshot();
    return listPendingChildren(this.#context).filter(({ run }) => !Object.hasOwn(children, run.id));
  }

  /** Tells the chart to spawn these children. Returns false if the list is empty. */
  #spawn(children: readonly RunStart[]): boolean {
    if (children.length === 0) return false;
    const starts = children.map((start) => this.#host.findStoredCheckpoint(start)?.context ?? start);
    const isAtWork = (start: RunStart): boolean => !isClosing(this.#host.findStoredCheckpoint(start) as Checkpoint);
    const toCancel = this.#stage === 'stopping' ? children.filter(isAtWork).map(({ run }) => run.id) : [];
    for (const { run } of starts) registerMachine(run.guards);
    if (starts[0]?.run.handoff) this.#run.answer.withdraw();
    this.#sendBack({ type: 'children.ready', starts, toCancel });
    return true;
  }
}
