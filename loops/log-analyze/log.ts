import { type Attachment, type LoopCtx, MASK, maskSecrets } from 'loopchart';
import { type Line, readLines, textAttachment } from '../shared/text.js';

// biome-ignore lint/suspicious/noControlCharactersInRegex: a colour code starts with ESC
const COLOUR = /\x1b\[[\d;]{0,40}m/g;
export const EXCERPT_LENGTH = 300;

/** `openedBy` is the mark of the message that the review began with. */
type Context = LoopCtx<{ readonly openedBy: string | null }>;

/** Tells a message from the others of its thread, which keeps them masked. */
export function markOf(input: string): string {
  return `${maskSecrets(input.slice(0, 2000)).replace(MASK, '').slice(0, 200)} ${input.split('\n').length}`;
}

/** The attachments, each under a name of its own, else the message in which the log was pasted. */
export function logsOf({ attachments, input, conversation, vars }: Context): Attachment[] {
  if (attachments.length === 0) {
    const isEarlier = vars.openedBy !== null && vars.openedBy !== markOf(input);
    const earlier = isEarlier ? conversation.findLast((each) => markOf(each.input) === vars.openedBy) : undefined;
    return [textAttachment('the input', earlier?.input ?? input)];
  }
  return attachments.map((log, index) => {
    const isNameTaken = attachments.findIndex(({ name }) => name === log.name) < index;
    return isNameTaken ? { name: `${log.name} (${index + 1})`, open: () => log.open() } : log;
  });
}

/** The logs that a model means by `file`: all, if it names none. */
export function logsNamed(file: string | undefined, ctx: Context): Attachment[] {
  const logs = logsOf(ctx);
  const named = file && logs.length > 1 ? logs.filter(({ name }) => name === file) : logs;
  if (named.length > 0) return named;
  throw new Error(`There is no file ${file}. The files are: ${logs.map(({ name }) => name).join(', ')}.`);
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
  // The scan asks this of every record, and nearly all are short and end plainly.
  if (text.length <= length && text.charCodeAt(0) < 0xd800 && text.charCodeAt(text.length - 1) < 0xd800) return text;
  const start = Math.max(0, Math.min(at - Math.floor(length / 3), text.length - length));
  // Half of a surrogate pair is not text, and some servers refuse it.
  return text.slice(start, start + length).replace(/^[\udc00-\udfff]|[\ud800-\udbff]$/g, '');
}

/** A slice keeps its whole parent string alive, so text that outlives its chunk of the log is copied. */
export function detached(text: string): string {
  // V8 copies a slice this short by itself.
  return text.length < 13 ? text : ` ${text}`.slice(1);
}
