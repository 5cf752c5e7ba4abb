// The line between a session, which runs the chart, and a worker, which has the definitions, models and deps.
// Only JSON crosses it, apart from `StageIO`, so the two can be in different processes.
import type { LoopContext } from '../../../machines/loop/context.js';
import type { LoopEvent, Stage } from '../../../machines/loop/events.js';
import type { Usage } from '../../../machines/outcome.js';
import type { Emit } from '../../define/events.js';
import type { Op } from '../../define/op.js';

/** An answer to a wait. An approval takes only `{ approved, reason }`. */
export type WaitResponse = Op | { readonly text: string } | { readonly approved: boolean; readonly reason?: string };

/** The other stages need no definition, so the session does them itself. */
export type WorkerStage = Exclude<Stage, 'retry' | 'delegating' | 'stopping' | 'limits'>;

export interface StageIO {
  /** Aborts when the run is interrupted. In `finalize` that only means: hurry. */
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
