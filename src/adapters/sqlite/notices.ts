// Tells of changes and carries messages. SQLite can't wake another process, so the file is polled while anyone listens.
import type { Awaitable } from '../../define/context.js';
import { Subscribers } from '../../store/subscribers.js';
import { escapeText } from '../stored-form.js';
import type { Connection } from './connection.js';
import { decodeId, decodeText, findKey } from './rows.js';
import type { Writer } from './writer.js';

const POLL_EVERY_MS = 40;
const MESSAGE_LIFE_MS = 10_000;

export class Notices {
  readonly #file: Connection;
  readonly #writer: Writer;
  readonly #subscribers = new Subscribers();
  /**
   * For each key that has a listener: its row's last checksum, and the number of the last message before the listening
   * began.
   */
  readonly #seen = new Map<string, { mark: string; since: number }>();
  #version: number | undefined;
  #lastMessage = 0;
  #timer: ReturnType<typeof setInterval> | undefined;

  constructor(file: Connection, writer: Writer) {
    this.#writer = writer;
    this.#file = file;
  }

  subscribe(key: string, listener: (message?: string) => void): () => void {
    if (!this.#seen.has(key)) {
      const seen = this.#file.read(() => {
        const [last] = this.#file.queryRows<{ key: number | null }>('SELECT max(key) AS key FROM messages');
        return { mark: this.#readMark(key), since: last?.key ?? 0 };
      });
      if (this.#seen.size === 0) this.#lastMessage = seen.since;
      this.#seen.set(key, seen);
    }
    // Listening alone doesn't keep a process alive.
    this.#timer ??= setInterval(() => this.#poll(), POLL_EVERY_MS).unref();
    const stop = this.#subscribers.add(key, listener);
    return () => {
      stop();
      if (!this.#subscribers.has(key)) this.#seen.delete(key);
      if (this.#seen.size === 0) this.close();
    };
  }

  publish(key: string, message: string): Awaitable<void> {
    const send = (): void => {
      this.#expire();
      this.#file.run('INSERT INTO messages VALUES (NULL, ?, ?, ?)', Date.now(), escapeText(key), message);
    };
    return this.#writer.write(send, false, () => {
      if (this.#seen.size > 0) this.#file.read(() => this.#deliver());
    });
  }

  /** Tells the listeners that this connection has changed the run or thread with this key. */
  noteChange(key: string): void {
    const seen = this.#seen.get(key);
    if (seen) seen.mark = '';
    this.#subscribers.tell(key);
  }

  /** Deletes the messages for a run or a thread. Call it inside the write that erases that run or thread. */
  forget(key: string): void {
    this.#expire();
    this.#file.run('DELETE FROM messages WHERE topic = ?', escapeText(key));
  }

  close(): void {
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  #expire(): void {
    this.#file.run(
      `DELETE FROM messages WHERE key <= coalesce(
         (SELECT key - 1 FROM messages WHERE at > ? ORDER BY key LIMIT 1), (SELECT max(key) FROM messages))`,
      Date.now() - MESSAGE_LIFE_MS,
    );
  }

  #poll(): void {
    try {
      this.#file.read(() => {
        const [row] = this.#file.queryRows<{ data_version: number }>('SELECT data_version FROM pragma_data_version');
        if (row?.data_version === this.#version) return;
        this.#deliver();
        for (const [key, seen] of this.#seen) {
          const mark = this.#readMark(key);
          if (mark !== seen.mark) this.#subscribers.tell(key);
          seen.mark = mark;
        }
        this.#version = row?.data_version;
      });
    } catch {
      // The next poll tries again, and whoever reads the store is told what is wrong with it.
    }
  }

  #deliver(): void {
    const rows = this.#file.queryRows<{ key: number; topic: Uint8Array; body: Uint8Array }>(
      'SELECT key, CAST(topic AS BLOB) AS topic, CAST(body AS BLOB) AS body FROM messages WHERE key > ? ORDER BY key',
      this.#lastMessage,
    );
    for (const { key, topic, body } of rows) {
      this.#lastMessage = key;
      if (key > (this.#seen.get(decodeId(topic))?.since ?? key))
        this.#subscribers.tell(decodeId(topic), decodeText(body));
    }
  }

  #readMark(key: string): string {
    const table = key.startsWith('run:') ? 'runs' : 'threads';
    const found = findKey(this.#file, table, key.slice(key.indexOf(':') + 1)) ?? null;
    return JSON.stringify(
      this.#file.queryRows(`SELECT CAST(checksum AS INTEGER) AS checksum FROM ${table} WHERE key = ?`, found),
    );
  }
}
