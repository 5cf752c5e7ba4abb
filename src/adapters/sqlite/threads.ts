// The tables of threads and their entries. An erased entry leaves an empty row, so that a lost one can be told.
import { crc32 } from 'node:zlib';
import type { NewEntry, ThreadEntry } from '../../../machines/thread.js';
import type { EntryFilter, Page, ThreadSummary } from '../../store/store.js';
import type { Connection } from './connection.js';
import { damaged } from './errors.js';
import { checksumOf, escaped, FROM_TO, idOf, keyOf, MAX_INDEX, pageOf } from './rows.js';

type EntryRow = { position: number; entry: ArrayBuffer | null; checksum: number };

function findThread(file: Connection, id: string): { key: number; length: number } | undefined {
  const key = keyOf(file, 'threads', id);
  if (key === undefined) return undefined;
  const [row] = file.rows<{ length: number; checksum: number }>(
    'SELECT length, checksum FROM threads WHERE key = ?',
    key,
  );
  if (!row || row.checksum !== checksumOf(id, row.length)) throw unreadable(file, id);
  return { key, length: row.length };
}

function unreadable(file: Connection, id: string): Error {
  return damaged(file.path, `the thread "${id}" can't be read. It can still be removed`);
}

/** Gives its key. It reads as damaged until it has an entry. */
export function insertThread(file: Connection, id: string): number {
  file.run('INSERT INTO threads VALUES (NULL, ?, ?, 0, 0, 0, -1)', escaped(id), crc32(escaped(id)));
  return keyOf(file, 'threads', id) as number;
}

export function appendEntries(file: Connection, id: string, entries: readonly NewEntry[]): void {
  const last = entries.at(-1);
  if (!last) return;
  let { key, length } = findThread(file, id) ?? { key: insertThread(file, id), length: 0 };
  for (const entry of entries) {
    const text = JSON.stringify(entry);
    const row = [key, length, escaped(entry.runId), entry.kind, text, checksumOf(id, length++, text)];
    file.run('INSERT INTO entries VALUES (? << 32 | ?, ?, ?, ?, ?)', ...row);
  }
  file.run(
    `UPDATE threads SET recency = (SELECT max(recency) + 1 FROM threads), updated = ?, length = ?, checksum = ?
     WHERE key = ?`,
    last.at,
    length,
    checksumOf(id, length),
    key,
  );
}

export function readEntries(file: Connection, id: string, filter: EntryFilter): ThreadEntry[] {
  const thread = findThread(file, id);
  if (!thread) return [];
  const { from = 0, kind = null, limit, latestFirst } = filter;
  const to = Math.min(filter.to ?? thread.length, thread.length);
  const isWhole = kind === null && limit === undefined;
  const rows = file.rows<EntryRow>(
    `SELECT key & ${MAX_INDEX} AS position, CAST(entry AS BLOB) AS entry, checksum FROM entries
     WHERE ${FROM_TO} AND (?4 OR kind = coalesce(?5, kind))
     ORDER BY key ${latestFirst ? 'DESC' : 'ASC'} LIMIT CAST(?6 AS INTEGER)`,
    thread.key,
    from,
    to,
    Number(isWhole),
    kind,
    limit ?? -1,
  );
  if (isWhole && rows.length !== Math.max(0, to - from)) throw unreadable(file, id);
  return rows.flatMap(({ position, entry, checksum }) => {
    const bytes = entry ? Buffer.from(entry) : '';
    if (checksum !== checksumOf(id, position, bytes)) throw unreadable(file, id);
    return entry ? Object.assign(JSON.parse(bytes.toString()) as NewEntry, { position }) : [];
  });
}

export function listThreads(file: Connection, page: Page): ThreadSummary[] {
  const source = { table: 'threads', columns: 'CAST(id AS BLOB) AS name, updated', order: 'recency' } as const;
  return pageOf<{ name: ArrayBuffer; updated: number }>(file, source, page).map(({ name, updated }) => ({
    id: idOf(name),
    updatedAt: updated,
  }));
}

export function eraseEntriesOf(file: Connection, id: string, runId: string): void {
  const key = keyOf(file, 'threads', id);
  if (key === undefined) return;
  const all = [key, 0, MAX_INDEX];
  const rows = file.rows<{ position: number }>(
    `SELECT key & ${MAX_INDEX} AS position FROM entries WHERE ${FROM_TO}
     AND (run = ?4 OR kind = 'summary' AND key > (SELECT min(key) FROM entries WHERE ${FROM_TO} AND run = ?4))`,
    ...all,
    escaped(runId),
  );
  for (const { position } of rows)
    file.run('REPLACE INTO entries VALUES (? << 32 | ?, NULL, NULL, NULL, ?)', key, position, checksumOf(id, position));
  if (file.rows(`SELECT 1 FROM entries WHERE ${FROM_TO} AND run NOT NULL LIMIT 1`, ...all).length === 0)
    deleteThread(file, id);
}

export function deleteThread(file: Connection, id: string): boolean {
  const key = keyOf(file, 'threads', id);
  if (key === undefined) return false;
  file.run(`DELETE FROM entries WHERE ${FROM_TO}`, key, 0, MAX_INDEX);
  file.run('DELETE FROM threads WHERE key = ?', key);
  return true;
}
