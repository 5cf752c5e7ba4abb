import type { Attachment } from 'loopchart';
import type { Pattern } from '../shared/pattern.js';
import { excerpt, logLines } from './log.js';

/** How many lines match from line `from` on, and the first `limit` of them. */
export async function searchLog(
  log: Attachment,
  pattern: Pattern,
  { from, limit, signal }: { readonly from: number; readonly limit: number; readonly signal: AbortSignal },
): Promise<{ total: number; matches: { line: number; text: string }[] }> {
  const matches: { line: number; text: string }[] = [];
  let total = 0;
  let latest = from - 1;
  for await (const batch of logLines(log, signal)) {
    for (const { number, text } of batch) {
      if (number <= latest || !pattern.test(text)) continue;
      latest = number;
      if (++total <= limit) matches.push({ line: number, text: excerpt(text, pattern.indexIn(text)) });
    }
  }
  return { total, matches };
}

/** The line where `quote` starts: `expected` if it stands there, else the first that has it. */
export async function lineOfQuote(
  log: Attachment,
  quote: string,
  { expected = 0, signal }: { readonly expected?: number; readonly signal: AbortSignal },
): Promise<number | undefined> {
  const height = quote.split('\n').length;
  const recent: string[] = [];
  let first: number | undefined;
  for await (const batch of logLines(log, signal)) {
    for (const { number, text } of batch) {
      if (recent.push(text) > height) recent.shift();
      const start = number - height + 1;
      if ((first === undefined || start === expected) && recent.join('\n').includes(quote)) first = start;
      if (first !== undefined && (first === expected || start > expected)) return first;
    }
  }
  return first;
}
