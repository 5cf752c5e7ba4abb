// Reads one page of a thread's messages, without reading all its entries.
import type { ThreadEntry } from '../../../machines/thread.js';
import { StoreError } from '../store.js';
import { buildThread, isEnding, type Thread } from './messages.js';
import { buildThreadView, readRecent, type ThreadStore } from './view.js';
import { createWithdrawalTest } from './withdrawal.js';

const ENTRIES_PER_READ = 200;

/** Chooses the messages that `runtime.threads.read` returns. */
export interface MessagePage {
  /** How many messages to return, counted from the latest back. Defaults to all of them. */
  readonly limit?: number;
  /**
   * The id of a message. Only the messages before it are returned. An unknown id is a `StoreError` with the code
   * `no_such_page`.
   */
  readonly before?: string;
}

/**
 * Reads a page of messages, with all the thread's open waits. Throws a `StoreError` with the code `no_such_page` if
 * `before` names no message.
 */
export async function readPage(
  store: ThreadStore,
  id: string,
  { limit = Number.POSITIVE_INFINITY, before }: MessagePage,
): Promise<Thread> {
  const withdrawals = await store.readThread(id, { kind: 'withdrawal' });
  const { from, to, runIds } = await findPageRuns(store, id, { limit, before }, createWithdrawalTest(withdrawals));
  const entries = (await store.readThread(id, { from, to })).filter(({ runId }) => runIds.has(runId));
  // A run that waited may have ended long after the messages that followed it.
  const unended = new Set(runIds);
  for (let next = to, read = entries; ; ) {
    for (const { runId } of read.filter(isEnding)) unended.delete(runId);
    if (next === undefined || unended.size === 0) break;
    const page: ThreadEntry[] = await store.readThread(id, { from: next, limit: ENTRIES_PER_READ });
    read = page.filter(({ runId }) => runIds.has(runId));
    entries.push(...read);
    next = page.length < ENTRIES_PER_READ ? undefined : (page.at(-1) as ThreadEntry).position + 1;
  }
  const thread = buildThread(id, [...entries, ...withdrawals.filter(({ runId }) => !runIds.has(runId))]);
  const end =
    before === undefined ? thread.messages.length : thread.messages.findIndex((message) => message.id === before);
  if (end < 0) throw new StoreError(`The thread has no message "${before}".`, { code: 'no_such_page' });
  const isWhole = from === 0 && to === undefined;
  return {
    id,
    messages: thread.messages.slice(Math.max(0, end - limit), end),
    waits: isWhole ? thread.waits : await readOpenWaits(store, id),
    ...(end > limit && { hasEarlier: true }),
  };
}

/**
 * Finds the runs whose messages fill the page with one to spare, and the range of positions in which those runs began.
 */
async function findPageRuns(
  store: ThreadStore,
  id: string,
  { limit, before }: MessagePage & { limit: number },
  isWithdrawn: (entry: ThreadEntry) => boolean,
): Promise<{ from: number; to?: number; runIds: Set<string> }> {
  const runIds = new Set<string>();
  const count = before === undefined ? Math.min(limit + 2, ENTRIES_PER_READ) : ENTRIES_PER_READ;
  let [to, below]: (number | undefined)[] = [];
  for (;;) {
    const page: ThreadEntry[] = await store.readThread(id, {
      kind: 'message',
      to: below,
      latestFirst: true,
      limit: count,
    });
    for (const entry of page) {
      if (entry.kind !== 'message' || entry.id !== entry.runId || isWithdrawn(entry)) continue;
      // The id of an answer or a steer begins with its run's.
      const hasReached = before === undefined || runIds.size > 0 || `${before}:`.startsWith(`${entry.runId}:`);
      if (hasReached) runIds.add(entry.runId);
      else to = entry.position;
      if (runIds.size > limit + 1) return { from: entry.position, to, runIds };
    }
    if (page.length < count) return { from: 0, to, runIds };
    below = page.at(-1)?.position;
  }
}

async function readOpenWaits(store: ThreadStore, id: string): Promise<Thread['waits']> {
  return buildThreadView((await readRecent(store, id)).entries).waits;
}
