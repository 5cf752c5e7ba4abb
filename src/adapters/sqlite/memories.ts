// The tables of `storeMemory`: its entries, and which of a scope's entries have each term.
import type { NewMemory } from '../../store/store.js';
import { hashScope, hashTerms } from '../memory-keys.js';
import { escapeText, unescapeText } from '../stored-form.js';
import type { Connection } from './connection.js';
import { damaged } from './errors.js';
import { computeChecksum, decodeId, decodeText } from './rows.js';

type MemoryRow = { key: number; checksum: number } & Record<'id' | 'text', Uint8Array | null>;

export function addMemory(file: Connection, { scope, id, text, terms }: NewMemory): void {
  deleteMemories(file, [id], scope);
  const [scopeHash, hashes] = [hashScope(scope), JSON.stringify(hashTerms(terms))];
  const [{ key }] = file.queryRows(
    'INSERT INTO memories VALUES (NULL, ?, ?, ?, ?, ?, ?) RETURNING key',
    ...[
      escapeText(id),
      escapeText(scope),
      scopeHash,
      hashes,
      escapeText(text),
      computeChecksum(id, scopeHash, escapeText(text)),
    ],
  ) as [{ key: number }];
  file.run('INSERT OR IGNORE INTO memory_terms SELECT ?, value, ? FROM json_each(?)', scopeHash, key, hashes);
}

export function findMemories(file: Connection, scope: string, terms: readonly string[], limit: number): number[][] {
  const rows = file.queryRows<{ keys: string }>(
    `SELECT (SELECT json_group_array(memory) FROM (
       SELECT memory FROM memory_terms WHERE scope = ? AND term = given.value ORDER BY memory DESC LIMIT CAST(? AS INTEGER)
     )) AS keys FROM json_each(?) AS given ORDER BY given.key`,
    hashScope(scope),
    limit,
    JSON.stringify(hashTerms(terms)),
  );
  return rows.map(({ keys }) => JSON.parse(keys));
}

export function readMemories(
  file: Connection,
  scope: string,
  keys: readonly number[],
): { key: number; text: string }[] {
  const rows = file.queryRows<MemoryRow>(
    `SELECT key, CAST(id AS BLOB) AS id, CAST(text AS BLOB) AS text, CAST(checksum AS INTEGER) AS checksum
     FROM memories WHERE key IN (SELECT value FROM json_each(?)) AND +scope = ?`,
    JSON.stringify(keys),
    escapeText(scope),
  );
  const scopeHash = hashScope(scope);
  return rows.map(({ key, id, text, checksum }) => {
    if (checksum !== computeChecksum(decodeId(id), scopeHash, text ?? ''))
      throw damaged(file.path, `the memory of the run "${decodeId(id)}" can't be read. That run can still be removed`);
    return { key, text: unescapeText(decodeText(text)) };
  });
}

/** Deletes the memories of these runs, from every scope unless one is given. Returns false if there were none. */
export function deleteMemories(file: Connection, ids: readonly string[], scope?: string): boolean {
  let count = 0;
  for (const id of ids) {
    const rows = file.queryRows<{ key: number; scope: number; terms: Uint8Array | null }>(
      `DELETE FROM memories WHERE id = ?1 AND (?2 IS NULL OR scope = ?2)
       RETURNING key, CAST(scope_hash AS INTEGER) AS scope, CAST(terms AS BLOB) AS terms`,
      escapeText(id),
      scope === undefined ? null : escapeText(scope),
    );
    count += rows.length;
    // A damaged list of terms mustn't keep the entry from being erased.
    for (const row of rows)
      file.run(
        `DELETE FROM memory_terms WHERE scope = ?1 AND memory = ?2
         AND term IN (SELECT value FROM json_each(iif(json_valid(?3), ?3, '[]')))`,
        row.scope,
        row.key,
        decodeText(row.terms),
      );
  }
  return count > 0;
}
