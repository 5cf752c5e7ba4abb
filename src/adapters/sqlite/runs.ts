// The tables of runs and their steps.
import { crc32 } from 'node:zlib';
import { matchesFilter } from '../../store/filter.js';
import { isEnded } from '../../store/steps.js';
import { outOfTurn, type RunFilter, type RunSummary, type Step } from '../../store/store.js';
import { addCommit, CommitSeries } from '../commits/series.js';
import { damagedSummary, escapeText } from '../stored-form.js';
import type { Connection, Value } from './connection.js';
import { damaged, isDamage, nameDamage } from './errors.js';
import { type Lookup, readPage } from './listing.js';
import { computeChecksum, FROM_TO, findKey, MAX_INDEX } from './rows.js';
import { HAS_WAITS, RUNNING } from './tables.js';

type RunRow = { length: number; summary: Uint8Array | null; checksum: number };

export type FoundRun = { readonly key: number; readonly length: number; readonly summary: RunSummary };

/** The values of `length`, `summary` and `checksum`. */
function encodeSummary(summary: RunSummary, length: number): (string | number)[] {
  const text = JSON.stringify(summary);
  return [length, text, computeChecksum(summary.id, length, text)];
}

/** Inserts a run's row. Returns false if its id is taken. */
export function insertRun(file: Connection, summary: RunSummary, length: number, key: number | null = null): boolean {
  const { id, forkedIn, thread = forkedIn } = summary;
  const names = [key, escapeText(id), crc32(escapeText(id)), thread === undefined ? null : escapeText(thread)];
  const sql = `INSERT OR IGNORE INTO runs (key, id, hash, thread, state, owner, deadline, length, summary, checksum)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`;
  return file.run(sql, ...names, ...encodeIndexed(summary), ...encodeSummary(summary, length)) > 0;
}

/** The values of `state`, `owner` and `deadline`. */
function encodeIndexed({ status, waits, meta, deadline }: RunSummary): Value[] {
  const state = isEnded(status)
    ? 0
    : (status === 'running' ? RUNNING : 0) | (status === 'waiting' || waits?.length ? HAS_WAITS : 0);
  return [state, typeof meta?.owner === 'string' ? escapeText(meta.owner) : null, deadline ?? null];
}

/**
 * Updates the indexed columns if they have changed. This is a separate statement, since an update rewrites the indexes
 * of every column that it names.
 */
export function indexRun(file: Connection, key: number, summary: RunSummary): void {
  const sql =
    'UPDATE runs SET (state, owner, deadline) = (?1, ?2, ?3) WHERE key = ?4 AND (state, owner, deadline) IS NOT (?1, ?2, ?3)';
  file.run(sql, ...encodeIndexed(summary), key);
}

/** The steps of one commit, packed together. `first` and `last` are indexes of steps. */
export type Commit = { readonly first: number; readonly last: number; readonly packed: Buffer };

/** A run's row as a commit has left it. `indexed` has the values of `state`, `owner` and `deadline`. */
export type Written = { readonly key: number; readonly length: number; readonly indexed: readonly Value[] };

/** Pass `before` if the run's last commit was this connection's own. The row then needn't be searched for. */
export function appendSteps(file: Connection, commit: Commit, summary: RunSummary, before?: Written): Written {
  const { first, last, packed } = commit;
  const { id } = summary;
  if (first === 0 && (findKey(file, 'runs', id) !== undefined || !insertRun(file, summary, 0))) throw outOfTurn(id, 0);
  const row = encodeSummary(summary, last + 1);
  const sql = 'UPDATE runs SET (length, summary, checksum) = (?, ?, ?) WHERE key = ? AND +id = ? AND length = ?';
  const update = (key: number | undefined): number | undefined =>
    key !== undefined && file.run(sql, ...row, key, escapeText(id), first) > 0 ? key : undefined;
  const known = before?.length === first ? before : undefined;
  const key = update(known?.key) ?? update(findKey(file, 'runs', id));
  if (key === undefined) throw outOfTurn(id, first);
  const indexed = encodeIndexed(summary);
  if (key !== known?.key || indexed.some((value, at) => value !== known.indexed[at])) indexRun(file, key, summary);
  file.run('INSERT INTO steps VALUES (? << 32 | ?, ?, ?)', key, last, packed, computeChecksum(id, last, packed));
  return { key, length: last + 1, indexed };
}

export function findRun(file: Connection, id: string): FoundRun | undefined {
  return nameDamage(file.path, `the run "${id}"`, () => {
    const key = findKey(file, 'runs', id);
    if (key === undefined) return undefined;
    const run = readRunAt(file, key, id);
    if (run) return run;
    throw damaged(file.path, `the summary of the run "${id}" can't be read. That run can still be removed`);
  });
}

/** Reads the run with this key. Returns undefined if the row is missing, damaged or another run's. */
function readRunAt(file: Connection, key: number, id: string): FoundRun | undefined {
  const [row] = file.queryRows<RunRow>(
    `SELECT CAST(length AS INTEGER) AS length, CAST(summary AS BLOB) AS summary, CAST(checksum AS INTEGER) AS checksum
     FROM runs WHERE key = ?`,
    key,
  );
  const bytes = Buffer.from(row?.summary ?? []);
  if (!row || computeChecksum(id, row.length, bytes) !== row.checksum) return undefined;
  return { key, length: row.length, summary: JSON.parse(bytes.toString()) };
}

export function readSteps(file: Connection, { key, length, summary: { id } }: FoundRun, from = 0): Step[] {
  const rows = file.queryRows<{ last: number; step: Uint8Array; checksum: number | null }>(
    `SELECT key - (?1 << 32) AS last, CAST(step AS BLOB) AS step, CAST(checksum AS INTEGER) AS checksum
     FROM steps WHERE ${FROM_TO} ORDER BY key`,
    key,
    from,
    MAX_INDEX,
  );
  const commits = rows.map(({ last, step: bytes, checksum }) => {
    try {
      const steps = new CommitSeries().unpack(bytes);
      // In format 1 a row had only zlib's checksum.
      if (checksum === null ? steps[0]?.runId.startsWith(id) : checksum === computeChecksum(id, last, bytes))
        return { last, steps };
      throw new Error('It belongs elsewhere.');
    } catch (thrown) {
      throw damaged(file.path, `step ${last} of the run "${id}" can't be read`, thrown);
    }
  });
  const found: Step[] = [];
  if (
    commits.every(({ last, steps }) => addCommit(found, from, last, steps)) &&
    found.length === Math.max(0, length - from)
  )
    return found;
  const count = commits.reduce((sum, { last, steps }) => sum + Math.min(steps.length, last + 1 - from), from);
  throw damaged(file.path, `the run "${id}" has ${count} of its ${length} steps`);
}

export function listRuns(file: Connection, filter: RunFilter & { readonly withForks?: true }): RunSummary[] {
  const fits = (summary: RunSummary): boolean =>
    matchesFilter(filter.withForks ? { thread: summary.forkedIn, ...summary } : summary, filter);

  function load(id: string, key: number): RunSummary | undefined {
    try {
      const run = nameDamage(file.path, `the run "${id}"`, () => readRunAt(file, key, id)) ?? findRun(file, id);
      return run?.key === key && fits(run.summary) ? run.summary : undefined;
    } catch (thrown) {
      if (!isDamage(thrown)) throw thrown;
      return damagedSummary(id, thrown);
    }
  }
  return readPage(file, { table: 'runs', load, lookup: chooseLookup(filter) }, filter);
}

/** Chooses the index that narrows the search most for this filter. */
function chooseLookup({ thread, owner, status, hasWaits, dueBy, prefix }: RunFilter): Lookup | undefined {
  const bit = status === 'running' ? RUNNING : hasWaits || status === 'waiting' ? HAS_WAITS : undefined;
  const inState = bit ? ` AND state IN (${bit}, ${RUNNING | HAS_WAITS})` : '';
  if (thread !== undefined && bit)
    return ['runs_unended_by_thread', `thread = ? AND state > 0${inState}`, escapeText(thread)];
  if (prefix) return undefined;
  if (thread !== undefined) return ['runs_by_thread', 'thread = ?', escapeText(thread)];
  if (owner !== undefined) return ['runs_by_owner', `owner = ?${inState}`, escapeText(owner)];
  if (dueBy !== undefined) return ['runs_by_deadline', 'deadline <= ?', dueBy];
  return bit ? [bit === RUNNING ? 'runs_running' : 'runs_with_waits', `state & ${bit}`] : undefined;
}

/** Deletes a run and its steps without reading them, so that a damaged run can be removed too. */
export function deleteRun(file: Connection, key: number): void {
  file.run(`DELETE FROM steps WHERE ${FROM_TO}`, key, 0, MAX_INDEX);
  file.run('DELETE FROM runs WHERE key = ?', key);
}
