// The one retry policy: a turn and a forge call both count their attempts here.
import { backoffMs } from './backoff.js';
import type { Failure, Reason } from './outcome.js';

/**
 * Says how a bad reply missed its format: it had no JSON, misused the prompt's markers, repeated itself without end,
 * fitted no action's schema, or was a tool call written as text.
 */
export type FaultCode = 'no_json' | 'stray_markers' | 'endless' | 'misfit' | 'written_call';

export type Fault = {
  readonly kind: 'bad_reply' | 'transient' | 'overflow' | 'refused' | 'fatal';
  readonly code?: FaultCode;
  readonly message: string;
  readonly retryAfterMs?: number;
  /**
   * For a `transient` fault, `at` is when it happened, and `queuedMs` is how long the request had queued behind a rate
   * limit.
   */
  readonly at?: number;
  readonly queuedMs?: number;
  /**
   * For an `overflow`, `limitTokens` is the server's limit in its own tokens, and `wasCut` means that it cut the prompt
   * instead of refusing it.
   */
  readonly limitTokens?: number;
  readonly wasCut?: true;
  /** Set if the server refused the prompt's files, so that the next request goes without them. */
  readonly filesRefused?: true;
  /** Set if this was the last usable model of the fallback order, so that all have now failed. */
  readonly endsRound?: true;
};

export type Attempts = {
  readonly faults: readonly Fault[];
  /** The index in the fallback order of the model to ask, or -1 when none is left. */
  readonly model: number;
  /** The indexes of the models that have failed for good. */
  readonly dropped: readonly number[];
  /** Whether the next request goes to a model that has already failed, so that it has to wait. */
  readonly backOff: boolean;
  /** How many tool calls each model has written as text in this run, by the model's index. */
  readonly writtenCalls?: Readonly<Record<number, number>>;
  /** The indexes of the models that went back to `tools`, because their server doesn't take a schema. */
  readonly schemaless?: readonly number[];
};

export type AttemptLimits = {
  readonly maxAttempts: number;
  /**
   * If set, outages are counted apart from other faults, and the turn doesn't give up on one before it has lasted this
   * long.
   */
  readonly outageMs?: number;
};

export const DEFAULT_LIMITS: AttemptLimits = { maxAttempts: 5, outageMs: 35_000 };

/** The longest that a turn waits in all because servers ask it to. */
export const MAX_ASKED_WAIT_MS = 300_000;
const FIRST_BACK_OFF_MS = 500;
const MAX_BACK_OFF_MS = 10_000;
/** A server that has asked for a short wait this many times is taken to be wrong, and the pauses begin to grow. */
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

/** Whether the current model has written so many tool calls as text that it is now asked under `schema` instead. */
export function isHeldToSchema({ model, writtenCalls, schemaless }: Attempts): boolean {
  return (writtenCalls?.[model] ?? 0) >= MAX_WRITTEN_CALLS && !schemaless?.includes(model);
}

/**
 * Returns the faults that still count against the model. Calls that it wrote as text stop counting once it is asked
 * under `schema`.
 */
export function listStandingFaults(attempts: Attempts): readonly Fault[] {
  return isHeldToSchema(attempts) ? attempts.faults.filter(({ code }) => code !== 'written_call') : attempts.faults;
}

/**
 * Whether this fault means that the server can't take the schema that has just replaced the tools. Some servers say so
 * with a 500 every time.
 */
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
  const usable = listUsableModels({ dropped }, models);
  const later = usable.find((index) => index > model);
  const faults = [...attempts.faults, later === undefined ? { ...fault, endsRound: true as const } : fault];
  return { ...attempts, faults, dropped, model: later ?? usable[0] ?? -1, backOff: later === undefined };
}

function listUsableModels({ dropped }: Pick<Attempts, 'dropped'>, models: number): number[] {
  return Array.from({ length: models }, (_, index) => index).filter((index) => !dropped.includes(index));
}

export function mayRetry(attempts: Attempts, maxAttempts: number, outageMs?: number): boolean {
  const { faults, model, backOff } = attempts;
  if (model < 0 || faults.at(-1)?.kind === 'refused') return false;
  // A fault that drops a model or a file doesn't use up an attempt, and nor does a wait that the server asked for.
  const spent = listStandingFaults(attempts).filter(
    (fault) => fault.kind !== 'fatal' && !fault.filesRefused && !isAskedWait(fault),
  );
  const outages = outageMs === undefined ? 0 : spent.filter(isOutage).length;
  if (spent.length - outages >= maxAttempts) return false;
  if (!backOff) return true;

  const asked = findLastRound(faults).filter(isAskedWait);
  if (asked.length > 0) {
    return asked.some(({ at = 0, retryAfterMs = 0 }) => at + retryAfterMs <= (findWaitDeadline(attempts) ?? 0));
  }
  const since = faults.slice(faults.findLastIndex((fault) => fault.kind === 'bad_reply') + 1).filter(isOutage);
  return (
    outages < maxAttempts || (since.at(-1)?.at ?? Number.POSITIVE_INFINITY) - (since[0]?.at ?? 0) < (outageMs ?? 0)
  );
}

/** The failures of the latest pass through the fallback order. */
function findLastRound(faults: readonly Fault[]): Fault[] {
  const earlier = faults.slice(0, -1).findLastIndex((fault) => fault.endsRound);
  return faults.slice(earlier + 1).filter((fault) => isOutage(fault) || isAskedWait(fault));
}

/** Returns the time at which this turn stops waiting for rate limits, or undefined if it hasn't met one. */
export function findWaitDeadline({ faults }: Attempts): number | undefined {
  const first = faults.find(isAskedWait);
  return first?.at === undefined ? undefined : first.at - (first.queuedMs ?? 0) + MAX_ASKED_WAIT_MS;
}

/**
 * How much a request waits when its model is rate-limited, rather than going to another model. `none` never waits,
 * `queue` waits for its place in the queue but not through a pause, and `pause` waits through both.
 */
export type Patience = 'none' | 'queue' | 'pause';

export function choosePatience(attempts: Attempts, models: number): Patience {
  const usable = listUsableModels(attempts, models);
  if (usable.length <= 1) return 'pause';
  return usable.at(-1) === attempts.model || attempts.faults.some((fault) => fault.endsRound) ? 'queue' : 'none';
}

/** Returns how long to wait until the first of the models may answer again. `jitter` is a random number from 0 to 1. */
export function retryDelayMs({ faults, backOff }: Attempts, jitter: number): number {
  if (!backOff) return 0;
  const rounds = faults.filter((fault) => fault.endsRound).length;
  const pauseMs = (round: number): number => backoffMs(round, FIRST_BACK_OFF_MS, MAX_BACK_OFF_MS, jitter);
  const waits = findLastRound(faults).map(({ retryAfterMs }) =>
    retryAfterMs ? Math.max(retryAfterMs + 250 * jitter, pauseMs(rounds - TRUSTED_ASKS)) : pauseMs(rounds),
  );
  return Math.round(waits.length > 0 ? Math.min(...waits) : 0);
}

export function explainGivingUp({ faults }: Attempts): { reason: Reason; error: Failure } {
  const last: Fault = faults.at(-1) ?? { kind: 'fatal', message: 'No model was asked.' };
  if (last.kind === 'bad_reply') {
    const summary = `No usable reply in ${faults.length} attempts. The last: ${last.message}`;
    return { reason: 'bad_replies', error: { name: 'BadReplyError', message: summary } };
  }
  const message = isAskedWait(last) ? `${last.message} (A turn waits for 5 minutes at most.)` : last.message;
  return { reason: last.kind === 'refused' ? 'refused' : 'model_error', error: { name: 'ModelError', message } };
}
