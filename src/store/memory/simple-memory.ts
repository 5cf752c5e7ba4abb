import { type LRU, lru } from 'tiny-lru';
import { type Memory, RECALLED } from './memory.js';
import { createTextIndex, type TextIndex } from './text-index.js';

/**
 * Creates a memory that lives in this process, and recalls by full-text search. Each scope keeps its latest
 * `maxEntries` exchanges, which defaults to 1,000.
 */
export function simpleMemory({ maxEntries = 1_000 }: { maxEntries?: number } = {}): Required<Memory> {
  const scopes = new Map<string, { texts: LRU<string>; index: TextIndex }>();
  return {
    recall({ scope, query }) {
      const kept = scopes.get(scope);
      return kept?.index.search(query, RECALLED).flatMap(({ id }) => kept.texts.peek(id) ?? []) ?? [];
    },
    remember({ scope, id, text }) {
      const kept = scopes.get(scope) ?? {
        texts: lru<string>(Number.isFinite(maxEntries) ? maxEntries : 0),
        index: createTextIndex(),
      };
      scopes.set(scope, kept);
      kept.index.set(id, text);
      const evicted = kept.texts.setWithEvicted(id, text);
      if (evicted) kept.index.delete(evicted.key);
    },
    forget({ scope, ids }) {
      const kept = scopes.get(scope);
      for (const id of ids) {
        kept?.texts.delete(id);
        kept?.index.delete(id);
      }
      if (kept?.texts.size === 0) scopes.delete(scope);
    },
  };
}
