import { type ExitOp, type FinalizeCtx, op, type Reason } from 'loopchart';
import { codeBlock, inertText } from '../shared/markdown.js';
import type { DefaultVars } from './route.js';

/** The engine writes the answer for these, and an `op.Exit` would turn them into successes. */
const LIMITS: readonly Reason[] = ['max_iterations', 'budget', 'spin'];

export function ensureAnswer({ outcome, children, vars }: FinalizeCtx<DefaultVars>): ExitOp<DefaultVars> | undefined {
  const { status, reason, answer, output, error } = outcome;
  if (answer?.trim() || LIMITS.includes(reason)) return undefined;
  if (status === 'cancelled') {
    // An answer would replace what the user has read so far, so only the domain loop's own is given.
    const saved = children.find(({ loop }) => loop === vars.loop)?.answer;
    return saved ? op.Exit({ answer: saved }) : undefined;
  }
  if (status === 'failed') return op.Exit({ answer: `The task could not be done. ${inertText(error?.message ?? '')}` });
  return op.Exit({ answer: output === undefined ? 'Done.' : codeBlock(JSON.stringify(output, null, 2), 'json') });
}
