import { crc32 } from 'node:zlib';
import {
  beingRun,
  type Lease,
  outOfTurn,
  type RunSummary,
  runKey,
  type Step,
  type Store,
  type StoredRun,
  StoreError,
  type Thread,
} from '../../store/store.js';
import { withoutRun } from '../../store/thread.js';
import type { Connection } from './connection.js';
import { damaged, explain } from './errors.js';
import { Leases } from './leases.js';
import { pack, unpack } from './packing.js';
import { openFile } from './schema.js';

export interface SqliteStore extends Store {
  append(index: number, step: Step, summary: RunSummary): void;
  read(id: string): StoredRun | undefined;
  list(): RunSummary[];
  remove(id: string): boolean;
  claim(key: string): Lease | undefined;
  readThread(id: string): Thread | undefined;
  writeThread(id: string, thread: Thread): void;
  /** Gives up its runs, which can be resumed. A process may also just exit. */
  close(): void;
}

type RunRow = { key: number; id: ArrayBuffer; steps: number; summary: ArrayBuffer; checksum: number };

// Text is read as bytes, since libsql aborts the process on text that isn't UTF-8, as a damaged row's may be.
const RUNS = 'SELECT key, CAST(id AS BLOB) AS id, steps, CAST(summary AS BLOB) AS summary, checksum FROM runs';
const OF_RUN = 'key BETWEEN ?1 << 32 AND (?1 << 32) + 0xffffffff';

/** A store in one SQLite file, which the processes of one machine can share. The file and its folder are made if need be. */
export function sqliteStore(path: string): SqliteStore {
  if (typeof path !== 'string' || path === '' || path === ':memory:')
    throw new StoreError('sqliteStore needs the path of a file. For a store with no file, use memoryStore().');
  const file = openFile(path);
  const leases = new Leases(file);
  return {
    // A handler's start must outlive a power cut, or it could run twice. So must a wait or a result that was given out.
    append: (index, step, summary) => {
      const packed = pack(step);
      file.write(() => append(file, index, packed, summary), {
        synced: step.phase === 'handle' || step.cause === 'flush',
      });
    },
    read: (id) => file.read(() => read(file, id)),
    list: () => file.read(() => file.rows<RunRow>(`${RUNS} ORDER BY key DESC`).map((row) => summaryOf(file, row))),
    remove(id) {
      const removed = file.write(() => remove(file, leases, id), { synced: true });
      try {
        // The log still has the run's pages.
        if (removed) file.exec('PRAGMA wal_checkpoint(TRUNCATE)');
      } catch (thrown) {
        throw explain(file.path, thrown);
      }
      return removed;
    },
    claim: (key) => leases.claim(key),
    readThread: (id) => file.read(() => readThread(file, id)),
    writeThread: (id, thread) => file.write(() => writeThread(file, id, thread), { synced: false }),
    close() {
      if (!file.isOpen) return;
      leases.close();
      file.foldLog();
      file.close();
    },
  };
}

function append(file: Connection, index: number, step: Buffer, summary: RunSummary): void {
  const { id, thread = null } = summary;
  const text = JSON.stringify(summary);
  const row = [id, index, text, crc32(text)];
  const changed =
    index === 0
      ? file.run('INSERT OR IGNORE INTO runs VALUES (NULL, ?1, ?5, ?2 + 1, ?3, ?4)', ...row, thread)
      : file.run('UPDATE runs SET steps = ?2 + 1, summary = ?3, checksum = ?4 WHERE id = ?1 AND steps = ?2', ...row);
  if (changed === 0) throw outOfTurn(id, index);
  file.run('INSERT INTO steps VALUES ((SELECT key << 32 | ? FROM runs WHERE id = ?), ?)', index, id, step);
}

function read(file: Connection, id: string): StoredRun | undefined {
  // A damaged index must not hide a run, so a miss is checked against the table.
  const [row] = file.rows<RunRow>(`${RUNS} WHERE id = ?1 UNION ALL ${RUNS} NOT INDEXED WHERE id = ?1 LIMIT 1`, id);
  if (!row) return undefined;
  const summary = summaryOf(file, row);
  const steps = file
    .rows<{ step: ArrayBuffer }>(`SELECT CAST(step AS BLOB) AS step FROM steps WHERE ${OF_RUN} ORDER BY key`, row.key)
    .map(({ step }, index) => unpacked<Step>(file, step, `step ${index} of the run "${id}"`));
  if (steps.length !== row.steps)
    throw damaged(file.path, `the run "${id}" has ${steps.length} of its ${row.steps} steps`);
  return { summary, steps };
}

function remove(file: Connection, leases: Leases, id: string): boolean {
  if (leases.isTaken(runKey(id))) throw beingRun(id);
  const [row] = file.rows<{ key: number; thread: ArrayBuffer | null }>(
    'SELECT key, CAST(thread AS BLOB) AS thread FROM runs WHERE id = ?',
    id,
  );
  if (!row) return false;
  leases.forget(runKey(id));
  file.run(`DELETE FROM steps WHERE ${OF_RUN}`, row.key);
  file.run('DELETE FROM runs WHERE key = ?', row.key);
  if (row.thread === null) return true;
  const threadId = Buffer.from(row.thread).toString();
  const rest = threadWithout(file, threadId, id);
  if (rest) writeThread(file, threadId, rest);
  else file.run('DELETE FROM threads WHERE id = ?', threadId);
  return true;
}

/** A thread that can't be read can't be cleared of one run either, so it goes whole. */
function threadWithout(file: Connection, threadId: string, id: string): Thread | undefined {
  try {
    const thread = readThread(file, threadId);
    return thread && withoutRun(thread, id);
  } catch (thrown) {
    if (thrown instanceof StoreError) return undefined;
    throw thrown;
  }
}

function readThread(file: Connection, id: string): Thread | undefined {
  const [row] = file.rows<{ thread: ArrayBuffer }>(
    'SELECT CAST(thread AS BLOB) AS thread FROM threads WHERE id = ?',
    id,
  );
  return row && unpacked(file, row.thread, `the thread "${id}"`);
}

function writeThread(file: Connection, id: string, thread: Thread): void {
  file.run('INSERT OR REPLACE INTO threads VALUES (?, ?)', id, pack(thread));
}

function summaryOf(file: Connection, { id, summary, checksum }: RunRow): RunSummary {
  const bytes = Buffer.from(summary);
  if (crc32(bytes) !== checksum)
    throw damaged(
      file.path,
      `the summary of the run "${Buffer.from(id)}" can't be read. That run can still be removed`,
    );
  return JSON.parse(bytes.toString());
}

function unpacked<Value>(file: Connection, bytes: ArrayBuffer, what: string): Value {
  try {
    return unpack(bytes);
  } catch (thrown) {
    throw damaged(file.path, `${what} can't be read`, thrown);
  }
}
