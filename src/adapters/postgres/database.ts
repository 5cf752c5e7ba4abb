import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ClientConfig, Pool, QueryConfig } from 'pg';
import { backoffMs } from '../../../machines/backoff.js';
import { toFailure } from '../../define/json/failure.js';
import { StoreError } from '../../store/store.js';
import { pg } from './driver.js';
import { inSchema, migrate } from './migrate.js';
import type { PostgresPool, PostgresSettings } from './options.js';

const FIRST_RETRY_MS = 50;
const LONGEST_RETRY_MS = 1_000;
/**
 * The SQLSTATEs that are worth a retry: a lost connection, a lost race, and a server that is stopping, starting, full,
 * or read-only after a failover.
 */
const PASSING_STATES = /^(08...|57P0[1235]|53300|25006|25P03|40001|40P01)$/;
/** A hosted database's proxy has this one state for all its own errors, from an outage to an unknown user. */
const PROXY_STATE = 'XX000';

const ignore = (): void => {};

/** The SQLSTATE of an error that the server sent. */
export function readSqlState(thrown: unknown): string | undefined {
  const { severity, code } = Object(thrown);
  return severity && code;
}

/** Wraps the pool. It creates the schema on first use, and retries statements during an outage. */
export class Database {
  readonly settings: PostgresSettings;
  readonly #pool: Pool;
  readonly #ownsPool: boolean;
  readonly #statements = new Map<string, QueryConfig>();
  #prepared: Promise<void> | undefined;
  #wasReached = false;
  #closed = false;

  constructor(source: string | PostgresPool, settings: PostgresSettings) {
    this.settings = settings;
    this.#ownsPool = typeof source === 'string';
    const own = { allowExitOnIdle: true, connectionTimeoutMillis: settings.ownerTimeoutMs };
    this.#pool = typeof source === 'string' ? new pg.Pool({ connectionString: source, ...own }) : (source as Pool);
    // With no listener, an idle connection that a restart ends would end this process.
    if (!this.#pool.listeners('error').includes(ignore)) this.#pool.on('error', ignore);
  }

  get isClosed(): boolean {
    return this.#closed || this.#pool.ending;
  }

  /** The settings for the session's connection, which is outside the pool. */
  get config(): ClientConfig {
    const { options } = this.#pool;
    const { sessionUrl } = this.settings;
    // The pool's `password` isn't enumerable, so a spread alone would lose it.
    const pools = { ...options, password: options.password };
    // `sessionUrl` has its own address and login. It takes the pool's TLS settings, unless it has its own.
    return sessionUrl ? { connectionString: sessionUrl, ssl: new pg.Client(pools).ssl } : pools;
  }

  /**
   * Runs a statement with retries, so it must be safe to run twice. If `values` is a function, it is told whether an
   * earlier try may have run.
   */
  queryRows<Row>(sql: string, values: unknown[] | ((again: boolean) => unknown[])): Promise<Row[]> {
    return this.withRetries((again) => this.queryOnce<Row>(sql, Array.isArray(values) ? values : values(again)));
  }

  async queryOnce<Row>(sql: string, values: unknown[]): Promise<Row[]> {
    const query = { ...this.#prepareStatement(sql), values, query_timeout: this.settings.ownerTimeoutMs };
    return (await this.#pool.query(query as QueryConfig)).rows;
  }

  async withRetries<Result>(work: (again: boolean) => Promise<Result>): Promise<Result> {
    const giveUpAt = Date.now() + this.settings.outageMs;
    for (let tries = 0; ; tries++) {
      if (this.isClosed) throw new StoreError('The Postgres store is closed.');
      try {
        this.#prepared ??= this.#prepare();
        await this.#prepared;
        return await work(tries > 0);
      } catch (thrown) {
        if (thrown instanceof StoreError) throw thrown;
        const state = readSqlState(thrown);
        // An address that has never answered is more likely wrong than down.
        const isFromServer = state !== undefined && state !== PROXY_STATE;
        const mayPass = isFromServer ? PASSING_STATES.test(state) : this.#wasReached && !(thrown instanceof TypeError);
        if (!mayPass || Date.now() > giveUpAt) {
          const reason = toFailure(thrown).message || Object(thrown).code;
          throw new StoreError(`The Postgres store can't be ${state ? 'used' : 'reached'}: ${reason}`, {
            cause: thrown,
          });
        }
      }
      await sleep(backoffMs(tries + 1, FIRST_RETRY_MS, LONGEST_RETRY_MS));
    }
  }

  async close(): Promise<void> {
    this.#closed = true;
    if (this.#ownsPool) await this.#pool.end();
  }

  /**
   * Returns a statement's config. A call of one of our functions gets a name, so that each connection parses it only
   * once. It gets none behind a pooler, which may switch connections.
   */
  #prepareStatement(sql: string): QueryConfig {
    let statement = this.#statements.get(sql);
    if (!statement) {
      const text = inSchema(sql, this.settings.schema);
      const isNamed = sql.startsWith('SELECT $s.') && !this.settings.sessionUrl;
      statement = {
        text,
        name: isNamed ? `loopchart_${createHash('sha256').update(text).digest('hex').slice(0, 40)}` : undefined,
      };
      this.#statements.set(sql, statement);
    }
    return statement;
  }

  async #prepare(): Promise<void> {
    try {
      const client = await this.#pool.connect();
      this.#wasReached = true;
      client.on('error', ignore);
      // Ending the connection rolls back whatever was begun.
      await migrate(client, this.settings.schema, this.settings.ownerTimeoutMs).catch((thrown) => {
        client.release(true);
        throw thrown;
      });
      client.off('error', ignore).release();
    } catch (thrown) {
      this.#prepared = undefined;
      throw thrown;
    }
  }
}
