// Implements a session's `perform` by scheduling an activity for each stage. An activity fetches a large context by
// query, and returns only what changed, so that Temporal's history doesn't hold the whole prompt for every turn.

import { CancellationScope, defineSignal, scheduleActivity, setHandler } from '@temporalio/workflow';
import { backoffMs } from '../../../../machines/backoff.js';
import type { LoopContext } from '../../../../machines/loop/context.js';
import type { LoopEvent } from '../../../../machines/loop/events.js';
import { isClosing } from '../../../../machines/loop/position.js';
import type { Allowance } from '../../../../machines/outcome.js';
import { onAbort, sleep } from '../../../define/abort.js';
import { toError, toFailure } from '../../../define/json/failure.js';
import { isClosingWork, type StageIO, type WorkerStage, type WorkerTask } from '../../../states/work/perform.js';
import { patch } from '../../../store/delta.js';
import type { Payload } from '../payload.js';
import {
  ACTIVITY,
  type CheckTask,
  type EarlyEvents,
  type Limits,
  MAX_INLINE_CHARS,
  predictEvent,
  type RootRun,
  SIGNAL,
  type StageReport,
  type StageTask,
  type TaskResult,
  type Unstored,
} from '../protocol.js';
import { encodeResponse, type SentResponse } from '../response.js';
import { EarlyEmitter } from './early-emitter.js';
import type { LargePayloads } from './large-payloads.js';
import type { Mirror } from './mirror.js';
import type { SizeLimit } from './size-limit.js';

/** Temporal's retries are only for lost workers. The chart retries a failed model call itself. */
const MAX_ATTEMPTS = 6;
/** Temporal needs a limit. Heartbeats find a lost worker, and the loop's own timeouts find a slow stage. */
const MAX_STAGE_MS = 365 * 24 * 3_600_000;
const CHECK_TIMEOUT_MS = 60_000;
const FIRST_QUEUE_PAUSE_MS = 100;
const LONGEST_QUEUE_PAUSE_MS = 5_000;

type Task = Omit<StageTask, 'call'>;

/** The stages that read only the current turn and the one before, and so are sent no more of the history. */
const SHORT_SIGHTED: readonly WorkerStage[] = [
  'llm',
  'verify',
  'approval',
  'gate',
  'handle',
  'join',
  'waiting',
  'postIteration',
  'due',
];

export interface Staging {
  readonly payloads: LargePayloads;
  readonly limits: Limits;
  readonly root: RootRun;
  readonly mirror: Mirror | undefined;
  readonly sizeLimit: SizeLimit;
}

export class StageActivities {
  /** How many stages are at work. */
  busy = 0;
  readonly #staging: Staging;
  /**
   * The reports of stages that an activity has done ahead of the chart, with the step of the first, by the run's id.
   */
  readonly #ahead = new Map<string, { readonly step: number; readonly reports: StageReport[] }>();
  readonly #early = new Map<number, EarlyEmitter>();
  #calls = 0;

  constructor(staging: Staging) {
    this.#staging = staging;
    setHandler(defineSignal<[EarlyEvents]>(SIGNAL.events), (batch) => this.#early.get(batch?.call)?.add(batch));
  }

  async perform(
    { stage, context, post, above, flow }: WorkerTask,
    io: StageIO,
    allowance: Allowance,
  ): Promise<LoopEvent> {
    const task: Task = {
      stage,
      post,
      flow,
      above: above?.map((ancestor) => trimContext('due', ancestor)),
      root: this.#staging.root,
      context: trimContext(stage, context),
      response: io.response && encodeResponse(io.response),
      allowance: io.isOverBudget() ? { tokens: 0 } : allowance,
    };
    const { id } = context.run;
    const ahead = this.#ahead.get(id);
    this.#ahead.delete(id);
    // An interruption or a limit may have led the chart elsewhere than the activity expected.
    const reports =
      (ahead?.step === context.step &&
        (stage === 'due' || isClosing({ phase: stage, point: post?.point })) &&
        ahead.reports) ||
      (await (stage === 'finalize' ? this.#finalize(task, io) : this.#call(task, io, io.signal)));
    const [report, ...later] = reports as [StageReport];
    if (later.length > 0) this.#ahead.set(id, { step: context.step + (stage === 'due' ? 0 : 1), reports: later });
    io.spend(report.usage);
    for (const event of report.events) io.emit(event);
    if ('failure' in report) throw toError(report.failure);
    if (!isClosingWork(task)) this.#staging.sizeLimit.admit(stage, 'event' in report ? report.event : report.changes);
    return 'event' in report ? report.event : (patch(predictEvent(stage, context), report.changes) as LoopEvent);
  }

  /**
   * Asks a worker whether the last of these runs can take this response. Returns the reason if it can't, and otherwise
   * null.
   */
  async findRefusal(contexts: readonly LoopContext[], response: SentResponse): Promise<string | null> {
    const { payloads, root } = this.#staging;
    const task = { root, response, contexts: contexts.map((context) => trimContext('waiting', context)) };
    const payload = payloads.pack<CheckTask>(task, MAX_INLINE_CHARS);
    const options = { startToCloseTimeout: CHECK_TIMEOUT_MS, retry: { maximumAttempts: MAX_ATTEMPTS } };
    return scheduleActivity<string | null>(ACTIVITY.check, [payload], options).finally(() => payloads.discard(payload));
  }

  /**
   * Runs `finalize`, which must happen even after a cancel. Temporal drops a cancelled activity that no worker has
   * started, so it is then scheduled again.
   */
  async #finalize(task: Task, io: StageIO): Promise<readonly StageReport[]> {
    try {
      if (!io.signal.aborted) return await this.#call(task, io, io.signal);
    } catch (thrown) {
      if (!io.signal.aborted) throw thrown;
    }
    return this.#call({ ...task, isCancelled: true }, io);
  }

  async #call(task: Task, { emit }: StageIO, signal?: AbortSignal): Promise<readonly StageReport[]> {
    const { mirror } = this.#staging;
    const call = this.#calls++;
    const early = new EarlyEmitter(emit);
    this.#early.set(call, early);
    this.busy++;
    try {
      for (let tries = 1; ; tries++) {
        const schedule = (unstored?: Unstored): Promise<TaskResult> =>
          this.#schedule({ ...task, call, unstored }, signal);
        const result = await (mirror ? mirror.carry(schedule) : schedule());
        early.finish(result);
        if (result.reports.length > 0) return result.reports;
        await sleep(backoffMs(tries, FIRST_QUEUE_PAUSE_MS, LONGEST_QUEUE_PAUSE_MS), signal);
      }
    } finally {
      this.busy--;
      this.#early.delete(call);
    }
  }

  async #schedule(task: StageTask, signal?: AbortSignal): Promise<TaskResult> {
    const { payloads, limits } = this.#staging;
    const payload = payloads.pack(task, MAX_INLINE_CHARS);
    const options = {
      summary: `${task.context.run.loop}: ${task.stage}`,
      startToCloseTimeout: MAX_STAGE_MS,
      heartbeatTimeout: limits.heartbeatTimeoutMs,
      retry: { maximumAttempts: MAX_ATTEMPTS },
      cancellationType: task.stage === 'finalize' ? 'WAIT_CANCELLATION_COMPLETED' : 'TRY_CANCEL',
    } as const;
    const scope = new CancellationScope();
    const stopListening = onAbort(signal, () => scope.cancel());
    try {
      const call = (): Promise<Payload<TaskResult>> => scheduleActivity(ACTIVITY.stage, [payload], options);
      return payloads.take(await scope.run(call));
    } catch (thrown) {
      const { message } = toFailure((thrown as Error).cause ?? thrown);
      throw new Error(`No worker could finish the stage "${task.stage}": ${message}`);
    } finally {
      stopListening();
      payloads.discard(payload);
    }
  }
}

/**
 * Cuts a context down to what this stage needs, since the history and the prompt are most of it. The `prompt` stage
 * gets the last prompt, so that it can return only the difference.
 */
function trimContext(stage: WorkerStage, context: LoopContext): LoopContext {
  const { history, prompt, reply } = context;
  const { tools: _tools, schema: _schema, ...outline } = prompt ?? {};
  return {
    ...context,
    flows: undefined,
    history: SHORT_SIGHTED.includes(stage) ? history.slice(-2) : history,
    prompt: stage === 'prompt' || stage === 'llm' ? prompt : prompt && ({ ...outline, messages: [] } as typeof prompt),
    reply: stage === 'verify' ? reply : null,
  };
}
