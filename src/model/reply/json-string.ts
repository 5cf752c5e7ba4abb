import type { Cursor, Reading } from './cursor.js';
import { type Place, TextBuffer } from './text-buffer.js';

export interface JsonString {
  readonly text: string;
  /** False if the text ended, or `run` stopped, before the closing quote. */
  readonly closed: boolean;
  /** Set if the string has a backslash that starts no escape, as in `\d`. That backslash is kept. */
  readonly hasStrayBackslash: boolean;
  /**
   * Set if the string has an escape, such as `\n`, that a writer who doesn't escape backslashes may have meant as two
   * characters.
   */
  readonly hasLookalike: boolean;
}

const ESCAPE = /\\(?:u[\da-fA-F]{0,4}|x[\da-fA-F]{0,2}|.)?/sy;
const LOOKALIKES: Readonly<Record<string, string>> = {
  '\\b': '\b',
  '\\f': '\f',
  '\\n': '\n',
  '\\r': '\r',
  '\\t': '\t',
  '\\/': '/',
  '\\\\': '\\',
  "\\'": "'",
};

const fromHex = (sequence: string): string => String.fromCharCode(Number.parseInt(sequence.slice(2), 16));

/** Reads a string from its opening quote. `run` matches the characters that stand for themselves. */
export function* readString(cursor: Cursor, quote: string, run: RegExp, place?: Place): Reading<JsonString> {
  const buffer = new TextBuffer(cursor.pieces, place);
  let hasStrayBackslash = false;
  let hasLookalike = false;
  cursor.skip();
  // If the quote was only prose, the real object may start inside this string.
  cursor.mark();
  cursor.onPause = place && ((): void => buffer.flush());

  let next = yield* cursor.readWhile(run, buffer.add);
  while (next === '\\') {
    const sequence = yield* cursor.peek(ESCAPE);
    cursor.skip(sequence.length);
    const isPythonByte = quote === "'" && sequence[1] === 'x' && sequence.length === 4;
    const lookalike = isPythonByte ? fromHex(sequence) : LOOKALIKES[sequence];
    if (sequence[1] === quote || sequence[1] === '"') buffer.add(sequence.slice(1));
    else if (sequence.length === 6) buffer.add(fromHex(sequence));
    else {
      buffer.add(lookalike ?? sequence);
      if (lookalike) hasLookalike = true;
      else hasStrayBackslash = true;
    }
    next = yield* cursor.readWhile(run, buffer.add);
  }

  cursor.onPause = undefined;
  const closed = next === quote;
  if (closed) cursor.skip();
  else buffer.flush();
  return { text: closed ? buffer.close() : buffer.abandon(), closed, hasStrayBackslash, hasLookalike };
}
