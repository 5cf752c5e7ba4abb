import type { Awaitable } from '../../define/context.js';
import {
  beingRun,
  type Lease,
  leaseLost,
  listWithdrawnRuns,
  runKey,
  type Store,
  type StoredRun,
  StoreError,
  threadKey,
} from '../../store/store.js';
import { CommitSeries } from '../commits/series.js';
import { addBlobs, deleteRunBlobs, readBlob } from './blobs.js';
import type { Connection } from './connection.js';
import { nameDamage } from './errors.js';
import { Leases } from './leases.js';
import { addMemory, deleteMemories, findMemories, readMemories } from './memories.js';
import { Notices } from './notices.js';
import { decodeId, findKey } from './rows.js';
import { appendSteps, deleteRun, findRun, listRuns, readSteps, type Written } from './runs.js';
import { openFile } from './schema.js';
import { appendEntries, deleteThread, eraseRunEntries, listThreads, readEntries } from './threads.js';
import { WriteGroups } from './write-groups.js';
import { Writer } from './writer.js';

/** A run in a thread holds the thread's lease too. With more leases than this, several runs are at work. */
const LEASES_OF_ONE_RUN = 2;

type Write =
  'append' | 'addToThread' | 'remove' | 'removeThread' | 'claim' | 'publish' | 'addMemory' | 'removeMemories';
type Method = Exclude<keyof Store, 'sharesCommits'>;
type Full = Required<Store>;
type Immediate = { [Name in Method]: (...args: Parameters<Full[Name]>) => Awaited<ReturnType<Full[Name]>> };

/**
 * A `Store` in a SQLite file. Its reads are synchronous. So are most writes, but they return a promise while another
 * process has the file locked, and when several runs share a commit.
 */
export interface SqliteStore extends Omit<Immediate, Write>, Pick<Full, Write>, Pick<Store, 'sharesCommits'> {
  /**
   * Closes the file and gives up the store's runs, so that another process can resume them. It is also safe to exit
   * without calling this.
   */
  close(): void;
}

/**
 * Opens a store in one SQLite file, which any number of processes on one machine can share. Keep it on a local disk.
 * The file and its folder are created if need be, readable only by their owner. Throws a `StoreError`, and changes
 * nothing, if the file isn't a store or is from a newer release.
 *
 * - **Locks.** A run's owner holds a lock on a file beside the store, so another process can take over only once the
 *   owner has died. While another process is writing, a write blocks for at most 20 ms and then returns a promise. If
 *   the file stays locked for 15 seconds, the run stops with `store_error`. Other processes' changes are polled every
 *   40 ms.
 * - **Load.** While several runs are at work, their steps from one turn of the event loop share a commit and a sync.
 * - **Power cuts.** The disk is synced before each handler, and when a run waits or ends. So a power cut can repeat the
 *   latest hooks and model calls, but no handler that isn't `idempotent`.
 * - **Faults.** A full disk stops the run with `store_error`, and it can be resumed. A damaged run or thread gives an
 *   error that names it, and leaves the others readable. You can still remove it.
 * - **Backups.** Use `sqlite3 runs.db ".backup copy.db"`, or copy the file once every process has closed it. Don't copy
 *   it from inside a process that is using it, since that drops the process's locks.
 *
 * @example
 * ```ts
 * import { createRuntime, type Model } from 'loopchart';
 * import { sqliteStore } from 'loopchart/sqlite';
 *
 * declare const model: Model;
 *
 * export const runtime = createRuntime({ model, store: sqliteStore('runs.db') });
 * ```
 */
export function sqliteStore(path: string): SqliteStore {
  if (typeof path !== 'string' || path === '' || path === ':memory:')
    throw new StoreError('sqliteStore needs the path of a file. For a store with no file, use memoryStore().');
  const file = openFile(path);
  const writer = new Writer(file);
  const groups = new WriteGroups(writer);
  const leases = new Leases(file, writer);
  const notices = new Notices(file, writer);
  const lastWritten = new WeakMap<Lease, Written>();

  function eraseRun(key: number, id: string): void {
    if (leases.isTaken(runKey(id))) throw beingRun(id);
    leases.forget(runKey(id));
    notices.forget(runKey(id));
    deleteRunBlobs(file, key);
    deleteMemories(file, [id]);
    deleteRun(file, key);
    notices.noteChange(runKey(id));
  }

  function erase(work: () => boolean): Awaitable<boolean> {
    const confirm = (isEmptied: boolean): boolean => {
      if (isEmptied) return true;
      throw new StoreError(
        `It was removed, but is still in the log of ${file.path}, which another process is stuck in.`,
      );
    };
    return writer.write(work, true, (wasThere) => {
      if (!wasThere) return false;
      const isEmptied = writer.emptyLog();
      return typeof isEmptied === 'boolean' ? confirm(isEmptied) : isEmptied.then(confirm);
    });
  }

  return {
    sharesCommits: true,
    append(index, step, summary, { lease, preceding = [], entries = [], blobs } = {}) {
      const { id, thread } = summary;
      const commit = {
        first: index - preceding.length,
        last: index,
        packed: new CommitSeries().pack([...preceding, step]),
      };
      let written: Written;
      const work = (): void => {
        if (lease && leases.isLost(lease)) throw leaseLost(id);
        written = appendSteps(file, commit, summary, lease && lastWritten.get(lease));
        addBlobs(file, written.key, blobs);
        if (thread !== undefined) appendEntries(file, thread, entries);
        deleteMemories(file, listWithdrawnRuns(entries));
      };
      // The disk is synced before a handler, or a power cut could make it run twice. It is also synced for a wait or a
      // result, which others may already have seen.
      const synced = ['handle', 'parallel'].includes(step.phase) || step.cause === 'flush';
      const confirm = (): void => {
        if (lease) lastWritten.set(lease, written);
        notices.noteChange(runKey(id));
        if (thread !== undefined && entries.length > 0) notices.noteChange(threadKey(thread));
      };
      const isShared = groups.isGathering || (lease && leases.heldCount > LEASES_OF_ONE_RUN);
      return isShared ? groups.add({ work, synced, confirm }) : writer.write(work, synced, confirm);
    },
    read: (id, { from } = {}) => file.read(() => nameDamage(file.path, `the run "${id}"`, () => read(file, id, from))),
    readSummary: (id) => file.read(() => findRun(file, id)?.summary),
    list: (filter = {}) => file.read(() => listRuns(file, filter)),
    remove: (id) =>
      erase(() => {
        if (leases.isTaken(runKey(id))) throw beingRun(id);
        const key = findKey(file, 'runs', id);
        if (key === undefined) return false;
        const [row] = file.queryRows<{ thread: Uint8Array | null }>(
          'SELECT CAST(thread AS BLOB) AS thread FROM runs WHERE key = ?',
          key,
        );
        eraseRun(key, id);
        if (!row?.thread) return true;
        eraseRunEntries(file, decodeId(row.thread), id);
        notices.noteChange(threadKey(decodeId(row.thread)));
        return true;
      }),
    addToThread: (id, entries) =>
      writer.write(
        () => appendEntries(file, id, entries),
        true,
        () => notices.noteChange(threadKey(id)),
      ),
    readThread: (id, filter = {}) => file.read(() => readEntries(file, id, filter)),
    listThreads: (page = {}) => file.read(() => listThreads(file, page)),
    removeThread: (id) =>
      erase(() => {
        const runs = listRuns(file, { thread: id, withForks: true });
        for (const run of runs) eraseRun(findKey(file, 'runs', run.id) ?? 0, run.id);
        notices.forget(threadKey(id));
        notices.noteChange(threadKey(id));
        return deleteThread(file, id) || runs.length > 0;
      }),
    readBlob: (hash) => file.read(() => readBlob(file, hash)),
    addMemory: (entry) => writer.write(() => addMemory(file, entry), false),
    findMemories: (scope, terms, limit) => file.read(() => findMemories(file, scope, terms, limit)),
    readMemories: (scope, keys) => file.read(() => readMemories(file, scope, keys)),
    async removeMemories(scope, ids) {
      await erase(() => deleteMemories(file, ids, scope));
    },
    claim: (key) => leases.claim(key),
    subscribe: (key, listener) => notices.subscribe(key, listener),
    publish: (key, message) => notices.publish(key, message),
    close() {
      if (!file.isOpen) return;
      groups.flush();
      notices.close();
      leases.close();
      file.foldLog();
      file.close();
    },
  };
}

function read(file: Connection, id: string, from: number | undefined): StoredRun | undefined {
  const run = findRun(file, id);
  if (!run) return undefined;
  const { summary } = run;
  const stored = { summary, steps: readSteps(file, run, from) };
  if (from !== undefined || !summary.earlier || summary.thread === undefined) return stored;
  return { ...stored, earlier: readEntries(file, summary.thread, summary.earlier) };
}
