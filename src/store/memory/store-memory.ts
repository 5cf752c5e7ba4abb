import { MEMORY_METHODS, type MemoryTables, type Store } from '../store.js';
import { type Memory, RECALLED } from './memory.js';
import { createTextIndex, MAX_QUERY_TERMS, splitIntoTerms } from './text-index.js';

/** A recall looks at this many of the latest entries for each term, so its cost stops growing with the scope. */
const ENTRIES_PER_TERM = 200;
const CANDIDATES = 2 * RECALLED;
/** Words that begin with the same four letters may be forms of one word. */
const STEM = /^\p{L}{4}/u;
const STEM_WEIGHT = 0.3;

type Candidate = { readonly key: number; score: number; hasWord: boolean };

/**
 * Creates a memory that is kept in a store, so that it lasts and every server shares it. It searches by words, and for
 * each word it looks at a scope's 200 latest exchanges that have it. The store erases an exchange with its run. Throws
 * a `TypeError` if the store lacks the methods of `MemoryTables`.
 *
 * @example
 * ```ts
 * import { createRuntime, type Model, storeMemory } from 'loopchart';
 * import { sqliteStore } from 'loopchart/sqlite';
 *
 * declare const model: Model;
 * const store = sqliteStore('runs.db');
 * const runtime = createRuntime({ model, store, memory: storeMemory(store) });
 * ```
 */
export function storeMemory(store: Store): Required<Memory> {
  const missing = MEMORY_METHODS.filter((name) => typeof store?.[name] !== 'function');
  if (missing.length > 0)
    throw new TypeError(
      `storeMemory needs a store that keeps memories, as memoryStore, sqliteStore and postgresStore do. This one lacks ${missing.join(', ')}.`,
    );
  const tables = store as MemoryTables;
  return {
    async recall({ scope, query }) {
      const words = [...new Set(splitIntoTerms(query))].slice(0, MAX_QUERY_TERMS);
      const found = await tables.findMemories(scope, [...words, ...listStems(words)], ENTRIES_PER_TERM);
      const best = rank(found, words.length).slice(0, CANDIDATES);
      if (best.length === 0) return [];
      const keys = best.map(({ key }) => key);
      const texts = new Map((await tables.readMemories(scope, keys)).map(({ key, text }) => [key, text]));
      const recalled: string[] = [];
      for (const { key, hasWord } of best) {
        const text = texts.get(key);
        if (recalled.length < RECALLED && text !== undefined && (hasWord || resembles(text, query)))
          recalled.push(text);
      }
      return recalled;
    },
    async remember({ scope, id, text }) {
      const words = [...new Set(splitIntoTerms(text))];
      await tables.addMemory({ scope, id, text, terms: [...words, ...listStems(words)] });
    },
    async forget({ scope, ids }) {
      await tables.removeMemories(scope, ids);
    },
  };
}

/**
 * Returns the stems of these words. A star keeps a stem apart from a word of four letters. Stems are stored, so
 * changing them needs a migration.
 */
function listStems(words: readonly string[]): string[] {
  return [...new Set(words.flatMap((word) => STEM.exec(word)?.[0].concat('*') ?? []))];
}

/**
 * Ranks the entries that were found. `found` has the keys for each word and then for each stem. A rare term counts for
 * more, and the later entry wins a tie.
 */
function rank(found: readonly (readonly number[])[], wordCount: number): Candidate[] {
  const candidates = new Map<number, Candidate>();
  for (const [index, keys] of found.entries()) {
    const isWord = index < wordCount;
    const weight = Math.log(1 + ENTRIES_PER_TERM / keys.length) * (isWord ? 1 : STEM_WEIGHT);
    for (const key of keys) {
      const candidate = candidates.get(key) ?? { key, score: 0, hasWord: false };
      candidate.score += weight;
      candidate.hasWord ||= isWord;
      candidates.set(key, candidate);
    }
  }
  return [...candidates.values()].sort((a, b) => b.score - a.score || b.key - a.key);
}

/**
 * Whether a text matches the query as it would in `simpleMemory`. An entry that shares only a stem has to, since that
 * is weak evidence.
 */
function resembles(text: string, query: string): boolean {
  const index = createTextIndex();
  index.set('', text);
  return index.search(query, 1).length > 0;
}
