// What each event does to the context. Where it leads is for the chart to say.
import { whyGivenUp } from '../attempts.js';
import {
  clearSpin,
  limitReached,
  notePerception,
  noteReflection,
  noteVerification,
  warnOfSpin,
} from '../guards/verdicts.js';
import { addNotes, summarize } from '../history.js';
import { failed } from '../outcome.js';
import type { LoopContext } from './context.js';
import { isAction, isOp, type LoopEvent, type Update } from './events.js';
import { applyChanges, applyOp } from './ops.js';
import { acceptAction, closeCall, noteFault, takeSteers } from './turn.js';

export function reduce(context: LoopContext, event: LoopEvent): Update {
  if (event.type === 'steer') return { steers: [...context.steers, event.text] };
  return { step: context.step + 1, meter: event.meter ?? context.meter, ...changesOf(context, event) };
}

/** The event, and then the end of the call at work. */
export function reduceAndCloseCall(context: LoopContext, event: LoopEvent): Update {
  const next = { ...context, ...reduce(context, event) };
  return { ...next, ...closeCall(next) };
}

export function giveUp({ attempts }: LoopContext): Update {
  const { reason, error } = whyGivenUp(attempts);
  return { outcome: failed(null, reason, error) };
}

function changesOf(context: LoopContext, event: LoopEvent): Update | undefined {
  if (isOp(event)) return applyOp(context, event);
  if (isAction(event)) return acceptAction(context, event);
  const { outcome } = context;
  switch (event.type) {
    case 'run.started':
      return { options: event.options, background: event.background };
    case 'prompt.ready':
      return { prompt: event.prompt, opening: event.opening, reply: null };
    case 'prompt.overflowed':
      return { opening: event.opening };
    case 'history.compacted':
      return { history: summarize(context.history, event.turns, event.summary) };
    case 'llm.replied':
      return { reply: event.reply, window: event.window };
    case 'prompt.failed':
    case 'llm.failed':
    case 'reply.rejected':
      return noteFault(context, event);
    case 'retry.due':
      return takeSteers(context);
    case 'approval.granted':
      return { wait: null };
    case 'approval.denied':
      return {
        history: addNotes(context.history, [
          { kind: 'feedback', call: context.call, value: event.feedback, denied: true },
        ]),
      };
    case 'call.rejected':
      return applyChanges(context, { feedback: event.feedback });
    case 'handler.failed':
      return applyChanges(context, { feedback: event.feedback, reflect: 'critical' });
    case 'child.ended': {
      const { result } = event;
      return {
        children: context.children.map((child) =>
          'seed' in child && child.seed.run.id === result.runId ? { result } : child,
        ),
      };
    }
    case 'limit.reached':
      return { outcome: limitReached(context) };
    case 'spin.warned':
      return warnOfSpin(context, event);
    case 'spin.cleared':
      return clearSpin(context);
    case 'spin.confirmed':
      return { outcome: failed(null, 'spin', event.error) };
    case 'reflection.done':
      return noteReflection(context, event);
    case 'verification.done':
      return noteVerification(context, event);
    case 'perception.done':
      return notePerception(context, event);
    case 'stage.crashed':
      return {
        wait: null,
        outcome: failed(outcome, event.error.name === 'BudgetError' ? 'budget' : 'hook_error', event.error),
      };
    case 'budget.expired':
      return { wait: null, outcome: outcome ?? limitReached(context, 'ms') };
    case 'cancel':
      return { wait: null, outcome: { ...outcome, status: 'cancelled', reason: 'cancelled' } };
    case 'finalize.done':
      return { ...applyChanges(context, event), outcome: event.outcome, children: [] };
    default:
      return undefined;
  }
}
