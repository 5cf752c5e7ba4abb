// The tables of runs and their steps.
import { crc32 } from 'node:zlib';
import { isEnded } from '../../store/steps.js';
import { outOfTurn, type RunFilter, type RunSummary, type Step } from '../../store/store.js';
import { damagedSummary, escaped, unpack } from '../stored-form.js';
import type { Connection } from './connection.js';
import { about, damaged, isDamage } from './errors.js';
import { pageOf } from './listing.js';
import { checksumOf, FROM_TO, keyOf, MAX_INDEX } from './rows.js';

type RunRow = { length: number; summary: ArrayBuffer | null; checksum: number };

export type FoundRun = { readonly key: number; readonly length: number; readonly summary: RunSummary };

/** The values of `length`, `summary` and `checksum`. */
function valuesOf(summary: RunSummary, length: number): (string | number)[] {
  const text = JSON.stringify(summary);
  return [length, text, checksumOf(summary.id, length, text)];
}

/** False if its id is taken. */
export function insertRun(file: Connection, summary: RunSummary, length: number, key: number | null = null): boolean {
  const { id, forkedIn, thread = forkedIn, status } = summary;
  const names = [key, escaped(id), crc32(escaped(id)), thread === undefined ? null : escaped(thread)];
  const sql = 'INSERT OR IGNORE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?)';
  return file.run(sql, ...names, Number(isEnded(status)), ...valuesOf(summary, length)) > 0;
}

/** `index` is the first step's. Gives the run's key. */
export function appendSteps(file: Connection, index: number, steps: readonly Buffer[], summary: RunSummary): number {
  const { id } = summary;
  if (index === 0 && (keyOf(file, 'runs', id) !== undefined || !insertRun(file, summary, 0))) throw outOfTurn(id, 0);
  const update = (how: string, test: string, value: number | null): number | undefined =>
    file.rows<{ key: number }>(
      `UPDATE runs ${how} SET (length, summary, checksum) = (?, ?, ?) WHERE ${test} AND +id = ? AND length = ? RETURNING key`,
      ...valuesOf(summary, index + steps.length),
      value,
      escaped(id),
      index,
    )[0]?.key;
  const key =
    update('INDEXED BY runs_by_hash', 'hash = ?', crc32(escaped(id))) ??
    update('', 'key = ?', findRun(file, id)?.key ?? null);
  if (key === undefined) throw outOfTurn(id, index);
  // Apart, since naming a column in an update rewrites its index.
  if (isEnded(summary.status)) file.run('UPDATE runs SET ended = 1 WHERE key = ? AND NOT ended', key);
  for (const [offset, step] of steps.entries()) {
    const at = index + offset;
    file.run('INSERT INTO steps VALUES (? << 32 | ?, ?, ?)', key, at, step, checksumOf(id, at, step));
  }
  return key;
}

export function findRun(file: Connection, id: string): FoundRun | undefined {
  return about(file.path, `the run "${id}"`, () => {
    const key = keyOf(file, 'runs', id);
    if (key === undefined) return undefined;
    const run = runAt(file, key, id);
    if (run) return run;
    throw damaged(file.path, `the summary of the run "${id}" can't be read. That run can still be removed`);
  });
}

/** Nothing unless that row is whole, and this run's. */
function runAt(file: Connection, key: number, id: string): FoundRun | undefined {
  const [row] = file.rows<RunRow>(
    `SELECT CAST(length AS INTEGER) AS length, CAST(summary AS BLOB) AS summary, CAST(checksum AS INTEGER) AS checksum
     FROM runs WHERE key = ?`,
    key,
  );
  const bytes = Buffer.from(row?.summary ?? new ArrayBuffer(0));
  if (!row || checksumOf(id, row.length, bytes) !== row.checksum) return undefined;
  return { key, length: row.length, summary: JSON.parse(bytes.toString()) };
}

export function readSteps(file: Connection, { key, length, summary: { id } }: FoundRun, from = 0): Step[] {
  const rows = file.rows<{ step: ArrayBuffer; checksum: number | null }>(
    `SELECT CAST(step AS BLOB) AS step, CAST(checksum AS INTEGER) AS checksum FROM steps WHERE ${FROM_TO} ORDER BY key`,
    key,
    from,
    MAX_INDEX,
  );
  if (rows.length !== Math.max(0, length - from))
    throw damaged(file.path, `the run "${id}" has ${from + rows.length} of its ${length} steps`);
  return rows.map(({ step: bytes, checksum }, offset) => {
    try {
      const step = unpack<Step>(bytes);
      // A step of format 1 has only zlib's checksum.
      if (
        checksum === null ? step.runId.startsWith(id) : checksum === checksumOf(id, from + offset, Buffer.from(bytes))
      )
        return step;
      throw new Error('It belongs elsewhere.');
    } catch (thrown) {
      throw damaged(file.path, `step ${from + offset} of the run "${id}" can't be read`, thrown);
    }
  });
}

export function listRuns(file: Connection, filter: RunFilter & { readonly withForks?: true }): RunSummary[] {
  const { thread, status, hasWaits, dueBy, withForks } = filter;
  const fits = ({ waits = [], deadline = Number.POSITIVE_INFINITY, ...summary }: RunSummary): boolean =>
    (thread === undefined || (summary.thread ?? (withForks && summary.forkedIn)) === thread) &&
    (!status || summary.status === status) &&
    (!hasWaits || waits.length > 0) &&
    (dueBy === undefined || deadline <= dueBy);
  function load(id: string, key: number): RunSummary | undefined {
    try {
      const run = about(file.path, `the run "${id}"`, () => runAt(file, key, id)) ?? findRun(file, id);
      return run?.key === key && fits(run.summary) ? run.summary : undefined;
    } catch (thrown) {
      if (!isDamage(thrown)) throw thrown;
      return damagedSummary(id, thrown);
    }
  }
  const twice = (index: string): [string, string] => [index, `${index}_again`];
  if (thread !== undefined)
    return pageOf(
      file,
      { table: 'runs', load, indexes: twice('runs_by_thread'), where: ['thread = ?', escaped(thread)] },
      filter,
    );
  if (hasWaits || dueBy !== undefined || (status && !isEnded(status)))
    return pageOf(file, { table: 'runs', load, indexes: twice('runs_unended'), where: ['NOT ended'] }, filter);
  return pageOf(file, { table: 'runs', load }, filter);
}

/** It reads nothing, so that a damaged run can be removed too. */
export function deleteRun(file: Connection, key: number): void {
  file.run(`DELETE FROM steps WHERE ${FROM_TO}`, key, 0, MAX_INDEX);
  file.run('DELETE FROM runs WHERE key = ?', key);
}
