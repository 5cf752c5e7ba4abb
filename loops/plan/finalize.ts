import { type ContinueOp, type FinalizeCtx, type FinalizeHook, op, type Reason } from 'loopchart';
import { conclude } from '../shared/conclude.js';
import { saveAnswer } from '../shared/folder/save-answer.js';
import { planAnswer, planAppendix } from './document.js';
import { draft } from './draft.js';
import { resultsWith } from './execute.js';
import type { Planning, PlanOptions } from './setup.js';

/** The gathering went wrong, but the model may well be able to plan. */
const WORTH_A_DRAFT: readonly Reason[] = ['max_iterations', 'spin', 'bad_replies'];

/** Keeps the results of tasks that were cut off, or drafts the plan that the run never came to. It starts no task. */
export async function salvage(
  ctx: FinalizeCtx<Planning, unknown, PlanOptions>,
): Promise<ContinueOp<Planning> | undefined> {
  if (ctx.children.length > 0) return op.Continue({ vars: { results: resultsWith(ctx.vars, ctx.children) } });
  // Before the first turn, the goal may be one that an `input` guard has refused.
  if (ctx.iteration === 0 || !WORTH_A_DRAFT.includes(ctx.outcome.reason)) return undefined;
  return op.Continue({ vars: await draft(ctx).catch(() => ({})) });
}

export const presentAnyway = conclude<Planning>({
  artifact: 'plan.md',
  plain: ({ vars }) => planAnswer(vars),
  appendix: ({ vars }) => planAppendix(vars),
});

export const savePlan: FinalizeHook<Planning> = (ctx) => saveAnswer(ctx, planAppendix(ctx.vars));
