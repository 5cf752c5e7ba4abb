// Editing and regenerating withdraw a message and all after it. Those entries stay in the store, but no longer count.
import type { EntryBody, EntryOf, ThreadEntry } from '../../../machines/thread.js';
import type { RunSummary, Store } from '../store.js';

/** An edit was refused: its message is not in the thread, or has been withdrawn already. */
export class EditError extends RangeError {
  readonly code: 'no_such_message' | 'withdrawn';

  constructor(message: string, code: EditError['code']) {
    super(message);
    this.code = code;
  }
}

/** Whether an edit has taken back this run's message, or one of its steers. */
export async function isRunWithdrawn(
  store: Pick<Store, 'readThread'>,
  { id, thread, earlier }: Pick<RunSummary, 'id' | 'thread' | 'earlier'>,
): Promise<boolean> {
  if (thread === undefined) return false;
  const withdrawals = await store.readThread(thread, { kind: 'withdrawal', from: earlier?.from });
  return withdrawals.some((entry) => entry.kind === 'withdrawal' && entry.runs.includes(id));
}

/** Returns a test of whether an entry was taken back by one of the withdrawals among `entries`. */
export function createWithdrawalTest(entries: readonly ThreadEntry[]): (entry: ThreadEntry) => boolean {
  const since = new Map<string, number>();
  for (const entry of entries)
    if (entry.kind === 'withdrawal')
      for (const runId of entry.runs) since.set(runId, Math.min(entry.from, since.get(runId) ?? entry.from));
  return ({ runId, position }) => position >= (since.get(runId) ?? Number.POSITIVE_INFINITY);
}

/**
 * Builds the withdrawal of a message. `entries` reach from that message to the thread's end, and `isFirst` means that
 * it is the thread's first.
 */
export function buildWithdrawal(
  message: EntryOf<'message'>,
  entries: readonly ThreadEntry[],
  isFirst: boolean,
): Extract<EntryBody, { kind: 'withdrawal' }> {
  const later = entries.filter((entry) => entry.kind === 'message' && entry.id === entry.runId);
  const runs = [...new Set([message, ...later].map(({ runId }) => runId))];
  return { kind: 'withdrawal', from: message.position, runs, ...(isFirst && { all: true }) };
}
