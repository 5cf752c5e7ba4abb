// Walks a table from the latest row back, through two indexes, so that damage to one leaves no row out.

import { noSuchPage, type Page } from '../../store/store.js';
import { escapeText } from '../stored-form.js';
import type { Connection, Value } from './connection.js';
import { isDamage } from './errors.js';
import { decodeId, findKey, type Table, tryBoth } from './rows.js';

const ORDERS = { runs: 'key', threads: 'recency' } as const;

/** An index, which has a twin whose name ends in `_again`, and the condition by which rows are found in it. */
export type Lookup = readonly [index: string, where: string, ...values: Value[]];

export interface Listing<Item> {
  readonly table: Table;
  /** The index to search. Without it, rows are found by their id's prefix, or else in their order. */
  readonly lookup?: Lookup;
  /** Reads and checks one row. Returns undefined if there is none of that id, or if it should be left out. */
  load(id: string, place: number): Item | undefined;
}

export function readPage<Item>(file: Connection, listing: Listing<Item>, page: Page): Item[] {
  const { table } = listing;
  const { prefix = '', limit = Number.MAX_SAFE_INTEGER, after } = page;
  const [index, where, ...values] = listing.lookup ?? [`${table}_${prefix ? 'by_id' : 'in_order'}`, 'TRUE'];
  const order = ORDERS[table];
  const items = new Map<string, Item>();
  let below = after === undefined ? Number.MAX_SAFE_INTEGER : findPlace(file, table, after);

  for (let count = limit; items.size < limit && below > 0; count *= 2) {
    const through = (how: string) => (): { place: number; name: Uint8Array }[] =>
      file.queryRows(
        `SELECT CAST(${order} AS INTEGER) AS place, CAST(id AS BLOB) AS name FROM ${table} ${how}
         WHERE ${where} AND id >= ? AND id < ? || x'ff' AND +${order} < ? ORDER BY ${order} DESC LIMIT CAST(? AS INTEGER)`,
        ...values,
        escapeText(prefix),
        escapeText(prefix),
        below,
        count,
      );
    // Twin indexes are defined side by side, so one damaged page of the schema can lose both.
    const lists = searchOrScan(
      () => tryBoth(through(`INDEXED BY ${index}`), through(`INDEXED BY ${index}_again`)),
      () => [through('NOT INDEXED')()],
    );
    // A full list may have more rows below its last one, so only rows down to there are taken in this round.
    below = Math.min(
      below - 1,
      Math.max(...lists.map((list) => (list.length < count ? 0 : (list.at(-1)?.place ?? 0)))),
    );
    for (const { place, name } of lists.flat().sort((a, b) => b.place - a.place)) {
      if (place < below || items.size === limit) break;
      const id = decodeId(name);
      const item = items.has(id) || !id.startsWith(prefix) ? undefined : listing.load(id, place);
      if (item) items.set(id, item);
    }
  }
  return [...items.values()];
}

function searchOrScan<Found>(search: () => Found, scan: () => Found): Found {
  try {
    return search();
  } catch (thrown) {
    if (!isDamage(thrown)) throw thrown;
    return scan();
  }
}

function findPlace(file: Connection, table: Table, id: string): number {
  const sql = `SELECT CAST(${ORDERS[table]} AS INTEGER) AS place FROM ${table} WHERE key = ?`;
  const [row] = file.queryRows<{ place: number }>(sql, findKey(file, table, id) ?? null);
  if (!row) throw noSuchPage(id);
  return row.place;
}
