// What the routes of `useChat` and AG-UI share: sending a message, and replying to a wait.
import type { RunWait } from '../../../../machines/thread.js';
import { isEnded } from '../../../store/steps.js';
import type { RunSummary } from '../../../store/store.js';
import { foldParts, type MessagePart } from '../../../store/thread/parts.js';
import { parseCommand } from '../../commands.js';
import { countBytes, Refusal, readJson, tooLarge } from '../../http.js';
import type { Command, ServedThread } from '../../protocol.js';
import { answerWait, type Caller, findRunOfWait } from '../caller.js';
import { RunEntries } from '../thread-tail.js';
import { type FoundMessage, MAX_TEXT_BYTES, type NewMessage } from '../user-threads.js';
import { rootIdIn } from './pieces.js';

/** A body may be this many times `maxUploadBytes`, since these clients post their whole history with its files. */
const BODY_PER_UPLOAD = 10;

export function readChatBody({ request, settings }: Caller): Promise<unknown> {
  return readJson(request, 'A request with its history', settings.maxUploadBytes * BODY_PER_UPLOAD);
}

/** Reads a thread. A chat that has no message yet is returned as an empty thread, not as a 404. */
export function readThread({ threads }: Caller, id: string): Promise<ServedThread> {
  return threads.read(id).catch((thrown: unknown) => {
    if (thrown instanceof Refusal && thrown.status === 404) return { id, messages: [], waits: [] };
    throw thrown;
  });
}

/**
 * Finds the run that a page should follow after a reload: the latest if it hasn't ended, or else an earlier one that is
 * at work again.
 */
export async function findRunToFollow({ threads, settings }: Caller, id: string): Promise<RunSummary | undefined> {
  const latest = await threads.findLatestRun(id);
  if (!latest || !isEnded(latest.status)) return latest;
  return (await settings.runs.store.list({ thread: latest.thread, status: 'running', limit: 1 }))[0];
}

/** All the stored parts of a run, exposed or not. */
export async function readParts({ settings }: Caller, { id, thread = '' }: RunSummary): Promise<MessagePart[]> {
  return foldParts(await new RunEntries(settings.runs.store, thread, id).read()).map(({ part }) => part);
}

/**
 * Looks up a user message by the client's id for it. `known` is its latest stored version, and `id` is the id under
 * which to send a new version.
 */
export async function findMessage(
  { threads }: Caller,
  threadId: string,
  messageId: string,
): Promise<{ id: string; known?: FoundMessage }> {
  const known = await threads.find(threadId, messageId);
  if (known?.id !== messageId) return { id: messageId, known };
  // A page that loaded its history keeps the thread's id for a message, however often it has edited that since.
  const id = `${messageId}:edited`;
  return { id, known: (await threads.find(threadId, id)) ?? known };
}

export function sendMessage({ threads, settings }: Caller, threadId: string, message: NewMessage): Promise<string> {
  const { text, files = [] } = message;
  if (files.reduce((bytes, { size }) => bytes + size, countBytes(text)) > settings.maxUploadBytes)
    throw tooLarge('A message with files', settings.maxUploadBytes);
  return threads.send(threadId, message);
}

/** Returns the id of each client tool's wait among these, by the id of the call's card. */
export async function findClientCalls(caller: Caller, waits: readonly RunWait[]): Promise<Map<string, string>> {
  const open = waits.flatMap(({ kind, waitId }) => (kind === 'client' ? waitId : []));
  const calls = new Map<string, string>();
  for (const runId of new Set(open.map(rootIdIn)))
    for (const part of await readParts(caller, await caller.runs.readOwnedRun(runId)))
      if (part.type === 'action' && part.client && open.includes(part.client.id)) calls.set(part.id, part.client.id);
  return calls;
}

/** Builds a checked `respond` command. One with an `id` applies only once, even if it is sent again to another wait. */
export function toResponse(waitId: string, response: unknown, id?: string): Command & { type: 'respond' } {
  if (countBytes(JSON.stringify(response) ?? '') > MAX_TEXT_BYTES) throw tooLarge('A response', MAX_TEXT_BYTES);
  return { ...parseCommand({ type: 'respond', waitId, response }), id } as Command & { type: 'respond' };
}

export async function respond(caller: Caller, threadId: string, waitId: string, response: unknown): Promise<void> {
  await answerWait(caller, await findRunOfWait(caller, threadId, waitId), toResponse(waitId, response));
}

/**
 * Ignores the refusal of a response that was only found in the posted history. Its wait stays open, and the rest of the
 * request goes on.
 */
export function ignoreRefusal(thrown: unknown): void {
  if (!(thrown instanceof Refusal)) throw thrown;
}
