// Who owns a run. An owner holds a lock on a file of its own, and the system drops that lock when, and only when, the
// process dies. So no heartbeat is needed, and pids, which are reused and differ between containers, play no part.
import { randomUUID } from 'node:crypto';
import { existsSync, readdirSync, rmSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { DatabaseSync, type DatabaseSyncInstance } from '@photostructure/sqlite';
import type { Awaitable } from '../../define/context.js';
import type { Lease } from '../../store/store.js';
import { escapeText } from '../stored-form.js';
import { type Connection, createPrivately } from './connection.js';
import { readErrorCode } from './errors.js';
import { decodeText } from './rows.js';
import type { Writer } from './writer.js';

const DELETE_AGAIN_MS = 1_000;
/** The lock outlasts the last lease by this long, since making a new one for each run of a batch is slow. */
const KEEP_LOCK_MS = 10;
const OWNER_ID = /^[0-9a-f-]{36}$/;
const EXCLUSIVE = 'PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE';
/**
 * Takes only a shared lock, so that two processes that test a lock file at once don't take each other for its owner.
 */
const SHARED = 'PRAGMA schema_version';

type Owner = { readonly id: string; readonly lock: DatabaseSyncInstance };

export class Leases {
  readonly #connection: Connection;
  readonly #writer: Writer;
  readonly #prefix: string;
  readonly #held = new Map<string, Lease>();
  readonly #released = new WeakSet<Lease>();
  /** Set while any lease is held, and for a moment after. */
  #owner: Owner | undefined;
  #retirement: ReturnType<typeof setTimeout> | undefined;
  #swept = false;

  constructor(connection: Connection, writer: Writer) {
    this.#writer = writer;
    this.#connection = connection;
    this.#prefix = `${connection.path}-owner-`;
  }

  get heldCount(): number {
    return this.#held.size;
  }

  claim(key: string): Awaitable<Lease | undefined> {
    // A read comes first, so that a refusal is quick even if the owner is frozen in the middle of a write.
    if (this.#connection.read(() => this.isTaken(key))) return undefined;
    return this.#writer.write(
      () => this.#take(key),
      false,
      (isOurs) => {
        if (!isOurs) return undefined;
        const lease: Lease = { release: () => this.#release(key, lease) };
        this.#held.set(key, lease);
        return lease;
      },
    );
  }

  /** A lease is lost only by releasing it, since no other process can take one while this process lives. */
  isLost(lease: Lease): boolean {
    return this.#released.has(lease);
  }

  /** Whether a live process holds this key. Inside a write, a false stays valid until that write ends. */
  isTaken(key: string): boolean {
    if (this.#held.has(key)) return true;
    const [row] = this.#connection.queryRows<{ owner: Uint8Array }>(
      'SELECT CAST(owner AS BLOB) AS owner FROM leases WHERE key = ?',
      escapeText(key),
    );
    const owner = row && decodeText(row.owner);
    return owner !== undefined && owner !== this.#owner?.id && this.#lives(owner);
  }

  /** Deletes the key's lease. Call it inside a write. */
  forget(key: string): void {
    this.#connection.run('DELETE FROM leases WHERE key = ?', escapeText(key));
  }

  close(): void {
    for (const lease of this.#held.values()) this.#released.add(lease);
    this.#held.clear();
    this.#retireIfIdle();
  }

  #take(key: string): boolean {
    if (this.isTaken(key)) return false;
    if (!this.#swept) this.#sweep();
    this.#owner ??= this.#enlist();
    this.#connection.run('INSERT OR REPLACE INTO leases VALUES (?, ?)', escapeText(key), this.#owner.id);
    return true;
  }

  #release(key: string, lease: Lease): Awaitable<void> {
    if (this.#held.get(key) !== lease) return;
    const owner = this.#owner?.id ?? '';
    this.#held.delete(key);
    this.#released.add(lease);
    const pendingDelete = this.#delete(key, owner);
    // A row that is still there stops counting once its owner's lock is gone.
    if (pendingDelete) this.#retireIfIdle();
    else if (this.#held.size === 0) this.#retireSoon();
    return this.#owner ? pendingDelete : undefined;
  }

  /**
   * Deletes a lease's row, and returns a promise unless that is done at once. If it fails, as on a full disk, it is
   * tried again as long as the owner holds its lock.
   */
  #delete(key: string, owner: string): Promise<void> | undefined {
    const sql = 'DELETE FROM leases WHERE key = ? AND owner = ?';
    const tryAgain = async (): Promise<void> => {
      if (owner === this.#owner?.id) setTimeout(() => this.#delete(key, owner), DELETE_AGAIN_MS).unref();
    };
    const work = (): void => void (this.#held.has(key) || this.#connection.run(sql, escapeText(key), owner));
    try {
      return this.#writer.write<void, undefined>(work, false)?.catch(tryAgain);
    } catch {
      return tryAgain();
    }
  }

  #enlist(): Owner {
    const id = randomUUID();
    createPrivately(this.#prefix + id);
    return { id, lock: lock(this.#prefix + id, EXCLUSIVE) };
  }

  #retireSoon(): void {
    clearTimeout(this.#retirement);
    this.#retirement = setTimeout(() => this.#retireIfIdle(), KEEP_LOCK_MS);
  }

  #retireIfIdle(): void {
    clearTimeout(this.#retirement);
    if (this.#held.size > 0 || !this.#owner) return;
    this.#owner.lock.close();
    rmSync(this.#prefix + this.#owner.id, { force: true });
    this.#owner = undefined;
  }

  /** Clears away the files of owners that died. */
  #sweep(): void {
    const start = basename(this.#prefix);
    for (const name of readdirSync(dirname(this.#prefix)))
      if (name.startsWith(start)) this.#lives(name.slice(start.length));
    this.#swept = true;
  }

  #lives(owner: string): boolean {
    const path = this.#prefix + owner;
    if (!OWNER_ID.test(owner) || !existsSync(path)) return false;
    try {
      lock(path, SHARED).close();
    } catch (thrown) {
      if (readErrorCode(thrown) === 'SQLITE_BUSY') return true;
      if (existsSync(path)) throw thrown;
    }
    rmSync(path, { force: true });
    return false;
  }
}

/** Locks a file by opening it as a database. Node has no file locks, but SQLite has them on every system. */
function lock(path: string, how: string): DatabaseSyncInstance {
  const database = new DatabaseSync(path);
  try {
    database.exec(how);
    return database;
  } catch (thrown) {
    database.close();
    throw thrown;
  }
}
