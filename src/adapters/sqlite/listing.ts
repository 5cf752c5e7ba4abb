// Walks a table from the latest row back, through two indexes, so that damage to one leaves no row out.
import { noSuchPage, type Page } from '../../store/store.js';
import { escaped } from '../stored-form.js';
import type { Connection, Value } from './connection.js';
import { fromBoth, idOf, keyOf, type Table } from './rows.js';

const ORDERS = { runs: 'key', threads: 'recency' } as const;

export interface Listing<Item> {
  readonly table: Table;
  /** Two indexes that have the rows which meet `where`. Unless given, those of all rows. */
  readonly indexes?: readonly [string, string];
  readonly where?: readonly [sql: string, ...values: Value[]];
  /** Reads and checks one row. Nothing if there is none of that id, or it is to be left out. */
  load(id: string, place: number): Item | undefined;
}

export function pageOf<Item>(file: Connection, listing: Listing<Item>, page: Page): Item[] {
  const { table, where: [where, ...values] = ['TRUE'] } = listing;
  const [one, other] = listing.indexes ?? [`${table}_in_order`, `${table}_by_id`];
  const { prefix = '', limit = Number.MAX_SAFE_INTEGER, after } = page;
  const order = ORDERS[table];
  const items = new Map<string, Item>();
  let below = after === undefined ? Number.MAX_SAFE_INTEGER : placeOf(file, table, after);

  for (let count = limit; items.size < limit && below > 0; count *= 2) {
    const through = (index: string) => (): { place: number; name: ArrayBuffer }[] =>
      file.rows(
        `SELECT CAST(${order} AS INTEGER) AS place, CAST(id AS BLOB) AS name FROM ${table} INDEXED BY ${index}
         WHERE ${where} AND id >= ? AND id < ? || x'ff' AND +${order} < ? ORDER BY ${order} DESC LIMIT CAST(? AS INTEGER)`,
        ...values,
        escaped(prefix),
        escaped(prefix),
        below,
        count,
      );
    const lists = fromBoth(through(one), through(other));
    // Below this, one of the lists has more to come.
    below = Math.min(
      below - 1,
      Math.max(...lists.map((list) => (list.length < count ? 0 : (list.at(-1)?.place ?? 0)))),
    );
    for (const { place, name } of lists.flat().sort((a, b) => b.place - a.place)) {
      if (place < below || items.size === limit) break;
      const id = idOf(name);
      const item = items.has(id) || !id.startsWith(prefix) ? undefined : listing.load(id, place);
      if (item) items.set(id, item);
    }
  }
  return [...items.values()];
}

function placeOf(file: Connection, table: Table, id: string): number {
  const sql = `SELECT CAST(${ORDERS[table]} AS INTEGER) AS place FROM ${table} WHERE key = ?`;
  const [row] = file.rows<{ place: number }>(sql, keyOf(file, table, id) ?? null);
  if (!row) throw noSuchPage(id);
  return row.place;
}
