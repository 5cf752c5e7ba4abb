// What the three actions share: a person approves the code and the command, and then the one is written and the other run.
import { type JsonObject, type LoopCtx, type Op, op } from 'loopchart';
import { type Target, writeTarget } from '../shared/folder/target.js';
import { failureAnswer, successAnswer } from './answer.js';
import { runCheck } from './check.js';
import type { CodeOptions, Coding } from './setup.js';
import { MAX_CODE_LENGTH, readSource } from './source-file.js';

export type Context = LoopCtx<Coding, unknown, CodeOptions>;

export const DEFAULT_TIMEOUT_SECONDS = 120;

export function codeProblem(code: string): string | undefined {
  if (!code.trim()) return 'The file would be empty. Write all of it.';
  return code.length > MAX_CODE_LENGTH ? `The file may hold up to ${MAX_CODE_LENGTH} characters.` : undefined;
}

/** What the person is shown: all that will run. */
export function approvalOf(ctx: Context, code: string): JsonObject {
  const { target, command } = jobOf(ctx);
  return { command, folder: target.root, file: target.path, code };
}

export async function writeAndCheck(ctx: Context, code: string): Promise<Op<Coding>> {
  const job = jobOf(ctx);
  let written: Target;
  try {
    written = await writeTarget(job.target, code);
  } catch (error) {
    return op.Fail(error, { answer: failureAnswer(ctx, (error as Error).message, code) });
  }

  ctx.emit.status(`Running ${job.command}`);
  const timeoutSeconds = ctx.options.checkTimeout ?? DEFAULT_TIMEOUT_SECONDS;
  const check = await runCheck({ command: job.command, folder: written.root, timeoutSeconds, signal: ctx.signal });
  const after = await readSource(written);
  const isUnchanged = after.target.hash === written.hash;
  const vars = { ...after, checks: ctx.vars.checks + 1, lastCheck: check, passed: check.passed && isUnchanged };
  if (vars.passed) return op.Exit({ vars, answer: successAnswer({ ...ctx, vars: { ...ctx.vars, ...vars } }) });

  const changed = isUnchanged
    ? ''
    : 'The file changed while the check ran, so its present text is unchecked. Use run_check.';
  return op.Continue({
    vars,
    feedback: [`The check ${check.ending}.`, check.output, changed].filter(Boolean).join('\n'),
  });
}

function jobOf({ vars: { target }, options: { check } }: Context): { target: Target; command: string } {
  if (!target || !check) throw new Error('write_code needs the options "out" and "check".');
  return { target, command: check };
}
