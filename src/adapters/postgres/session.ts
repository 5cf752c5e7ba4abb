// The store's one lasting connection. It listens for notices, and holds an advisory lock to show that this process is
// alive.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import type { Client } from 'pg';
import { StoreError } from '../../store/store.js';
import type { Database } from './database.js';
import { pg } from './driver.js';

const RECONNECT_MS = 200;
const PINGS_PER_TIMEOUT = 4;
const ECHO_MS = 5_000;

export interface LockConnectionUser {
  /** Whether the connection must be kept, and made again if it is lost. */
  readonly isBusy: boolean;
  /** Called on each new connection, before anything else uses it. */
  connected?(query: (sql: string) => Promise<unknown>): Promise<void>;
  notified?(channel: string, payload: string): void;
  /** Called after each ping that was answered. */
  pinged?(): Promise<void>;
}

type Connection = { readonly client: Client & { ref(): void; unref(): void }; ready: Promise<unknown> };

export class LockConnection {
  /**
   * The key of the advisory lock. It stays the same after a reconnect, so this process keeps its leases unless another
   * took them meanwhile.
   */
  readonly owner = String(randomBytes(8).readBigUInt64BE() >> 1n);
  readonly #database: Database;
  readonly #users: LockConnectionUser[] = [];
  #connection: Connection | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #waiting = 0;
  #wasChecked = false;

  constructor(database: Database) {
    this.#database = database;
  }

  add(user: LockConnectionUser): void {
    this.#users.push(user);
  }

  /** Connects if need be, and runs the statement, if any, after those before it. */
  async run(sql?: string): Promise<void> {
    const connection = this.#connection ?? this.#connect();
    const { client, ready } = connection;
    // The connection keeps the process alive only while a caller is waiting for it.
    if (this.#waiting++ === 0) client.ref();
    try {
      if (sql) connection.ready = ready.then(() => client.query(sql));
      await connection.ready;
    } catch (thrown) {
      this.#drop(connection);
      throw thrown;
    } finally {
      if (--this.#waiting === 0) this.#connection?.client.unref();
    }
  }

  async close(): Promise<void> {
    const client = this.#connection?.client;
    this.#connection = undefined;
    clearTimeout(this.#timer);
    client?.ref();
    await client?.end();
  }

  #connect(): Connection {
    const { ownerTimeoutMs } = this.#database.settings;
    const client = new pg.Client({
      ...this.#database.config,
      connectionTimeoutMillis: ownerTimeoutMs / 2,
      query_timeout: ownerTimeoutMs / 2,
    }) as Connection['client'];
    const connection = { client, ready: this.#open(client) };
    client.on('error', () => this.#drop(connection));
    client.on('notification', ({ channel, payload = '' }) => {
      for (const user of this.#users) user.notified?.(channel, payload);
    });
    this.#connection = connection;
    this.#pingIn(ownerTimeoutMs / PINGS_PER_TIMEOUT);
    return connection;
  }

  async #open(client: Client): Promise<void> {
    await client.connect();
    if (!this.#wasChecked) await this.#check(client);
    this.#wasChecked = true;
    // The lock is a shared one, since the server may still think that our last connection holds it.
    await client.query(
      `SET idle_session_timeout = ${Math.ceil(this.#database.settings.ownerTimeoutMs)};
       SELECT pg_advisory_lock_shared(${this.owner})`,
    );
    for (const user of this.#users) await user.connected?.((sql) => client.query(sql));
  }

  /**
   * Checks that this connection gets notifications. Behind a transaction-mode pooler it wouldn't, and its lock would
   * outlive this process, both without an error.
   */
  async #check(client: Client): Promise<void> {
    const channel = `loopchart_${this.owner}`;
    const stop = new AbortController();
    const heard = once(client, 'notification', { signal: stop.signal }).then(
      Boolean,
      (thrown) => !stop.signal.aborted && thrown,
    );
    await client.query(`LISTEN ${channel}`);
    await this.#database.queryOnce("SELECT pg_notify($1, '')", [channel]);
    // One more round trip comes before giving up, so that a blocked event loop isn't taken for silence.
    const timer = setTimeout(
      () =>
        void client
          .query('')
          .catch(() => {})
          .then(() => stop.abort()),
      ECHO_MS,
    );
    const outcome = await heard;
    clearTimeout(timer);
    if (outcome instanceof Error) throw outcome;
    if (!outcome)
      throw new StoreError(
        "The Postgres store hears no notifications, as behind a transaction-mode pooler. Set sessionUrl to the database's own address.",
      );
  }

  #drop(connection: Connection): void {
    if (connection !== this.#connection) return;
    this.close().catch(() => {});
    this.#pingIn(RECONNECT_MS);
  }

  #pingIn(ms: number): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#ping().catch(() => {}), ms).unref();
  }

  async #ping(): Promise<void> {
    if (this.#database.isClosed || !this.#users.some(({ isBusy }) => isBusy)) return this.close();
    await this.run('SELECT');
    this.#pingIn(this.#database.settings.ownerTimeoutMs / PINGS_PER_TIMEOUT);
    for (const user of this.#users) await user.pinged?.();
  }
}
