// Format 1 to 2. Steps stay as they are, and a row that was damaged stays so without keeping the others from opening.
import { crc32 } from 'node:zlib';
import type { NewEntry } from '../../../machines/thread.js';
import { waitsOf } from '../../store/recorder.js';
import { isEnded, standingOf } from '../../store/steps.js';
import type { RunSummary } from '../../store/store.js';
import { entriesOfOldRun, entriesOfOldThread, type OldThread } from '../../store/thread/format-1.js';
import type { Connection } from './connection.js';
import { unpack } from './packing.js';
import { keyOf, textOf } from './rows.js';
import { insertRun, readSteps } from './runs.js';
import { TABLES } from './tables.js';
import { appendEntries, insertThread } from './threads.js';

type OldRun = { key: number; steps: number; checksum: number } & Record<
  'id' | 'thread' | 'summary',
  ArrayBuffer | null
>;

/** Call it inside one write, so that a crash leaves format 1 whole. */
export function migrate(file: Connection): void {
  file.exec(`
    ALTER TABLE runs RENAME TO old_runs; ALTER TABLE threads RENAME TO old_threads;
    ALTER TABLE steps ADD COLUMN checksum INTEGER; ${TABLES}`);
  const summaries = new Map<string, RunSummary>();
  const unended: [thread: string, entries: NewEntry[]][] = [];
  const runs = file.rows<OldRun>(
    `SELECT key, steps, checksum, CAST(id AS BLOB) AS id, CAST(thread AS BLOB) AS thread,
     CAST(summary AS BLOB) AS summary FROM old_runs ORDER BY key`,
  );
  for (const row of runs) {
    const { summary, entries } = moveRun(file, row);
    summaries.set(summary.id, summary);
    if (summary.thread !== undefined && entries) unended.push([summary.thread, entries]);
  }

  const joined = new Set<string>();
  const unreadable: string[] = [];
  // Each write of a thread gave it a new rowid, so this is the order of their last use.
  for (const { rowid } of file.rows<{ rowid: number }>('SELECT rowid FROM old_threads NOT INDEXED ORDER BY rowid')) {
    const [row] = file.rows<{ id: ArrayBuffer; thread: ArrayBuffer }>(
      'SELECT CAST(id AS BLOB) AS id, CAST(thread AS BLOB) AS thread FROM old_threads WHERE rowid = ?',
      rowid,
    );
    const id = textOf(row?.id ?? null);
    const entries = row && unlessDamaged(() => entriesOfOldThread(unpack<OldThread>(row.thread), summaries));
    if (!entries) unreadable.push(id);
    for (const entry of entries ?? []) {
      if (entry.kind === 'message') joined.add(entry.runId);
      // Format 1 took ids that differ in a lone surrogate for one. Each run knows its own.
      appendEntries(file, summaries.get(entry.runId)?.thread ?? id, [entry]);
    }
  }
  for (const [id, entries] of unended)
    if (!unreadable.includes(id) && !joined.has(entries[0]?.runId ?? '')) appendEntries(file, id, entries);
  for (const id of unreadable) if (keyOf(file, 'threads', id) === undefined) insertThread(file, id);
  file.exec('DROP TABLE old_runs; DROP TABLE old_threads');
}

function moveRun(file: Connection, row: OldRun): { summary: RunSummary; entries?: NewEntry[] } {
  const { key, steps: length } = row;
  const text = textOf(row.summary);
  if (crc32(text) !== row.checksum) {
    const thread = row.thread ? textOf(row.thread) : undefined;
    const summary = { id: textOf(row.id), thread, status: 'failed' } as RunSummary;
    insertRun(file, summary, length, key);
    file.run('UPDATE runs SET summary = ?, checksum = -1 WHERE key = ?', text, key);
    return { summary };
  }
  const old: RunSummary = JSON.parse(text);
  const read = isEnded(old.status)
    ? undefined
    : unlessDamaged(() => {
        const steps = readSteps(file, { key, length, summary: old });
        return { waits: waitsOf(standingOf(steps)), entries: entriesOfOldRun(steps) };
      });
  const summary = { ...old, ...read?.waits };
  insertRun(file, summary, length, key);
  return { summary, entries: read?.entries };
}

function unlessDamaged<Value>(read: () => Value): Value | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
