import type { Piece } from './text-buffer.js';

/** A reader that pauses (yields) whenever it has used up the text so far, and so never sees where chunks end. */
export type Reading<T> = Generator<void, T, void>;

/** A position in text that is still arriving. Every pattern given to it must be sticky. */
export class Cursor {
  /**
   * The text that the reader has found to show. `drive` hands it out, so that no listener is called from inside the
   * reader.
   */
  readonly pieces: Piece[] = [];
  /** Is called whenever the reader pauses, so that it can report what it has read. */
  onPause: (() => void) | undefined;
  private text = '';
  private at = 0;
  private ended = false;
  private markAt: number | undefined;
  /** Marked text from earlier chunks. It is joined to `text` only on a rewind, which keeps reading linear. */
  private marked = '';

  append(chunk: string): void {
    if (this.markAt !== undefined) {
      this.marked += this.text.slice(this.markAt, this.at);
      this.markAt = 0;
    }
    this.text = this.text.slice(this.at) + chunk;
    this.at = 0;
  }

  end(): void {
    this.ended = true;
  }

  skip(count = 1): void {
    this.at += count;
  }

  /**
   * Consumes the characters that match, and returns the next one without consuming it. Returns `''` at the end of the
   * text.
   */
  *readWhile(run: RegExp, sink?: (text: string) => void): Reading<string> {
    for (;;) {
      const from = this.at;
      this.at = this.matchEnd(run);
      if (this.at > from) sink?.(this.text.slice(from, this.at));
      if (this.at < this.text.length || this.ended) return this.text.charAt(this.at);
      yield;
    }
  }

  /**
   * Returns the match at the cursor without consuming it, once more text can't lengthen it. The pattern must match a
   * bounded length.
   */
  *peek(token: RegExp): Reading<string> {
    while (this.matchEnd(token) === this.text.length && !this.ended) yield;
    return this.text.slice(this.at, this.matchEnd(token));
  }

  /** Whether the whole text ends after this many more characters. */
  endsAfter(count: number): boolean {
    return this.ended && this.at + count === this.text.length;
  }

  mark(): void {
    this.markAt = this.at;
    this.marked = '';
  }

  unmark(): void {
    this.markAt = undefined;
    this.marked = '';
  }

  /** Goes back to the mark, if there is one. */
  rewind(): void {
    this.at = this.markAt ?? this.at;
    if (this.marked) {
      this.text = this.marked + this.text.slice(this.at);
      this.at = 0;
    }
    this.unmark();
  }

  private matchEnd(pattern: RegExp): number {
    pattern.lastIndex = this.at;
    return pattern.test(this.text) ? pattern.lastIndex : this.at;
  }
}

export interface StreamingParser<T> {
  push(text: string): Piece[];
  end(): { result: T; pieces: Piece[] };
}

/**
 * Runs a reader over text that is pushed in chunks, and ignores any that comes after the reader has returned. Declare
 * the reader's generator function only once: one that is declared for each reply has a prototype of its own, which
 * slows every reader down.
 */
export function drive<T>(read: (cursor: Cursor) => Reading<T>): StreamingParser<T> {
  const cursor = new Cursor();
  const reading = read(cursor);
  // The reader starts with the first chunk, so that a reply that hasn't begun holds next to nothing in memory.
  let step: IteratorResult<void, T> | undefined;
  return {
    push(text: string): Piece[] {
      if (step?.done) return [];
      cursor.append(text);
      step = reading.next();
      cursor.onPause?.();
      return cursor.pieces.splice(0);
    },
    end(): { result: T; pieces: Piece[] } {
      cursor.end();
      while (!step?.done) step = reading.next();
      return { result: step.value, pieces: cursor.pieces.splice(0) };
    },
  };
}

export function parseWhole<Result>(parser: StreamingParser<Result>, text: string): Result {
  parser.push(text);
  return parser.end().result;
}
