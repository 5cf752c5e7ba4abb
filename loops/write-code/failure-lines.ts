// Picks from a check's output, in bounded memory, the lines that tell why it failed.
import { node } from '../shared/folder/node.js';

type Line = { readonly number: number; readonly text: string };

const MAX_LENGTH = 6_000;
const MAX_LINE_LENGTH = 400;
const EDGE_LINES = { head: 8, tail: 15 };
const AROUND = { before: 3, after: 20 };
/** Of each rank of sign, and of those that differ only in their numbers. */
const MAX_EXCERPTS = { rank: 30, alike: 3 };

/** A test runner's or a compiler's verdict first. A program's own log, which passing tests write too, comes second. */
const SIGNS = [
  /^\s*(?:not ok\b|[✖✗✘×●] |E {2,}|\d+\) \S|_{3,} .+ _{3,}$|panic:|Traceback)|\bFAIL(?:ED|URE)?\b|Assertion\w*|panicked at|\berror(?: [A-Z]+\d+|\[E\d+\])|:\d+:(?:\d+:)? (?:fatal )?error\b/,
  /^\s*[\w.]*(?:Error|Exception)\b|\b[Ee]xpected\b/,
  /error|exception|\bfail|\bfatal/i,
];
const PASSED = /^\s*(?:ok\b|[✔✓√] |# Subtest:|(?:--- )?PASS\b|=== RUN)|\bPASSED\b|\.\.\. ok$/;
const RUNTIME_FRAME = /^\s*(?:at )?.{0,200}\(?node:(?:internal|async_hooks)\b.*:\d+\)?$/;

export class FailureLines {
  #open = '';
  #count = 0;
  /** All the lines, while they fit. */
  readonly #first: Line[] = [];
  #length = 0;
  #last: Line[] = [];
  readonly #excerpts: Line[][][] = SIGNS.map(() => []);
  readonly #alike = new Map<string, number>();
  #growing: { readonly rank: number; readonly lines: Line[]; left: number } | undefined;

  add(chunk: string): void {
    const parts = (this.#open + chunk).split('\n');
    this.#open = (parts.pop() ?? '').slice(0, 4 * MAX_LINE_LENGTH);
    for (const part of parts) this.#take(part);
  }

  /** Call it once the output has ended. */
  end(): string {
    if (this.#open) this.#take(this.#open);
    const kept = new Map<number, string>();
    let room = MAX_LENGTH;
    const keep = (lines: readonly Line[], share = room): void => {
      let left = share;
      for (const { number, text } of lines) {
        if (kept.has(number)) continue;
        if (text.length >= left) break;
        kept.set(number, text);
        left -= text.length + 1;
        room -= text.length + 1;
      }
    };
    if (this.#length > MAX_LENGTH) {
      // A test runner sums up at the end, and a compiler's first error is at the start.
      keep(this.#last.toReversed(), MAX_LENGTH / 6);
      keep(this.#first.slice(0, EDGE_LINES.head), MAX_LENGTH / 12);
      for (const lines of this.#excerpts.flat()) keep(lines, Math.min(room, MAX_LENGTH / 2));
    }
    if (this.#length <= MAX_LENGTH || this.#excerpts.flat().length === 0) keep(this.#first);
    const numbers = [...kept.keys()].sort((a, b) => a - b);
    return numbers
      .map((number, index) => {
        const skipped = number - (numbers[index - 1] ?? 0) - 1;
        return `${skipped > 0 ? `[… ${skipped} lines left out …]\n` : ''}${kept.get(number)}`;
      })
      .join('\n')
      .trim();
  }

  #take(raw: string): void {
    const plain = node('util')
      .stripVTControlCharacters(raw.slice(0, 4 * MAX_LINE_LENGTH))
      .trimEnd();
    const text = plain.length > MAX_LINE_LENGTH ? `${plain.slice(0, MAX_LINE_LENGTH)}…` : plain;
    if (RUNTIME_FRAME.test(text)) return;
    const line = { number: ++this.#count, text };
    this.#length += text.length + 1;
    if (this.#length <= MAX_LENGTH) this.#first.push(line);
    const hasPassed = PASSED.test(text);
    const rank = hasPassed ? -1 : SIGNS.findIndex((sign) => sign.test(text));
    if (hasPassed || this.#growing?.left === 0) this.#growing = undefined;
    if (rank >= 0 && rank <= (this.#growing?.rank ?? rank)) this.#begin(rank, text);
    if (this.#growing) {
      this.#growing.lines.push(line);
      this.#growing.left--;
    }
    this.#last = [...this.#last.slice(1 - EDGE_LINES.tail), line];
  }

  #begin(rank: number, text: string): void {
    const excerpts = this.#excerpts[rank] as Line[][];
    const shape = text.replace(/\d+/g, '');
    const seen = this.#alike.get(shape) ?? 0;
    if (excerpts.length === MAX_EXCERPTS.rank || seen === MAX_EXCERPTS.alike) return;
    this.#alike.set(shape, seen + 1);
    this.#growing = { rank, lines: this.#last.slice(-AROUND.before), left: AROUND.after };
    excerpts.push(this.#growing.lines);
  }
}
