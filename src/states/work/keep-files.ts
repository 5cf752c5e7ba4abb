// How attachments and an op's files enter a run's history.

import { platform } from '#platform';
import type { FileRef } from '../../../machines/files.js';
import { fromBase64, toBase64 } from '../../define/base64.js';
import type { Attachment } from '../../define/context.js';
import { withoutUndefined } from '../../define/json/copy.js';
import { toFailure } from '../../define/json/failure.js';
import { isPictureOrPdf, normalizeMediaType, sniffMediaType } from '../../define/media-type.js';
import type { ModelFile } from '../../define/model.js';
import { clip } from '../../model/prompt/text.js';
import type { StageEnv } from './env.js';

/** As base64, this is about the most that providers take in one request. */
export const MAX_FILE_BYTES = 20 * 2 ** 20;
const TOO_LARGE = 'it is larger than 20 MiB';
export const MAX_NAME_CHARS = 200;

export function hashBytes(bytes: Uint8Array): Promise<string> {
  return platform.sha256(bytes as Uint8Array<ArrayBuffer>);
}

/**
 * Stores a file from an op, and returns its reference. The step's work is done by now, so an unusable file is marked as
 * withheld instead of failing the step.
 */
export async function keepFile(file: ModelFile, { resources: { blobs } }: StageEnv): Promise<FileRef> {
  const named = { name: clip(file.name, MAX_NAME_CHARS), mediaType: normalizeMediaType(file.mediaType), sha256: '' };
  if (file.base64.length * 0.75 > MAX_FILE_BYTES + 2) return { ...named, withheld: TOO_LARGE };
  let bytes: Uint8Array;
  try {
    bytes = fromBase64(file.base64.replace(/^data:[^,]*;base64,/, ''));
  } catch {
    return { ...named, withheld: 'its data is not base64' };
  }
  const kept = await identifyFile(named, bytes);
  if (kept.withheld) return kept;
  blobs?.keep?.(kept.sha256, bytes);
  return blobs?.keep ? kept : { ...kept, base64: toBase64(bytes) };
}

/** The pictures and PDFs among the run's attachments. */
export async function readAttachedFiles({ resources, loop, screen, lineage, io }: StageEnv): Promise<FileRef[]> {
  // The nearest loop that sets `showAttachments` or `redact` decides, so a parent's `redact` covers its children too.
  const { showAttachments, redact } =
    lineage.findLast(({ config }) => config.showAttachments !== undefined || config.redact)?.config ?? {};
  // A child can't overrule an ancestor that has `showAttachments: false`.
  const isShown = (showAttachments ?? !redact) && !lineage.some(({ config }) => config.showAttachments === false);
  const files: FileRef[] = [];
  for (const attachment of resources.attachments) {
    const mediaType = normalizeMediaType(attachment.mediaType ?? '');
    if (!isPictureOrPdf(mediaType)) continue;
    const name = clip(screen.redact(attachment.name), MAX_NAME_CHARS);
    const named = { name, mediaType, sha256: '', attachment: withoutUndefined({ path: attachment.ref }) };
    try {
      if (!isShown) throw new Error(`"showAttachments" is off in the loop "${loop.name}"`);
      files.push(await identifyFile(named, await readAttachmentBytes(attachment)));
    } catch (thrown) {
      files.push({ ...named, withheld: toFailure(thrown).message });
    }
  }
  // Only the first loop that shows them despite its `redact` warns, so that its children don't repeat the warning.
  const isTold = lineage.slice(0, -1).some(({ config }) => config.showAttachments && config.redact);
  const isMasking = lineage.some(({ config }) => config.redact);
  for (const { name, withheld } of isMasking && !isTold ? files : [])
    if (!withheld) io.emit({ type: 'warning', message: unmaskedNotice(name) });
  return files;
}

/** What a user is told of a picture or a PDF that a loop shows although it has a `redact`. */
export function unmaskedNotice(name: string): string {
  return `The model is shown "${name}" as it is: secrets in a picture or a PDF can't be masked.`;
}

/**
 * Adds a file's hash, and corrects its media type from its bytes. Providers refuse a file of the wrong type, as many a
 * ".jpg" is.
 */
async function identifyFile(named: FileRef, bytes: Uint8Array): Promise<FileRef> {
  if (bytes.length === 0) return { ...named, withheld: 'it is empty' };
  return { ...named, mediaType: sniffMediaType(bytes) ?? named.mediaType, sha256: await hashBytes(bytes) };
}

export async function readAttachmentBytes(attachment: Attachment): Promise<Uint8Array> {
  let size = 0;
  const bounded = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, controller) {
      size += chunk.length;
      if (size > MAX_FILE_BYTES) throw new RangeError(TOO_LARGE);
      controller.enqueue(chunk);
    },
  });
  return new Uint8Array(await new Response(attachment.open().pipeThrough(bounded)).arrayBuffer());
}
