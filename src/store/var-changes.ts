// An op sets whole values, which its handler worked out from the vars that it saw. In a fork, or after a run has
// waited, the vars may have changed since. Then only what the handler added or changed must be applied.
import { isJsonObject, type Json, type JsonObject } from '../../machines/json.js';
import type { Merges } from '../../machines/loop/context.js';
import { diff, fieldOf } from './delta.js';

const APPEND = true;
const REMOVE = false;

/** Cuts `after` down to the items that were appended and the keys that changed. `merges` says how to put them back. */
export function splitChanges(before: JsonObject, after: JsonObject): { changes: JsonObject; merges: Merges } {
  const changes = new Map<string, Json | undefined>();
  const merges = new Map<string, Merges[string]>();
  for (const [key, value] of Object.entries(after)) {
    const old = fieldOf(before, key);
    if (Array.isArray(old) && Array.isArray(value) && isSameJson(old, value.slice(0, old.length))) {
      changes.set(key, value.slice(old.length));
      merges.set(key, APPEND);
    } else if (isJsonObject(old) && isJsonObject(value)) {
      const changed = Object.entries(value).filter(([inner, now]) => !isSameJson(fieldOf(old, inner), now));
      const removed = Object.keys(old).filter((inner) => fieldOf(value, inner) === undefined);
      const nested = splitChanges(old, Object.fromEntries(changed));
      changes.set(key, nested.changes);
      merges.set(key, { ...nested.merges, ...Object.fromEntries(removed.map((inner) => [inner, REMOVE])) });
    } else changes.set(key, value);
  }
  return { changes: Object.fromEntries(changes), merges: Object.fromEntries(merges) };
}

/** Gives the whole value of each key in `changes`, built on its value in `now`. */
export function joinChanges(now: JsonObject, changes: JsonObject, merges: Merges): JsonObject {
  const entries = Object.entries(changes).map(([key, value]) => {
    const [old, merge] = [fieldOf(now, key), fieldOf(merges, key) as Merges[string] | undefined];
    if (merge === APPEND && Array.isArray(old) && Array.isArray(value)) return [key, [...old, ...value]];
    if (typeof merge !== 'object' || !isJsonObject(old) || !isJsonObject(value)) return [key, value];
    const kept = Object.entries(old).filter(([inner]) => merge[inner] !== REMOVE);
    return [key, { ...Object.fromEntries(kept), ...joinChanges(old, value, merge) }];
  });
  return Object.fromEntries(entries);
}

export function isSameJson(a: Json | undefined, b: Json | undefined): boolean {
  return a === b || (a !== undefined && b !== undefined && diff(a, b).length === 0);
}
