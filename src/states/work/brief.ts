import type { LoopSpec } from '../../define/loop.js';
import type { Checkpoint } from '../../store/steps.js';
import { lineageOf } from './env.js';

/** Whether a state's work only computes: it calls no model and no hook, so doing it again changes nothing. */
export function isBrief(root: LoopSpec, { phase, context, cause }: Checkpoint): boolean {
  // Each new start is counted in the store before it can crash the process again.
  if (cause === 'steer' || cause === 'run.restored') return false;
  if (phase === 'prompt') return true;
  if (phase !== 'postIteration' && phase !== 'verify') return false;
  const loop = lineageOf(root, context).at(-1) as LoopSpec;
  if (phase === 'postIteration') return loop.postIteration.length === 0;
  return (context.reply?.calls ?? []).every(({ action }) => {
    const { verify, approval } = loop.actions.get(action) ?? {};
    return !verify && typeof approval !== 'function';
  });
}
