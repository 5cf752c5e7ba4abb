// What the events of a turn do to the context.
import { addFault, type Fault, resetAttempts } from '../attempts.js';
import { clearResults, type Rejected, summarize, type Tail, type Turn } from '../history.js';
import { type ModelReply, signedAfter } from '../prompt.js';
import type { LoopContext, Window } from './context.js';
import type { EventOf, Update } from './events.js';
import { applyChanges } from './ops.js';
import { takeSteers } from './steering.js';

/** A refusal of a shorter prompt is no reason to cut every later result to a few words. */
const MIN_WINDOW_TOKENS = 2_048;

export function beginTurn(context: LoopContext): Update {
  if (context.isTurnBegun) return { ...takeSteers(context), isTurnBegun: false };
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
  const reply = event.type === 'llm.failed' ? event.reply : context.reply;
  const rejected = event.fault.kind === 'bad_reply' && reply && rejectedToKeep(context, reply, event.fault.message);
  return {
    thisTurn: rejected ? { ...thisTurn, rejected: [...(thisTurn.rejected ?? []), rejected] } : thisTurn,
    attempts: addFault(context.attempts, event.fault, event.models),
    reply,
    window: windowAfter(event.fault, { ...context, window: ('window' in event && event.window) || context.window }),
  };
}

/** Gives the accepted turn with what stood between the history and its reply, if that has to stay. */
export function withPreamble(context: LoopContext, turn: Turn): Turn {
  const { reply, thisTurn } = context;
  if (!reply || !keepsPreamble(context, reply)) return turn;
  const tail = tailBefore(context, reply);
  return { ...turn, preamble: { ...(thisTurn.rejected && { rejected: thisTurn.rejected }), ...(tail && { tail }) } };
}

/** A model that signs its reasoning needn't think in every reply, so one that has begun to goes on keeping them. */
function keepsPreamble({ history, thisTurn }: LoopContext, { echo }: ModelReply): boolean {
  return signedAfter(echo) !== undefined || thisTurn.rejected !== undefined || history.at(-1)?.preamble !== undefined;
}

function tailBefore({ prompt }: LoopContext, { deeds }: ModelReply): Tail | undefined {
  const chars = prompt?.sections.tail ?? 0;
  const text = (chars > 0 && prompt?.messages.at(-1)?.content.slice(-chars)) || '';
  return text || deeds ? { ...prompt?.tail, text, ...(deeds && { deeds }) } : undefined;
}

/** Providers refuse a reply that is empty, and one that was cut off or ran away is of no use. */
function rejectedToKeep(context: LoopContext, reply: ModelReply, problem: string): Rejected | undefined {
  const { text, calls, finish, lostCall } = reply.raw;
  if (finish !== 'stop' || lostCall || !(calls || text.trim()) || !keepsPreamble(context, reply)) return undefined;
  const tail = tailBefore(context, reply);
  const echo = reply.echo !== undefined && { echo: { model: context.prompt?.model ?? '', data: reply.echo } };
  return { text, problem, ...(calls && { calls }), ...(tail && { tail }), ...echo };
}

export function compactHistory(context: LoopContext, { turns, summary, load }: EventOf<'history.compacted'>): Update {
  if (summary) return { history: summarize(context.history, turns, summary) };
  return applyChanges({ ...context, history: clearResults(context.history, turns) }, { load });
}

/** A model mostly mends a first failure from its message alone, so only one in the turn after it asks for a reflection. */
export function noteFailure(context: LoopContext, feedback: string): Update {
  const { iteration, failedIn, requested } = context;
  const isSecond = failedIn === iteration - 1 || requested.reflect === 'critical';
  const changes = applyChanges(context, { feedback, ...(isSecond && { reflect: 'critical' }) });
  return { ...changes, failedIn: isSecond ? -1 : iteration };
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
