import { toFailure } from '../../define/json/failure.js';
import { StoreError } from '../../store/store.js';

/** SQLite's primary result code, such as `SQLITE_BUSY`, or the system's, such as `EACCES`. */
export function readErrorCode(thrown: unknown): string {
  return /^(SQLITE_|ERR_)?[A-Z]+/.exec(String(Object(thrown).sqliteCodeName ?? Object(thrown).code))?.[0] ?? '';
}

/**
 * Whether an error means that the file is damaged. Our statements are fixed, so a general SQL error counts as damage
 * too, and so does a result that the driver can't read.
 */
export function isDamage(thrown: unknown): boolean {
  return (
    thrown instanceof Damage ||
    ['SQLITE_CORRUPT', 'SQLITE_ERROR', 'SQLITE_TOOBIG', 'ERR_SQLITE'].includes(readErrorCode(thrown))
  );
}

class Damage extends StoreError {}

export function damaged(path: string, what: string, cause?: unknown): StoreError {
  return new Damage(`The store ${path} is damaged: ${what}.`, { cause });
}

/**
 * The error for a log that has gone. One cause is that on POSIX, closing any descriptor of a file drops the process's
 * locks on it. Another process then thinks that it is alone, and removes the log.
 */
export function lostLog(path: string): StoreError {
  return new StoreError(
    `The store ${path} was moved, deleted, or opened by other code in this process, and a write would now be lost. Restart the process.`,
  );
}

export function foreign(path: string): StoreError {
  return new StoreError(`${path} is not a loopchart store, or its start is damaged. It was left as it is.`);
}

/** Runs `work`. If SQLite finds damage, it throws an error that names `what` as the damaged thing. */
export function nameDamage<Result>(path: string, what: string, work: () => Result): Result {
  try {
    return work();
  } catch (thrown) {
    throw isDamage(thrown) && !(thrown instanceof Damage) ? damaged(path, `${what} can't be read`, thrown) : thrown;
  }
}

/** Says what went wrong in the user's terms. */
export function explain(path: string, thrown: unknown): StoreError {
  if (thrown instanceof StoreError) return thrown;
  const { message } = toFailure(thrown);
  const error = (text: string): StoreError => new StoreError(text, { cause: thrown });
  if (isDamage(thrown)) return damaged(path, message, thrown);
  switch (readErrorCode(thrown)) {
    case 'SQLITE_NOTADB':
      return foreign(path);
    case 'SQLITE_FULL':
    case 'ENOSPC':
    case 'EDQUOT':
      return error(`The disk of the store ${path} is full. What was stored is safe: free some space, and resume.`);
    case 'SQLITE_IOERR':
      return error(`The store ${path} had a disk error, as when the disk or a quota is full. What was stored is safe.`);
    case 'SQLITE_BUSY':
      return error(`The store ${path} is locked: another process is stuck in the middle of a write.`);
    default:
      return error(`The store ${path} can't be used: ${message}`);
  }
}
