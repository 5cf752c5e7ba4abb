/** Where a text stands in a reply: a string field of an action, a tagged block, or plain text. */
export type Place =
  /** `action` is undefined while "@action" hasn't been read yet. */
  { readonly action: string | undefined; readonly key: string } | { readonly tag: string } | 'plain';

/** New text to show, or `reset` if all the text so far turned out not to be the reply. */
export type Piece = { readonly source: TextBuffer; readonly place: Place; readonly text: string } | 'reset';

/** The one copy of a text that is being decoded. It hands out pieces that never end in half a surrogate pair. */
export class TextBuffer {
  /** All that has been handed out. */
  text = '';
  #unsent = '';
  readonly #pieces: Piece[];
  readonly #place: Place | undefined;

  /** Without a place, the text is only collected. */
  constructor(pieces: Piece[], place: Place | undefined) {
    this.#pieces = pieces;
    this.#place = place;
  }

  readonly add = (text: string): void => {
    this.#unsent += text;
  };

  /** Hands out the text so far, except for the last `keep` characters, which may yet prove not to be content. */
  flush(keep = 0): void {
    const end = this.#unsent.length - keep;
    if (end <= 0) return;
    const isHalfPair = (this.#unsent.charCodeAt(end - 1) & 0xfc00) === 0xd800;
    this.#sendUpTo(isHalfPair ? end - 1 : end);
  }

  /** Hands out the rest, less `drop` characters, and returns the whole text. */
  close(drop = 0): string {
    this.#sendUpTo(this.#unsent.length - drop);
    return this.text;
  }

  /** Returns the text so far, and hands out no more of it. */
  abandon(): string {
    return this.text + this.#unsent;
  }

  /** Returns the length of the line break, whole or partial, at the end of the text. */
  measureTrailingBreak(): number {
    if (this.#unsent.endsWith('\r\n')) return 2;
    return this.#unsent.endsWith('\n') || this.#unsent.endsWith('\r') ? 1 : 0;
  }

  #sendUpTo(end: number): void {
    if (end <= 0) return;
    const text = this.#unsent.slice(0, end);
    this.#unsent = this.#unsent.slice(end);
    this.text += text;
    if (this.#place) this.#pieces.push({ source: this, place: this.#place, text });
  }
}
