// Works out what a `redact` took from a text, by comparing the text with what the `redact` returned.
import type { TextSpan } from './values.js';

const TOKEN = /[A-Za-z\d]+|./gs;
/** A label in brackets, such as `[a card]`, is one token, so that its words aren't mistaken for the user's. */
const LABEL = /[[<{【][^[\]<>{}【】\n]{1,40}[\]>}】]/y;
/** The two texts count as aligned again where they share this many tokens in a row. */
const ANCHOR = 8;
/** How many tokens ahead a shorter shared piece is looked for, such as the comma between two removed values. */
const LOOK_AHEAD = 200;
const TRIMMED_LINE = /\S(?:.*\S)?/g;

/**
 * Finds the places in `text` that a `redact` removed, whatever it put there. A value of several lines gets a span for
 * each.
 */
export function findRemovedSpans(text: string, redacted: string): TextSpan[] {
  if (text === redacted) return [];
  const before: string[] = text.match(TOKEN) ?? [];
  const after = tokenizeWithLabels(redacted, before);
  const offsets = new Uint32Array(before.length + 1);
  for (const [index, token] of before.entries()) offsets[index + 1] = (offsets[index] as number) + token.length;

  const spans: TextSpan[] = [];
  for (const { start, end, replacement = '' } of findChanges(before, after)) {
    // From `ID12345678`, a `redact` may take only the number.
    const prefix = /^[A-Za-z]+(?=\d+$)/.exec(before[start] as string)?.[0];
    const from = (offsets[start] as number) + (prefix === replacement ? prefix.length : 0);
    for (const { 0: line, index } of text.slice(from, offsets[end]).matchAll(TRIMMED_LINE))
      if (/[\p{L}\p{N}]/u.test(line)) spans.push({ start: from + index, end: from + index + line.length });
  }
  return spans;
}

function tokenizeWithLabels(redacted: string, original: readonly string[]): string[] {
  const ownBrackets = new Set<string>();
  for (const [index, token] of original.entries())
    if ('[<{【'.includes(token)) ownBrackets.add(token + original[index + 1]);
  const plain: string[] = redacted.match(TOKEN) ?? [];
  const tokens: string[] = [];
  let [at, labelEnd] = [0, 0];
  for (const [index, token] of plain.entries()) {
    if (at >= labelEnd) {
      LABEL.lastIndex = at;
      const label = LABEL.exec(redacted)?.[0];
      const whole = label && !ownBrackets.has(token + plain[index + 1]) ? label : token;
      tokens.push(whole);
      labelEnd = at + whole.length;
    }
    at += token.length;
  }
  return tokens;
}

/** A run of removed tokens, and the first token that stands in its place. */
type Change = TextSpan & { readonly replacement: string | undefined };

function* findChanges(before: readonly string[], after: readonly string[]): Generator<Change> {
  let [i, j] = [0, 0];
  while (i < before.length) {
    if (before[i] === after[j]) {
      i++;
      j++;
      continue;
    }
    const [nextI, nextJ] = findNextAnchor(before, i, after, j);
    let [endI, endJ] = [nextI, nextJ];
    while (endI > i && endJ > j && before[endI - 1] === after[endJ - 1]) [endI, endJ] = [endI - 1, endJ - 1];
    for (const change of splitGap(before.slice(i, endI), after.slice(j, endJ)))
      yield { ...change, start: i + change.start, end: i + change.end };
    [i, j] = [nextI, nextJ];
  }
}

/**
 * Finds the nearest indexes at which the two texts are aligned again. Both are read at the same pace, so the cost
 * depends only on the gap.
 */
function findNextAnchor(before: readonly string[], i: number, after: readonly string[], j: number): [number, number] {
  const [seenBefore, seenAfter] = [new Map<string, number>(), new Map<string, number>()];
  const note = (tokens: readonly string[], at: number, seen: Map<string, number>): string => {
    if (at + ANCHOR > tokens.length) return '';
    const piece = tokens.slice(at, at + ANCHOR).join('');
    if (!seen.has(piece)) seen.set(piece, at);
    return piece;
  };
  for (let step = 0; i + step < before.length || j + step < after.length; step++) {
    for (const piece of [note(before, i + step, seenBefore), note(after, j + step, seenAfter)]) {
      const [inBefore, inAfter] = [seenBefore.get(piece), seenAfter.get(piece)];
      const isAhead = inBefore !== i || inAfter !== j;
      if (inBefore !== undefined && inAfter !== undefined && isAhead) return [inBefore, inAfter];
    }
  }
  return [before.length, after.length];
}

/** Splits a gap at the short pieces that were kept between its values. */
function* splitGap(before: readonly string[], after: readonly string[]): Generator<Change> {
  let [start, labelStart] = [0, 0];
  for (let j = 0; j < after.length; j++) {
    let [at, length] = [0, 0];
    for (let i = start + 1; i < Math.min(before.length, start + LOOK_AHEAD); i++) {
      let shared = 0;
      while (shared < ANCHOR && j + shared < after.length && before[i + shared] === after[j + shared]) shared++;
      if (shared > length && (shared > 1 || !isInsideValue(before, i))) [at, length] = [i, shared];
    }
    if (length === 0) continue;
    yield { start, end: at, replacement: after[labelStart] };
    [start, labelStart] = [at + length, j + length];
    j = labelStart - 1;
  }
  if (start < before.length) yield { start, end: before.length, replacement: after[labelStart] };
}

/** Whether this token joins the parts of one value, as in `ann@example.com` and `4111 2222`. */
function isInsideValue(tokens: readonly string[], at: number): boolean {
  const around = tokens.slice(at - 1, at + 2).join('');
  return /^(?:\w+[@._-]\w+|\d{1,6} \d{1,6})$/.test(around);
}
