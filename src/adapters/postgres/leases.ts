// Records who owns a run. A lease is a row with its owner and a token, which each of the owner's writes must match.
import { randomUUID } from 'node:crypto';
import type { Lease } from '../../store/store.js';
import { escapeText } from '../stored-form.js';
import type { Database } from './database.js';
import type { LockConnection, LockConnectionUser } from './session.js';

const RELEASE = 'DELETE FROM $s.leases WHERE key = $1 AND token = $2';

type Row = [key: string, token: string];

export class Leases implements LockConnectionUser {
  readonly #database: Database;
  readonly #session: LockConnection;
  readonly #held = new Map<Lease, Row>();
  readonly #tokens = new WeakMap<Lease, string>();
  /**
   * Leases that an outage kept us from deleting. They would block other processes as long as this one lives, so
   * `pinged` tries again.
   */
  readonly #stale = new Set<Row>();

  constructor(database: Database, session: LockConnection) {
    this.#database = database;
    this.#session = session;
    session.add(this);
  }

  get isBusy(): boolean {
    return this.#held.size + this.#stale.size > 0;
  }

  async claim(key: string): Promise<Lease | undefined> {
    const row: Row = [escapeText(key), randomUUID()];
    const lease: Lease = { release: () => this.#release(lease) };
    const values = [row[0], this.#session.owner, row[1], this.#database.settings.ownerTimeoutMs / 2];
    let wasSent = false;
    this.#held.set(lease, row);
    this.#tokens.set(lease, row[1]);
    try {
      const [claim] = await this.#database.withRetries(async () => {
        await this.#session.run();
        wasSent = true;
        return this.#database.queryOnce<{ taken: boolean }>('SELECT $s.claim($1, $2, $3, $4) AS taken', values);
      });
      if (claim?.taken) return lease;
      this.#held.delete(lease);
      return undefined;
    } catch (thrown) {
      this.#held.delete(lease);
      if (wasSent) this.#stale.add(row);
      throw thrown;
    }
  }

  /**
   * Returns a lease's token. A store that wraps this one may pass a lease object of its own, and the token is then
   * found by the key.
   */
  findToken(key: string, lease: Lease): string | undefined {
    return this.#tokens.get(lease) ?? [...this.#held.values()].findLast(([held]) => held === escapeText(key))?.[1];
  }

  async pinged(): Promise<void> {
    for (const row of this.#stale) {
      await this.#database.queryOnce(RELEASE, row);
      this.#stale.delete(row);
    }
  }

  /** Releases all leases. One try is enough, since they stop counting once the session has ended. */
  async close(): Promise<void> {
    if (!this.isBusy) return;
    this.#held.clear();
    await this.#database.queryOnce('DELETE FROM $s.leases WHERE owner = $1', [this.#session.owner]).catch(() => {});
  }

  async #release(lease: Lease): Promise<void> {
    const row = this.#held.get(lease);
    if (!row) return;
    this.#held.delete(lease);
    await this.#database.queryRows(RELEASE, row).catch(() => this.#stale.add(row));
  }
}
