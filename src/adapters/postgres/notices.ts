// Sends changes and messages over LISTEN and NOTIFY. Postgres commits transactions that notify one at a time, so
// notices are sent after the writes that they report, and in batches.
import { createHash } from 'node:crypto';
import pLimit from 'p-limit';
import { Subscribers } from '../../store/subscribers.js';
import { escapeText } from '../stored-form.js';
import type { Database } from './database.js';
import type { LockConnection, LockConnectionUser } from './session.js';

const GATHER_CHANGES_MS = 100;

export class Notices implements LockConnectionUser {
  readonly #database: Database;
  readonly #session: LockConnection;
  /** The listeners, by channel. */
  readonly #subscribers = new Subscribers();
  /** Each channel that has a listener, and whether the server has ever been told of it. */
  readonly #channels = new Map<string, boolean>();
  readonly #changed = new Set<string>();
  #messages: [key: string, message: string][] = [];
  readonly #inTurn = pLimit(1);
  #next: Promise<void> | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(database: Database, session: LockConnection) {
    this.#database = database;
    this.#session = session;
    session.add(this);
  }

  get isBusy(): boolean {
    return this.#channels.size > 0;
  }

  /**
   * Returns the channel for a key. It is a hash that includes the schema, since a channel's name may have only 63
   * bytes, and is shared by the whole database.
   */
  nameChannel(key: string): string {
    const hash = createHash('sha256').update(`${this.#database.settings.schema} ${escapeText(key)}`);
    return `loopchart_${hash.digest('hex').slice(0, 40)}`;
  }

  async subscribe(key: string, listener: (message?: string) => void): Promise<() => void> {
    const channel = this.nameChannel(key);
    const remove = this.#subscribers.add(channel, listener);
    const stop = (): void => {
      remove();
      if (this.#subscribers.has(channel) || !this.#channels.delete(channel) || this.#database.isClosed) return;
      this.#session.run(`UNLISTEN ${channel}`).catch(() => {});
    };
    if (this.#channels.get(channel)) return stop;
    this.#channels.set(channel, false);
    try {
      await this.#database.withRetries(() => this.#session.run(`LISTEN ${channel}`));
      this.#channels.set(channel, true);
      return stop;
    } catch (thrown) {
      stop();
      throw thrown;
    }
  }

  publish(key: string, message: string): Promise<void> {
    this.#messages.push([key, message]);
    return this.flush();
  }

  noteChange(key: string): void {
    this.#changed.add(key);
    this.#timer ??= setTimeout(() => this.flush(), GATHER_CHANGES_MS);
  }

  /** Sends the queued notices, after any that are being sent. It never rejects. */
  flush(): Promise<void> {
    this.#next ??= this.#inTurn(() => {
      this.#next = undefined;
      return this.#send();
    });
    return this.#next;
  }

  /** Listens again on a new connection. Each earlier listener is told of a change, since it may have missed one. */
  async connected(query: (sql: string) => Promise<unknown>): Promise<void> {
    const channels = [...this.#channels];
    if (channels.length > 0) await query(channels.map(([channel]) => `LISTEN ${channel}`).join(';'));
    for (const [channel, wasListening] of channels) if (wasListening) this.#subscribers.tell(channel);
  }

  notified(channel: string, payload: string): void {
    this.#subscribers.tell(channel, payload === '' ? undefined : payload.slice(payload.indexOf(' ') + 1));
  }

  async #send(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const changes = [...this.#changed].map((key) => [key, ''] as const);
    // The number keeps Postgres from folding equal messages into one.
    const messages = this.#messages.map(([key, message], index) => [key, `${index} ${message}`] as const);
    this.#changed.clear();
    this.#messages = [];
    if (changes.length + messages.length === 0) return;
    await this.#database
      .queryRows(
        'SELECT count(pg_notify(channel, payload)) FROM unnest($1::text[], $2::text[]) AS given (channel, payload)',
        (again) => {
          // A retry leaves the messages out: one may be lost, but must never arrive twice.
          const all = again ? changes : [...messages, ...changes];
          return [all.map(([key]) => this.nameChannel(key)), all.map(([, payload]) => payload)];
        },
      )
      .catch(() => {});
  }
}
