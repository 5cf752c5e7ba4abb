// The changes to a message's parts. This file imports little, since pages load it to apply them.
import type { KeyedPart } from './parts.js';

/** A part with a new key comes last. A key that has been dropped may be used again, for a new part. */
export type PartChange =
  /** `isStreaming` marks a text or a reasoning that may still grow, or be dropped. */
  | ({ readonly type: 'part'; readonly isStreaming?: true } & KeyedPart)
  | { readonly type: 'part.delta'; readonly key: string; readonly text: string }
  | { readonly type: 'part.drop'; readonly key: string };

/** A message's parts by key, in their order. */
export type PartsByKey = Map<string, Extract<PartChange, { type: 'part' }>>;

export function applyPartChange(parts: PartsByKey, change: PartChange): void {
  const known = parts.get(change.key);
  if (change.type === 'part') parts.set(change.key, change);
  else if (change.type === 'part.drop') parts.delete(change.key);
  else if (known && 'text' in known.part)
    parts.set(change.key, { ...known, part: { ...known.part, text: known.part.text + change.text } });
}
