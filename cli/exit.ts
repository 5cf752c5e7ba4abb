export const EXIT = { ok: 0, failed: 1, usage: 2, waiting: 3, cancelled: 130 } as const;

/** The command line asks for something that can't be done. Nothing has run. */
export class UsageError extends Error {
  override readonly name = 'UsageError';
}
