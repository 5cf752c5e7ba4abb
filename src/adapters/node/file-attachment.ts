import { randomUUID } from 'node:crypto';
import { accessSync, closeSync, constants, createReadStream, openSync, readSync, statSync } from 'node:fs';
import { type FileHandle, open, unlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, join, resolve } from 'node:path';
import { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import type { Attachment } from '../../define/context.js';
import { guessMediaType, SIGNATURE_BYTES, sniffMediaType } from '../../define/media-type.js';

/** An attachment whose bytes are in a temporary file. */
export interface SpooledAttachment extends Attachment {
  /** Frees the temporary file now, rather than when the process ends. The attachment can't be read afterwards. */
  close(): Promise<void>;
}

const CHUNK_BYTES = 65_536;

/**
 * Makes an attachment of the file at this path. A picture or a PDF gets its `mediaType`. Throws at once if the file
 * can't be read, or if it is a folder or a pipe.
 *
 * A resumed run opens the file again by its path, and refuses it if it has changed.
 *
 * @example
 * ```ts
 * import type { AnyLoop, Runtime } from 'loopchart';
 * import { fileAttachment } from 'loopchart/node';
 *
 * declare const runtime: Runtime;
 * declare const critic: AnyLoop;
 *
 * const run = runtime.run(critic, 'Review this design.', { attachments: [fileAttachment('design.png')] });
 * ```
 */
export function fileAttachment(path: string): Attachment {
  if (!isRegularFile(path)) {
    throw new Error(`${path} is a pipe or a device, which can be read only once. Use openAttachment for it.`);
  }
  const ref = resolve(path);
  const descriptor = openSync(ref, 'r');
  let type: Pick<Attachment, 'mediaType'>;
  try {
    type = detectType(descriptor, ref);
  } finally {
    closeSync(descriptor);
  }
  return {
    name: basename(ref),
    ref,
    ...type,
    open: () =>
      streamFile(
        () => open(ref).catch((cause) => Promise.reject(unreadable(path, cause))),
        (file) => file.close(),
      ),
  };
}

/**
 * Makes an attachment of a path from a command line: a file, a pipe such as `<(journalctl)`, or `-` for standard input.
 * A pipe is first copied to a temporary file, and `signal` aborts that copy.
 */
export async function openAttachment(path: string, options: { signal?: AbortSignal } = {}): Promise<Attachment> {
  if (path === '-' || path === '/dev/stdin') return spoolAttachment('stdin', process.stdin, options);
  return isRegularFile(path) ? fileAttachment(path) : spoolAttachment(basename(path), createReadStream(path), options);
}

/**
 * Makes an attachment of a stream that can be read only once. It copies the stream to a temporary file, so that a loop
 * can open it many times. `signal` aborts the copy.
 */
export async function spoolAttachment(
  name: string,
  source: NodeJS.ReadableStream | AsyncIterable<Uint8Array | string>,
  { signal }: { signal?: AbortSignal } = {},
): Promise<SpooledAttachment> {
  const path = join(tmpdir(), `loopchart-${randomUUID()}`);
  const file = await open(path, 'wx+', 0o600);
  try {
    // The file is unlinked at once and stays readable while it is open, so even a killed process leaves no data behind.
    await unlink(path);
    const copy = new Writable({ write: (chunk, _, done) => void file.appendFile(chunk).then(() => done(), done) });
    await pipeline(source, copy, { signal });
  } catch (error) {
    await file.close();
    throw error;
  }
  const buffer = { file };
  abandoned.register(buffer, file);
  return {
    name,
    ...detectType(file.fd, name),
    open: () => streamFile(async () => buffer.file),
    close: () => file.close(),
  };
}

// Node raises an error if an open handle is garbage collected. So a handle is closed here once its attachment is gone.
const abandoned = new FinalizationRegistry<FileHandle>((file) => void file.close().catch(() => {}));

/** Reads only on demand, and by position, so that several streams can share one handle. */
function streamFile(
  acquire: () => Promise<FileHandle>,
  release?: (file: FileHandle) => Promise<void>,
): ReadableStream<Uint8Array> {
  let opening: Promise<FileHandle> | undefined;
  let position = 0;
  const finish = async (): Promise<void> => opening?.then(release, () => {}).then(() => {});
  const pull = async (controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> => {
    try {
      opening ??= acquire();
      const { buffer, bytesRead } = await (await opening).read(new Uint8Array(CHUNK_BYTES), 0, CHUNK_BYTES, position);
      position += bytesRead;
      if (bytesRead > 0) return controller.enqueue(buffer.subarray(0, bytesRead));
    } catch (error) {
      await finish();
      throw error;
    }
    await finish();
    controller.close();
  };
  return new ReadableStream({ pull, cancel: finish }, { highWaterMark: 0 });
}

function detectType(descriptor: number, name: string): Pick<Attachment, 'mediaType'> {
  const head = new Uint8Array(SIGNATURE_BYTES);
  readSync(descriptor, head, { position: 0 });
  const mediaType = sniffMediaType(head) ?? guessMediaType(name);
  return mediaType ? { mediaType } : {};
}

function isRegularFile(path: string): boolean {
  try {
    accessSync(path, constants.R_OK);
  } catch (cause) {
    throw unreadable(path, cause as NodeJS.ErrnoException);
  }
  // `bigint` avoids a fault in Node: after a plain stat of a pipe, it stops following symlinks when it resolves
  // modules.
  const stats = statSync(path, { bigint: true });
  if (stats.isDirectory()) throw new Error(`${path} is a folder. Name a file in it.`);
  return stats.isFile();
}

function unreadable(path: string, cause: NodeJS.ErrnoException): Error {
  const reasons: Record<string, string> = {
    ENOENT: 'no such file',
    ENOTDIR: 'no such file',
    EACCES: 'permission denied',
  };
  return new Error(`Cannot read ${path}: ${reasons[cause.code ?? ''] ?? cause.message}.`, { cause });
}
