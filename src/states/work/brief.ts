import { lastTurn } from '../../../machines/history.js';
import { isPlainAnswer } from '../../define/built-in-actions.js';
import type { LoopSpec } from '../../define/loop.js';
import type { Checkpoint } from '../../store/steps.js';
import { resolveLineage } from './env.js';

/**
 * Whether a state's work only computes, so that doing it again changes nothing. Such a state calls no model, hook,
 * handler or verifier of the user's.
 */
export function isBrief(root: LoopSpec, { phase, context, cause }: Checkpoint): boolean {
  // A steer is always committed at once. So is a restored step, so that its new start is counted before it can crash
  // the process again.
  if (cause === 'steer' || cause === 'run.restored') return false;
  const loop = resolveLineage(root, context).at(-1) as LoopSpec;
  switch (phase) {
    case 'init':
      return !loop.config.init;
    case 'prompt':
      return true;
    case 'verify':
      return (context.reply?.calls ?? []).every(({ action: name }) => {
        const action = loop.actions.get(name);
        return isPlainAnswer(action) || (!action?.verify && typeof action?.approval !== 'function');
      });
    case 'handle':
      return isPlainAnswer(loop.actions.get(lastTurn(context.history).calls[context.call]?.action ?? ''));
    case 'postIteration':
      return loop.postIteration.length === 0;
    case 'finalize':
      return loop.finalize.length === 0 && context.outcome?.status === 'completed';
    default:
      return false;
  }
}
