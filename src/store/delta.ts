// The difference between two JSON values. Contexts share what didn't change, so finding it costs little.
import { isJsonObject, type Json } from '../../machines/json.js';

type Path = readonly (string | number)[];

export type Change =
  | readonly ['set', Path, Json]
  | readonly ['delete', Path]
  | readonly ['append', Path, string]
  | readonly ['splice', Path, start: number, removed: number, items: readonly Json[]];

/** A shorter text is cheaper to write again than to compare. */
const MIN_APPENDED_TO = 64;

export function diff(before: Json | undefined, after: Json): Change[] {
  const changes: Change[] = [];
  compare(before, after, [], changes);
  return changes;
}

function compare(before: Json | undefined, after: Json | undefined, path: Path, changes: Change[]): void {
  if (before === after) return;
  if (after === undefined) {
    changes.push(['delete', path]);
  } else if (Array.isArray(before) && Array.isArray(after)) {
    compareLists(before, after, path, changes);
  } else if (isJsonObject(before) && isJsonObject(after) && keepsOrder(Object.keys(before), after)) {
    for (const key in before) if (!Object.hasOwn(after, key)) changes.push(['delete', [...path, key]]);
    for (const key in after) {
      const old = Object.hasOwn(before, key) ? before[key] : undefined;
      if (old !== after[key]) compare(old, after[key], [...path, key], changes);
    }
  } else if (
    typeof before === 'string' &&
    typeof after === 'string' &&
    before.length >= MIN_APPENDED_TO &&
    after.startsWith(before)
  ) {
    changes.push(['append', path, after.slice(before.length)]);
  } else {
    changes.push(['set', path, after]);
  }
}

/** Keys' order shows in prompts. A patch keeps the old keys' places and adds new ones last. */
function keepsOrder(oldKeys: readonly string[], after: object): boolean {
  const keys = Object.keys(after);
  let next = 0;
  return oldKeys.every((key) => (key === keys[next] ? ++next : !Object.hasOwn(after, key)));
}

function compareLists(before: readonly Json[], after: readonly Json[], path: Path, changes: Change[]): void {
  const shorter = Math.min(before.length, after.length);
  let start = 0;
  while (start < shorter && before[start] === after[start]) start++;
  let kept = 0;
  while (kept < shorter - start && before[before.length - 1 - kept] === after[after.length - 1 - kept]) kept++;

  // A window that slid: its first items are gone, and the rest moved up.
  const slid = start === 0 && kept === 0 && after.length > 1 ? before.indexOf(after[0] as Json) : -1;
  if (slid > 0 && before[slid + 1] === after[1]) {
    changes.push(['splice', path, 0, slid, []]);
    compareLists(before.slice(slid), after, path, changes);
    return;
  }
  const paired = shorter - kept;
  for (let index = start; index < paired; index++) compare(before[index], after[index], [...path, index], changes);
  if (before.length !== after.length) {
    changes.push(['splice', path, paired, before.length - kept - paired, after.slice(paired, after.length - kept)]);
  }
}

/** A changed copy, which shares the rest with `value`. */
export function patch(value: Json | undefined, changes: readonly Change[]): Json | undefined {
  return changes.reduce((current, change) => applyAt(current, change, 0), value);
}

function applyAt(value: Json | undefined, change: Change, depth: number): Json | undefined {
  const key = change[1][depth];
  if (key === undefined) return changed(value, change);
  if (typeof key === 'number' && Array.isArray(value)) return value.with(key, applyAt(value[key], change, depth + 1));
  if (!isJsonObject(value)) throw new TypeError(`A change refers to ${change[1].join('.')}, which doesn't exist.`);
  const child = applyAt(Object.hasOwn(value, key) ? value[key] : undefined, change, depth + 1);
  const copy = { ...value, [key]: child };
  if (child === undefined) delete copy[key];
  return copy;
}

function changed(value: Json | undefined, change: Change): Json | undefined {
  if (change[0] === 'set') return change[2];
  if (change[0] === 'delete') return undefined;
  if (change[0] === 'append' && typeof value === 'string') return value + change[2];
  if (change[0] === 'splice' && Array.isArray(value))
    return [...value.slice(0, change[2]), ...change[4], ...value.slice(change[2] + change[3])];
  throw new TypeError(`A change "${change[0]}" doesn't fit the value at ${change[1].join('.')}.`);
}
