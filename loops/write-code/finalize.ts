import { type FailOp, type FinalizeCtx, op } from 'loopchart';
import { failureAnswer } from './answer.js';
import type { CodeOptions, Coding } from './setup.js';
import { readSource } from './source-file.js';

/** `op.Fail`, where other loops have `op.Exit`: that would forgive a limit, and call unchecked code a success. */
export async function admitFailure(
  ctx: FinalizeCtx<Coding, unknown, CodeOptions>,
): Promise<FailOp<Coding> | undefined> {
  const { outcome, vars } = ctx;
  if (vars.passed || !vars.target || (outcome.status !== 'completed' && outcome.answer !== undefined)) return undefined;
  // A cancel during the check leaves the file newer than the vars.
  const { code } = await readSource(vars.target).catch(() => ({ code: null }));
  const why =
    outcome.error?.message ?? (outcome.status === 'cancelled' ? 'The run was cancelled.' : 'The run was ended early.');
  return op.Fail(why, { answer: failureAnswer({ ...ctx, vars: { ...vars, code } }, why) });
}
