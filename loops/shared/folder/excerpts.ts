// What a run has read, kept so that it can still give an answer when it is stopped.
import { clip } from 'loopchart';
import { codeBlock, codeSpan } from '../markdown.js';

export type Excerpt = {
  /** A path, or whatever names a retriever's document. */
  source: string;
  /** The first line of `text` there. */
  line?: number;
  endLine?: number;
  text: string;
};

const MAX_KEPT = 40;
const MAX_KEPT_LENGTH = 12_000;
const MAX_EXCERPT_LENGTH = 3_000;
const MAX_QUOTED = 6;

/** As it is cited: `src/a.ts:3-9`. */
export function placeOf({ source, line, endLine }: Omit<Excerpt, 'text'>): string {
  if (line === undefined) return source;
  return endLine === undefined || endLine === line ? `${source}:${line}` : `${source}:${line}-${endLine}`;
}

export function numbered({ line, text }: Excerpt): string {
  return line === undefined
    ? text
    : text
        .split('\n')
        .map((each, index) => `${line + index}: ${each}`)
        .join('\n');
}

/** The newest first. Each has its lines numbered before it is cut, so that the numbers stay true. */
export function keep(earlier: readonly Excerpt[], found: readonly Excerpt[]): Excerpt[] {
  const places = new Set(found.map(placeOf));
  const fresh = found.map((excerpt) => ({ ...excerpt, text: clip(numbered(excerpt), MAX_EXCERPT_LENGTH) }));
  let room = MAX_KEPT_LENGTH;
  return [...fresh, ...earlier.filter((excerpt) => !places.has(placeOf(excerpt)))]
    .slice(0, MAX_KEPT)
    .filter(({ text }) => {
      room -= text.length;
      return room >= 0;
    });
}

/** As inert Markdown. */
export function quoteExcerpts(excerpts: readonly Excerpt[]): string {
  if (excerpts.length === 0) return 'Nothing that bears on the request had been found.';
  const quotes = excerpts.slice(0, MAX_QUOTED).map((each) => `${codeSpan(placeOf(each))}\n\n${codeBlock(each.text)}`);
  return ['This is what had been found:', ...quotes].join('\n\n');
}
