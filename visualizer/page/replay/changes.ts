import { isJsonObject, type Json } from '../../../machines/json.js';

/** A value that is new has no `before`, and one that is gone has no `after`. */
export type ValueChange = { readonly path: string; readonly before?: Json; readonly after?: Json };

/** By value, since contexts that are made again from deltas share no objects to compare. */
export function changesBetween(before: Json | undefined, after: Json | undefined, path = ''): ValueChange[] {
  if (before === after) return [];
  if (Array.isArray(before) && Array.isArray(after)) {
    return Array.from({ length: Math.max(before.length, after.length) }, (_, index) =>
      changesBetween(before[index], after[index], `${path}[${index}]`),
    ).flat();
  }
  if (isJsonObject(before) && isJsonObject(after)) {
    const [old, now] = [new Map(Object.entries(before)), new Map(Object.entries(after))];
    return [...new Set([...old.keys(), ...now.keys()])].flatMap((key) =>
      changesBetween(old.get(key), now.get(key), path ? `${path}.${key}` : key),
    );
  }
  return [{ path, before, after }];
}
