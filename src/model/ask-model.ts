// One request to a model, for a turn or a forge call: it is queued, read, timed, counted, and its failure classified.
import {
  type Attempts,
  choosePatience,
  type Fault,
  findWaitDeadline,
  isHeldToSchema,
  MAX_ASKED_WAIT_MS,
} from '../../machines/attempts.js';
import type { Usage } from '../../machines/outcome.js';
import type { ModelReply, RawReply } from '../../machines/prompt.js';
import type { Emit } from '../define/events.js';
import { toFailure } from '../define/json/failure.js';
import type { Model, ModelDelta, ModelEnd, ModelRequest, Price } from '../define/model.js';
import { wasCut } from './cut-prompt.js';
import { ModelError } from './model-error.js';
import { estimateTokens } from './prompt/tokens.js';
import { type Delay, getRateLimit } from './rate-limit.js';
import { type Expected, IncomingReply } from './reply/incoming-reply.js';
import { RunawayError } from './reply/runaway.js';

/** How long to pause when a server reports a rate limit, but doesn't say how long to wait. */
const UNSTATED_PAUSE_MS = 500;
const LOST_CALL = 'Your tool call did not arrive. Make the call again, or answer.';

export const noReply: ModelReply = { raw: { text: '' }, calls: [], thought: '', streams: [] };

export interface Accounts {
  readonly emit: Emit;
  spend(usage: Usage): void;
}

export interface Question {
  readonly model: Model;
  readonly request: ModelRequest;
  readonly promptTokens: number;
  readonly expected: Expected;
  readonly attempts: Attempts;
  /** How many models the fallback order has. */
  readonly models: number;
  /** The number of tokens at which the server has cut one of this run's prompts before. */
  readonly cutAt?: number;
}

export interface Answered {
  readonly reply: ModelReply;
  readonly fault?: Fault;
  readonly usage?: Usage;
  /** The server refused the reasoning of earlier replies, so the next request must do without it. */
  readonly reasoningRefused?: true;
}

export async function askModel(question: Question, accounts: Accounts): Promise<Answered> {
  const { model, request, attempts, models } = question;
  const limit = getRateLimit(model);
  const entered = Date.now();
  const deadline = findWaitDeadline(attempts) ?? entered + MAX_ASKED_WAIT_MS;
  const entry = limit.enter(choosePatience(attempts, models), deadline, request.signal);
  const ticket = entry instanceof Promise ? await entry : entry;
  const queuedMs = entry === ticket ? 0 : Date.now() - entered;
  const timed = (fault: Fault): Fault => ({ ...fault, at: Date.now(), ...(queuedMs > 0 && { queuedMs }) });
  if ('waitMs' in ticket) {
    return { reply: noReply, fault: timed({ kind: 'transient', message: ticket.reason, retryAfterMs: ticket.waitMs }) };
  }

  let refusal: Delay | undefined;
  try {
    const { thrown, ...answered } = await send(question, accounts);
    const { fault } = answered;
    if (fault?.kind !== 'transient') return answered;
    if (fault.retryAfterMs || (thrown instanceof ModelError && thrown.rateLimited)) {
      refusal = { waitMs: fault.retryAfterMs || UNSTATED_PAUSE_MS, reason: fault.message };
    }
    return { ...answered, fault: timed(fault) };
  } finally {
    limit.leave(ticket, refusal);
  }
}

async function send(question: Question, accounts: Accounts): Promise<Answered & { thrown?: unknown }> {
  const { model, request, promptTokens, expected } = question;
  const startReply = (): IncomingReply => new IncomingReply(expected, accounts.emit, isHeldToSchema(question.attempts));
  let incoming = startReply();
  const started = Date.now();

  function take(delta: ModelDelta): void {
    if (delta.type === 'text' && delta.restarts) {
      const { firstDeltaAt } = incoming;
      const { reasoning } = incoming.reject().raw;
      incoming = Object.assign(startReply(), { firstDeltaAt });
      if (reasoning) incoming.push({ type: 'reasoning', text: reasoning });
    }
    incoming.push(delta);
  }

  function report(raw: RawReply, end?: ModelEnd, thrown?: unknown): Usage | undefined {
    const called = { model: model.name, forge: request.purpose.kind === 'forge' ? request.purpose.name : undefined };
    const firstTokenMs = incoming.firstDeltaAt === undefined ? undefined : incoming.firstDeltaAt - started;
    // A request that failed before the model began to work costs nothing.
    const isBilled = end || firstTokenMs !== undefined || (thrown instanceof ModelError && thrown.billed);
    const usage = isBilled ? addPrice(countUsage(end, raw, promptTokens), model.price) : undefined;
    const error = end ? undefined : toFailure(thrown);
    accounts.emit({
      type: 'model.call',
      ...called,
      provider: model.provider,
      ms: Date.now() - started,
      firstTokenMs,
      usage,
      finish: end?.finish,
      response: end?.response,
      server: end?.server ?? model.server,
      error,
    });
    if (usage) {
      accounts.spend(usage);
      accounts.emit({ type: 'usage', ...called, ...usage });
    }
    return usage;
  }

  let end: ModelEnd;
  try {
    end = await model.generate(request, take);
  } catch (thrown) {
    const reply = incoming.reject();
    const usage = report(reply.raw, undefined, thrown);
    const hasEcho = request.messages.some((message) => message.role === 'assistant' && message.echo !== undefined);
    if (!(thrown instanceof ModelError && thrown.reasoningRefused && hasEcho)) {
      return { reply, thrown, fault: toFault(thrown, request), usage };
    }
    return { reply, fault: { kind: 'transient', message: thrown.message, retryAfterMs: 0 }, reasoningRefused: true };
  }
  for (const warning of end.warnings ?? []) accounts.emit({ type: 'warning', message: `${model.name}: ${warning}` });
  for (const { title, url } of end.sources ?? []) accounts.emit({ type: 'reference', title, url, content: '' });
  const fault = findFault(end, question);
  if (fault?.wasCut) accounts.emit({ type: 'warning', message: fault.message });
  const { reply, ...read } = fault ? { reply: incoming.reject(end.finish), fault } : incoming.end(end);
  // A whole reply keeps its echo even if it is rejected, since it may stay in the prompt.
  const echo = !fault && end.finish === 'stop' && end.echo !== undefined && { echo: end.echo };
  return {
    reply: end.lostCall ? { ...reply, raw: { ...reply.raw, lostCall: true } } : { ...reply, ...echo },
    usage: report(reply.raw, end),
    fault: read.fault,
  };
}

function countUsage(end: ModelEnd | undefined, raw: RawReply, promptTokens: number): Usage {
  if (end?.usage) {
    const { input, output, cached = 0, cacheWrite } = end.usage;
    return { input, output, cached, ...(cacheWrite && { cacheWrite }) };
  }
  return {
    input: promptTokens,
    output: estimateTokens((raw.reasoning ?? '') + writeOutReply(raw)),
    cached: 0,
    estimated: true,
  };
}

function addPrice(usage: Usage, price: Price | undefined): Usage {
  if (!price) return usage;
  const { input, output, cached, cacheWrite = 0 } = usage;
  const millionths =
    Math.max(0, input - cached - cacheWrite) * price.input +
    cached * (price.cached ?? price.input) +
    cacheWrite * (price.cacheWrite ?? price.input) +
    output * price.output;
  return { ...usage, usd: millionths / 1_000_000 };
}

export function writeOutReply({ text, calls = [] }: RawReply): string {
  return [text, ...calls.map((call) => `${call.name}(${call.arguments})`)].filter(Boolean).join('\n');
}

/** Returns the fault if a reply is useless whatever it says, because its prompt was cut or its call was lost. */
function findFault(
  { usage, lostCall }: ModelEnd,
  { model, request, promptTokens, cutAt }: Question,
): Fault | undefined {
  if (usage && wasCut({ messages: request.messages, estimated: promptTokens, counted: usage.input, cutAt })) {
    const message = `${model.name} counted ${usage.input} tokens in a prompt of about ${promptTokens}, so the server has cut it. Give the server a larger context, or set "contextTokens" to what it has.`;
    return { kind: 'overflow', message, limitTokens: usage.input, wasCut: true };
  }
  return lostCall && { kind: 'bad_reply', message: LOST_CALL };
}

function toFault(thrown: unknown, { messages }: ModelRequest): Fault {
  const { message } = toFailure(thrown);
  if (thrown instanceof RunawayError) return thrown.fault;
  if (!(thrown instanceof ModelError)) return { kind: 'fatal', message };
  const { kind, retryAfterMs, limitTokens, filesRefused } = thrown;
  if (filesRefused && messages.some(({ files }) => files?.length)) {
    return { kind: 'transient', message, retryAfterMs: 0, filesRefused };
  }
  if (kind !== 'transient') return { kind, message, ...(limitTokens && { limitTokens }) };
  if (retryAfterMs === undefined || !(retryAfterMs >= 0)) return { kind, message };
  if (retryAfterMs <= MAX_ASKED_WAIT_MS) return { kind, message, retryAfterMs };
  // A server that asks for a longer wait than a turn allows is treated as down for this run.
  return { kind: 'fatal', message: `${message} (The server asks for a wait of ${Math.round(retryAfterMs / 1000)} s.)` };
}
