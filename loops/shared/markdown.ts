// Untrusted text as Markdown that shows it and does nothing else: no link, image, HTML or terminal escape.
import type { Code, InlineCode, Nodes } from 'mdast';
import { fromMarkdown } from 'mdast-util-from-markdown';

const INVISIBLE = /(?![\n\t])[\p{Cc}\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/gu;
/** Renderers link these even when they are escaped, so only a code span stops them. */
const AUTOLINK = /:\/\/|www\.|[\w.+-]@[\w.-]|mailto:|xmpp:/i;
const ESCAPED = /\\([!-/:-@[-`{-~])/g;
const TABLE_RULE = /^[ \t>|:]*-[ \t|:-]*$/m;
/** Quotes and lists nested deeper than any report's. They would take the parser minutes, so such a line is text. */
const TOO_DEEP = /^[ \t]*(?=(?:(?:>|[-*+][ \t]|\d+[.)][ \t])[ \t]*){20})/gm;
/** Only code is looked for. Without these, what would be a link or HTML is text, in which code is still found. */
const UNREAD = 'attention autolink codeIndented definition htmlFlow htmlText labelStartImage labelStartLink'.split(' ');

/** Spells out the characters that would steer a terminal or reorder text, such as `\x1b`. */
function showControls(text: string): string {
  return text.replaceAll('\r\n', '\n').replace(INVISIBLE, (character) => {
    const code = character.charCodeAt(0);
    return code < 0x100 ? `\\x${code.toString(16).padStart(2, '0')}` : `\\u${code.toString(16).padStart(4, '0')}`;
  });
}

/** Plain text on one line, safe in a paragraph, heading, list item or table cell. */
export function inertText(text: string): string {
  return joinInline(oneLine(text).trim().split(/(\s+)/).map(plainWord))
    .replace(/^[#>+=-]/, '\\$&')
    .replace(/^(\d+)([.)])(?=\s|$)/, '$1\\$2');
}

/** Inline code. In a table use `codeCell`, since a `|` ends a cell even inside code. */
export function codeSpan(text: string): string {
  const content = oneLine(text) || ' ';
  const ticks = '`'.repeat(longestTicks(content) + 1);
  const padding = content.startsWith('`') || content.endsWith('`') ? ' ' : '';
  return `${ticks}${padding}${content}${padding}${ticks}`;
}

export function codeCell(text: string): string {
  return text
    .split('|')
    .map((part) => part && codeSpan(part))
    .join('\\|');
}

/** A fenced block that its content can't close. Start it at the beginning of a line. */
export function codeBlock(text: string, language = 'text'): string {
  const fence = '`'.repeat(Math.max(3, longestTicks(text) + 1));
  return `${fence}${language.replace(/[^\w+#-]/g, '')}\n${showControls(text)}\n${fence}`;
}

/**
 * Markdown from a model that has read untrusted text. Headings, lists, tables, emphasis and code stay; links, images
 * and HTML become text. Code is written out afresh, so that no renderer can disagree about where it ends.
 */
export function inertMarkdown(markdown: string): string {
  const source = showControls(markdown)
    .replace(/^\ufeff/, '')
    .replace(TOO_DEEP, '\\');
  const parts: string[] = [];
  let end = 0;
  for (const { node, inTable } of codeIn(
    fromMarkdown(source, { extensions: [{ disable: { null: UNREAD } }] }),
    source,
  )) {
    const before = inertProse(source.slice(end, node.position?.start.offset));
    end = node.position?.end.offset ?? end;
    if (node.type === 'inlineCode') {
      parts.push(before, inTable ? codeCell(node.value.replaceAll('\\|', '|')) : codeSpan(node.value));
    } else {
      const lead = before.replace(/(?<=^|\n)[ \t]+$/, '');
      const gap = lead === '' || lead.endsWith('\n') ? '' : '\n';
      parts.push(
        `${lead}${gap}${codeBlock(node.value, node.lang ?? '')}${/\n|^$/.test(source.charAt(end)) ? '' : '\n'}`,
      );
    }
  }
  return joinInline([...parts, inertProse(source.slice(end))].filter(Boolean));
}

function codeIn(node: Nodes, source: string, inTable = false): { node: Code | InlineCode; inTable: boolean }[] {
  if (node.type === 'code' || node.type === 'inlineCode') return [{ node, inTable }];
  if (!('children' in node)) return [];
  const isTable =
    (node.type === 'paragraph' || node.type === 'heading') &&
    TABLE_RULE.test(source.slice(node.position?.start.offset, node.position?.end.offset));
  return node.children.flatMap((child) => codeIn(child, source, isTable));
}

function inertProse(text: string): string {
  return joinInline((text.match(/`|[\s|]+|(?:\\[^\s]?|[^\s`|\\])+/g) ?? []).map(markdownWord));
}

function markdownWord(word: string): string {
  const shown = word.replace(ESCAPED, '$1');
  if (AUTOLINK.test(shown.replace(/[*_~]/g, '')) || AUTOLINK.test(shown)) return addressAsCode(shown);
  return word.replace(/\\.?|[<[`]|&(?=#|\w+;)|~(?=~~)/g, (text) => (text.length === 1 ? `\\${text}` : text));
}

function plainWord(word: string): string {
  if (AUTOLINK.test(word)) return codeCell(word);
  // An underscore inside a word is never emphasis, and names are full of them.
  return word.replace(/[\\`*[\]<|~$]|&(?=#|\w+;)|(?<![a-z\d])_|_(?![a-z\d])/gi, '\\$&');
}

/** The sentence's own punctuation and emphasis stay outside the code. */
function addressAsCode(word: string): string {
  const start = word.search(/[^("'*]/);
  const closing = word.includes('(', start) ? '.,;"\'*' : '.,;"\'*)';
  let end = word.length;
  while (end > start + 1 && closing.includes(word.charAt(end - 1))) end--;
  return word.slice(0, start) + codeCell(word.slice(start, end)) + word.slice(end);
}

/** Backticks that touched would form one longer run. */
function joinInline(parts: readonly string[]): string {
  return parts
    .map((part, index) => (/^\\?`/.test(part) && parts[index - 1]?.endsWith('`') ? ` ${part}` : part))
    .join('');
}

function oneLine(text: string): string {
  return showControls(text).replaceAll('\n', ' ');
}

function longestTicks(text: string): number {
  return (text.match(/`+/g) ?? []).reduce((longest, run) => Math.max(longest, run.length), 0);
}
