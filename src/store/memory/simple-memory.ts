import type { Memory } from './memory.js';
import { createTextIndex, type TextIndex } from './text-index.js';

const RECALLED = 5;

/** Memory in this process, found by full-text search. Each scope keeps its latest `maxEntries`. */
export function simpleMemory({ maxEntries = 1_000 }: { maxEntries?: number } = {}): Memory {
  const scopes = new Map<string, { texts: Map<string, string>; index: TextIndex }>();
  return {
    recall({ scope, query }) {
      const kept = scopes.get(scope);
      return kept?.index.search(query, RECALLED).flatMap(({ id }) => kept.texts.get(id) ?? []) ?? [];
    },
    remember({ scope, id, text }) {
      const kept = scopes.get(scope) ?? { texts: new Map<string, string>(), index: createTextIndex() };
      scopes.set(scope, kept);
      kept.texts.set(id, text);
      kept.index.set(id, text);
      const [oldest] = kept.texts.keys();
      if (oldest === undefined || kept.texts.size <= maxEntries) return;
      kept.texts.delete(oldest);
      kept.index.delete(oldest);
    },
  };
}
