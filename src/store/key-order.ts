// The order of keys shows in prompts, so a delta has to keep it. By itself, a patch leaves old keys in their places and
// adds new ones last.
import type { JsonObject } from '../../machines/json.js';

/** A key, and its index among the keys that aren't array indexes. */
export type KeyPlace = readonly [key: string, at: number];

const MAX_INDEX = 2 ** 32 - 2;

export function listDefinedKeys(object: JsonObject): string[] {
  return Object.keys(object).filter((key) => object[key] !== undefined);
}

/** Whether a key is an array index, such as "42". JavaScript sorts such keys itself, whenever they were added. */
function isIndex(key: string): boolean {
  return key.charCodeAt(0) <= 57 && /^(0|[1-9]\d*)$/.test(key) && Number(key) <= MAX_INDEX;
}

const listNamedKeys = (object: JsonObject): string[] => listDefinedKeys(object).filter((key) => !isIndex(key));

/** The fewest keys to move, once `before` has been patched to have the keys of `after`. */
export function findMovedKeys(before: JsonObject, after: JsonObject): KeyPlace[] {
  if (hasSameKeys(before, after)) return [];
  const names = listNamedKeys(after);
  const kept = listNamedKeys(before).filter((key) => Object.hasOwn(after, key) && after[key] !== undefined);
  if (kept.every((key, at) => key === names[at])) return [];
  const ranks = new Map(kept.map((key, at) => [key, at]));
  const staying = findLongestRise(names.map((key, at) => ranks.get(key) ?? kept.length + at));
  return names.flatMap((key, at): KeyPlace[] => (staying.has(at) ? [] : [[key, at]]));
}

/**
 * Whether two objects have the same keys in the same order. Nearly every changed object does, and this test is much
 * cheaper than the full search.
 */
function hasSameKeys(before: JsonObject, after: JsonObject): boolean {
  const keys = Object.keys(before);
  let at = 0;
  for (const key in after) if (key !== keys[at++] || before[key] === undefined) return false;
  return at === keys.length;
}

export function withKeysMoved(object: JsonObject, places: readonly KeyPlace[]): JsonObject {
  const moved = new Set(places.map(([key]) => key));
  const keyAt = new Map(places.map(([key, at]) => [at, key]));
  const names = listNamedKeys(object);
  const staying = names.filter((key) => !moved.has(key));
  if (staying.length + keyAt.size !== names.length) throw new TypeError("A change moves a key that doesn't exist.");
  let next = 0;
  const keys = [
    ...listDefinedKeys(object).filter(isIndex),
    ...names.map((_, at) => keyAt.get(at) ?? (staying[next++] as string)),
  ];
  return Object.fromEntries(keys.map((key) => [key, object[key]])) as JsonObject;
}

/** The indexes of a longest increasing subsequence. */
function findLongestRise(numbers: readonly number[]): Set<number> {
  type Link = { readonly at: number; readonly value: number; readonly previous: Link | undefined };
  // For each length, the subsequence of that length with the lowest end.
  const ends: Link[] = [];
  for (const [at, value] of numbers.entries()) {
    let [low, high] = [0, ends.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((ends[middle] as Link).value < value) low = middle + 1;
      else high = middle;
    }
    ends[low] = { at, value, previous: ends[low - 1] };
  }
  const indexes = new Set<number>();
  for (let link = ends.at(-1); link; link = link.previous) indexes.add(link.at);
  return indexes;
}
