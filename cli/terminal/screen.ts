import { isRich, painterFor } from './style.js';

const CLEAR_LINE = '\r\x1b[2K';
// The terminal knows how wide each character is, so it does the cutting.
const unwrapped = (line: string): string => `\x1b[?7l${line}\x1b[?7h`;

/** Standard error: lines that stay and, on a terminal, one line below them that is redrawn. */
class Screen {
  readonly paint = painterFor(process.stderr);
  readonly isLive = isRich(process.stderr);
  #status: string | undefined;
  #held: string[] | undefined;

  get columns(): number {
    return process.stderr.columns || 120;
  }

  /** The text must be inert already. */
  line(text: string): void {
    if (this.#held) this.#held.push(text);
    else process.stderr.write(this.#status ? `${CLEAR_LINE}${text}\n${unwrapped(this.#status)}` : `${text}\n`);
  }

  status(line: string | undefined): void {
    if (!this.isLive || this.#held || line === this.#status) return;
    this.#status = line;
    process.stderr.write(CLEAR_LINE + (line ? unwrapped(line) : ''));
  }

  /** Keeps the screen still while someone reads a question and types. */
  async hold<Result>(work: () => Promise<Result>): Promise<Result> {
    const release = this.pause();
    try {
      return await work();
    } finally {
      release();
    }
  }

  /** Keeps new lines back until the function that it gives is called. */
  pause(): () => void {
    this.status(undefined);
    const held: string[] = [];
    this.#held = held;
    return () => {
      this.#held = undefined;
      for (const line of held) this.line(line);
    };
  }
}

export const screen = new Screen();
