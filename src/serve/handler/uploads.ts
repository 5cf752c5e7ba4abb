// Turns a message's files into its run's attachments.
import { platform } from '#platform';
import type { Attachment } from '../../define/context.js';
import { guessMediaType, isText, normalizeMediaType, sniffMediaType } from '../../define/media-type.js';
import type { Store } from '../../store/store.js';
import { MAX_UPLOAD_BYTES, openUpload } from '../../store/thread/arrival.js';

const HEAD_BYTES = 4_096;
const TEXT_TYPES = new Map([
  ['csv', 'text/csv'],
  ['tsv', 'text/tab-separated-values'],
  ['md', 'text/markdown'],
  ['txt', 'text/plain'],
  ['json', 'application/json'],
]);

/**
 * An uploaded file. Call `forget` once the message is stored: it drops the bytes from memory, and the attachment then
 * reads them from the store.
 */
export type Upload = { readonly attachment: Attachment; forget(): void };

export async function readUpload(file: File, store: Store): Promise<Upload> {
  const mediaType = await detectMediaType(file);
  const record = {
    name: file.name || 'file',
    sha256: await platform.sha256(file.stream()),
    ...(mediaType && { mediaType }),
  };
  return createUpload(file, record, store);
}

/**
 * Detects a file's type from its bytes and its name. The declared type is unreliable: Windows calls a CSV an Excel
 * file, and many clients give no type at all.
 */
async function detectMediaType(file: File): Promise<string> {
  const head = new Uint8Array(await file.slice(0, HEAD_BYTES).arrayBuffer());
  const pictureOrPdf = sniffMediaType(head) ?? guessMediaType(file.name);
  const declared = normalizeMediaType(file.type);
  if (pictureOrPdf || isText(declared)) return pictureOrPdf ?? file.type;
  const byName = TEXT_TYPES.get(/\.(\w+)$/.exec(file.name)?.[1]?.toLowerCase() ?? '');
  const isUntyped = declared === '' || declared === 'application/octet-stream';
  return byName ?? (isUntyped && looksLikeText(head) ? 'text/plain' : file.type);
}

function looksLikeText(head: Uint8Array): boolean {
  // It is decoded as a stream, so that a character which is cut in two at the end isn't taken for an error.
  const text = new TextDecoder().decode(head, { stream: true });
  return text !== '' && !text.includes('\uFFFD') && head.every((byte) => byte >= 0x09);
}

/** This is a separate function so that its closures hold the file in only one variable, which `forget` can clear. */
function createUpload(file: File | undefined, record: Parameters<typeof openUpload>[0], store: Store): Upload {
  const { sha256: _sha256, ...named } = record;
  return {
    attachment: { ...named, open: () => file?.stream() ?? openUpload(record, store) },
    forget() {
      if (file && file.size <= MAX_UPLOAD_BYTES) file = undefined;
    },
  };
}
