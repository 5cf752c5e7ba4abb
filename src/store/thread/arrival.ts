// What joins a thread with a run's message: its files, and the withdrawal of the message that it replaces.
import { platform } from '#platform';
import type { AttachmentRecord } from '../../../machines/loop/context.js';
import type { EntryOf, NewEntry, ThreadEntry } from '../../../machines/thread.js';
import type { Attachment } from '../../define/context.js';
import type { Additions, Store } from '../store.js';
import type { ThreadStore } from './view.js';
import { buildWithdrawal, createWithdrawalTest, EditError } from './withdrawal.js';

/** The largest upload that a thread keeps. A larger one is available only to the run of its own message. */
export const MAX_UPLOAD_BYTES = 64 * 2 ** 20;
const PAGE_ENTRIES = 200;

type Message = Extract<NewEntry, { kind: 'message' }>;

export interface Arrival {
  readonly store: ThreadStore;
  readonly thread: string;
  readonly attachments: readonly Attachment[];
  readonly replace?: string;
}

/**
 * Builds what is committed with a new message: its entry, its uploads and, for an edit, the withdrawal. Throws an
 * `EditError` if `replace` names no message that still stands.
 */
export async function buildArrival(message: Message, arrival: Arrival): Promise<Additions> {
  const { store, thread, replace } = arrival;
  const found = replace === undefined ? undefined : await findMessage(store, thread, replace);
  const records: AttachmentRecord[] = [];
  const blobs: { hash: string; bytes: Uint8Array }[] = [];
  for (const { open, ...named } of arrival.attachments.map(copyAttachment)) {
    const upload = named.ref === undefined ? await readUpload(open) : undefined;
    const hash = upload ? await platform.sha256(upload.stream()) : '';
    if (upload) blobs.push({ hash, bytes: new Uint8Array(await upload.arrayBuffer()) });
    records.push({ ...named, sha256: hash });
  }
  // An edit with no files of its own keeps those of the message that it replaces.
  const attachments = records.length > 0 ? records : found?.message.attachments;
  const entries: NewEntry[] = [{ ...message, ...(attachments && { attachments }) }];
  if (found) {
    const isFirst = (await readFirstMessage(store, thread))?.position === found.message.position;
    entries.push({ ...buildWithdrawal(found.message, found.since, isFirst), runId: message.runId, at: message.at });
  }
  return { entries, blobs };
}

/** The bytes of an upload that a thread keeps. They are read from the store only now. */
export function openUpload(
  { name, sha256 }: AttachmentRecord,
  store: Pick<Store, 'readBlob'>,
): ReadableStream<Uint8Array> {
  return new ReadableStream({
    async pull(controller) {
      const bytes = await store.readBlob(sha256);
      if (!bytes) throw new Error(`The attachment "${name}" is no longer stored.`);
      controller.enqueue(bytes);
      controller.close();
    },
  });
}

function copyAttachment(attachment: Attachment): Attachment {
  const { name, ref, mediaType } = attachment;
  return { name, ...(ref !== undefined && { ref }), ...(mediaType && { mediaType }), open: () => attachment.open() };
}

/** Reads an upload. Returns undefined if it is too large or can't be read, and the run itself reports the latter. */
async function readUpload(open: Attachment['open']): Promise<Blob | undefined> {
  let size = 0;
  const bounded = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, controller) {
      size += chunk.length;
      if (size > MAX_UPLOAD_BYTES) controller.error();
      else controller.enqueue(chunk);
    },
  });
  try {
    return await new Response(open().pipeThrough(bounded)).blob();
  } catch {
    return undefined;
  }
}

/**
 * Finds the message that an edit replaces, and the entries since. It reads from the end, where that message most often
 * is.
 */
async function findMessage(
  store: ThreadStore,
  thread: string,
  id: string,
): Promise<{ message: EntryOf<'message'>; since: ThreadEntry[] }> {
  const later: ThreadEntry[] = [];
  for (;;) {
    const page = await store.readThread(thread, { to: later.at(-1)?.position, latestFirst: true, limit: PAGE_ENTRIES });
    for (const entry of page) {
      later.push(entry);
      if (entry.kind !== 'message' || entry.id !== id) continue;
      if (!createWithdrawalTest(later)(entry)) return { message: entry, since: later.reverse() };
      throw new EditError(
        `The thread "${thread}" has no user message "${id}" any more: an edit has withdrawn it.`,
        'withdrawn',
      );
    }
    if (page.length < PAGE_ENTRIES)
      throw new EditError(`The thread "${thread}" has no user message "${id}".`, 'no_such_message');
  }
}

/**
 * Reads the first message that hasn't been withdrawn. A withdrawal is stored right after the message that replaces the
 * others.
 */
export async function readFirstMessage(store: ThreadStore, thread: string): Promise<EntryOf<'message'> | undefined> {
  const withdrawals = (await store.readThread(thread, { kind: 'withdrawal' })) as EntryOf<'withdrawal'>[];
  const from = (withdrawals.findLast(({ all }) => all)?.position ?? 1) - 1;
  const [first] = await store.readThread(thread, { kind: 'message', from, limit: 1 });
  return first as EntryOf<'message'> | undefined;
}
