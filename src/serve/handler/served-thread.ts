// Reads a stored thread, and removes what a browser may not see.
import type { JsonObject } from '../../../machines/json.js';
import type { EntryOf, ThreadEntry } from '../../../machines/thread.js';
import type { Thread } from '../../store/thread/messages.js';
import type { MessagePage } from '../../store/thread/read-page.js';
import { buildThreadView, readRecent } from '../../store/thread/view.js';
import { createWithdrawalTest } from '../../store/thread/withdrawal.js';
import { Exposure } from '../exposure.js';
import type { ServedThread } from '../protocol.js';
import type { HandlerSettings } from './options.js';
import { findLatest } from './thread-tail.js';
import { parseThreadId } from './user-runs.js';

/** Reads the thread with this stored id. One that doesn't exist is returned as an empty thread. */
export async function readServed(settings: HandlerSettings, id: string, page: MessagePage): Promise<ServedThread> {
  const thread = (await settings.threads.read(id, page)) ?? { id, messages: [], waits: [] };
  const vars = await readVars(settings, id);
  return { ...exposeThread(new Exposure(settings.expose), thread), id: parseThreadId(id), ...(vars && { vars }) };
}

export function exposeThread(exposure: Exposure, thread: Thread): Thread {
  return {
    ...thread,
    messages: thread.messages.map((message) => (message.role === 'user' ? message : exposure.exposeMessage(message))),
    waits: thread.waits.map((wait) => exposure.exposeWait(wait)),
  };
}

/**
 * Returns the exposed vars of the loop whose run last ended or began to wait, as its `ctx.previous` would have them.
 * Returns undefined if no var is exposed.
 */
export async function readVars(
  { runs: { store }, expose }: HandlerSettings,
  id: string,
): Promise<JsonObject | undefined> {
  if (!expose.vars) return undefined;
  const isWithdrawn = createWithdrawalTest(await store.readThread(id, { kind: 'withdrawal' }));
  const last = await findLatest(store, id, { kind: 'result' }, (entry) => isRootResult(entry) && !isWithdrawn(entry));
  if (!last || !isRootResult(last)) return {};
  const { previous } = buildThreadView((await readRecent(store, id)).entries);
  return new Exposure(expose).exposeVars((previous.find(({ loop }) => loop === last.result.loop) ?? last.result).vars);
}

export function isRootResult(entry: ThreadEntry): entry is EntryOf<'result'> {
  return entry.kind === 'result' && entry.result.runId === entry.runId;
}
