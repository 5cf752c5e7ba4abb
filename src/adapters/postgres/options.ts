import { checkConfig, is, type Rules } from '../../define/checks.js';

/** A `Pool` of the `pg` package. */
export interface PostgresPool {
  readonly totalCount: number;
  connect(): Promise<unknown>;
}

export interface PostgresOptions {
  /** The schema that holds the store's tables: `loopchart` unless set. */
  readonly schema?: string;
  /**
   * Where the one connection that holds locks and listens goes: the pool's address unless set. Set it if the pool leads
   * to a transaction-mode pooler. The store then uses no named statements in the pool.
   */
  readonly sessionUrl?: string;
  /**
   * How long a process may be frozen or cut off before others can take its runs: 20 seconds unless set. A statement
   * that takes longer is sent again. After the database restarts, owners have half of it to come back.
   */
  readonly ownerTimeoutMs?: number;
  /**
   * How long a call waits for a database that has gone away: 60 seconds unless set. One that never answered fails at
   * once.
   */
  readonly outageMs?: number;
}

export type Settings = Required<Omit<PostgresOptions, 'sessionUrl'>> & Pick<PostgresOptions, 'sessionUrl'>;

const rules: Rules<PostgresOptions> = {
  schema: is.text,
  sessionUrl: is.text,
  ownerTimeoutMs: is.duration,
  outageMs: is.duration,
};

export function settingsOf(options: PostgresOptions): Settings {
  checkConfig('postgresStore', options, rules);
  const { schema = 'loopchart', sessionUrl, ownerTimeoutMs = 20_000, outageMs = 60_000 } = options;
  if (!/^[\w-]{1,63}$/.test(schema))
    throw new TypeError('postgresStore: "schema" must be up to 63 letters, digits, "_" and "-".');
  return { schema, sessionUrl, ownerTimeoutMs, outageMs };
}
