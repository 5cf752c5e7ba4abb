import type { Attachment, LoopCtx } from 'loopchart';
import { type Line, readLines, textAttachment } from '../shared/text.js';

// biome-ignore lint/suspicious/noControlCharactersInRegex: a colour code starts with ESC
const COLOUR = /\x1b\[[\d;]{0,40}m/g;
export const EXCERPT_LENGTH = 300;

/** The first attachment, else the input itself. */
export function logOf({ attachments, input }: LoopCtx): Attachment {
  return attachments[0] ?? textAttachment('the input', input);
}

/** The log's lines as a terminal shows them. */
export async function* logLines(log: Attachment, signal?: AbortSignal): AsyncGenerator<Line[]> {
  for await (const batch of readLines(log, { signal })) {
    yield batch.map((line) => (line.text.includes('\x1b') ? { ...line, text: withoutColours(line.text) } : line));
  }
}

export function withoutColours(text: string): string {
  return text.replace(COLOUR, '');
}

/** A bounded, unchanged part of a line that includes the place `at`. */
export function excerpt(text: string, at = 0, length = EXCERPT_LENGTH): string {
  const start = Math.max(0, Math.min(at - Math.floor(length / 3), text.length - length));
  // Half of a surrogate pair is not text, and some servers refuse it.
  return text.slice(start, start + length).replace(/^[\udc00-\udfff]|[\ud800-\udbff]$/g, '');
}
