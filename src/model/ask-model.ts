// One request to a model, for a turn or a forge call: it is read, timed, counted, and its failure classified.
import type { Fault } from '../../machines/attempts.js';
import type { Usage } from '../../machines/outcome.js';
import type { ModelReply, RawReply } from '../../machines/prompt.js';
import type { Emit } from '../define/events.js';
import { failureOf } from '../define/json/failure.js';
import type { Model, ModelEnd, ModelRequest } from '../define/model.js';
import { ModelError } from './model-error.js';
import { estimateTokens } from './prompt/tokens.js';
import { type Expected, IncomingReply } from './reply/incoming-reply.js';
import { RunawayError } from './reply/runaway.js';

/** A server that asks for a longer wait is, for this run, down. */
const MAX_RETRY_AFTER_MS = 300_000;

export interface Accounts {
  readonly emit: Emit;
  spend(usage: Usage): void;
}

export interface Question {
  readonly model: Model;
  readonly request: ModelRequest;
  readonly promptTokens: number;
  readonly expected: Expected;
}

export type Answered = { readonly reply: ModelReply; readonly fault?: Fault; readonly usage?: Usage };

export async function askModel(
  { model, request, promptTokens, expected }: Question,
  accounts: Accounts,
): Promise<Answered> {
  const incoming = new IncomingReply(expected, accounts.emit);
  const started = Date.now();

  function report(raw: RawReply, end?: ModelEnd, thrown?: unknown): Usage | undefined {
    const called = { model: model.name, forge: request.purpose.kind === 'forge' ? request.purpose.name : undefined };
    const firstTokenMs = incoming.firstDeltaAt === undefined ? undefined : incoming.firstDeltaAt - started;
    // A request that failed before its first token costs nothing.
    const usage = end || firstTokenMs !== undefined ? usageOf(end, raw, promptTokens) : undefined;
    const error = end ? undefined : failureOf(thrown);
    accounts.emit({
      type: 'model.call',
      ...called,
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
    end = await model.generate(request, incoming.push);
  } catch (thrown) {
    const reply = incoming.reject();
    return { reply, fault: faultOf(thrown), usage: report(reply.raw, undefined, thrown) };
  }
  const { reply, problem } = incoming.end(end);
  const usage = report(reply.raw, end);
  return problem ? { reply, usage, fault: { kind: 'bad_reply', message: problem } } : { reply, usage };
}

function usageOf(end: ModelEnd | undefined, raw: RawReply, promptTokens: number): Usage {
  if (end?.usage) return { input: end.usage.input, output: end.usage.output, cached: end.usage.cached ?? 0 };
  return {
    input: promptTokens,
    output: estimateTokens((raw.reasoning ?? '') + writtenOut(raw)),
    cached: 0,
    estimated: true,
  };
}

export function writtenOut({ text, calls = [] }: RawReply): string {
  return [text, ...calls.map((call) => `${call.name}(${call.arguments})`)].filter(Boolean).join('\n');
}

function faultOf(thrown: unknown): Fault {
  const { message } = failureOf(thrown);
  if (thrown instanceof RunawayError) return { kind: 'bad_reply', message };
  if (!(thrown instanceof ModelError)) return { kind: 'fatal', message };
  const { kind, retryAfterMs } = thrown;
  if (retryAfterMs === undefined) return { kind, message };
  if (retryAfterMs <= MAX_RETRY_AFTER_MS) return { kind, message, retryAfterMs };
  return { kind: 'fatal', message: `${message} (The server asks for a wait of ${Math.round(retryAfterMs / 1000)} s.)` };
}
