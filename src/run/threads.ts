// A runtime's conversations, as `runtime.threads` gives them.

import { NO_RUN } from '../../machines/thread.js';
import { checkConfig, is, type Rule } from '../define/checks.js';
import type { AnyLoop } from '../define/context.js';
import { loopSpecOf } from '../define/loop.js';
import { keepTrying } from '../define/patience.js';
import type { FlowTypes } from '../define/typing/flow-types.js';
import { isUnowned } from '../store/claims.js';
import { findRuns, findUnended } from '../store/filter.js';
import type { Forgetter } from '../store/memory/forgetter.js';
import { isEnded } from '../store/steps.js';
import { hasCode, type Page, type Store, StoreError, type ThreadSummary, threadKey } from '../store/store.js';
import { firstMessageOf } from '../store/thread/arrival.js';
import { sendToThread } from '../store/thread/flow-entries.js';
import { type Thread, threadOf } from '../store/thread/messages.js';
import { type MessagePage, readPage } from '../store/thread/read-page.js';
import type { ThreadStore } from '../store/thread/view.js';
import { checkSentEvent } from './send-event.js';

const TITLE_CHARS = 80;
const REMOVAL_MS = 30_000;

const MAX_TITLE_CHARS = 200;

/** Unless the thread has been renamed, `title` is the start of its first message, or else the names of that one's files. */
export type ListedThread = ThreadSummary & { readonly title: string };

export interface Threads {
  /** Its messages, or a page of them, and its open waits. Gives undefined if there is no such thread. */
  read(id: string, page?: MessagePage): Promise<Thread | undefined>;
  /** Renames a thread, with 1 to 200 characters. False if there is no such thread. */
  update(id: string, changes: { readonly title: string }): Promise<boolean>;
  /**
   * Gives an event to this loop's flow in the thread, which needn't have a run or a message yet. Resolves once the event
   * is stored. The flow takes it before the next stage of that loop.
   */
  send<Flow extends FlowTypes<unknown, unknown> = FlowTypes>(
    id: string,
    loop: AnyLoop<unknown, unknown, unknown, unknown, Flow>,
    event: NoInfer<Flow['sent']>,
  ): Promise<void>;
  /** The latest to change comes first. */
  list(page?: Page): Promise<ListedThread[]>;
  /** Cancels the thread's runs, wherever they are, and then erases it, them and what memory has of them. False if there was no such thread. */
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
      return entries.length > 0 ? structuredClone(threadOf(id, entries)) : undefined;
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
        checkSentEvent(loopSpecOf(loop as AnyLoop), event, 'runtime.threads.send'),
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

/** `end` cancels a run, and resolves once it has ended. */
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

/** While the thread is claimed, no new message can be answered and remembered between the two. */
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

/** A user's own store may word its errors in any way, so it is asked what stood in the way. */
async function hasBusyRun(store: Store, thread: string): Promise<boolean> {
  for (const { id, status } of await findRuns(store, { thread }))
    if (!isEnded(status) || !(await isUnowned(store, id))) return true;
  return false;
}

async function readTitle(store: ThreadStore, id: string): Promise<string> {
  const [renamed] = await store.readThread(id, { kind: 'title', latestFirst: true, limit: 1 });
  if (renamed?.kind === 'title') return renamed.title;
  const first = await firstMessageOf(store, id);
  const text = first?.text.trim() || (first?.attachments ?? []).map(({ name }) => name).join(', ');
  return [...text.slice(0, TITLE_CHARS * 4).replace(/\s+/g, ' ')].slice(0, TITLE_CHARS).join('');
}

function checkId(id: unknown): string {
  if (typeof id !== 'string') throw new TypeError(`A thread's id is a string, not ${String(id)}.`);
  return id;
}
