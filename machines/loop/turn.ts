// What the events of a turn do to the context.
import { addFault, resetAttempts } from '../attempts.js';
import { noSpin, watchTurn } from '../guards/spin.js';
import { addNotes, lastTurn } from '../history.js';
import type { LoopContext } from './context.js';
import type { ActionEvent, EventOf, Update } from './events.js';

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

export function noteFault(context: LoopContext, event: EventOf<'llm.failed' | 'reply.rejected'>): Update {
  const { window, prompt } = context;
  const { reply: _forked, ...thisTurn } = context.thisTurn;
  // The server's window is smaller than this prompt, so the next one is built to be clearly shorter.
  const tooLong = event.fault.kind === 'overflow' ? prompt : null;
  return {
    thisTurn,
    attempts: addFault(context.attempts, event.fault, event.models),
    reply: event.type === 'llm.failed' ? event.reply : context.reply,
    window: tooLong ? { ...window, tokens: Math.floor(tooLong.tokens * window.scale * 0.8) } : window,
  };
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
