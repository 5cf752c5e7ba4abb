import type { Awaitable } from '../../define/context.js';
import {
  beingRun,
  leaseLost,
  runKey,
  type Store,
  type StoredRun,
  StoreError,
  threadKey,
  withdrawnRunsIn,
} from '../../store/store.js';
import { pack } from '../stored-form.js';
import { addBlobs, deleteBlobsOf, readBlob } from './blobs.js';
import type { Connection } from './connection.js';
import { about } from './errors.js';
import { Leases } from './leases.js';
import { addMemory, deleteMemories, findMemories, readMemories } from './memories.js';
import { Notices } from './notices.js';
import { idOf, keyOf } from './rows.js';
import { appendSteps, deleteRun, findRun, listRuns, readSteps } from './runs.js';
import { openFile } from './schema.js';
import { appendEntries, deleteThread, eraseEntriesOf, listThreads, readEntries } from './threads.js';
import { Writer } from './writer.js';

type Write =
  'append' | 'addToThread' | 'remove' | 'removeThread' | 'claim' | 'publish' | 'addMemory' | 'removeMemories';
type Method = Exclude<keyof Store, 'sharesCommits'>;
type Full = Required<Store>;
type Immediate = { [Name in Method]: (...args: Parameters<Full[Name]>) => Awaited<ReturnType<Full[Name]>> };

/** A `Store` whose reads answer at once. So do its writes, but for a promise while another process has the file locked. */
export interface SqliteStore extends Omit<Immediate, Write>, Pick<Full, Write>, Pick<Store, 'sharesCommits'> {
  /** Gives up its runs, which can be resumed. A process may also just exit. */
  close(): void;
}

/**
 * A store in one SQLite file, which the processes of one machine can share. The file and its folder are made if need
 * be, for their owner alone. A newer or foreign file is a `StoreError`, and is left as it is.
 *
 * A run's owner holds a lock on a file beside the store, so another process can take over only once it has died. While
 * another process is in a write, a write blocks for 20 ms at most and then gives a promise. After 15 seconds its run
 * stops with `store_error`. It looks for other processes' changes every 40 ms.
 */
export function sqliteStore(path: string): SqliteStore {
  if (typeof path !== 'string' || path === '' || path === ':memory:')
    throw new StoreError('sqliteStore needs the path of a file. For a store with no file, use memoryStore().');
  const file = openFile(path);
  const writer = new Writer(file);
  const leases = new Leases(file, writer);
  const notices = new Notices(file, writer);

  function eraseRun(key: number, id: string): void {
    if (leases.isTaken(runKey(id))) throw beingRun(id);
    leases.forget(runKey(id));
    notices.forget(runKey(id));
    deleteBlobsOf(file, key);
    deleteMemories(file, [id]);
    deleteRun(file, key);
    notices.changed(runKey(id));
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
      const commit = { first: index - preceding.length, last: index, packed: pack([...preceding, step]) };
      const write = (): void => {
        if (lease && leases.isLost(lease)) throw leaseLost(id);
        addBlobs(file, appendSteps(file, commit, summary), blobs);
        if (thread !== undefined) appendEntries(file, thread, entries);
        deleteMemories(file, withdrawnRunsIn(entries));
      };
      // A handler's start must outlive a power cut, or it could run twice. So must a wait or a result that was given out.
      const synced = ['handle', 'parallel'].includes(step.phase) || step.cause === 'flush';
      return writer.write(write, synced, () => {
        notices.changed(runKey(id));
        if (thread !== undefined && entries.length > 0) notices.changed(threadKey(thread));
      });
    },
    read: (id, { from } = {}) => file.read(() => about(file.path, `the run "${id}"`, () => read(file, id, from))),
    readSummary: (id) => file.read(() => findRun(file, id)?.summary),
    list: (filter = {}) => file.read(() => listRuns(file, filter)),
    remove: (id) =>
      erase(() => {
        if (leases.isTaken(runKey(id))) throw beingRun(id);
        const key = keyOf(file, 'runs', id);
        if (key === undefined) return false;
        const [row] = file.rows<{ thread: Uint8Array | null }>(
          'SELECT CAST(thread AS BLOB) AS thread FROM runs WHERE key = ?',
          key,
        );
        eraseRun(key, id);
        if (!row?.thread) return true;
        eraseEntriesOf(file, idOf(row.thread), id);
        notices.changed(threadKey(idOf(row.thread)));
        return true;
      }),
    addToThread: (id, entries) =>
      writer.write(
        () => appendEntries(file, id, entries),
        true,
        () => notices.changed(threadKey(id)),
      ),
    readThread: (id, filter = {}) => file.read(() => readEntries(file, id, filter)),
    listThreads: (page = {}) => file.read(() => listThreads(file, page)),
    removeThread: (id) =>
      erase(() => {
        const runs = listRuns(file, { thread: id, withForks: true });
        for (const run of runs) eraseRun(keyOf(file, 'runs', run.id) ?? 0, run.id);
        notices.forget(threadKey(id));
        notices.changed(threadKey(id));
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
