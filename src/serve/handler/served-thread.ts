// Reads a stored thread, and removes what a browser may not see.
import type { JsonObject } from '../../../machines/json.js';
import type { EntryOf, ThreadEntry } from '../../../machines/thread.js';
import type { Thread } from '../../store/thread/messages.js';
import type { MessagePage } from '../../store/thread/read-page.js';
import { readRecent, viewOf } from '../../store/thread/view.js';
import { withdrawnIn } from '../../store/thread/withdrawal.js';
import { Exposure } from '../exposure.js';
import type { ServedThread } from '../protocol.js';
import type { Settings } from './options.js';
import { findLatest } from './thread-tail.js';
import { ownThreadId } from './user-runs.js';

/** Reads the thread with this stored id. One that doesn't exist is returned as an empty thread. */
export async function readServed(settings: Settings, id: string, page: MessagePage): Promise<ServedThread> {
  const thread = (await settings.threads.read(id, page)) ?? { id, messages: [], waits: [] };
  const vars = await readVars(settings, id);
  return { ...exposeThread(new Exposure(settings.expose), thread), id: ownThreadId(id), ...(vars && { vars }) };
}

export function exposeThread(exposure: Exposure, thread: Thread): Thread {
  return {
    ...thread,
    messages: thread.messages.map((message) => (message.role === 'user' ? message : exposure.message(message))),
    waits: thread.waits.map((wait) => exposure.wait(wait)),
  };
}

/**
 * Returns the exposed vars of the loop whose run last ended or began to wait, as its `ctx.previous` would have them.
 * Returns undefined if no var is exposed.
 */
export async function readVars({ runs: { store }, expose }: Settings, id: string): Promise<JsonObject | undefined> {
  if (!expose.vars) return undefined;
  const isWithdrawn = withdrawnIn(await store.readThread(id, { kind: 'withdrawal' }));
  const last = await findLatest(store, id, { kind: 'result' }, (entry) => isRootResult(entry) && !isWithdrawn(entry));
  if (!last || !isRootResult(last)) return {};
  const { previous } = viewOf((await readRecent(store, id)).entries);
  return new Exposure(expose).vars((previous.find(({ loop }) => loop === last.result.loop) ?? last.result).vars);
}

export function isRootResult(entry: ThreadEntry): entry is EntryOf<'result'> {
  return entry.kind === 'result' && entry.result.runId === entry.runId;
}
