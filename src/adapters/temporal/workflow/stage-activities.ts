// A session's `perform`, as an activity.

import { CancellationScope, scheduleActivity } from '@temporalio/workflow';
import type { LoopContext } from '../../../../machines/loop/context.js';
import type { LoopEvent } from '../../../../machines/loop/events.js';
import type { Allowance } from '../../../../machines/outcome.js';
import { onAbort } from '../../../define/abort.js';
import { errorOf, failureOf } from '../../../define/json/failure.js';
import type { StageIO, WorkerStage } from '../../../states/work/perform.js';
import { patch } from '../../../store/delta.js';
import type { Payload } from '../payload.js';
import { ACTIVITY, type Limits, lastPromptEvent, type RootRun, type StageReport, type StageTask } from '../protocol.js';
import { sentResponseOf } from '../response.js';
import type { LargePayloads } from './large-payloads.js';

/** A larger task is fetched by query, so that a history doesn't hold the growing prompt once for every turn. */
const MAX_INLINE_CHARS = 24_000;
/** These are for lost workers. The chart retries a failed model call itself. */
const MAX_ATTEMPTS = 6;
/** Temporal needs a limit. Heartbeats find a lost worker, and the loop's own timeouts find a slow stage. */
const MAX_STAGE_MS = 365 * 24 * 3_600_000;

/** These read no further back than the turn before the one at work. */
const SHORT_SIGHTED: readonly WorkerStage[] = [
  'llm',
  'verify',
  'approval',
  'handle',
  'join',
  'waiting',
  'postIteration',
];

export class StageActivities {
  /** How many are at work. */
  busy = 0;
  readonly #payloads: LargePayloads;
  readonly #limits: Limits;
  readonly #root: RootRun;
  /** By run: the reports of the states that its `finalize` activity has done ahead of the chart. */
  readonly #ahead = new Map<string, StageReport[]>();

  constructor(payloads: LargePayloads, limits: Limits, root: RootRun) {
    this.#payloads = payloads;
    this.#limits = limits;
    this.#root = root;
  }

  async perform(stage: WorkerStage, context: LoopContext, io: StageIO, allowance: Allowance): Promise<LoopEvent> {
    const task: StageTask = {
      stage,
      root: this.#root,
      context: neededBy(stage, context),
      response: io.response && sentResponseOf(io.response),
      allowance: io.isOverBudget() ? { tokens: 0 } : allowance,
    };
    const { id } = context.run;
    const reports =
      this.#ahead.get(id) ??
      (await (stage === 'finalize' ? this.#finalize(task, io.signal) : this.#call(task, io.signal)));
    const [report, ...later] = reports as [StageReport];
    if (later.length > 0) this.#ahead.set(id, later);
    else this.#ahead.delete(id);
    io.spend(report.usage);
    for (const event of report.events) io.emit(event);
    if ('failure' in report) throw errorOf(report.failure);
    return 'event' in report ? report.event : (patch(lastPromptEvent(context), report.changes) as LoopEvent);
  }

  /** A cancel only shortens the time for `finalize`. Temporal drops a cancelled activity that no worker has, so that one is sent again. */
  async #finalize(task: StageTask, signal: AbortSignal): Promise<StageReport[]> {
    try {
      if (!signal.aborted) return await this.#call(task, signal);
    } catch (thrown) {
      if (!signal.aborted) throw thrown;
    }
    return this.#call({ ...task, isCancelled: true });
  }

  async #call(task: StageTask, signal?: AbortSignal): Promise<StageReport[]> {
    const payload = this.#payloads.pack(task, MAX_INLINE_CHARS);
    const options = {
      summary: `${task.context.run.loop}: ${task.stage}`,
      startToCloseTimeout: MAX_STAGE_MS,
      heartbeatTimeout: this.#limits.heartbeatTimeoutMs,
      retry: { maximumAttempts: MAX_ATTEMPTS },
      cancellationType: task.stage === 'finalize' ? 'WAIT_CANCELLATION_COMPLETED' : 'TRY_CANCEL',
    } as const;
    const scope = new CancellationScope();
    const stopListening = onAbort(signal, () => scope.cancel());
    this.busy++;
    try {
      const call = (): Promise<Payload<StageReport[]>> => scheduleActivity(ACTIVITY.stage, [payload], options);
      return this.#payloads.take(await scope.run(call));
    } catch (thrown) {
      const { message } = failureOf((thrown as Error).cause ?? thrown);
      throw new Error(`No worker could finish the stage "${task.stage}": ${message}`);
    } finally {
      this.busy--;
      stopListening();
      this.#payloads.discard(payload);
    }
  }
}

/** The history and the prompt are most of a context. `prompt` gets the last one, to send back only what differs. */
function neededBy(stage: WorkerStage, context: LoopContext): LoopContext {
  const { history, prompt, reply } = context;
  const { tools: _tools, schema: _schema, ...outline } = prompt ?? {};
  return {
    ...context,
    history: SHORT_SIGHTED.includes(stage) ? history.slice(-2) : history,
    prompt: stage === 'prompt' || stage === 'llm' ? prompt : prompt && ({ ...outline, messages: [] } as typeof prompt),
    reply: stage === 'verify' ? reply : null,
  };
}
