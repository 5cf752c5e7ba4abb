// Finds and applies the difference between two JSON values. Contexts share the objects that didn't change, so this
// costs little.
import { isJsonObject, type Json, type JsonObject } from '../../machines/json.js';
import { findMovedKeys, type KeyPlace, listDefinedKeys, withKeysMoved } from './key-order.js';

type Path = readonly (string | number)[];

export type Change =
  | readonly ['set', Path, Json]
  | readonly ['delete', Path]
  | readonly ['append', Path, string]
  /** A text that keeps the old one's characters from `start` to `end`, between a new head and tail. */
  | readonly ['edit', Path, head: string, start: number, end: number, tail: string]
  | readonly ['splice', Path, start: number, removed: number, items: readonly Json[]]
  /** An object whose keys are in another order: these are taken out, and put back at these places. */
  | readonly ['move', Path, places: readonly KeyPlace[]];

/** A shorter text is cheaper to write again than to refer to. */
const MIN_KEPT_CHARS = 64;
/** Where in the old text to take a sample, to look for in the new. */
const SAMPLED_AT = [0.5, 0.2, 0.8];

export function diff(before: Json | undefined, after: Json): Change[] {
  return compare(before, after, [], true);
}

function compare(before: Json | undefined, after: Json | undefined, path: Path, mayRealign: boolean): Change[] {
  if (before === after) return [];
  if (after === undefined) return [['delete', path]];
  if (Array.isArray(before) && Array.isArray(after)) return compareLists(before, after, path, mayRealign);
  if (typeof before === 'string' && typeof after === 'string') return [compareTexts(before, after, path)];
  if (!isJsonObject(before) || !isJsonObject(after)) return [['set', path, after]];
  const changes: Change[] = [];
  for (const key in before) if (!Object.hasOwn(after, key)) changes.push(['delete', [...path, key]]);
  for (const key in after) {
    const old = fieldOf(before, key);
    if (old !== after[key])
      for (const change of compare(old, after[key], [...path, key], mayRealign)) changes.push(change);
  }
  const places = findMovedKeys(before, after);
  if (places.length > 0) changes.push(['move', path, places]);
  return changes;
}

export function fieldOf(object: JsonObject, key: string): Json | undefined {
  return Object.hasOwn(object, key) ? object[key] : undefined;
}

function isSame(a: Json | undefined, b: Json | undefined): boolean {
  if (a === b) return true;
  if (Array.isArray(a) && Array.isArray(b)) return a.length === b.length && a.every((item, at) => isSame(item, b[at]));
  if (!isJsonObject(a) || !isJsonObject(b)) return false;
  const [keys, others] = [listDefinedKeys(a), listDefinedKeys(b)];
  return keys.length === others.length && keys.every((key, at) => key === others[at] && isSame(a[key], b[key]));
}

function compareTexts(before: string, after: string, path: Path): Change {
  if (before.length < MIN_KEPT_CHARS) return ['set', path, after];
  if (after.startsWith(before)) return ['append', path, after.slice(before.length)];
  let best = { start: 0, end: 0, shift: 0 };
  for (const share of SAMPLED_AT) {
    let start = Math.floor((before.length - MIN_KEPT_CHARS) * share);
    let end = start + MIN_KEPT_CHARS;
    if (start >= best.start && end <= best.end) continue;
    const found = after.indexOf(before.slice(start, end));
    if (found < 0) continue;
    const shift = found - start;
    while (start > 0 && before[start - 1] === after[start - 1 + shift]) start--;
    while (end < before.length && before[end] === after[end + shift]) end++;
    if (end - start > best.end - best.start) best = { start, end, shift };
  }
  const { start, end, shift } = best;
  return end === 0
    ? ['set', path, after]
    : ['edit', path, after.slice(0, start + shift), start, end, after.slice(end + shift)];
}

function compareLists(before: readonly Json[], after: readonly Json[], path: Path, mayRealign: boolean): Change[] {
  const shorter = Math.min(before.length, after.length);
  let start = 0;
  while (start < shorter && isSame(before[start], after[start])) start++;
  let kept = 0;
  while (kept < shorter - start && isSame(before.at(-1 - kept), after.at(-1 - kept))) kept++;

  // The list may be a sliding window, whose first items are gone and whose others have moved up.
  const slid = start === 0 && kept === 0 && after.length > 1 ? before.findIndex((item) => isSame(item, after[0])) : -1;
  if (slid > 0 && isSame(before[slid + 1], after[1]))
    return [['splice', path, 0, slid, []], ...compareLists(before.slice(slid), after, path, mayRealign)];

  const paired = shorter - kept;
  const added = after.length - before.length;
  const inPlace = after
    .slice(start, paired)
    .flatMap((item, offset) => compare(before[start + offset], item, [...path, start + offset], mayRealign));
  if (added === 0) return inPlace;
  inPlace.push(['splice', path, paired, Math.max(0, -added), after.slice(paired, after.length - kept)]);
  if (!mayRealign || added < 0 || paired !== start + 1) return inPlace;

  // The one item that changed may have moved past the new ones, as the end of a prompt does every turn.
  const moved: Change[] = [
    ['splice', path, start, 0, after.slice(start, start + added)],
    ...compare(before[start], after[start + added], [...path, start + added], false),
  ];
  return JSON.stringify(moved).length < JSON.stringify(inPlace).length ? moved : inPlace;
}

/** A changed copy, which shares the rest with `value`. */
export function patch(value: Json | undefined, changes: readonly Change[]): Json | undefined {
  const copies = new Set<object>();
  return changes.reduce((current, change) => applyAt(current, change, 0, copies), value);
}

/**
 * Applies a change at its path. `copies` has the objects that this patch has made, which it may change in place, so
 * that many changes to one list copy it once.
 */
function applyAt(value: Json | undefined, change: Change, depth: number, copies: Set<object>): Json | undefined {
  const key = change[1][depth];
  if (key === undefined) return applyChange(value, change);
  const isThere = Array.isArray(value) ? typeof key === 'number' && key in value : isJsonObject(value);
  if (!isThere) throw new TypeError(`A change refers to ${change[1].join('.')}, which doesn't exist.`);
  const holder = value as JsonObject;
  const copy = (copies.has(holder) ? holder : Array.isArray(holder) ? holder.slice() : { ...holder }) as JsonObject;
  copies.add(copy);
  const child = applyAt(fieldOf(copy, String(key)), change, depth + 1, copies);
  if (child === undefined) Reflect.deleteProperty(copy, key);
  else if (key !== '__proto__') (copy as Record<string, Json>)[key] = child;
  // Assigning would take this key for the prototype.
  else Object.defineProperty(copy, key, { value: child, enumerable: true, writable: true, configurable: true });
  return copy;
}

function applyChange(value: Json | undefined, change: Change): Json | undefined {
  if (change[0] === 'set') return change[2];
  if (change[0] === 'delete') return undefined;
  if (change[0] === 'append' && typeof value === 'string') return value + change[2];
  if (change[0] === 'edit' && typeof value === 'string')
    return change[2] + value.slice(change[3], change[4]) + change[5];
  if (change[0] === 'splice' && Array.isArray(value))
    return value.slice(0, change[2]).concat(change[4], value.slice(change[2] + change[3]));
  if (change[0] === 'move' && isJsonObject(value)) return withKeysMoved(value, change[2]);
  throw new TypeError(`A change "${change[0]}" doesn't fit the value at ${change[1].join('.')}.`);
}
