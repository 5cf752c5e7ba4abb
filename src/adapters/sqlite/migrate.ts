// Migrates earlier formats to the current one, in one transaction. Steps aren't rewritten. A damaged row stays damaged,
// but doesn't stop the migration.
import { crc32 } from 'node:zlib';
import type { NewEntry } from '../../../machines/thread.js';
import { summarizeWaits } from '../../store/recorder.js';
import { isEnded, readStanding } from '../../store/steps.js';
import type { RunSummary } from '../../store/store.js';
import { convertOldRun, convertOldThread, type OldThread } from '../../store/thread/format-1.js';
import { unpackEarlier } from '../commits/earlier-formats.js';
import type { Connection } from './connection.js';
import { decodeId, decodeText } from './rows.js';
import { type FoundRun, findRun, indexRun, insertRun, readSteps } from './runs.js';
import { FORMAT_3, TABLES } from './tables.js';
import { appendEntries, insertThread, readEntries, rewriteEntry } from './threads.js';

type OldRun = { key: number; steps: number; checksum: number } & Record<'id' | 'thread' | 'summary', Uint8Array | null>;

/** Call each of these inside one write, so that a crash leaves the earlier format whole. */
export function migrateFrom2(file: Connection): void {
  file.exec(`UPDATE runs SET ended = NOT ended; ${FORMAT_3}`);
  const rows = file.queryRows<{ key: number; id: Uint8Array }>(
    `SELECT key, CAST(id AS BLOB) AS id FROM runs WHERE state > 0 OR instr(summary, '"owner":')`,
  );
  for (const { key, id } of rows) {
    const run = unlessDamaged(() => findRun(file, decodeId(id)));
    if (run) indexRun(file, key, run.summary);
  }
  const turnless = file.queryRows<{ id: Uint8Array }>(
    `SELECT CAST(id AS BLOB) AS id FROM runs WHERE thread NOT NULL AND instr(summary, '"iterations":0,')`,
  );
  for (const { id } of turnless) unlessDamaged(() => markIfRefused(file, findRun(file, decodeId(id)) as FoundRun));
}

/** A run that completed without reaching `init` was ended by an input guard, so no later prompt may have its message. */
function markIfRefused(file: Connection, run: FoundRun): void {
  const { id, thread, status } = run.summary;
  if (thread === undefined || status !== 'completed' || readSteps(file, run).some(({ phase }) => phase === 'init'))
    return;
  for (const entry of readEntries(file, thread, { kind: 'message' }))
    if (entry.kind === 'message' && entry.runId === id) rewriteEntry(file, thread, { ...entry, isUnchecked: true });
}

export function migrateFrom1(file: Connection): void {
  file.exec(`
    ALTER TABLE runs RENAME TO old_runs; ALTER TABLE threads RENAME TO old_threads;
    ALTER TABLE steps ADD COLUMN checksum INTEGER; ${TABLES}${FORMAT_3}`);
  const rows = file.queryRows<OldRun>(
    `SELECT key, steps, checksum, CAST(id AS BLOB) AS id, CAST(thread AS BLOB) AS thread,
     CAST(summary AS BLOB) AS summary FROM old_runs ORDER BY key`,
  );
  const runs = rows.map((row) => moveRun(file, row));
  const summaries = new Map(runs.map(({ summary }) => [summary.id, summary]));
  // A run that the table has lost is still in its index, and so can be named.
  const known = new Set(runs.map(({ key }) => key));
  for (const { key, id } of file.queryRows<Pick<OldRun, 'key' | 'id'>>(
    'SELECT key, CAST(id AS BLOB) AS id FROM old_runs INDEXED BY sqlite_autoindex_old_runs_1',
  ))
    if (!known.has(key) && !summaries.has(decodeText(id)))
      moveRun(file, { key, id, steps: 0, checksum: -1, thread: null, summary: null });
  const { kept, unreadable } = readThreads(file, summaries);

  // Runs are added to their threads in the order in which they ended, as in format 1.
  const endOf = ({ summary }: FoundRun): number => (isEnded(summary.status) ? summary.updatedAt : Number.MAX_VALUE);
  for (const run of runs.toSorted((a, b) => endOf(a) - endOf(b))) {
    // Format 1 merged thread ids that differ only in a lone surrogate, so the id is taken from the run's summary.
    const { id, thread } = run.summary;
    if (thread === undefined || unreadable.has(thread)) continue;
    const entries = kept.get(id) ?? [];
    const hasJoined = entries.some(({ kind }) => kind === 'message');
    const rebuilt = hasJoined ? undefined : unlessDamaged(() => convertOldRun(readSteps(file, run)));
    appendEntries(file, thread, rebuilt ?? entries);
  }
  for (const id of unreadable) insertThread(file, id);
  file.exec('DROP TABLE old_runs; DROP TABLE old_threads');
}

function moveRun(file: Connection, row: OldRun): FoundRun {
  const { key, steps: length } = row;
  const text = decodeText(row.summary);
  if (crc32(text) !== row.checksum) {
    const thread = row.thread ? decodeText(row.thread) : undefined;
    const summary = { id: decodeText(row.id), thread, status: 'failed', updatedAt: 0 } as RunSummary;
    insertRun(file, summary, length, key);
    file.run('UPDATE runs SET summary = ?, checksum = -1 WHERE key = ?', text, key);
    return { key, length, summary };
  }
  const old: FoundRun = { key, length, summary: JSON.parse(text) };
  const waits = isEnded(old.summary.status)
    ? {}
    : unlessDamaged(() => summarizeWaits(readStanding(readSteps(file, old))));
  const summary = { ...old.summary, ...waits };
  insertRun(file, summary, length, key);
  return { key, length, summary };
}

/** `kept` has the entries of each run that the old threads tell of. */
function readThreads(
  file: Connection,
  summaries: ReadonlyMap<string, RunSummary>,
): { kept: Map<string, NewEntry[]>; unreadable: Set<string> } {
  const kept = new Map<string, NewEntry[]>();
  const unreadable = new Set<string>();
  for (const { id, thread } of file.queryRows<{ id: Uint8Array; thread: Uint8Array }>(
    'SELECT CAST(id AS BLOB) AS id, CAST(thread AS BLOB) AS thread FROM old_threads',
  )) {
    const entries = unlessDamaged(() => convertOldThread(unpackEarlier<OldThread>(thread), summaries));
    if (!entries) unreadable.add(decodeText(id));
    for (const entry of entries ?? []) kept.set(entry.runId, [...(kept.get(entry.runId) ?? []), entry]);
  }
  return { kept, unreadable };
}

function unlessDamaged<Value>(read: () => Value): Value | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
