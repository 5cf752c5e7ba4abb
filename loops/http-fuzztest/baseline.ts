// The response to the unchanged request. It is asked for a second time only if figures may be changing by themselves.
import type { SavedSecrets } from 'loopchart';
import { findCounters, withoutFigures } from './counters.js';
import { type Observation, observe, type Seen, withoutTimes } from './observe.js';
import type { Value } from './request/edit.js';
import type { Exchange } from './sender.js';
import { withoutEcho } from './trials.js';

export function asBaseline({ steady: _, ...observation }: Seen): Observation {
  return observation;
}

/** Whether any two responses differ in their figures alone, and not just because they repeat the values that were sent. */
export function mayHaveCounters(
  baseline: Observation,
  seen: readonly Observation[],
  values: readonly Value[],
): boolean {
  const textOf = ({ redirects, body }: Observation): string => `${redirects}\n${withoutTimes(body)}`;
  const haveOneShape = (texts: readonly string[]): boolean =>
    new Set(texts.map(withoutFigures)).size < new Set(texts).size;
  return (
    haveOneShape(seen.map((each, index) => withoutEcho(textOf(each), values[index]))) ||
    seen.some((each) => haveOneShape([textOf(baseline), textOf(each)]))
  );
}

export async function withCounters(first: Observation, again: Exchange, secrets: SavedSecrets): Promise<Observation> {
  const second = await observe(again, secrets);
  if (second.status !== first.status) return { ...first, counters: [] };
  const counters = [...findCounters(first.body, second.body), ...findCounters(first.redirects, second.redirects)];
  return { ...asBaseline(await observe(again, secrets, counters)), counters };
}
