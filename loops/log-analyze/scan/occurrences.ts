import type { Entry } from '../read/entry.js';
import type { Time } from '../read/time.js';
import { type Sample, sampleOf } from './quotes.js';

const KEPT_LINES = 5;

/** Where, when and how densely one thing happened. */
export class Occurrences {
  count = 0;
  /** The most that fell into one window. */
  peak = 0;
  /** Set by the first `add`. */
  sample!: Sample;
  /** The first few, in the file of the first. */
  readonly lines: number[] = [];
  #first: Time | undefined;
  #last: Time | undefined;
  #windowStart = 0;
  #inWindow = 0;
  #windowFrom: Time | number = 0;
  #peakFrom: Time | number = 0;
  readonly #windowSize: number;

  /** A window is measured in seconds, or in lines where the log has no times. */
  constructor(windowSize = 60) {
    this.#windowSize = windowSize;
  }

  add(entry: Entry, times = 1): void {
    if (this.count === 0) this.sample = sampleOf(entry);
    this.count += times;
    if (this.lines.length < KEPT_LINES && entry.file === this.sample.file) this.lines.push(entry.line);
    const { time } = entry;
    if (time && time.seconds < (this.#first?.seconds ?? Infinity)) this.#first = time;
    if (time && time.seconds >= (this.#last?.seconds ?? -Infinity)) this.#last = time;
    const position = time?.seconds ?? entry.line;
    if (this.#inWindow === 0 || Math.abs(position - this.#windowStart) >= this.#windowSize) {
      this.#windowStart = position;
      this.#windowFrom = time ?? entry.line;
      this.#inWindow = 0;
    }
    this.#inWindow += times;
    if (this.#inWindow > this.peak) [this.peak, this.#peakFrom] = [this.#inWindow, this.#windowFrom];
  }

  endWindow(): void {
    this.#inWindow = 0;
  }

  /** Seconds from the first to the last. */
  get extent(): number | undefined {
    return this.#first && this.#last && this.#last.seconds - this.#first.seconds;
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

  /** "12 within 1 min from 10:00" */
  get density(): string {
    const from = this.#peakFrom;
    return typeof from === 'number'
      ? `${this.peak} within ${this.#windowSize} lines from line ${from}`
      : `${this.peak} within ${this.#windowSize / 60} min from ${from.text}`;
  }
}
