// What the events of a turn do to the context.
import { addFault, type Fault, resetAttempts } from '../attempts.js';
import { noSpin, watchTurn } from '../guards/spin.js';
import { addNotes, lastTurn } from '../history.js';
import type { LoopContext, Window } from './context.js';
import type { ActionEvent, EventOf, Update } from './events.js';

/** A refusal of a shorter prompt is no reason to cut every later result to a few words. */
const MIN_WINDOW_TOKENS = 2_048;

export function beginTurn(context: LoopContext): Update {
  return {
    ...takeSteers(context),
    iteration: context.iteration + 1,
    thisTurn: context.nextTurn,
    nextTurn: {},
    attempts: resetAttempts(context.attempts),
    reply: null,
    call: 0,
  };
}

export function takeSteers({ history, steers }: LoopContext): Update {
  if (steers.length === 0) return {};
  return {
    history: addNotes(
      history,
      steers.map((text) => ({ kind: 'steer', text })),
    ),
    steers: [],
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
    window: windowAfter(event.fault, context),
  };
}

function windowAfter({ kind }: Fault, { window, prompt }: LoopContext): Window {
  // What a dropped model showed of its window says nothing of the next one's.
  if (kind === 'fatal') return { scale: 1 };
  if (kind !== 'overflow' || !prompt) return window;
  return { ...window, tokens: Math.max(MIN_WINDOW_TOKENS, Math.floor(prompt.tokens * window.scale)) };
}

export function acceptAction({ history }: LoopContext, { turn, action, approval }: ActionEvent): Update {
  return { history: turn ? [...history, turn] : history, action, wait: approval ?? null };
}

/** The call at work is done with. After a turn's last call, spin detection takes note of the turn. */
export function closeCall(context: LoopContext): Update {
  const { guards, history, run } = context;
  const closed = { call: context.call + 1, action: null, wait: null };
  const turn = lastTurn(history);
  if (!run.settings.spin || closed.call < turn.calls.length) return closed;
  const spin = context.action?.repeatable
    ? { ...noSpin, doublings: guards.spin.doublings }
    : watchTurn(guards.spin, turn, run.settings.spin);
  return { ...closed, guards: { ...guards, spin } };
}
