/** Collects a text, and passes it on in pieces that never end in half a surrogate pair. */
export class TextBuffer {
  private sent = '';
  private unsent = '';
  private readonly send: ((text: string) => void) | undefined;

  constructor(send?: (text: string) => void) {
    this.send = send;
  }

  readonly add = (text: string): void => {
    this.unsent += text;
  };

  /** Sends what is certain. `keep` characters at the end may yet prove not to be content. */
  flush(keep = 0): void {
    const end = this.unsent.length - keep;
    const isHalfPair = (this.unsent.charCodeAt(end - 1) & 0xfc00) === 0xd800;
    this.sendUpTo(isHalfPair ? end - 1 : end);
  }

  /** Sends the rest, less `drop` characters, and returns the whole text. */
  close(drop = 0): string {
    this.sendUpTo(this.unsent.length - drop);
    return this.sent;
  }

  /** Returns the text so far, and sends no more of it. */
  abandon(): string {
    return this.sent + this.unsent;
  }

  /** The length of the line break, or the start of one, that the text ends in. */
  trailingBreak(): number {
    if (this.unsent.endsWith('\r\n')) return 2;
    return this.unsent.endsWith('\n') || this.unsent.endsWith('\r') ? 1 : 0;
  }

  private sendUpTo(end: number): void {
    if (end <= 0) return;
    const piece = this.unsent.slice(0, end);
    this.unsent = this.unsent.slice(end);
    this.sent += piece;
    this.send?.(piece);
  }
}
