// SQLite waits for a lock by blocking its thread. So a write that finds the file locked waits here instead, on a timer.
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import type { Awaitable } from '../../define/context.js';
import { BUSY_TIMEOUT_MS, type Connection } from './connection.js';
import { codeOf } from './errors.js';

/** Long enough for another's commit, so that a write usually still answers at once. */
const BLOCK_MS = 20;
const LONGEST_PAUSE_MS = 50;

const isLocked = (thrown: unknown): boolean => codeOf(Object(thrown).cause) === 'SQLITE_BUSY';

export class Writer {
  readonly #file: Connection;
  /** Set while writes wait. Later ones go behind them, so all keep their order. */
  #last: Promise<unknown> | undefined;

  constructor(file: Connection) {
    this.#file = file;
  }

  /** `then` follows the commit at once. */
  write<Result, Later = Result>(
    work: () => Result,
    synced: boolean,
    then: (result: Result) => Later = (result) => result as Result & Later,
  ): Later | Promise<Awaited<Later>> {
    const giveUpAt = Date.now() + BUSY_TIMEOUT_MS;
    if (!this.#last) {
      try {
        return then(this.#file.write(work, { synced, blockMs: BLOCK_MS }));
      } catch (thrown) {
        if (!isLocked(thrown)) throw thrown;
      }
    }
    // In a box, so that the next write doesn't wait for what `then` has begun.
    const written = Promise.resolve(this.#last).then(async () => {
      for (let tries = 0; ; tries++) {
        try {
          return { later: then(this.#file.write(work, { synced, blockMs: 0 })) };
        } catch (thrown) {
          if (!isLocked(thrown) || Date.now() > giveUpAt) throw thrown;
        }
        await pause(tries);
      }
    });
    const settled = (): void => {
      if (this.#last === last) this.#last = undefined;
    };
    // A turn of the event loop between two writes, so that a long queue doesn't block it either.
    const last: Promise<unknown> = written
      .then(
        () => nextTurn(),
        () => {},
      )
      .then(settled);
    this.#last = last;
    return written.then(({ later }) => later as Awaited<Later>);
  }

  /** Clears erased pages out of the log. False if another process still kept it from that at the deadline. */
  emptyLog(giveUpAt: number = Date.now() + BUSY_TIMEOUT_MS, tries = 0): Awaitable<boolean> {
    if (this.#file.emptyLog()) return true;
    return Date.now() < giveUpAt && pause(tries).then(() => this.emptyLog(giveUpAt, tries + 1));
  }
}

function pause(tries: number): Promise<void> {
  return sleep(Math.min(2 ** (tries / 2), LONGEST_PAUSE_MS));
}
