import type { Line } from '../../../shared/text.js';
import type { Field } from '../fields.js';

/** The text of one record, from `line` on, with its fields if it has any. */
export interface Frame {
  readonly line: number;
  readonly text: string;
  readonly fields?: readonly Field[];
}

export type Emit = (frame: Frame) => void;

/** Finds the records of one kind among a file's lines. */
export interface Framer {
  /** False leaves the line to the next framer. `added` is a piece's text without its overlap with the piece before. */
  take(line: Line, added: string): boolean;
  /** Gives up what it holds. */
  end(): void;
}

/** A record that is still open after this many characters is read as lines of text. */
export const MAX_RECORD_LENGTH = 1_000_000;

/** For what began like a record and wasn't one. */
export function emitAsText({ line, text }: Frame, emit: Emit): void {
  for (const [index, each] of text.split('\n').entries()) emit({ line: line + index, text: each });
}
