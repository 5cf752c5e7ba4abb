// The line between a session, which runs the chart, and a worker, which has the definitions, models and deps.
// Only JSON crosses it, apart from `StageIO`, so the two can be in different processes.
import type { Checkpoint } from '../../../machines/loop/checkpoint.js';
import type { LoopContext } from '../../../machines/loop/context.js';
import type { LoopEvent, Stage } from '../../../machines/loop/events.js';
import { type Failure, failed, type Usage } from '../../../machines/outcome.js';
import type { Emit } from '../../define/events.js';
import type { Op } from '../../define/op.js';

/** An answer to a wait. An approval takes only `{ approved, reason }`. */
export type WaitResponse = Op | { readonly text: string } | { readonly approved: boolean; readonly reason?: string };

/** The other stages need no definition, so the session does them itself. */
export type WorkerStage = Exclude<Stage, 'retry' | 'parallel' | 'applying' | 'delegating' | 'stopping' | 'limits'>;

export interface StageIO {
  /** Aborts when the run is interrupted. From `finalize` on, that only shortens the time that is left. */
  readonly signal: AbortSignal;
  readonly emit: Emit;
  readonly spend: (usage: Usage) => void;
  readonly isOverBudget: () => boolean;
  /** This stage may have started before, in a process that died. */
  readonly resumed: boolean;
  /** For `approval` and `waiting`. */
  readonly response?: WaitResponse;
}

export type Perform = (stage: WorkerStage, context: LoopContext, io: StageIO) => Promise<LoopEvent>;

export function stageOf({ phase, context }: Omit<Checkpoint, 'cause'>): Stage {
  return context.checking?.guard === phase ? 'guard' : (phase as Stage);
}

/** Whether this is work of a run's ending, which nothing interrupts. */
export function isEnding(stage: Stage, { closing }: LoopContext): boolean {
  return stage === 'finalize' || closing !== undefined;
}

/** The event for a stage that threw. An ending goes on to its next state. */
export function crashEventOf(stage: Stage, context: LoopContext, error: Failure): LoopEvent {
  if (stage === 'guard') return { type: 'guard.crashed', error };
  const outcome = failed(context.outcome, 'hook_error', error);
  if (stage === 'finalize') return { type: 'finalize.done', outcome, deferred: false };
  if (stage === 'summary' || stage === 'remember' || stage === 'deferred') return { type: `${stage}.done`, outcome };
  return { type: 'stage.crashed', error };
}
