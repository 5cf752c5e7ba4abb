import type { Span } from './values.js';

/** Scripts without spaces have a word to each letter. */
const WORD = /[A-Za-z\d]+(?:[-_][A-Za-z\d]+)*|\p{L}/gu;
const MAX_GAP = 3;

/** Where `text` has words that `redacted` lacks: what a `redact` took out, whatever it put in their place. */
export function removedFrom(text: string, redacted: string): Span[] {
  const left = new Map<string, number>();
  for (const [word] of redacted.matchAll(WORD)) left.set(word, (left.get(word) ?? 0) + 1);
  const spans: { start: number; end: number }[] = [];
  let open: { end: number } | undefined;
  for (const { 0: word, index } of text.matchAll(WORD)) {
    const count = left.get(word) ?? 0;
    const end = index + word.length;
    if (count > 0) {
      left.set(word, count - 1);
      open = undefined;
    } else if (open && index - open.end <= MAX_GAP && !/[\r\n]/.test(text.slice(open.end, index))) {
      open.end = end;
    } else {
      open = spans[spans.push({ start: index, end }) - 1];
    }
  }
  return spans;
}
