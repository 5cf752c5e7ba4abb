// A run's text and attachments, from the command line and standard input.
import { once } from 'node:events';
import { createWriteStream, fstatSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { isatty } from 'node:tty';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import type { Attachment } from 'loopchart';
import { fileAttachment, openAttachment } from 'loopchart/node';
import { UsageError } from '../exit.js';
import { screen } from '../terminal/screen.js';

/** How long a socket may stay silent before a run that has its text starts without it. */
const PATIENCE_MS = 1_000;
const MAX_PIPED_TEXT_BYTES = 65_536;
const QUESTION = /^[^\n{[][^\n]{0,500}$/;

export interface Input {
  readonly text: string;
  readonly attachments: readonly Attachment[];
}

const note = (text: string): void => screen.line(screen.paint('dim', text));
const isStdin = (path: string): boolean => path === '-' || path === '/dev/stdin';

export async function readInput(text: string, files: readonly string[], loopName: string): Promise<Input> {
  const readers = [text, ...files].filter(isStdin).length;
  if (readers > 1) throw new UsageError('Standard input can be read only once, but "-" is given twice.');
  if (readers > 0 && isatty(0)) note('Reading standard input. Ctrl-D ends it.');
  const attachments: Attachment[] = [];
  for (const file of files) attachments.push(await open(file));
  if (isStdin(text)) return { text: legacyHookDecode(await buffer(process.stdin)).trim(), attachments };
  if (files.length > 0 || !(await isPiped(text === ''))) return { text, attachments };

  const piped = await open('-');
  const content = await shortTextOf(piped);
  if (content === '') return { text, attachments };
  if (text !== '') return { text, attachments: [piped] };
  // Shipped loops mask or digest an attachment before a model sees it. A user's own loop may look only at its text.
  const isShipped = (await import('loopchart/loops')).shippedLoops.some(({ name }) => name === loopName);
  if (content === undefined && !isShipped)
    note('Standard input is attached as a file. To make it the text, give "-" as the text.');
  return { text: content !== undefined && (!isShipped || QUESTION.test(content)) ? content : '', attachments: [piped] };
}

function open(path: string): Promise<Attachment> {
  return openAttachment(path).catch((cause: Error) => Promise.reject(new UsageError(cause.message, { cause })));
}

async function isPiped(isNeeded: boolean): Promise<boolean> {
  // After a plain stat of a pipe, Node stops following symlinks as it finds modules, which breaks pnpm's packages.
  const stats = fstatSync(0, { bigint: true });
  if (stats.isFile()) return true;
  if (!stats.isFIFO() && !stats.isSocket()) return false;
  // A shell joins commands with a FIFO. A socket is what a program gives its child, whether or not it means to write.
  const isAwaited = isNeeded || stats.isFIFO();
  const readable = once(process.stdin, 'readable').then(() => process.stdin.readableLength > 0);
  const silence = new Promise<'silent'>((resolve) => setTimeout(resolve, PATIENCE_MS, 'silent').unref());
  const first = await Promise.race([readable, silence]);
  if (first !== 'silent') return first;
  note(
    isAwaited
      ? 'Waiting for standard input.'
      : 'Standard input is silent, and is left out. To wait for it, use --file -',
  );
  if (!isAwaited)
    void readable.then(
      (hasData) => hasData && cancelForLateInput(),
      () => {},
    );
  return isAwaited && readable;
}

/** An answer that was made without the data must not pass for a success. */
function cancelForLateInput(): void {
  screen.line('Standard input came after the run had begun without it. Run it again with --file -');
  process.kill(process.pid, 'SIGTERM');
}

async function shortTextOf(attachment: Attachment): Promise<string | undefined> {
  const chunks: Uint8Array[] = [];
  for await (const chunk of bytesOf(attachment)) {
    chunks.push(chunk);
    if (chunks.reduce((sum, { length }) => sum + length, 0) > MAX_PIPED_TEXT_BYTES) return undefined;
  }
  const text = legacyHookDecode(Buffer.concat(chunks));
  return /[\0\ufffd]/.test(text) ? undefined : text.trim();
}

function bytesOf(attachment: Attachment): AsyncIterable<Uint8Array> {
  return attachment.open() as unknown as AsyncIterable<Uint8Array>;
}

/** A pipe can't be read again, so a run that may be resumed gets a copy in `folder`. */
export function lasting(attachments: readonly Attachment[], folder: string): Promise<Attachment[]> {
  return Promise.all(
    attachments.map(async (attachment, index) => {
      if (attachment.ref) return attachment;
      const path = join(folder, String(index + 1));
      await mkdir(folder, { recursive: true, mode: 0o700 });
      await pipeline(bytesOf(attachment), createWriteStream(path, { mode: 0o600 }));
      return { ...fileAttachment(path), name: attachment.name };
    }),
  );
}
