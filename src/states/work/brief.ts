import { lastTurn } from '../../../machines/history.js';
import { isPlainAnswer } from '../../define/built-in-actions.js';
import type { LoopSpec } from '../../define/loop.js';
import type { Checkpoint } from '../../store/steps.js';
import { type Resources, resolveLineage } from './env.js';

/**
 * Whether a state's work only computes, so that doing it again changes nothing. Such a state calls no model, hook,
 * handler or verifier of the user's.
 */
export function isBrief({ root, memory }: Resources, { phase, context, cause, command }: Checkpoint): boolean {
  // A steer or a response is committed at once, since a flow takes events in the order of the store. So is a restored
  // step, so that its new start is counted before it can crash the process again.
  if (command || cause === 'steer' || cause === 'run.restored') return false;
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
    case 'remember':
      return !memory;
    default:
      return false;
  }
}
