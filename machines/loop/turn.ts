// What the events of a turn do to the context.
import { addFault, type Fault, resetAttempts } from '../attempts.js';
import type { LoopContext, Window } from './context.js';
import type { EventOf, Update } from './events.js';
import { takeSteers } from './steering.js';

/** A refusal of a shorter prompt is no reason to cut every later result to a few words. */
const MIN_WINDOW_TOKENS = 2_048;

export function beginTurn(context: LoopContext): Update {
  return {
    ...takeSteers(context),
    iteration: context.iteration + 1,
    thisTurn: context.nextTurn,
    nextTurn: {},
    requested: {},
    attempts: resetAttempts(context.attempts),
    reply: null,
    call: 0,
  };
}

export function noteFault(
  context: LoopContext,
  event: EventOf<'prompt.failed' | 'llm.failed' | 'reply.rejected'>,
): Update {
  const { reply: _forked, ...thisTurn } = context.thisTurn;
  return {
    thisTurn,
    attempts: addFault(context.attempts, event.fault, event.models),
    reply: event.type === 'llm.failed' ? event.reply : context.reply,
    window: windowAfter(event.fault, { ...context, window: ('window' in event && event.window) || context.window }),
  };
}

function windowAfter({ kind, limitTokens, wasCut }: Fault, { window, prompt }: LoopContext): Window {
  // What a dropped model showed of its window says nothing of the next one's.
  if (kind === 'fatal') return { scale: 1 };
  if (kind !== 'overflow' || !prompt) return window;
  const refused = Math.max(MIN_WINDOW_TOKENS, Math.floor(prompt.tokens * window.scale));
  // A server that cuts may drop whole messages, and so count far less than it has room for.
  const stated = Math.max(MIN_WINDOW_TOKENS / 2, limitTokens ?? refused);
  return { ...window, tokens: Math.min(refused, stated), ...(wasCut && { cutAt: limitTokens }) };
}
