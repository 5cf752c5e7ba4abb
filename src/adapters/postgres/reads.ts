// Each read is one statement, so it sees one state of the database.
import type { ThreadEntry } from '../../../machines/thread.js';
import {
  type EntryFilter,
  noSuchPage,
  type Page,
  type RunFilter,
  type RunSummary,
  SECRETS,
  type Step,
  type StoredRun,
  StoreError,
  type ThreadSummary,
} from '../../store/store.js';
import { addCommit, CONTINUES, CommitSeries } from '../commits/series.js';
import { damagedSummary, escapeText, unescapeText } from '../stored-form.js';
import type { Database } from './database.js';

/** A condition, with `?` for its value. */
type Condition = readonly [sql: string, value: unknown];

function decodeOrThrow<Value>(what: string, decode: () => Value): Value {
  try {
    return decode();
  } catch (cause) {
    throw new StoreError(`The Postgres store is damaged: ${what} can't be read. It can still be removed.`, { cause });
  }
}

const parseSummary = (id: string, text: string): RunSummary =>
  decodeOrThrow(`the summary of the run "${id}"`, () => JSON.parse(text));

export async function readSummary(database: Database, id: string): Promise<RunSummary | undefined> {
  const [row] = await database.queryRows<{ summary: string }>('SELECT summary FROM $s.runs WHERE id = $1', [
    escapeText(id),
  ]);
  return row && parseSummary(id, row.summary);
}

export async function readRun(
  database: Database,
  id: string,
  from: number | undefined,
): Promise<StoredRun | undefined> {
  type Row = { last: number; length: number; summary: string; steps: Buffer };
  // The commits are fetched from the start of the series that has the first step that is wanted.
  const [run, ...rows] = await database.queryRows<Row>(
    `WITH found AS (SELECT key, length, summary FROM $s.runs WHERE id = $1),
     wanted AS (SELECT min(last) AS last FROM $s.commits WHERE run = (SELECT key FROM found) AND last >= $2::bigint)
     SELECT -1 AS last, length, summary, NULL AS steps FROM found UNION ALL
     SELECT last, NULL, NULL, steps FROM $s.commits WHERE run = (SELECT key FROM found) AND last >= (
       SELECT last FROM $s.commits WHERE run = (SELECT key FROM found) AND last <= (SELECT last FROM wanted)
       AND substring(steps FOR 1) <> $3 ORDER BY last DESC LIMIT 1
     ) ORDER BY last`,
    [escapeText(id), from ?? 0, Buffer.of(CONTINUES)],
  );
  if (!run) return undefined;
  const summary = parseSummary(id, run.summary);
  const steps = decodeOrThrow(`a step of the run "${id}"`, () => {
    const found: Step[] = [];
    const series = new CommitSeries();
    for (const row of rows) {
      const committed = series.unpack(row.steps);
      if (row.last >= (from ?? 0) && !addCommit(found, from ?? 0, row.last, committed)) break;
    }
    if (found.length !== Math.max(0, run.length - (from ?? 0))) throw new Error('It is missing.');
    return found;
  });
  if (from !== undefined || !summary.earlier || summary.thread === undefined) return { summary, steps };
  return { summary, steps, earlier: await readEntries(database, summary.thread, summary.earlier) };
}

export async function readEntries(database: Database, id: string, filter: EntryFilter): Promise<ThreadEntry[]> {
  const { from = 0, to = Number.MAX_SAFE_INTEGER, kind, limit, latestFirst } = filter;
  const rows = await database.queryRows<{ position: number; entry: string }>(
    `SELECT position, entry FROM $s.entries WHERE thread = (SELECT key FROM $s.threads WHERE id = $1)
     AND position >= $2::bigint AND position < $3::bigint AND ($4::text IS NULL AND kind <> '${SECRETS}' OR kind = $4)
     ORDER BY position ${latestFirst ? 'DESC' : 'ASC'} LIMIT $5`,
    [escapeText(id), from, Math.min(to, Number.MAX_SAFE_INTEGER), kind, limit],
  );
  return decodeOrThrow(`the thread "${id}"`, () =>
    rows.map(({ position, entry }) => ({ ...JSON.parse(entry), position })),
  );
}

export async function listRuns(database: Database, filter: RunFilter): Promise<RunSummary[]> {
  const { thread, status, hasWaits, dueBy, loop, owner, before } = filter;
  const unended = "status IN ('running', 'waiting')";
  const rows = await readPage<{ id: string; summary: string }>(database, 'runs', 'id, summary', 'key', filter, [
    ['thread = ?', thread === undefined ? undefined : escapeText(thread)],
    ['status = ?', status],
    [`${unended} AND waits > ?`, hasWaits ? 0 : undefined],
    [`${unended} AND deadline <= ?`, dueBy],
    ['loop = ?', loop && escapeText(loop)],
    ['owner = ?', owner && escapeText(owner)],
    ['updated < ?', before],
  ]);
  return rows.map(({ id, summary }) => {
    try {
      return parseSummary(unescapeText(id), summary);
    } catch (thrown) {
      return damagedSummary(unescapeText(id), thrown);
    }
  });
}

export async function listThreads(database: Database, page: Page): Promise<ThreadSummary[]> {
  const rows = await readPage<{ id: string; updated: number }>(database, 'threads', 'id, updated', 'recency', page, []);
  return rows.map(({ id, updated }) => ({ id: unescapeText(id), updatedAt: Number(updated) }));
}

/** One page of a table, from the highest `order` down. A condition with no value is left out. */
async function readPage<Row>(
  database: Database,
  table: 'runs' | 'threads',
  columns: string,
  order: string,
  { prefix, limit, after }: Page,
  conditions: readonly Condition[],
): Promise<Row[]> {
  let last: { place: string } | undefined;
  if (after !== undefined) {
    [last] = await database.queryRows<{ place: string }>(`SELECT ${order} AS place FROM $s.${table} WHERE id = $1`, [
      escapeText(after),
    ]);
    if (!last) throw noSuchPage(after);
  }
  const pattern = prefix ? `${escapeText(prefix).replace(/[\\%_]/g, '\\$&')}%` : undefined;
  const all: Condition[] = [...conditions, ['id LIKE ?', pattern], [`${order} < ?`, last?.place]];
  const given = all.filter(([, value]) => value !== undefined);
  const where = ['true', ...given.map(([sql], index) => sql.replace('?', () => `$${index + 2}`))].join(' AND ');
  return database.queryRows<Row>(`SELECT ${columns} FROM $s.${table} WHERE ${where} ORDER BY ${order} DESC LIMIT $1`, [
    limit,
    ...given.map(([, value]) => value),
  ]);
}
