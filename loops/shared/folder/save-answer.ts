import { type ExitOp, type FailOp, type FinalizeCtx, op } from 'loopchart';
import { codeSpan, inertText } from '../markdown.js';
import { paragraphs } from '../wording.js';
import { node } from './node.js';
import { type Target, writeTarget } from './target.js';

export interface TargetVars {
  /** The `out` option, once it is checked. */
  target: Target | null;
}

/** A `finalize` hook, after the one that supplies the answer. Only finished work replaces a file. */
export async function saveAnswer(
  ctx: FinalizeCtx<TargetVars>,
  appendix = '',
): Promise<ExitOp<object> | FailOp<object> | undefined> {
  const { target } = ctx.vars;
  const { status, reason, answer } = ctx.outcome;
  if (!target || status !== 'completed' || answer === undefined || ctx.effects === 'recorded') return undefined;
  try {
    if (reason !== 'exit' && target.hash !== null)
      throw new Error(`The work is incomplete, so ${target.path} is kept.`);
    await writeTarget(target, `${paragraphs(answer, appendix)}\n`);
    return op.Exit({ answer: `${answer}\n\nSaved as ${codeSpan(node('path').join(target.root, target.path))}.` });
  } catch (error) {
    return op.Fail(error, { answer: `${answer}\n\n**Not saved:** ${inertText((error as Error).message)}` });
  }
}
