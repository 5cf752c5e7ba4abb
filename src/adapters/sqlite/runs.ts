// The tables of runs and their steps.
import { crc32 } from 'node:zlib';
import { isEnded } from '../../store/steps.js';
import { outOfTurn, type RunFilter, type RunSummary, type Step } from '../../store/store.js';
import type { Connection } from './connection.js';
import { damaged } from './errors.js';
import { unpack } from './packing.js';
import { type Condition, checksumOf, escaped, FROM_TO, idOf, keyOf, MAX_INDEX, pageOf } from './rows.js';

type RunRow = { key: number; name: ArrayBuffer; length: number; summary: ArrayBuffer; checksum: number };

export type FoundRun = { readonly key: number; readonly length: number; readonly summary: RunSummary };

const COLUMNS = 'key, CAST(id AS BLOB) AS name, length, CAST(summary AS BLOB) AS summary, checksum';

/** The values of `status`, `waits`, `deadline`, `length`, `summary` and `checksum`. */
function valuesOf(summary: RunSummary, length: number): (string | number | null)[] {
  const { id, status, waits = [], deadline = null } = summary;
  const text = JSON.stringify(summary);
  return [status, waits.length, deadline, length, text, checksumOf(id, length, text)];
}

/** False if its id is taken. */
export function insertRun(file: Connection, summary: RunSummary, length: number, key: number | null = null): boolean {
  const { id, thread, status } = summary;
  const names = [key, escaped(id), crc32(escaped(id)), thread === undefined ? null : escaped(thread)];
  const sql = 'INSERT OR IGNORE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)';
  return file.run(sql, ...names, Number(isEnded(status)), ...valuesOf(summary, length)) > 0;
}

/** Gives the run's key. */
export function appendStep(file: Connection, index: number, step: Buffer, summary: RunSummary): number {
  const { id } = summary;
  if (index === 0 && (keyOf(file, 'runs', id) !== undefined || !insertRun(file, summary, 0))) throw outOfTurn(id, 0);
  const [row] = file.rows<{ key: number }>(
    `UPDATE runs INDEXED BY runs_by_hash SET (status, waits, deadline, length, summary, checksum) = (?, ?, ?, ?, ?, ?)
     WHERE hash = ? AND +id = ? AND length = ? RETURNING key`,
    ...valuesOf(summary, index + 1),
    crc32(escaped(id)),
    escaped(id),
    index,
  );
  if (!row) throw outOfTurn(id, index);
  // Apart, since naming a column in an update rewrites its index.
  if (isEnded(summary.status)) file.run('UPDATE runs SET ended = 1 WHERE key = ? AND NOT ended', row.key);
  file.run('INSERT INTO steps VALUES (? << 32 | ?, ?, ?)', row.key, index, step, checksumOf(id, index, step));
  return row.key;
}

export function findRun(file: Connection, id: string): FoundRun | undefined {
  const key = keyOf(file, 'runs', id);
  if (key === undefined) return undefined;
  const [row] = file.rows<RunRow>(`SELECT ${COLUMNS} FROM runs WHERE key = ?`, key);
  if (!row) throw damaged(file.path, `the run "${id}" is in an index, but not in its table`);
  return { key, length: row.length, summary: summaryOf(file, row, id) };
}

export function readSteps(file: Connection, { key, length, summary: { id } }: FoundRun, from = 0): Step[] {
  const rows = file.rows<{ step: ArrayBuffer; checksum: number | null }>(
    `SELECT CAST(step AS BLOB) AS step, checksum FROM steps WHERE ${FROM_TO} ORDER BY key`,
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

export function listRuns(file: Connection, filter: RunFilter): RunSummary[] {
  const { thread, status, hasWaits, dueBy } = filter;
  const conditions: Condition[] = [];
  if (thread !== undefined) conditions.push(['thread = ?', escaped(thread)]);
  if (status) conditions.push(['status = ?', status]);
  if (hasWaits) conditions.push(['waits > 0']);
  if (dueBy !== undefined) conditions.push(['deadline <= ?', dueBy]);
  if (hasWaits || dueBy !== undefined || (status && !isEnded(status))) conditions.push(['NOT ended']);
  const rows = pageOf<RunRow>(file, { table: 'runs', columns: COLUMNS, order: 'key' }, filter, conditions);
  return rows.map((row) => summaryOf(file, row, idOf(row.name)));
}

/** It reads nothing, so that a damaged run can be removed too. */
export function deleteRun(file: Connection, key: number): void {
  file.run(`DELETE FROM steps WHERE ${FROM_TO}`, key, 0, MAX_INDEX);
  file.run('DELETE FROM runs WHERE key = ?', key);
}

function summaryOf(file: Connection, { length, summary, checksum }: RunRow, id: string): RunSummary {
  const bytes = Buffer.from(summary ?? new ArrayBuffer(0));
  if (checksumOf(id, length, bytes) !== checksum)
    throw damaged(file.path, `the summary of the run "${id}" can't be read. That run can still be removed`);
  return JSON.parse(bytes.toString());
}
