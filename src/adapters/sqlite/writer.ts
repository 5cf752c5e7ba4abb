// SQLite waits for a lock by blocking its thread. So a write that finds the file locked waits here instead, on a timer.
import { setImmediate as nextTurn } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { Awaitable } from '../../define/context.js';
import { keepTrying } from '../../define/patience.js';
import { BUSY_TIMEOUT_MS, type Connection } from './connection.js';
import { readErrorCode } from './errors.js';

/** How long a write may block. It is enough for another process's commit, so most writes still finish synchronously. */
const BLOCK_MS = 20;

export const isLocked = (thrown: unknown): boolean => readErrorCode(Object(thrown).cause) === 'SQLITE_BUSY';

export class Writer {
  readonly #file: Connection;
  /** The writes that wait. Later ones go behind them, so all keep their order. */
  readonly #inTurn = pLimit(1);

  constructor(file: Connection) {
    this.#file = file;
  }

  /**
   * Runs `work` in a transaction, and calls `then` right after the commit. Returns a promise if it has to wait for a
   * lock.
   */
  write<Result, Later = Result>(
    work: () => Result,
    synced: boolean,
    then: (result: Result) => Later = (result) => result as Result & Later,
  ): Later | Promise<Awaited<Later>> {
    const giveUpAt = Date.now() + BUSY_TIMEOUT_MS;
    // The result is wrapped in an object, so that the next write doesn't wait for a promise that `then` returns.
    const attempt = (blockMs: number): { later: Later } | undefined => {
      try {
        return { later: then(this.#file.write(work, { synced, blockMs })) };
      } catch (thrown) {
        if (!isLocked(thrown) || Date.now() > giveUpAt) throw thrown;
        return undefined;
      }
    };
    const written = this.#inTurn.activeCount === 0 && attempt(BLOCK_MS);
    if (written) return written.later;
    const waited = this.#inTurn(async () => {
      // The event loop gets a turn between two writes, so that a long queue doesn't block it.
      await nextTurn();
      return keepTrying(() => attempt(0));
    });
    return waited.then((box) => box?.later as Awaited<Later>);
  }

  /** Clears erased pages out of the log. Returns false if another process is still using the log after the timeout. */
  emptyLog(): Awaitable<boolean> {
    return this.#file.emptyLog() || keepTrying(() => this.#file.emptyLog() || undefined, BUSY_TIMEOUT_MS).then(Boolean);
  }
}
