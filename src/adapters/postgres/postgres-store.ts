import {
  type Additions,
  beingRun,
  type Lease,
  leaseLost,
  listWithdrawnRuns,
  outOfTurn,
  runKey,
  type Store,
  StoreError,
  threadKey,
} from '../../store/store.js';
import { CommitSeries } from '../commits/series.js';
import { escapeText, unescapeText } from '../stored-form.js';
import { Database, readSqlState } from './database.js';
import { Leases } from './leases.js';
import { createMemories } from './memories.js';
import { Notices } from './notices.js';
import { type PostgresOptions, type PostgresPool, resolveSettings } from './options.js';
import type { Promised } from './promised.js';
import { listRuns, listThreads, readEntries, readRun, readSummary } from './reads.js';
import { BEING_RUN, LEASE_LOST, OUT_OF_TURN } from './schema.js';
import { LockConnection } from './session.js';

/** A longer series packs better, but a reader of a run's last steps has to fetch all of it. */
const SERIES_STEPS = 64;

/** `start` is the index of the first commit's last step, and `next` that of the step to come. */
type OpenSeries = { readonly series: CommitSeries; readonly start: number; readonly next: number };

/** A `Store` in Postgres. Each of its methods returns a promise. */
export interface PostgresStore extends Promised<Required<Omit<Store, 'sharesCommits'>>>, Pick<Store, 'sharesCommits'> {
  /**
   * Gives up the store's runs, so that another process can resume them, and ends its connections. A pool that you
   * passed in stays open.
   */
  close(): Promise<void>;
}

/**
 * Creates a store in Postgres, which any number of machines can share. Pass a URL or your own `pg.Pool`. It needs
 * Postgres 14 or later, and the package `pg`.
 *
 * The store connects on first use, and creates or migrates its schema under a lock, so servers can start together.
 * After that, its role needs only `USAGE` on the schema, and `SELECT`, `INSERT`, `UPDATE` and `DELETE` on its tables. A
 * run holds no connection, so a small pool serves many runs. An idle store doesn't keep the process alive.
 *
 * An id may have up to 2,000 bytes. What you remove leaves the disk with Postgres's own vacuum and log retention. A
 * standby that takes over has every step only if replication is synchronous, and that case is untested.
 *
 * @example
 * ```ts
 * import { createRuntime, type Model } from 'loopchart';
 * import { postgresStore } from 'loopchart/postgres';
 *
 * declare const model: Model;
 *
 * export const runtime = createRuntime({ model, store: postgresStore('postgres://app@db.example.com/app') });
 * ```
 */
export function postgresStore(urlOrPool: string | PostgresPool, options: PostgresOptions = {}): PostgresStore {
  // An unset variable must not fall back to whichever database the driver's defaults lead to.
  if (
    typeof urlOrPool === 'string'
      ? !/^(postgres(ql)?|socket):|^\//.test(urlOrPool)
      : urlOrPool?.totalCount === undefined
  )
    throw new StoreError('postgresStore needs a URL such as postgres://user@host/database, or a Pool from pg.');
  const database = new Database(urlOrPool, resolveSettings(options));
  const session = new LockConnection(database);
  const leases = new Leases(database, session);
  const notices = new Notices(database, session);
  let closed: Promise<void> | undefined;

  const openSeries = new WeakMap<Lease, OpenSeries>();

  /**
   * Takes the lease's open series, if this commit can continue it. `append` puts it back only after a success, so that
   * no commit is packed against text that wasn't stored.
   */
  function takeSeries(lease: Lease | undefined, first: number): OpenSeries | undefined {
    const open = lease && openSeries.get(lease);
    if (lease) openSeries.delete(lease);
    return open?.next === first && first - open.start < SERIES_STEPS ? open : undefined;
  }

  async function erase(how: 'remove_run' | 'remove_thread', id: string): Promise<boolean> {
    const rows = await database
      .queryRows<{ key: string }>(`SELECT $s.${how}($1) AS key`, [escapeText(id)])
      .catch((thrown) => {
        throw readSqlState(thrown.cause) === BEING_RUN ? beingRun(unescapeText(thrown.cause.detail ?? '')) : thrown;
      });
    for (const { key } of rows) notices.noteChange(unescapeText(key));
    return rows.length > 0;
  }

  return {
    ...createMemories(database),
    sharesCommits: true,
    async append(index, step, summary, { lease, preceding = [], entries = [], blobs = [] } = {}) {
      const { id, thread, forkedIn, status, waits = [], deadline, loop, meta, updatedAt } = summary;
      const token = lease && leases.findToken(runKey(id), lease);
      if (lease && !token) throw leaseLost(id);
      // When a run waits or ends, the notice is part of the commit, so that a crash can't lose it.
      const channel = status === 'running' ? undefined : notices.nameChannel(runKey(id));
      const first = index - preceding.length;
      const open = takeSeries(lease, first);
      const series = open?.series ?? new CommitSeries();
      const values = [
        ...[token, escapeText(id), first, index, series.pack([...preceding, step])],
        ...[thread && escapeText(thread), forkedIn && escapeText(forkedIn)],
        ...[status, waits.length, deadline, JSON.stringify(summary), channel],
        ...[escapeText(loop), typeof meta?.owner === 'string' ? escapeText(meta.owner) : undefined, updatedAt],
        ...encodeAdditions(thread === undefined ? [] : entries, blobs),
      ];
      try {
        const sql = `SELECT $s.append($1${values.map((_, at) => `, $${at + 2}`).join('')})`;
        await database.queryRows(sql, (again) => [again, ...values]);
      } catch (thrown) {
        const state = readSqlState((thrown as Error).cause);
        throw state === OUT_OF_TURN ? outOfTurn(id, index) : state === LEASE_LOST ? leaseLost(id) : thrown;
      }
      if (lease) openSeries.set(lease, { series, start: open?.start ?? index, next: index + 1 });
      if (!channel) notices.noteChange(runKey(id));
      if (thread !== undefined && entries.length > 0) notices.noteChange(threadKey(thread));
    },
    read: (id, { from } = {}) => readRun(database, id, from),
    readSummary: (id) => readSummary(database, id),
    list: (filter = {}) => listRuns(database, filter),
    remove: (id) => erase('remove_run', id),
    async addToThread(id, entries) {
      if (entries.length === 0) return;
      const values = [escapeText(id), ...encodeAdditions(entries, []).slice(0, 4)];
      await database.queryRows('SELECT $s.add_entries($1, $2, $3, $4, $5, $6)', (again) => [again, ...values]);
      notices.noteChange(threadKey(id));
    },
    readThread: (id, filter = {}) => readEntries(database, id, filter),
    listThreads: (page = {}) => listThreads(database, page),
    removeThread: (id) => erase('remove_thread', id),
    readBlob: async (hash) =>
      (await database.queryRows<{ bytes: Buffer }>('SELECT bytes FROM $s.blobs WHERE hash = $1', [escapeText(hash)]))[0]
        ?.bytes,
    claim: (key) => leases.claim(key),
    subscribe: (key, listener) => notices.subscribe(key, listener),
    publish: (key, message) => notices.publish(key, message),
    close() {
      closed ??= Promise.all([notices.flush(), leases.close()]).then(async () => {
        await Promise.all([database.close(), session.close()]);
      });
      return closed;
    },
  };
}

/**
 * Returns the last arguments of the SQL function `append`. The blobs are joined into one value, since the driver would
 * send a list of them as hex.
 */
function encodeAdditions(
  entries: NonNullable<Additions['entries']>,
  blobs: NonNullable<Additions['blobs']>,
): unknown[] {
  if (entries.length + blobs.length === 0) return [];
  return [
    entries.at(-1)?.at,
    entries.map(({ runId }) => escapeText(runId)),
    entries.map(({ kind }) => kind),
    entries.map((entry) => JSON.stringify(entry)),
    blobs.map(({ hash }) => hash),
    blobs.map(({ bytes }) => bytes.length),
    Buffer.concat(blobs.map(({ bytes }) => bytes)),
    listWithdrawnRuns(entries).map(escapeText),
  ];
}
