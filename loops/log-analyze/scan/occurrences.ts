import { excerpt } from '../log.js';
import type { Entry } from './entry.js';
import { detached } from './tally.js';
import type { Time } from './time.js';

const KEPT_LINES = 5;

/** Where, when and how densely one thing happened. */
export class Occurrences {
  count = 0;
  /** The most that fell into one window. */
  peak = 0;
  line = 0;
  evidence = '';
  /** The first few. */
  readonly lines: number[] = [];
  #first: Time | undefined;
  #last: Time | undefined;
  #windowStart = 0;
  #windowLine = 0;
  #inWindow = 0;
  #peakLine = 0;
  readonly #windowSize: number;

  /** A window is measured in seconds, or in lines where the log has no times. */
  constructor(windowSize = 60) {
    this.#windowSize = windowSize;
  }

  add(entry: Entry, times = 1): void {
    if (this.count === 0) this.quote(entry);
    this.count += times;
    if (this.lines.length < KEPT_LINES) this.lines.push(entry.line);
    const { time } = entry;
    if (time && time.seconds < (this.#first?.seconds ?? Infinity)) this.#first = time;
    if (time && time.seconds >= (this.#last?.seconds ?? -Infinity)) this.#last = time;
    const position = time?.seconds ?? entry.line;
    if (this.#inWindow === 0 || Math.abs(position - this.#windowStart) >= this.#windowSize) {
      this.#windowStart = position;
      this.#windowLine = entry.line;
      this.#inWindow = 0;
    }
    this.#inWindow += times;
    if (this.#inWindow > this.peak) [this.peak, this.#peakLine] = [this.#inWindow, this.#windowLine];
  }

  /** Makes this line the example. */
  quote(entry: Entry, evidence = excerpt(entry.text, entry.text.indexOf(entry.message.slice(0, 20)))): void {
    this.line = entry.line;
    this.evidence = detached(evidence.trim());
  }

  endWindow(): void {
    this.#inWindow = 0;
  }

  get span(): { from: string; to: string } | undefined {
    return this.#first && this.#last && { from: this.#first.text, to: this.#last.text };
  }

  /** To follow a phrase: " at 10:00", " between 10:00 and 10:05", or nothing. */
  get when(): string {
    const { span } = this;
    if (!span) return '';
    return span.from === span.to ? ` at ${span.from}` : ` between ${span.from} and ${span.to}`;
  }

  /** "12 within 1 min from line 40" */
  get density(): string {
    return `${this.peak} within ${this.#first ? `${this.#windowSize / 60} min` : `${this.#windowSize} lines`} from line ${this.#peakLine}`;
  }
}
