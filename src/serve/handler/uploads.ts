// A message's files, as its run's attachments.
import { platform } from '#platform';
import type { Attachment } from '../../define/context.js';
import { mediaTypeOfBytes, mediaTypeOfName, SIGNATURE_BYTES } from '../../define/media-type.js';
import type { Store } from '../../store/store.js';
import { MAX_UPLOAD_BYTES, openUpload } from '../../store/thread/arrival.js';

/** `forget` drops the bytes from memory. Call it once the message is stored, and the attachment reads them from there. */
export type Upload = { readonly attachment: Attachment; forget(): void };

export async function readUpload(file: File, store: Store): Promise<Upload> {
  // Clients other than browsers call every file `application/octet-stream`.
  const head = new Uint8Array(await file.slice(0, SIGNATURE_BYTES).arrayBuffer());
  const mediaType = mediaTypeOfBytes(head) ?? mediaTypeOfName(file.name) ?? file.type;
  const record = {
    name: file.name || 'file',
    sha256: await platform.sha256(file.stream()),
    ...(mediaType && { mediaType }),
  };
  return uploadOf(file, record, store);
}

/** Apart, so that its functions hold the file in one variable only. */
function uploadOf(file: File | undefined, record: Parameters<typeof openUpload>[0], store: Store): Upload {
  const { sha256: _sha256, ...named } = record;
  return {
    attachment: { ...named, open: () => file?.stream() ?? openUpload(record, store) },
    forget() {
      if (file && file.size <= MAX_UPLOAD_BYTES) file = undefined;
    },
  };
}
