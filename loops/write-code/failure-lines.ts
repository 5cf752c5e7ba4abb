// Picks from a check's output, in bounded memory, the lines that tell why it failed.
import { node } from '../shared/folder/node.js';
import { type Failure, Failures, type Line } from './failures.js';

const MAX_LENGTH = 6_000;
const MAX_LINE_LENGTH = 400;
const EDGE_LINES = { head: 8, tail: 15 };
const AROUND = { before: 3, after: 20 };
/** The least that a failure gets when many kinds share the room. */
const MIN_SHARE = 400;

/** The line with which a test runner names a test that failed. */
const TITLE = /^\s*(?:not ok\b|[✖✗✘×●] |\d+\) \S|_{3,} .+ _{3,}$)|\bFAIL(?:ED|URE)?\b/;
/** A test runner's or a compiler's verdict first. A program's own log, which passing tests write too, comes second. */
const SIGNS = [
  /^\s*(?:E {2,}|panic:|Traceback)|Assertion\w*|panicked at|\berror(?: [A-Z]+\d+|\[E\d+\])|:\d+:(?:\d+:)? (?:fatal )?error\b/,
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
  readonly #failures = SIGNS.map(() => new Failures());
  #growing: (Failure & { readonly rank: number; readonly lines: Line[] }) | undefined;

  add(chunk: string): void {
    const parts = (this.#open + chunk).split('\n');
    this.#open = (parts.pop() ?? '').slice(0, 4 * MAX_LINE_LENGTH);
    for (const part of parts) this.#take(part);
  }

  /** Call it once the output has ended. */
  end(): string {
    if (this.#open) this.#take(this.#open);
    this.#close();
    const ranks = this.#failures.map((failures) => failures.ordered());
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
      for (const { firsts, repeats } of ranks) {
        const share = Math.max(MIN_SHARE, room / firsts.length);
        for (const lines of firsts) keep(lines, Math.min(room, share));
        for (const lines of [...firsts, ...repeats]) keep(lines, Math.min(room, MAX_LENGTH / 2));
      }
    }
    if (this.#length <= MAX_LENGTH || ranks.every(({ firsts }) => firsts.length === 0)) keep(this.#first);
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
    const isTitled = !hasPassed && TITLE.test(text);
    const rank = isTitled ? 0 : hasPassed ? -1 : SIGNS.findIndex((sign) => sign.test(text));
    if (hasPassed || (this.#growing && line.number > this.#growing.start + AROUND.after)) this.#close();
    // What stands under a test's title belongs to that test.
    if (isTitled || (rank >= 0 && !this.#growing?.isTitled && rank <= (this.#growing?.rank ?? rank))) {
      this.#close();
      this.#growing = { rank, isTitled, start: line.number, lines: this.#last.slice(-AROUND.before) };
    }
    this.#growing?.lines.push(line);
    this.#last = [...this.#last.slice(1 - EDGE_LINES.tail), line];
  }

  #close(): void {
    if (this.#growing) this.#failures[this.#growing.rank]?.add(this.#growing);
    this.#growing = undefined;
  }
}
