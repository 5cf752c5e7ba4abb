// Citations such as [2] or [1, 3], and the list of sources that they point to.
import { placeOf } from '../shared/folder/excerpts.js';
import { codeSpan, inertText } from '../shared/markdown.js';
import type { Research } from './setup.js';

/** In inert Markdown, where a bracket is escaped. Code is matched so that it is passed over: `list[0]` cites nothing. */
const CITATION = /(?<![\\`])(`+)(?!`)[\s\S]*?(?<!`)\1(?!`)|(?:\\\[|【)(\^?\d+(?:\s?[,，–-]\s?\d+)*)\\?[\]】]/g;
const SOURCES = '## Sources';
const MAX_RANGE = 100;

export function citedIn(inert: string): number[] {
  const lists = [...inert.matchAll(CITATION)].map((match) => match[2] ?? '').join(',');
  const numbers = [...lists.matchAll(/(\d+)(?:\s?[–-]\s?(\d+))?/g)].flatMap(([, first, last = first]) => {
    const length = Math.min(MAX_RANGE, Math.max(0, Number(last) - Number(first)));
    return [...Array.from({ length }, (_, step) => Number(first) + step), Number(first), Number(last)];
  });
  return [...new Set(numbers)].sort((a, b) => a - b);
}

export function unknownCitations(inert: string, { passages }: Research): number[] {
  return citedIn(inert).filter((number) => !passages[number - 1]);
}

/** The document, with its sources below it. */
export function withSources(inert: string, { passages, caveat }: Research): string {
  const sources = citedIn(inert).flatMap((number) => {
    const passage = passages[number - 1];
    if (!passage) return [];
    return `- [${number}] ${codeSpan(placeOf(passage))}${passage.title ? `: ${inertText(passage.title)}` : ''}`;
  });
  // Brackets make a link only before "(" or ":", so elsewhere a citation can be read without its backslash.
  const readable = inert.replace(CITATION, (text, _ticks, list: string | undefined, at: number) =>
    list === undefined || /[(:]/.test(inert.charAt(at + text.length)) ? text : `[${list.replace('^', '')}]`,
  );
  return [readable, sources.length > 0 && `${SOURCES}\n\n${sources.join('\n')}`, caveat && `> ${caveat}`]
    .filter(Boolean)
    .join('\n\n');
}

/** The numbers in the list that `withSources` added. */
export function listedIn(document: string): number[] {
  const [, ...lists] = document.split(`\n${SOURCES}\n`);
  return [...(lists.at(-1) ?? '').matchAll(/^- \[(\d+)\]/gm)].map(([, number]) => Number(number));
}
