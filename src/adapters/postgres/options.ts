import { checkConfig, is, type Rules } from '../../define/checks.js';

/** A `Pool` from the `pg` package. Only two members are listed, so that your app doesn't need that package's types. */
export interface PostgresPool {
  /** The number of connections in the pool. The store uses it only to tell a `Pool` from a `Client`. */
  readonly totalCount: number;
  /** Takes a connection from the pool. */
  connect(): Promise<unknown>;
}

/** Options for `postgresStore`. */
export interface PostgresOptions {
  /**
   * The schema that holds the store's tables. Its name may have up to 63 letters, digits, `_` and `-`. Defaults to
   * `loopchart`.
   */
  readonly schema?: string;
  /**
   * The URL for the one extra connection that the store keeps open, for its lock and for `LISTEN`. Defaults to the
   * pool's address.
   *
   * Behind a transaction-mode pooler such as PgBouncer, set it to the database's own address. That connection uses the
   * pool's TLS settings unless the URL has its own. When this is set, the store uses no named statements in the pool.
   */
  readonly sessionUrl?: string;
  /**
   * How long a process may be frozen or cut off before others can take its runs, in milliseconds. The old owner then
   * stores nothing and starts no handler. Defaults to 20 seconds.
   *
   * The runs of a process that dies are free as soon as its connection has closed. After the database restarts, owners
   * have half of this time to come back. A statement that takes longer than this is sent again.
   */
  readonly ownerTimeoutMs?: number;
  /**
   * How long to wait for a database that has gone away, in milliseconds. Defaults to 60 seconds.
   *
   * Runs pause meanwhile, and only the live tokens of that time are lost. After this time they stop with `store_error`,
   * and can be resumed. If the database has never answered, a call fails at once.
   */
  readonly outageMs?: number;
}

export type PostgresSettings = Required<Omit<PostgresOptions, 'sessionUrl'>> & Pick<PostgresOptions, 'sessionUrl'>;

const rules: Rules<PostgresOptions> = {
  schema: is.text,
  sessionUrl: is.text,
  ownerTimeoutMs: is.duration,
  outageMs: is.duration,
};

export function resolveSettings(options: PostgresOptions): PostgresSettings {
  checkConfig('postgresStore', options, rules);
  const { schema = 'loopchart', sessionUrl, ownerTimeoutMs = 20_000, outageMs = 60_000 } = options;
  if (!/^[\w-]{1,63}$/.test(schema))
    throw new TypeError('postgresStore: "schema" must be up to 63 letters, digits, "_" and "-".');
  return { schema, sessionUrl, ownerTimeoutMs, outageMs };
}
