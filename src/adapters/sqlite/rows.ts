// How rows are named, found and checked.
import { crc32 } from 'node:zlib';
import { noSuchPage, type Page } from '../../store/store.js';
import type { Connection, Value } from './connection.js';

/** A step's or an entry's key is its owner's key in the high 32 bits and its index in the low, which spares an index. */
export const FROM_TO = 'key BETWEEN (?1 << 32) + ?2 AND (?1 << 32) + ?3 - 1';
export const MAX_INDEX = 0xffffffff;

/** An id as it is stored. UTF-8 can't hold a lone surrogate, so it is escaped as in JSON. */
export function escaped(id: string): string {
  return JSON.stringify(id).slice(1, -1);
}

/** Text is read as bytes, since libsql aborts the process on text that isn't UTF-8, as a damaged row's may be. */
export function textOf(bytes: ArrayBuffer | null): string {
  return bytes ? Buffer.from(bytes).toString() : '';
}

/** The id in a column. A damaged one comes back as it stands. */
export function idOf(bytes: ArrayBuffer | null): string {
  try {
    return JSON.parse(`"${textOf(bytes)}"`);
  } catch {
    return textOf(bytes);
  }
}

/** Covers whose row it is and its place, so that a row that a damaged key or index leads to isn't taken for another. */
export function checksumOf(id: string, place: number, content: string | Uint8Array = ''): number {
  return crc32(content, crc32(`${escaped(id)}:${place}`));
}

/** The key of a run or a thread. Each has two indexes, so that damage to one can't hide it. */
export function keyOf(file: Connection, table: 'runs' | 'threads', id: string): number | undefined {
  const [row] = file.rows<{ key: number }>(
    `SELECT key FROM ${table} INDEXED BY ${table}_by_hash WHERE hash = ?2 AND +id = ?1
     UNION ALL SELECT key FROM ${table} INDEXED BY ${table}_by_id WHERE id = ?1 LIMIT 1`,
    escaped(id),
    crc32(escaped(id)),
  );
  return row?.key;
}

export type Condition = readonly [sql: string, ...values: Value[]];

/** One page of a table, from the highest `order` down. */
export function pageOf<Row>(
  file: Connection,
  { table, columns, order }: { table: 'runs' | 'threads'; columns: string; order: string },
  { prefix, limit = -1, after }: Page,
  conditions: readonly Condition[] = [],
): Row[] {
  const all: Condition[] = [['TRUE'], ...conditions];
  if (prefix) all.push(["id >= ? AND id < ? || x'ff'", escaped(prefix), escaped(prefix)]);
  if (after !== undefined) {
    const key = keyOf(file, table, after);
    if (key === undefined) throw noSuchPage(after);
    all.push([`${order} < (SELECT ${order} FROM ${table} WHERE key = ?)`, key]);
  }
  return file.rows<Row>(
    `SELECT ${columns} FROM ${table} WHERE ${all.map(([sql]) => sql).join(' AND ')}
     ORDER BY ${order} DESC LIMIT CAST(? AS INTEGER)`,
    ...all.flatMap(([, ...values]) => values),
    limit,
  );
}
