// The one retry policy: a turn and a forge call both count their attempts here.
import type { Failure, Reason } from './outcome.js';

export type Fault = {
  readonly kind: 'bad_reply' | 'transient' | 'overflow' | 'refused' | 'fatal';
  readonly message: string;
  readonly retryAfterMs?: number;
};

export type Attempts = {
  readonly faults: readonly Fault[];
  /** The place in the fallback order of the model to ask; -1 when none is left. */
  readonly model: number;
  /** Models that failed for good. */
  readonly dropped: readonly number[];
  /** Whether the next request goes to a model that has already failed, so that it has to wait. */
  readonly backOff: boolean;
};

export const noAttempts: Attempts = { faults: [], model: 0, dropped: [], backOff: false };

/** A new turn starts again from the first model that hasn't failed for good. */
export function resetAttempts({ dropped }: Attempts): Attempts {
  if (dropped.length === 0) return noAttempts;
  let model = 0;
  while (dropped.includes(model)) model++;
  return { ...noAttempts, model, dropped };
}

export function addFault(attempts: Attempts, fault: Fault, models: number): Attempts {
  const faults = [...attempts.faults, fault];
  const fallsBack = fault.kind === 'fatal' || (fault.kind === 'transient' && fault.retryAfterMs !== 0);
  if (!fallsBack) return { ...attempts, faults, backOff: false };

  const dropped = fault.kind === 'fatal' ? [...attempts.dropped, attempts.model] : attempts.dropped;
  const usable = Array.from({ length: models }, (_, index) => index).filter((index) => !dropped.includes(index));
  const later = usable.find((index) => index > attempts.model);
  return { faults, dropped, model: later ?? usable[0] ?? -1, backOff: later === undefined };
}

export function mayRetry({ faults, model }: Attempts, maxAttempts: number): boolean {
  // Dropping a model is progress, so it doesn't use up an attempt.
  const spent = faults.filter((fault) => fault.kind !== 'fatal').length;
  return model >= 0 && spent < maxAttempts && faults.at(-1)?.kind !== 'refused';
}

/** `jitter` is a random number from 0 to 1. */
export function retryDelayMs({ faults, backOff }: Attempts, jitter: number): number {
  if (!backOff) return 0;
  const outages = faults.filter((fault) => fault.kind === 'transient');
  const asked = Math.max(0, ...outages.slice(-1).map((fault) => fault.retryAfterMs ?? 0));
  const ceiling = Math.min(30_000, 500 * 2 ** (outages.length - 1));
  return Math.round(asked > 0 ? asked + 250 * jitter : (ceiling * (1 + jitter)) / 2);
}

export function whyGivenUp({ faults }: Attempts): { reason: Reason; error: Failure } {
  const { kind, message } = faults.at(-1) ?? { kind: 'fatal', message: 'No model was asked.' };
  if (kind === 'bad_reply') {
    const summary = `No usable reply in ${faults.length} attempts. The last: ${message}`;
    return { reason: 'bad_replies', error: { name: 'BadReplyError', message: summary } };
  }
  return { reason: kind === 'refused' ? 'refused' : 'model_error', error: { name: 'ModelError', message } };
}
