// A runtime's conversations, as `runtime.threads` gives them.

import { NO_RUN } from '../../machines/thread.js';
import { checkConfig, is, type Rule } from '../define/checks.js';
import type { AnyLoop } from '../define/context.js';
import { getLoopSpec } from '../define/loop.js';
import { keepTrying } from '../define/patience.js';
import type { FlowTypes } from '../define/typing/flow-types.js';
import { isUnowned } from '../store/claims.js';
import { findRuns, findUnended } from '../store/filter.js';
import type { Forgetter } from '../store/memory/forgetter.js';
import { isEnded } from '../store/steps.js';
import { hasCode, type Page, type Store, StoreError, type ThreadSummary, threadKey } from '../store/store.js';
import { readFirstMessage } from '../store/thread/arrival.js';
import { sendToThread } from '../store/thread/flow-entries.js';
import { buildThread, type Thread } from '../store/thread/messages.js';
import { type MessagePage, readPage } from '../store/thread/read-page.js';
import type { ThreadStore } from '../store/thread/view.js';
import { checkSentEvent } from './send-event.js';

const TITLE_CHARS = 80;
const REMOVAL_MS = 30_000;

const MAX_TITLE_CHARS = 200;

/** A thread as `runtime.threads.list` returns it. */
export type ListedThread = ThreadSummary & {
  /**
   * The name that `update` gave the thread. By default it is the first 80 characters of the first message, or else
   * the names of that message's files.
   */
  readonly title: string;
};

/** The type of `runtime.threads`, which reads and changes conversations. */
export interface Threads {
  /**
   * Resolves to a thread's messages and its open waits, or to undefined if there is no such thread. With `page`, it
   * reads only some of the messages.
   */
  read(id: string, page?: MessagePage): Promise<Thread | undefined>;
  /** Gives a thread a title of 1 to 200 characters. Resolves to false if there is no such thread. */
  update(id: string, changes: { readonly title: string }): Promise<boolean>;
  /**
   * Gives an event to this loop's flow in the thread, which needn't have a run or a message yet. Resolves once the
   * event is stored. The flow takes it when a run of that loop next works. Rejects if the loop has no flow.
   */
  send<Flow extends FlowTypes<unknown, unknown> = FlowTypes>(
    id: string,
    loop: AnyLoop<unknown, unknown, unknown, unknown, Flow>,
    event: NoInfer<Flow['sent']>,
  ): Promise<void>;
  /** Lists the threads, starting with the one that changed last. */
  list(page?: Page): Promise<ListedThread[]>;
  /**
   * Cancels the thread's runs, in whichever process they are. Then it erases the thread, its runs, their forks and its
   * uploads, and has the runtime's `memory` forget them. Resolves to false if there was no such thread.
   */
  remove(id: string): Promise<boolean>;
}

const titleRule: Rule = [
  (value) => typeof value === 'string' && value.trim() !== '' && value.length <= MAX_TITLE_CHARS,
  `1 to ${MAX_TITLE_CHARS} characters`,
];

export function createThreads(store: ThreadStore, remove: Threads['remove']): Threads {
  const exists = async (id: string): Promise<boolean> => (await store.readThread(checkId(id), { limit: 1 })).length > 0;
  return {
    async read(id, page = {}) {
      checkConfig('runtime.threads.read', page, { limit: is.count, before: is.text });
      if (page.limit !== undefined || page.before !== undefined)
        return (await exists(id)) ? structuredClone(await readPage(store, id, page)) : undefined;
      const entries = await store.readThread(checkId(id));
      return entries.length > 0 ? structuredClone(buildThread(id, entries)) : undefined;
    },
    async update(id, changes) {
      checkConfig('runtime.threads.update', changes, { title: titleRule }, ['title']);
      if (!store.addToThread) throw new StoreError("The store lacks addToThread, so it can't rename a thread.");
      if (!(await exists(id))) return false;
      await store.addToThread(id, [{ kind: 'title', title: changes.title.trim(), runId: NO_RUN, at: Date.now() }]);
      return true;
    },
    async send(id, loop, event) {
      await sendToThread(
        store,
        checkId(id),
        loop.name,
        checkSentEvent(getLoopSpec(loop as AnyLoop), event, 'runtime.threads.send'),
      );
    },
    async list(page = {}) {
      checkConfig('runtime.threads.list', page, { prefix: is.text, limit: is.count, after: is.text });
      const listed: ListedThread[] = [];
      // Reading a damaged thread says what is wrong. It mustn't hide the others.
      for (const { id, updatedAt } of await store.listThreads(page))
        listed.push({ id, title: await readTitle(store, id).catch(() => ''), updatedAt });
      return listed;
    },
    remove: async (id) => remove(checkId(id)),
  };
}

/** Ends the runs of a stored thread, and then erases it. `end` cancels one run, and resolves once that has ended. */
export async function removeStoredThread(
  store: Store,
  id: string,
  end: (runId: string) => Promise<void>,
  forgetter: Forgetter | undefined,
): Promise<boolean> {
  let failure: unknown;
  const removed = await keepTrying(async () => {
    // A fork quotes the thread, so it goes too.
    const forks = failure
      ? (await findRuns(store, { status: 'running' })).filter(({ forkedIn }) => forkedIn === id)
      : [];
    await Promise.all([...(await findUnended(store, id)), ...forks].map((run) => end(run.id)));
    try {
      return await (forgetter ? forgetAndRemove(store, id, forgetter) : store.removeThread(id));
    } catch (thrown) {
      if (!hasCode(thrown, 'owned') && !(await hasBusyRun(store, id))) throw thrown;
      failure = thrown;
      return undefined;
    }
  }, REMOVAL_MS);
  return removed ?? Promise.reject(failure);
}

/**
 * Holds the thread's claim throughout, so that no new message is answered and remembered between forgetting and
 * erasing.
 */
async function forgetAndRemove(store: Store, thread: string, forgetter: Forgetter): Promise<boolean> {
  const lease = await store.claim(threadKey(thread));
  try {
    if (!lease || (await findUnended(store, thread)).length > 0)
      throw new StoreError(`The thread "${thread}" can't be erased while a run is at work in it.`, { code: 'owned' });
    await forgetter.forgetThread(thread);
    return await store.removeThread(thread);
  } finally {
    await lease?.release();
  }
}

/**
 * Asks the store whether a run stood in the way of a removal, since a user's own store may throw errors without our
 * codes.
 */
async function hasBusyRun(store: Store, thread: string): Promise<boolean> {
  for (const { id, status } of await findRuns(store, { thread }))
    if (!isEnded(status) || !(await isUnowned(store, id))) return true;
  return false;
}

async function readTitle(store: ThreadStore, id: string): Promise<string> {
  const [renamed] = await store.readThread(id, { kind: 'title', latestFirst: true, limit: 1 });
  if (renamed?.kind === 'title') return renamed.title;
  const first = await readFirstMessage(store, id);
  const text = first?.text.trim() || (first?.attachments ?? []).map(({ name }) => name).join(', ');
  return [...text.slice(0, TITLE_CHARS * 4).replace(/\s+/g, ' ')].slice(0, TITLE_CHARS).join('');
}

function checkId(id: unknown): string {
  if (typeof id !== 'string') throw new TypeError(`A thread's id is a string, not ${String(id)}.`);
  return id;
}
