import { platform } from '#platform';
import type { AttachmentRecord } from '../../../machines/loop/context.js';
import type { Attachment } from '../../define/context.js';
import { toFailure } from '../../define/json/failure.js';
import type { Store } from '../../store/store.js';
import { MAX_UPLOAD_BYTES } from '../../store/thread/arrival.js';
import type { ThreadLink } from '../../store/thread/thread-link.js';
import type { StageEnv } from '../work/env.js';
import { summarizeThread } from './summarize.js';

/**
 * Reads the root's thread, summarises it if it is full, and inherits its files. Returns false if the message was
 * withdrawn while it queued. A file that can no longer be opened is left out, and named in a `warning` event.
 */
export async function enterThread(thread: ThreadLink, env: StageEnv): Promise<boolean> {
  const { resources, io } = env;
  await thread.open();
  if (thread.view.isRunWithdrawn) return false;
  const summary = await summarizeThread(env.screen.conversation ?? thread.view, env);
  io.signal.throwIfAborted();
  if (summary) await thread.keep(summary);
  if (resources.attachments.length > 0) return true;

  const inherited: Attachment[] = [];
  for (const record of thread.view.attachments) {
    try {
      const attachment = await reopen(record, thread.store);
      if (!attachment)
        throw new Error(`an upload is kept only if it can be read, up to ${MAX_UPLOAD_BYTES / 2 ** 20} MB`);
      inherited.push(attachment);
    } catch (thrown) {
      const message = `"${record.name}", from an earlier message, is left out: ${toFailure(thrown).message}`;
      io.emit({ type: 'warning', message });
    }
  }
  resources.attachments = inherited;
  return true;
}

/**
 * Opens an attachment by its path, or an upload from the store. Throws if the file is gone, and returns undefined for
 * an upload that isn't stored.
 */
export async function reopen(
  { sha256, ...named }: AttachmentRecord,
  store: Pick<Store, 'readBlob'> | undefined,
): Promise<Attachment | undefined> {
  if (named.ref !== undefined) {
    const file = platform.reopen(named.ref);
    return file && { ...named, open: () => file.open() };
  }
  const bytes = await store?.readBlob(sha256);
  const upload = bytes && new Blob([bytes as Uint8Array<ArrayBuffer>]);
  return upload && { ...named, open: () => upload.stream() };
}
