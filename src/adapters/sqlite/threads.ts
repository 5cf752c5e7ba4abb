// The tables of threads and their entries. An erased entry leaves an empty row, so a missing row always means damage.
import { crc32 } from 'node:zlib';
import type { NewEntry, ThreadEntry } from '../../../machines/thread.js';
import { type EntryFilter, INDEXED_KINDS, type Page, SECRETS, type ThreadSummary } from '../../store/store.js';
import { escapeText } from '../stored-form.js';
import type { Connection, Value } from './connection.js';
import { damaged, isDamage, nameDamage } from './errors.js';
import { readPage } from './listing.js';
import { computeChecksum, decodeText, FROM_TO, findKey, MAX_INDEX, tryBoth } from './rows.js';

type ThreadRow = { key: number; length: number; recency: number; updated: number };
type EntryRow = { position: number; names: Uint8Array | null; entry: Uint8Array | null; checksum: number };

function findThread(file: Connection, id: string): ThreadRow | undefined {
  const readWhere = (condition: string, value: Value): ThreadRow | undefined =>
    file
      .queryRows<ThreadRow & { checksum: number }>(
        `SELECT key, CAST(length AS INTEGER) AS length, CAST(recency AS INTEGER) AS recency,
         CAST(updated AS REAL) AS updated, CAST(checksum AS INTEGER) AS checksum FROM threads ${condition}`,
        value,
      )
      .find((row) => row.checksum === computeChecksum(id, row.length, `${row.recency} ${row.updated}`));
  try {
    // The checksum proves that a row is this thread's, so the second index is needed only if the first gives none.
    const row = readWhere('INDEXED BY threads_by_id WHERE id = ?', escapeText(id));
    if (row) return row;
  } catch (thrown) {
    if (!isDamage(thrown)) throw thrown;
  }
  const key = findKey(file, 'threads', id);
  if (key === undefined) return undefined;
  const row = readWhere('WHERE key = ?', key);
  if (!row) throw unreadable(file, id);
  return row;
}

function unreadable(file: Connection, id: string): Error {
  return damaged(file.path, `the thread "${id}" can't be read. It can still be removed`);
}

function findNextRecency(file: Connection): number {
  const [row] = file.queryRows<{ last: number | null }>('SELECT CAST(max(recency) AS INTEGER) AS last FROM threads');
  return (row?.last ?? 0) + 1;
}

/** Inserts a thread and returns its key. The thread reads as damaged until it has an entry. */
export function insertThread(file: Connection, id: string): number {
  file.run(
    'INSERT INTO threads VALUES (NULL, ?, ?, ?, 0, 0, -1)',
    escapeText(id),
    crc32(escapeText(id)),
    findNextRecency(file),
  );
  return findKey(file, 'threads', id) as number;
}

export function appendEntries(file: Connection, id: string, entries: readonly NewEntry[]): void {
  const last = entries.at(-1);
  if (!last) return;
  let { key, length } = findThread(file, id) ?? { key: insertThread(file, id), length: 0 };
  for (const entry of entries) {
    const text = JSON.stringify(entry);
    const row = [key, length, escapeText(entry.runId), entry.kind, text, computeChecksum(id, length++, text)];
    file.run('INSERT INTO entries VALUES (?1 << 32 | ?2, ?3, ?4, ?4, ?5, ?6)', ...row);
  }
  const recency = findNextRecency(file);
  const values = [recency, last.at, length, computeChecksum(id, length, `${recency} ${last.at}`), key];
  file.run('UPDATE threads SET (recency, updated, length, checksum) = (?, ?, ?, ?) WHERE key = ?', ...values);
}

/** Writes an entry in the place of the one at its position. Only a migration may do this. */
export function rewriteEntry(file: Connection, id: string, { position, ...entry }: ThreadEntry): void {
  const text = JSON.stringify(entry);
  const values = [text, computeChecksum(id, position, text), findKey(file, 'threads', id) ?? null, position];
  file.run('UPDATE entries SET (entry, checksum) = (?, ?) WHERE key = ? << 32 | ?', ...values);
}

export function readEntries(file: Connection, id: string, filter: EntryFilter): ThreadEntry[] {
  return nameDamage(file.path, `the thread "${id}"`, () => {
    const thread = findThread(file, id);
    if (!thread || (filter.from ?? 0) >= thread.length) return [];
    if (INDEXED_KINDS.includes(filter.kind ?? '')) return readRare(file, id, thread, filter);
    return readRange(file, id, thread, filter).filter(({ kind }) => kind !== SECRETS);
  });
}

/** Reads the entries of one of the `INDEXED_KINDS`, through that kind's own indexes. */
function readRare(file: Connection, id: string, thread: ThreadRow, filter: EntryFilter): ThreadEntry[] {
  const { kind } = filter;
  const by = (index: string, column: string) => (): { position: number }[] =>
    file.queryRows(
      `SELECT key - (?1 << 32) AS position FROM entries INDEXED BY ${index} WHERE ${column} = '${kind}' AND ${FROM_TO}`,
      thread.key,
      filter.from ?? 0,
      Math.min(filter.to ?? thread.length, thread.length),
    );
  const rows = tryBoth(by(`${kind}_entries`, 'kind'), by(`${kind}_entries_again`, 'kind_again')).flat();
  const positions = [...new Set(rows.map(({ position }) => position))].sort((a, b) =>
    filter.latestFirst ? b - a : a - b,
  );
  const found: ThreadEntry[] = [];
  for (const from of positions) {
    if (found.length === filter.limit) break;
    found.push(...readRange(file, id, thread, { from, to: from + 1 }).filter((entry) => entry.kind === kind));
  }
  return found;
}

function readRange(file: Connection, id: string, { key, length }: ThreadRow, filter: EntryFilter): ThreadEntry[] {
  const { kind = null, limit, latestFirst } = filter;
  let [from, to] = [filter.from ?? 0, Math.min(filter.to ?? length, length)];
  const order = `ORDER BY key ${latestFirst ? 'DESC' : 'ASC'}`;
  const isWhole = kind === null && limit === undefined;
  const rows = file.queryRows<EntryRow>(
    `SELECT key - (?1 << 32) AS position, CAST(run || kind || kind_again AS BLOB) AS names, CAST(entry AS BLOB) AS entry,
     CAST(checksum AS INTEGER) AS checksum FROM entries
     WHERE ${FROM_TO} AND (?4 OR kind = coalesce(?5, nullif(kind, '${SECRETS}')) OR kind IS NOT kind_again)
     ${order} LIMIT CAST(?6 AS INTEGER)`,
    key,
    from,
    to,
    Number(isWhole),
    kind,
    limit ?? -1,
  );
  if (limit === 0) return [];

  // A damaged page could hide rows. So the range that was read is scanned again in the same direction, and the count
  // and sum of its positions are checked.
  const last = rows.length === limit ? rows.at(-1)?.position : undefined;
  if (last !== undefined) [from, to] = latestFirst ? [last, to] : [from, last + 1];
  const size = Math.max(0, to - from);
  const sql = `SELECT count(*) AS count, total(key - (?1 << 32)) AS sum
    FROM (SELECT key FROM entries WHERE ${FROM_TO} ${order} LIMIT -1)`;
  const [found] = file.queryRows<{ count: number; sum: number }>(sql, key, from, to);
  if (
    found?.count !== size ||
    found.sum !== Math.abs((size * (from + to - 1)) / 2) ||
    (isWhole && rows.length !== size)
  )
    throw unreadable(file, id);

  // A row that was skipped as erased may really have lost its fields to damage, so its checksum is checked.
  const erased = `SELECT key - (?1 << 32) AS position, CAST(checksum AS INTEGER) AS checksum FROM entries
    WHERE ${FROM_TO} AND kind IS NULL`;
  for (const { position, checksum } of isWhole ? [] : file.queryRows<EntryRow>(erased, key, from, to))
    if (checksum !== computeChecksum(id, position)) throw unreadable(file, id);

  return rows.flatMap(({ position, names, entry, checksum }) => {
    const bytes = entry ? Buffer.from(entry) : '';
    if (checksum !== computeChecksum(id, position, bytes)) throw unreadable(file, id);
    if (!entry) return [];
    const read: NewEntry = JSON.parse(bytes.toString());
    if (decodeText(names) !== escapeText(read.runId) + read.kind + read.kind) throw unreadable(file, id);
    return Object.assign(read, { position });
  });
}

/** A damaged thread is listed too. Reading it says what is wrong. */
export function listThreads(file: Connection, page: Page): ThreadSummary[] {
  function load(id: string, recency: number): ThreadSummary | undefined {
    try {
      const thread = findThread(file, id);
      return thread?.recency === recency ? { id, updatedAt: thread.updated } : undefined;
    } catch (thrown) {
      if (!isDamage(thrown)) throw thrown;
      return { id, updatedAt: 0 };
    }
  }
  return readPage(file, { table: 'threads', load }, page);
}

export function eraseRunEntries(file: Connection, id: string, runId: string): void {
  const key = findKey(file, 'threads', id);
  if (key === undefined) return;
  const all = [key, 0, MAX_INDEX];
  const rows = file.queryRows<{ position: number }>(
    `SELECT key & ${MAX_INDEX} AS position FROM entries WHERE ${FROM_TO}
     AND (run = ?4 OR kind = 'summary' AND key > (SELECT min(key) FROM entries WHERE ${FROM_TO} AND run = ?4))`,
    ...all,
    escapeText(runId),
  );
  for (const { position } of rows)
    file.run(
      'REPLACE INTO entries VALUES (? << 32 | ?, NULL, NULL, NULL, NULL, ?)',
      key,
      position,
      computeChecksum(id, position),
    );
  if (file.queryRows(`SELECT 1 FROM entries WHERE ${FROM_TO} AND run NOT NULL LIMIT 1`, ...all).length === 0)
    deleteThread(file, id);
}

export function deleteThread(file: Connection, id: string): boolean {
  const key = findKey(file, 'threads', id);
  if (key === undefined) return false;
  file.run(`DELETE FROM entries WHERE ${FROM_TO}`, key, 0, MAX_INDEX);
  file.run('DELETE FROM threads WHERE key = ?', key);
  return true;
}
