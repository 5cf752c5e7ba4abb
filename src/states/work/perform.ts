// The line between a session, which runs the chart, and a worker, which has the definitions, models and deps.
// Only JSON crosses it, apart from `StageIO`, so the two can be in different processes.
import type { Json, JsonObject } from '../../../machines/json.js';
import type { Task } from '../../../machines/loop/checkpoint.js';
import type { LoopEvent } from '../../../machines/loop/events.js';
import { isClosing, type Stage } from '../../../machines/loop/position.js';
import { type Failure, failOutcome, type Usage } from '../../../machines/outcome.js';
import type { Emit } from '../../define/events.js';
import type { Op } from '../../define/op.js';

/**
 * An answer to a wait. A question takes `{ text }`, and a client tool `{ result }` or `{ error }`. An approval takes
 * `{ approved, reason? }`, and `params` too if its action is `editable`.
 */
export type Reply =
  | { readonly text: string }
  | { readonly approved: boolean; readonly reason?: string; readonly params?: JsonObject }
  | { readonly result: Json }
  | { readonly error: string };

/**
 * What a wait is answered with, which depends on its `kind`.
 *
 * - An `approval` takes `{ approved, reason? }`, and `params` too if its action is `editable`.
 * - A `client` tool takes `{ result }` or `{ error }`.
 * - A `question` or a `job` takes `{ text }`, which the model is told. Your code may give an op instead, which acts as
 *   if the handler had returned it. Its `output` must fit the loop's schema.
 */
export type WaitResponse = Op | Reply;

/** The stages that a worker does. The others need no definition, so the session does them itself. */
export type WorkerStage = Exclude<Stage, 'retry' | 'parallel' | 'applying' | 'delegating' | 'stopping' | 'limits'>;

export interface StageIO {
  /** Aborts when the run is interrupted. From `finalize` on, that only shortens the time that is left. */
  readonly signal: AbortSignal;
  readonly emit: Emit;
  readonly spend: (usage: Usage) => void;
  readonly isOverBudget: () => boolean;
  /** How often this work has begun before, in a process that then died. */
  readonly cutOffs: number;
  /** The response to the wait, for the `approval` and `waiting` stages. */
  readonly response?: WaitResponse;
}

export type WorkerTask = Task & { readonly stage: WorkerStage };

export type Perform = (task: WorkerTask, io: StageIO) => Promise<LoopEvent>;

/** Whether this is work of a run's ending, which nothing interrupts. */
export function isClosingWork({ stage, post }: Omit<Task, 'context'>): boolean {
  return stage === 'finalize' || isClosing({ phase: stage, point: post?.point });
}

/**
 * Returns the event for a stage that threw. A stage from `finalize` on still goes to its next state, with the error in
 * the outcome.
 */
export function toCrashEvent({ stage, context, post }: Task, error: Failure): LoopEvent {
  if (post) return { type: 'guard.crashed', error, by: post };
  const outcome = failOutcome(context.outcome, 'hook_error', error);
  if (stage === 'finalize') return { type: 'finalize.done', outcome, deferred: false };
  if (stage === 'summary' || stage === 'remember' || stage === 'deferred') return { type: `${stage}.done`, outcome };
  return { type: 'stage.crashed', error };
}
