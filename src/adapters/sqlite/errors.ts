import { failureOf } from '../../define/json/failure.js';
import { StoreError } from '../../store/store.js';

/** SQLite's primary result code, such as `SQLITE_BUSY`, or the system's, such as `EACCES`. */
export function codeOf(thrown: unknown): string {
  return /^(SQLITE_)?[A-Z]+/.exec(String(Object(thrown).code))?.[0] ?? '';
}

export function damaged(path: string, what: string, cause?: unknown): StoreError {
  return new StoreError(`The store ${path} is damaged: ${what}.`, { cause });
}

export function foreign(path: string): StoreError {
  return new StoreError(`${path} is not a loopchart store, or its start is damaged. It was left as it is.`);
}

/** Says what went wrong in the user's terms. */
export function explain(path: string, thrown: unknown): StoreError {
  if (thrown instanceof StoreError) return thrown;
  const { message } = failureOf(thrown);
  const error = (text: string): StoreError => new StoreError(text, { cause: thrown });
  switch (codeOf(thrown)) {
    case 'SQLITE_NOTADB':
      return foreign(path);
    case 'SQLITE_CORRUPT':
      return damaged(path, message, thrown);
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
