// The cheap part of spin detection: it compares fingerprints of turns, and calls no model.
import { feedbackOf, type Turn } from '../history.js';
import { isJsonObject, type Json } from '../json.js';

export type SpinSettings = { readonly threshold: number; readonly maxWarnings: number };

export type SpinWatch = {
  /** Fingerprints of the latest turns. */
  readonly recent: readonly number[];
  /** The length of the cycle that those turns repeat, or 0. */
  readonly period: number;
  readonly warnings: number;
  readonly warnedAt: number;
  readonly action: string;
  /** Turns of `action` in a row since the judge was last asked. */
  readonly streak: number;
  /** How many times the judge's gap has doubled. */
  readonly doublings: number;
};

export const noSpin: SpinWatch = {
  recent: [],
  period: 0,
  warnings: 0,
  warnedAt: 0,
  action: '',
  streak: 0,
  doublings: 0,
};

const PERIODS = [1, 2, 3, 4];

export function watchTurn(watch: SpinWatch, turn: Turn, { threshold }: SpinSettings): SpinWatch {
  const action = turn.calls.map((call) => call.action).join();
  const print = fingerprint([action, turn.calls.map((call) => call.args), feedbackOf(turn)], 0x811c9dc5);
  const recent = [...watch.recent, print].slice(-PERIODS.length * threshold);
  const period = PERIODS.find((length) => repeats(recent, length, threshold)) ?? 0;
  const streak = action === watch.action ? watch.streak + 1 : 1;
  return { ...watch, recent, period, action, streak, warnings: period > 0 ? watch.warnings : 0 };
}

/** A warned model gets as many turns to change course as it took to earn the warning. */
export function isRepeating(watch: SpinWatch, iteration: number, { threshold }: SpinSettings): boolean {
  return watch.period > 0 && (watch.warnings === 0 || iteration - watch.warnedAt >= watch.period * threshold);
}

export function isSuspect(watch: SpinWatch, { threshold }: SpinSettings): boolean {
  return watch.period === 0 && watch.streak >= threshold * 2 ** watch.doublings;
}

function repeats(recent: readonly number[], period: number, times: number): boolean {
  const start = recent.length - period * times;
  return start >= 0 && recent.every((print, index) => index < start + period || print === recent[index - period]);
}

/** FNV-1a, blind to the order of keys. */
function fingerprint(value: Json | undefined, seed: number): number {
  if (Array.isArray(value)) return value.reduce((hash, item) => fingerprint(item, hash), seed + value.length);
  if (isJsonObject(value)) {
    const keys = Object.keys(value).sort();
    return keys.reduce((hash, key) => fingerprint(value[key], fingerprint(key, hash)), seed);
  }
  const text = String(value);
  let hash = seed ^ text.length;
  for (let index = 0; index < text.length; index++) hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
  return hash;
}
