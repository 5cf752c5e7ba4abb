// A run keeps an attachment's name, path and hash. Only a thread keeps an upload's bytes.
import type { AttachmentRecord } from '../../../machines/loop/context.js';
import type { Attachment } from '../../define/context.js';
import { withoutUndefined } from '../../define/json/copy.js';
import { toFailure } from '../../define/json/failure.js';
import { hashAttachment } from '../../states/start.js';
import { reopen } from '../../states/thread/enter.js';
import type { Store } from '../../store/store.js';
import { MismatchError } from './compatible.js';

/** How the error for an attachment that can't be opened begins. */
export const NOT_AT_HAND = 'The run needs its attachment';

/** What is known of an attachment before the run's first stage has read it. */
export function toUnreadRecord({ name, ref, mediaType }: Attachment): AttachmentRecord {
  return withoutUndefined({ name, ref, mediaType, sha256: '' });
}

/**
 * Opens the attachments that a run started with: those that are given again, or else the files at the stored paths, or
 * a thread's uploads. Throws if one is gone or has changed.
 */
export async function reattach(
  records: readonly AttachmentRecord[],
  given: readonly Attachment[] | undefined,
  store?: Store,
): Promise<Attachment[]> {
  const unused = [...(given ?? [])];
  const attachments: Attachment[] = [];
  for (const record of records) {
    const index = unused.findIndex(({ name }) => name === record.name);
    const { attachment, sha256 } = await read(record, index >= 0 ? unused.splice(index, 1)[0] : undefined, store);
    if (record.sha256 !== '' && sha256 !== record.sha256)
      throw new MismatchError(`The attachment "${record.name}" has changed since the run started.`);
    const { name, mediaType } = record;
    attachments.push({ name, mediaType, ref: attachment.ref, open: () => attachment.open() });
  }
  return attachments;
}

/**
 * Works as `reattach` does, for work that may never open the files. If one is gone or has changed, only opening an
 * attachment throws.
 */
export function reattachOrDefer(
  records: readonly AttachmentRecord[],
  given: readonly Attachment[] | undefined,
  store?: Store,
): Promise<Attachment[]> {
  return reattach(records, given, store).catch((thrown: unknown) => {
    const open = (): never => {
      throw thrown;
    };
    return records.map(({ name, ref, mediaType }) => ({ name, ref, mediaType, open }));
  });
}

async function read(
  record: AttachmentRecord,
  given: Attachment | undefined,
  store: Store | undefined,
): Promise<{ attachment: Attachment; sha256: string }> {
  try {
    const attachment = given ?? (await reopen(record, store));
    if (!attachment) throw new Error('it is not a file');
    return { attachment, sha256: (await hashAttachment(attachment)).sha256 };
  } catch (thrown) {
    throw new MismatchError(
      `${NOT_AT_HAND} "${record.name}", which can't be opened (${toFailure(thrown).message}). Give it again in "attachments".`,
    );
  }
}
