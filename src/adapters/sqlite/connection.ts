import { mkdirSync, realpathSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { DatabaseSync, type DatabaseSyncInstance, type StatementSyncInstance } from '@photostructure/sqlite';
import { StoreError } from '../../store/store.js';
import { explain, foreign, lostLog, readErrorCode } from './errors.js';

export const BUSY_TIMEOUT_MS = 15_000;
const RETRY_EVERY_MS = 5;

export type Value = string | number | Buffer | null;

/**
 * Creates the file, readable only by its owner, unless it exists. SQLite would make it readable by all, and gives its
 * journals the same mode.
 */
export function createPrivately(path: string): void {
  try {
    // Never opens a file that exists: closing it would drop this process's locks on it.
    writeFileSync(path, '', { flag: 'wx', mode: 0o600 });
  } catch (thrown) {
    if (readErrorCode(thrown) !== 'EEXIST') throw thrown;
  }
}

/** One SQLite file: statements, transactions, and errors that say what happened. */
export class Connection {
  /** The file's path with links resolved, so that every process finds the same lock files beside it. */
  readonly path: string;
  readonly #database: DatabaseSyncInstance;
  readonly #statements = new Map<string, StatementSyncInstance>();
  #synced = true;
  #busyMs = 0;
  /** The inode of the log that this connection writes to. */
  #log: number | undefined;

  constructor(path: string) {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    createPrivately(path);
    const stats = statSync(path);
    // SQLite takes a file of one byte for an empty one.
    if (stats.size === 1) throw foreign(path);
    if (!stats.isFile()) throw new StoreError(`The store ${path} must be a file, such as ${path}/runs.db.`);
    this.path = realpathSync(path);
    this.#database = new DatabaseSync(this.path);
  }

  get isOpen(): boolean {
    return this.#database.isOpen;
  }

  exec(sql: string): void {
    this.#database.exec(sql);
  }

  /** Gives how many rows changed. */
  run(sql: string, ...values: Value[]): number {
    return Number(this.#prepareStatement(sql).run(...values).changes);
  }

  queryRows<Row>(sql: string, ...values: Value[]): Row[] {
    return this.#prepareStatement(sql).all(...values) as Row[];
  }

  /** `work` sees one state of the file, whatever others write meanwhile. */
  read<Result>(work: () => Result): Result {
    // It ends with a rollback, since a commit would fail if `work` had met damage and worked around it.
    return this.#transact(this.#setBusyTimeout(BUSY_TIMEOUT_MS), work, ['BEGIN', 'ROLLBACK']);
  }

  /**
   * Runs `work` in a write transaction. Every commit survives a crash of the process. A `synced` commit, and all before
   * it, also survive a power cut.
   */
  write<Result>(
    work: () => Result,
    { synced, blockMs = BUSY_TIMEOUT_MS }: { synced: boolean; blockMs?: number },
  ): Result {
    const setting = synced === this.#synced ? '' : `PRAGMA synchronous = ${synced ? 'FULL' : 'NORMAL'};`;
    this.#synced = synced;
    const checked = (): Result => {
      if (this.#hasLostLog()) throw lostLog(this.path);
      return work();
    };
    return this.#transact(this.#setBusyTimeout(blockMs) + setting, checked, ['BEGIN IMMEDIATE', 'COMMIT']);
  }

  /** Empties the log into the file. False while another process reads or writes it. */
  emptyLog(): boolean {
    return this.#transact(
      this.#setBusyTimeout(0),
      () => this.queryRows<{ busy: number }>('PRAGMA wal_checkpoint(TRUNCATE)')[0]?.busy === 0,
    );
  }

  /** Switches to WAL mode. It retries by itself, since SQLite's busy timeout doesn't cover the lock that this takes. */
  useWriteAheadLog(): void {
    const deadline = Date.now() + BUSY_TIMEOUT_MS;
    for (;;) {
      try {
        this.exec('PRAGMA journal_mode = WAL; PRAGMA schema_version');
        this.#log = this.#readLogInode();
        return;
      } catch (thrown) {
        if (readErrorCode(thrown) !== 'SQLITE_BUSY' || Date.now() > deadline) throw thrown;
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, RETRY_EVERY_MS);
      }
    }
  }

  /**
   * If no other process uses the file, merges the log into it and leaves WAL mode. The file can then be copied, or read
   * from a read-only disk.
   */
  foldLog(): void {
    if (this.#hasLostLog()) return;
    try {
      this.exec('PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE); PRAGMA journal_mode = DELETE');
    } catch {
      // Others still use the log, or the disk has no room to merge it. The log stays, and nothing is lost.
    }
  }

  close(): void {
    this.#statements.clear();
    this.#database.close();
  }

  #readLogInode(): number | undefined {
    return statSync(`${this.path}-wal`, { throwIfNoEntry: false })?.ino;
  }

  /** Whether the log has been deleted or replaced. Writes to the old one would succeed, and then be lost. */
  #hasLostLog(): boolean {
    return this.#log !== undefined && this.#log !== this.#readLogInode();
  }

  /** Returns the SQL that sets how long SQLite blocks on a lock, or an empty string if that is already set. */
  #setBusyTimeout(ms: number): string {
    const setting = ms === this.#busyMs ? '' : `PRAGMA busy_timeout = ${ms};`;
    this.#busyMs = ms;
    return setting;
  }

  #transact<Result>(settings: string, work: () => Result, [begin, end]: readonly string[] = []): Result {
    if (!this.isOpen) throw new StoreError(`The store ${this.path} is closed.`);
    try {
      if (settings) this.exec(settings);
      if (begin) this.run(begin);
      const result = work();
      if (end) this.run(end);
      return result;
    } catch (thrown) {
      // After some errors SQLite has rolled back by itself.
      if (this.#database.isTransaction) this.exec('ROLLBACK');
      throw explain(this.path, thrown);
    }
  }

  #prepareStatement(sql: string): StatementSyncInstance {
    const statement = this.#statements.get(sql) ?? this.#database.prepare(sql);
    this.#statements.set(sql, statement);
    return statement;
  }
}
