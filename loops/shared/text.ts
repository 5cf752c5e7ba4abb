import { getBOMEncoding, TextDecoder } from '@exodus/bytes/encoding-lite.js';
import type { Attachment } from 'loopchart';
import { peek, readBytes } from './bytes.js';

export interface Line {
  /** Counts from 1, as `grep -n` does. */
  readonly number: number;
  readonly text: string;
  /** Where `text` starts in the line: above 0 for the later pieces of a very long one. */
  readonly offset: number;
}

export interface ReadOptions {
  readonly signal?: AbortSignal;
}

export const MAX_PIECE_LENGTH = 16_384;
/** Pieces of a long line overlap, so that any phrase up to this long is whole in one of them. */
const PIECE_OVERLAP = 512;
const HEAD_BYTES = 8192;
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are the characters that text doesn't hold
const BINARY_CHARACTER = /[\x00\x02-\x06\x0e-\x1a]/g;

/** Text in memory, as an attachment. */
export function textAttachment(name: string, text: string): Attachment {
  return { name, open: () => new Blob([text]).stream() };
}

/** The whole text, or its first `maxLength` characters; the rest is never read. */
export async function readText(
  source: Attachment,
  { maxLength, signal }: ReadOptions & { readonly maxLength: number },
): Promise<{ text: string; truncated: boolean }> {
  let text = '';
  for await (const chunk of readChunks(source, signal)) {
    text += chunk;
    if (text.length > maxLength) return { text: text.slice(0, maxLength), truncated: true };
  }
  return { text, truncated: false };
}

/**
 * The lines, in batches, since a promise for each line would cost more than most work done on it.
 * A line longer than `MAX_PIECE_LENGTH` comes as several pieces with one number. Leaving the loop closes the source.
 */
export async function* readLines(source: Attachment, { signal }: ReadOptions = {}): AsyncGenerator<Line[]> {
  let lineBreak: RegExp | undefined;
  let batch: Line[] = [];
  let open = '';
  let number = 1;
  let offset = 0;

  const takeFullPieces = (text: string): string => {
    let rest = text;
    // The one to spare may be the CR of a CRLF.
    while (rest.length > MAX_PIECE_LENGTH + (rest.endsWith('\r') ? 1 : 0)) {
      batch.push({ number, text: rest.slice(0, MAX_PIECE_LENGTH), offset });
      rest = rest.slice(MAX_PIECE_LENGTH - PIECE_OVERLAP);
      offset += MAX_PIECE_LENGTH - PIECE_OVERLAP;
    }
    return rest;
  };

  for await (const chunk of readChunks(source, signal)) {
    // A lone CR ends a line only where there is no LF: elsewhere it is a progress bar, or a forged line.
    lineBreak ??= chunk.includes('\n') ? /\r?\n/ : /\r?\n|\r(?!$)/;
    const parts = (open + chunk).split(lineBreak);
    const last = parts.pop() ?? '';
    for (const part of parts) {
      const text = takeFullPieces(part);
      batch.push({ number: number++, text, offset });
      offset = 0;
    }
    open = takeFullPieces(last);
    yield batch;
    batch = [];
  }
  if (open !== '') yield [{ number, text: open.replace(/\r$/, ''), offset }];
}

/** The text, a piece at a time. */
export async function* readChunks(source: Attachment, signal: AbortSignal | undefined): AsyncGenerator<string> {
  const bytes = readBytes(source, signal);
  try {
    const head = await peek(bytes, HEAD_BYTES);
    const decoder = new TextDecoder(getBOMEncoding(head) ?? 'utf-8');
    const start = decoder.decode(head.subarray(0, HEAD_BYTES), { stream: true });
    if ((start.match(BINARY_CHARACTER)?.length ?? 0) > start.length / 50) {
      throw new Error(`${source.name} is a binary file. Give text (UTF-8, or UTF-16 with a BOM), plain or gzipped.`);
    }
    yield start;
    yield decoder.decode(head.subarray(HEAD_BYTES), { stream: true });
    for await (const chunk of bytes) yield decoder.decode(chunk, { stream: true });
    yield decoder.decode();
  } finally {
    await bytes.return();
  }
}
