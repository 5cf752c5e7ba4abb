// What the events of a turn do to the context.
import { addFault, type Fault, resetAttempts } from '../attempts.js';
import { clearResults, type Rejected, summarize, type Tail, type Turn } from '../history.js';
import { type ModelReply, signedAfter } from '../prompt.js';
import type { LoopContext, Window } from './context.js';
import type { EventOf, Update } from './events.js';
import { applyChanges } from './ops.js';
import { takeSteers } from './steering.js';

/**
 * The least that a refusal shrinks the window to, so that one refusal of a short prompt can't cut every later result to
 * a few words.
 */
const MIN_WINDOW_TOKENS = 2_048;

/** Code that steers whenever it sees a prompt would otherwise keep a turn from ever asking the model. */
const MAX_RESTARTS = 5;

/** Whether a turn that has its prompt should go back for a new one, which includes the steers that have come since. */
export function isPromptOutdated({ steering, restarts = 0 }: LoopContext): boolean {
  return steering.pending.length > 0 && restarts < MAX_RESTARTS;
}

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
    ...(context.restarts && { restarts: 0 }),
  };
}

export function noteFault(
  context: LoopContext,
  event: EventOf<'prompt.failed' | 'llm.failed' | 'reply.rejected'>,
): Update {
  const { reply: _forked, ...thisTurn } = context.thisTurn;
  const reply = event.type === 'llm.failed' ? event.reply : context.reply;
  const rejected = event.fault.kind === 'bad_reply' && reply && keepRejected(context, reply, event.fault.message);
  return {
    thisTurn: rejected ? { ...thisTurn, rejected: [...(thisTurn.rejected ?? []), rejected] } : thisTurn,
    attempts: addFault(context.attempts, event.fault, event.models),
    reply,
    window: updateWindow(event.fault, { ...context, window: ('window' in event && event.window) || context.window }),
  };
}

/**
 * Adds the rejected replies and the tail that preceded an accepted reply to its turn, if signed reasoning needs them to
 * stay.
 */
export function withPreamble(context: LoopContext, turn: Turn): Turn {
  const { reply, thisTurn } = context;
  if (!reply || !keepsPreamble(context, reply)) return turn;
  const tail = extractTail(context, reply);
  return { ...turn, preamble: { ...(thisTurn.rejected && { rejected: thisTurn.rejected }), ...(tail && { tail }) } };
}

/**
 * Whether preambles have to be kept. A model needn't sign reasoning in every reply, so once it has signed any, they are
 * kept from then on.
 */
function keepsPreamble({ history, thisTurn }: LoopContext, { echo }: ModelReply): boolean {
  return signedAfter(echo) !== undefined || thisTurn.rejected !== undefined || history.at(-1)?.preamble !== undefined;
}

function extractTail({ prompt }: LoopContext, { deeds }: ModelReply): Tail | undefined {
  const chars = prompt?.sections.tail ?? 0;
  const text = (chars > 0 && prompt?.messages.at(-1)?.content.slice(-chars)) || '';
  return text || deeds ? { ...prompt?.tail, text, ...(deeds && { deeds }) } : undefined;
}

/**
 * Returns a rejected reply in the form that stays in the prompt, or undefined if it needn't or can't stay. Providers
 * refuse an empty reply, and one that was cut off is of no use.
 */
function keepRejected(context: LoopContext, reply: ModelReply, problem: string): Rejected | undefined {
  const { text, calls, finish, lostCall } = reply.raw;
  if (finish !== 'stop' || lostCall || !(calls || text.trim()) || !keepsPreamble(context, reply)) return undefined;
  const tail = extractTail(context, reply);
  const echo = reply.echo !== undefined && { echo: { model: context.prompt?.model ?? '', data: reply.echo } };
  return { text, problem, ...(calls && { calls }), ...(tail && { tail }), ...echo };
}

export function compactHistory(context: LoopContext, { turns, summary, load }: EventOf<'history.compacted'>): Update {
  if (summary) return { history: summarize(context.history, turns, summary) };
  return applyChanges({ ...context, history: clearResults(context.history, turns) }, { load });
}

/**
 * Notes that a handler has failed. A model usually fixes a first failure from the error alone, so only a failure in the
 * next turn too asks for a reflection.
 */
export function noteFailure(context: LoopContext, feedback: string): Update {
  const { iteration, failedIn, requested } = context;
  const isSecond = failedIn === iteration - 1 || requested.reflect === 'critical';
  const changes = applyChanges(context, { feedback, ...(isSecond && { reflect: 'critical' }) });
  return { ...changes, failedIn: isSecond ? -1 : iteration };
}

function updateWindow({ kind, limitTokens, wasCut }: Fault, { window, prompt }: LoopContext): Window {
  // The model is dropped, and what was learnt about its window doesn't hold for the next.
  if (kind === 'fatal') return { scale: 1 };
  if (kind !== 'overflow' || !prompt) return window;
  const refused = Math.max(MIN_WINDOW_TOKENS, Math.floor(prompt.tokens * window.scale));
  // A server that cuts may drop whole messages, and so count far less than it has room for.
  const stated = Math.max(MIN_WINDOW_TOKENS / 2, limitTokens ?? refused);
  return { ...window, tokens: Math.min(refused, stated), ...(wasCut && { cutAt: limitTokens }) };
}
