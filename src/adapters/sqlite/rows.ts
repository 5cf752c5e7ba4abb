// How rows are named, found and checked.
import { crc32 } from 'node:zlib';
import { escapeText, unescapeText } from '../stored-form.js';
import type { Connection, Value } from './connection.js';
import { isDamage } from './errors.js';

/**
 * The condition for a range of steps or entries. Their key has the run's or thread's key in its high 32 bits and their
 * index in the low bits, so they need no separate index.
 */
export const FROM_TO = 'key BETWEEN (?1 << 32) + ?2 AND (?1 << 32) + ?3 - 1';
export const MAX_INDEX = 0xffffffff;

/** Text is read as bytes, since a damaged row may hold a value of any type. */
export function decodeText(bytes: Uint8Array | null): string {
  return bytes ? Buffer.from(bytes).toString() : '';
}

export function decodeId(bytes: Uint8Array | null): string {
  return unescapeText(decodeText(bytes));
}

/**
 * Computes a row's checksum. It covers the id and the position too, so that a damaged key or index can't pass one row
 * off as another.
 */
export function computeChecksum(id: string, place: number, content: string | Uint8Array = ''): number {
  return crc32(content, crc32(`${escapeText(id)}:${place}`));
}

export type Table = 'runs' | 'threads';

/** Returns the results of two lookups, leaving out one that meets damage. Throws if both do. */
export function tryBoth<Found>(...lookups: [() => Found, () => Found]): Found[] {
  const found: Found[] = [];
  for (const [index, lookup] of lookups.entries()) {
    try {
      found.push(lookup());
    } catch (thrown) {
      if (!isDamage(thrown) || (index > 0 && found.length === 0)) throw thrown;
    }
  }
  return found;
}

/** The key of a run or a thread. Each has two indexes, so that damage to one can neither hide it nor lead to another. */
export function findKey(file: Connection, table: Table, id: string): number | undefined {
  const keysBy = (column: 'id' | 'hash', value: Value) => (): number[] =>
    file
      .queryRows<{ key: number }>(
        `SELECT key FROM ${table} INDEXED BY ${table}_by_${column} WHERE ${column} = ?`,
        value,
      )
      .map(({ key }) => key);
  const [some = [], others = []] = tryBoth(keysBy('id', escapeText(id)), keysBy('hash', crc32(escapeText(id))));
  return (
    some.find((key) => others.includes(key)) ?? [...some, ...others].find((key) => !isAnothers(file, table, key, id))
  );
}

/** Whether the row with this key is intact and has a different id. */
function isAnothers(file: Connection, table: Table, key: number, id: string): boolean {
  const [row] = file.queryRows<{ name: Uint8Array; hash: number }>(
    `SELECT CAST(id AS BLOB) AS name, CAST(hash AS INTEGER) AS hash FROM ${table} WHERE key = ?`,
    key,
  );
  return row !== undefined && decodeId(row.name) !== id && row.hash === crc32(decodeText(row.name));
}
