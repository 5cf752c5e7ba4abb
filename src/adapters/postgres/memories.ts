// The entries of `storeMemory`. Triggers erase an entry with its run, and its terms with it.
import type { MemoryTables } from '../../store/store.js';
import { hashScope, hashTerms } from '../memory-keys.js';
import { escapeText, unescapeText } from '../stored-form.js';
import type { Database } from './database.js';
import type { Promised } from './promised.js';

export function createMemories(database: Database): Promised<MemoryTables> {
  return {
    async addMemory({ scope, id, text, terms }) {
      const values = [escapeText(id), escapeText(scope), hashScope(scope), hashTerms(terms), escapeText(text)];
      await database.queryRows('SELECT $s.add_memory($1, $2, $3, $4, $5)', values);
    },
    async findMemories(scope, terms, limit) {
      const values = [hashScope(scope), hashTerms(terms), limit];
      const rows = await database.queryRows<{ keys: string }>('SELECT $s.find_memories($1, $2, $3) AS keys', values);
      return rows.map(({ keys }) => JSON.parse(keys));
    },
    async readMemories(scope, keys) {
      const rows = await database.queryRows<{ key: string; text: string }>(
        'SELECT key, text FROM $s.memories WHERE key = ANY ($1) AND scope = $2',
        [keys, escapeText(scope)],
      );
      return rows.map(({ key, text }) => ({ key: Number(key), text: unescapeText(text) }));
    },
    async removeMemories(scope, ids) {
      await database.queryRows('DELETE FROM $s.memories WHERE id = ANY ($1) AND scope = $2', [
        ids.map(escapeText),
        escapeText(scope),
      ]);
    },
  };
}
