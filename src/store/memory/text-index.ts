import MiniSearch from 'minisearch';

/** A full-text index in memory, as `createTextIndex` returns it. */
export interface TextIndex {
  /** Adds a document, or replaces the one with this id. A title counts for more than the text. */
  set(id: string, text: string, title?: string): void;
  /** Removes the document with this id, if there is one. */
  delete(id: string): void;
  /** Returns up to `limit` matching documents, the best first. */
  search(query: string, limit: number): { id: string; score: number }[];
}

export const MAX_QUERY_TERMS = 200;
const UNSPACED = '\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}\\p{sc=Hangul}\\p{sc=Thai}';
const TERM = new RegExp(`([${UNSPACED}]+)|(?:(?![${UNSPACED}])[\\p{L}\\p{M}\\p{N}])+`, 'gu');
const STOP_WORDS = new Set(
  'a an and are as at be by do does for from how i in is it me my of on or that the this to was what which with you'.split(
    ' ',
  ),
);

/**
 * Splits a text into search terms: its words, with camelCase and snake_case taken apart. A script without spaces gives
 * each pair of characters. `storeMemory` stores these terms.
 */
export function splitIntoTerms(text: string): string[] {
  const spaced = text
    .normalize('NFKC')
    .replace(/(\p{Ll})(\p{Lu})/gu, '$1 $2')
    .toLowerCase();
  return [...spaced.matchAll(TERM)].flatMap(([word, unspaced]) => {
    if (!unspaced) return STOP_WORDS.has(word) ? [] : word;
    const characters = [...unspaced];
    return characters.length === 1 ? unspaced : characters.slice(1).map((second, index) => characters[index] + second);
  });
}

/**
 * Creates an empty full-text index in memory, ranked by BM25. It also matches the starts of words and small
 * misspellings.
 */
export function createTextIndex(): TextIndex {
  const index = new MiniSearch({ fields: ['title', 'text'], tokenize: splitIntoTerms, autoVacuum: true });
  return {
    set(id, text, title = '') {
      if (index.has(id)) index.discard(id);
      index.add({ id, title, text });
    },
    delete(id) {
      if (index.has(id)) index.discard(id);
    },
    search(query, limit) {
      const found = index.search(query, {
        tokenize: (text) => [...new Set(splitIntoTerms(text))].slice(0, MAX_QUERY_TERMS),
        boost: { title: 3 },
        prefix: (term) => term.length >= 4,
        fuzzy: (term) => (term.length >= 5 ? 0.2 : false),
      });
      return found.slice(0, limit).map(({ id, score }) => ({ id, score }));
    },
  };
}
