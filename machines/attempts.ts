// The one retry policy: a turn and a forge call both count their attempts here.
import { backoffMs } from './backoff.js';
import type { Failure, Reason } from './outcome.js';

/**
 * How a bad reply missed its format: it had no JSON, misused the prompt's markers, repeated itself without end, didn't fit any action's schema, or
 * was a tool call written as text.
 */
export type FaultCode = 'no_json' | 'stray_markers' | 'endless' | 'misfit' | 'written_call';

export type Fault = {
  readonly kind: 'bad_reply' | 'transient' | 'overflow' | 'refused' | 'fatal';
  readonly code?: FaultCode;
  readonly message: string;
  readonly retryAfterMs?: number;
  /** When a `transient` one happened, and how long its request had queued behind a rate limit. */
  readonly at?: number;
  readonly queuedMs?: number;
  /** With an `overflow`: the server's limit, in its own tokens, and whether it cut the prompt instead of refusing it. */
  readonly limitTokens?: number;
  readonly wasCut?: true;
  /** The server refused the prompt's files, so the next prompt is another. */
  readonly filesRefused?: true;
  /** With this one, every model had failed. */
  readonly endsRound?: true;
};

export type Attempts = {
  readonly faults: readonly Fault[];
  /** The place in the fallback order of the model to ask; -1 when none is left. */
  readonly model: number;
  /** Models that failed for good. */
  readonly dropped: readonly number[];
  /** Whether the next request goes to a model that has already failed, so that it has to wait. */
  readonly backOff: boolean;
  /** By a model's place: how many tool calls it has written as text in this run. */
  readonly writtenCalls?: Readonly<Record<number, number>>;
  /** Models that went back to `tools`, because their server doesn't take a schema. */
  readonly schemaless?: readonly number[];
};

export type AttemptLimits = {
  readonly maxAttempts: number;
  /** With it, outages are counted apart from other faults, and none ends the turn before it has lasted this long. */
  readonly outageMs?: number;
};

export const DEFAULT_LIMITS: AttemptLimits = { maxAttempts: 5, outageMs: 35_000 };

/** How long a turn waits in all because servers ask it to. */
export const MAX_ASKED_WAIT_MS = 300_000;
const FIRST_BACK_OFF_MS = 500;
const MAX_BACK_OFF_MS = 10_000;
/** A server that asks for a short wait this many times is wrong about it, and is given longer. */
const TRUSTED_ASKS = 10;
const MAX_WRITTEN_CALLS = 2;

export const noAttempts: Attempts = { faults: [], model: 0, dropped: [], backOff: false };

const isAskedWait = ({ kind, retryAfterMs = 0 }: Fault): boolean => kind === 'transient' && retryAfterMs > 0;
const isOutage = ({ kind, retryAfterMs }: Fault): boolean => kind === 'transient' && retryAfterMs === undefined;

/** A new turn starts again from the first model that hasn't failed for good. */
export function resetAttempts(attempts: Attempts): Attempts {
  const { dropped, writtenCalls } = attempts;
  if (dropped.length === 0 && !writtenCalls) return noAttempts;
  let model = 0;
  while (dropped.includes(model)) model++;
  return { ...attempts, ...noAttempts, model, dropped };
}

/** Whether the model to ask has written so many tool calls as text that it is asked as under `schema` instead. */
export function isHeldToSchema({ model, writtenCalls, schemaless }: Attempts): boolean {
  return (writtenCalls?.[model] ?? 0) >= MAX_WRITTEN_CALLS && !schemaless?.includes(model);
}

/** The faults that still count against the model. Its written calls don't, once it is no longer given tools. */
export function standingFaults(attempts: Attempts): readonly Fault[] {
  return isHeldToSchema(attempts) ? attempts.faults.filter(({ code }) => code !== 'written_call') : attempts.faults;
}

/** Whether a server has failed on the schema that it was just given in place of tools. Some do so with a 500, every time. */
function refusesSchema(attempts: Attempts, fault: Fault): boolean {
  const switchedAt = attempts.faults.findLastIndex(({ code }) => code === 'written_call');
  if (switchedAt < 0 || !isHeldToSchema(attempts)) return false;
  return fault.kind === 'fatal' || (isOutage(fault) && attempts.faults.slice(switchedAt).some(isOutage));
}

export function addFault(attempts: Attempts, fault: Fault, models: number): Attempts {
  const { model, writtenCalls, schemaless = [] } = attempts;
  const again = { ...attempts, faults: [...attempts.faults, fault], backOff: false };
  if (fault.code === 'written_call')
    return { ...again, writtenCalls: { ...writtenCalls, [model]: (writtenCalls?.[model] ?? 0) + 1 } };
  if (refusesSchema(attempts, fault)) return { ...again, schemaless: [...schemaless, model] };
  const fallsBack = fault.kind === 'fatal' || isOutage(fault) || isAskedWait(fault);
  if (!fallsBack) return again;

  const dropped = fault.kind === 'fatal' ? [...attempts.dropped, model] : attempts.dropped;
  const usable = usableModels({ dropped }, models);
  const later = usable.find((index) => index > model);
  const faults = [...attempts.faults, later === undefined ? { ...fault, endsRound: true as const } : fault];
  return { ...attempts, faults, dropped, model: later ?? usable[0] ?? -1, backOff: later === undefined };
}

function usableModels({ dropped }: Pick<Attempts, 'dropped'>, models: number): number[] {
  return Array.from({ length: models }, (_, index) => index).filter((index) => !dropped.includes(index));
}

export function mayRetry(attempts: Attempts, maxAttempts: number, outageMs?: number): boolean {
  const { faults, model, backOff } = attempts;
  if (model < 0 || faults.at(-1)?.kind === 'refused') return false;
  // Dropping a model or a file is progress, and so is a wait that the server asked for.
  const spent = standingFaults(attempts).filter(
    (fault) => fault.kind !== 'fatal' && !fault.filesRefused && !isAskedWait(fault),
  );
  const outages = outageMs === undefined ? 0 : spent.filter(isOutage).length;
  if (spent.length - outages >= maxAttempts) return false;
  if (!backOff) return true;

  const asked = lastRound(faults).filter(isAskedWait);
  if (asked.length > 0) {
    return asked.some(({ at = 0, retryAfterMs = 0 }) => at + retryAfterMs <= (waitDeadline(attempts) ?? 0));
  }
  const since = faults.slice(faults.findLastIndex((fault) => fault.kind === 'bad_reply') + 1).filter(isOutage);
  return (
    outages < maxAttempts || (since.at(-1)?.at ?? Number.POSITIVE_INFINITY) - (since[0]?.at ?? 0) < (outageMs ?? 0)
  );
}

/** The failures of the latest pass through the fallback order. */
function lastRound(faults: readonly Fault[]): Fault[] {
  const earlier = faults.slice(0, -1).findLastIndex((fault) => fault.endsRound);
  return faults.slice(earlier + 1).filter((fault) => isOutage(fault) || isAskedWait(fault));
}

/** When this turn stops waiting for rate limits, if it has begun to. */
export function waitDeadline({ faults }: Attempts): number | undefined {
  const first = faults.find(isAskedWait);
  return first?.at === undefined ? undefined : first.at - (first.queuedMs ?? 0) + MAX_ASKED_WAIT_MS;
}

/** What a request sits through when its model is rate-limited. Whatever it doesn't, another model may spare it. */
export type Patience = 'none' | 'queue' | 'pause';

export function patienceOf(attempts: Attempts, models: number): Patience {
  const usable = usableModels(attempts, models);
  if (usable.length <= 1) return 'pause';
  return usable.at(-1) === attempts.model || attempts.faults.some((fault) => fault.endsRound) ? 'queue' : 'none';
}

/** Until the first of the models may answer again. `jitter` is a random number from 0 to 1. */
export function retryDelayMs({ faults, backOff }: Attempts, jitter: number): number {
  if (!backOff) return 0;
  const rounds = faults.filter((fault) => fault.endsRound).length;
  const pauseMs = (round: number): number => backoffMs(round, FIRST_BACK_OFF_MS, MAX_BACK_OFF_MS, jitter);
  const waits = lastRound(faults).map(({ retryAfterMs }) =>
    retryAfterMs ? Math.max(retryAfterMs + 250 * jitter, pauseMs(rounds - TRUSTED_ASKS)) : pauseMs(rounds),
  );
  return Math.round(waits.length > 0 ? Math.min(...waits) : 0);
}

export function whyGivenUp({ faults }: Attempts): { reason: Reason; error: Failure } {
  const last: Fault = faults.at(-1) ?? { kind: 'fatal', message: 'No model was asked.' };
  if (last.kind === 'bad_reply') {
    const summary = `No usable reply in ${faults.length} attempts. The last: ${last.message}`;
    return { reason: 'bad_replies', error: { name: 'BadReplyError', message: summary } };
  }
  const message = isAskedWait(last) ? `${last.message} (A turn waits for 5 minutes at most.)` : last.message;
  return { reason: last.kind === 'refused' ? 'refused' : 'model_error', error: { name: 'ModelError', message } };
}
