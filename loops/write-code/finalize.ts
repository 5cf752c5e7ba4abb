import { type FailOp, type FinalizeCtx, op } from 'loopchart';
import { DIFF_ARTIFACT, diffOfRun, failureAnswer } from './answer.js';
import { recoverWrite } from './keep-track.js';
import type { CodeOptions, Coding } from './setup.js';

type Context = FinalizeCtx<Coding, unknown, CodeOptions>;

async function saveDiff({ vars, emit }: Context): Promise<void> {
  const diff = diffOfRun(vars);
  // A full disk must not cost the answer too. The engine has warned of it.
  if (diff)
    await emit.artifact({ name: DIFF_ARTIFACT, content: `${diff}\n`, contentType: 'text/x-diff' }).catch(() => {});
}

/** `op.Fail`, where other loops have `op.Exit`: that would forgive a limit, and call unchecked code a success. */
function admitFailure(ctx: Context): FailOp<Coding> | undefined {
  const { outcome, vars } = ctx;
  if (vars.passed || !vars.root || (outcome.status !== 'completed' && outcome.answer !== undefined)) return undefined;
  const why =
    outcome.error?.message ?? (outcome.status === 'cancelled' ? 'The run was cancelled.' : 'The run was ended early.');
  return op.Fail(why, { answer: failureAnswer(ctx, why) });
}

/** A cancel during the check leaves the files newer than the vars. */
export const finalize = [recoverWrite, saveDiff, admitFailure];
