// What a request of either client may ask for: a message, or the reply to a wait.
import type { RunWait } from '../../../../machines/thread.js';
import { isEnded } from '../../../store/steps.js';
import type { RunSummary } from '../../../store/store.js';
import { keyedPartsOf, type MessagePart } from '../../../store/thread/parts.js';
import { commandOf } from '../../commands.js';
import { Refusal, readJson, tooLarge } from '../../http.js';
import type { Command, ServedThread } from '../../protocol.js';
import { answer, type Caller, runOfWait } from '../caller.js';
import { RunEntries } from '../thread-tail.js';
import { type FoundMessage, MAX_TEXT_BYTES, type NewMessage } from '../user-threads.js';
import { rootIdIn } from './pieces.js';

/** These clients post their whole history, with each earlier file. */
const BODY_PER_UPLOAD = 10;

export function readBody({ request, settings }: Caller): Promise<unknown> {
  return readJson(request, 'A request with its history', settings.maxUploadBytes * BODY_PER_UPLOAD);
}

/** A chat that has no message yet is an empty thread. */
export function readThread({ threads }: Caller, id: string): Promise<ServedThread> {
  return threads.read(id).catch((thrown: unknown) => {
    if (thrown instanceof Refusal && thrown.status === 404) return { id, messages: [], waits: [] };
    throw thrown;
  });
}

/** The run that a page follows after a reload: the latest, or else an earlier one that is at work again. */
export async function findUnended({ threads, settings }: Caller, id: string): Promise<RunSummary | undefined> {
  const latest = await threads.latestRun(id);
  if (!latest || !isEnded(latest.status)) return latest;
  return (await settings.runs.store.list({ thread: latest.thread, status: 'running', limit: 1 }))[0];
}

/** All the stored parts of a run, exposed or not. */
export async function readParts({ settings }: Caller, { id, thread = '' }: RunSummary): Promise<MessagePart[]> {
  return keyedPartsOf(await new RunEntries(settings.runs.store, thread, id).read()).map(({ part }) => part);
}

/** A user message of the client's. `known` is its latest edition, and `id` is the one under which to send the next. */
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
  if (new Blob([text, ...files]).size > settings.maxUploadBytes)
    throw tooLarge('A message with files', settings.maxUploadBytes);
  return threads.send(threadId, message);
}

/** Of these waits, those for a client tool, by the id of the call's card. */
export async function findClientCalls(caller: Caller, waits: readonly RunWait[]): Promise<Map<string, string>> {
  const open = waits.flatMap(({ kind, waitId }) => (kind === 'client' ? waitId : []));
  const calls = new Map<string, string>();
  for (const runId of new Set(open.map(rootIdIn)))
    for (const part of await readParts(caller, await caller.runs.ownedRun(runId)))
      if (part.type === 'action' && part.client && open.includes(part.client.id)) calls.set(part.id, part.client.id);
  return calls;
}

/** A command with an `id` applies once, whichever wait it is sent to. */
export function toResponse(waitId: string, response: unknown, id?: string): Command & { type: 'respond' } {
  if (new Blob([JSON.stringify(response) ?? '']).size > MAX_TEXT_BYTES) throw tooLarge('A response', MAX_TEXT_BYTES);
  return { ...commandOf({ type: 'respond', waitId, response }), id } as Command & { type: 'respond' };
}

export async function respond(caller: Caller, threadId: string, waitId: string, response: unknown): Promise<void> {
  await answer(caller, await runOfWait(caller, threadId, waitId), toResponse(waitId, response));
}

/** For a response that only rides along in the history. If that is refused, its wait stays open, and the request goes on. */
export function ignoreRefusal(thrown: unknown): void {
  if (!(thrown instanceof Refusal)) throw thrown;
}
