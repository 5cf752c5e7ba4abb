// Untrusted text as Markdown that shows it and does nothing else: no link, image, HTML or terminal escape.

const INVISIBLE = /(?![\n\t])[\p{Cc}\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/gu;
/** Renderers link these even when they are escaped, so only a code span stops them. */
const AUTOLINK = /:\/\/|www\.|[\w.+-]@[\w.-]|mailto:|xmpp:/i;
const ESCAPED = /\\([!-/:-@[-`{-~])/g;
const FENCE = /^([ \t]*)(`{3,}(?!.*`)|~{3,})[ \t]*([\w+#-]*)/;
const TABLE_RULE = /^[\s>|:]*-[\s|:-]*$/;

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
  const lines = showControls(markdown).split('\n');
  const output: string[] = [];
  let inTable = false;
  for (let index = 0; index < lines.length; index++) {
    const line = lines[index] ?? '';
    const [, indent = '', fence, language] = FENCE.exec(line) ?? [];
    if (fence) {
      const start = ++index;
      while (index < lines.length && !closes(fence, lines[index] ?? '')) index++;
      const code = lines
        .slice(start, index)
        .map((text) => (text.startsWith(indent) ? text.slice(indent.length) : text));
      output.push(codeBlock(code.join('\n'), language));
    } else {
      inTable = TABLE_RULE.test(lines[index + 1] ?? '') || (inTable && line !== '');
      output.push(inertLine(line, inTable));
    }
  }
  return output.join('\n');
}

function closes(fence: string, line: string): boolean {
  const text = line.trim();
  return text.startsWith(fence) && text === fence.charAt(0).repeat(text.length);
}

function inertLine(line: string, inTable: boolean): string {
  const lastRunAt = new Map([...line.matchAll(/`+/g)].map((run) => [run[0].length, run.index]));
  const token = /`+|[\s|]+|(?:\\[^\s]?|[^\s`|\\])+/y;
  const parts: string[] = [];
  for (let match = token.exec(line); match; match = token.exec(line)) {
    const [text] = match;
    if (!text.startsWith('`')) {
      parts.push(markdownWord(text));
    } else if ((lastRunAt.get(text.length) ?? -1) < token.lastIndex) {
      parts.push('\\`'.repeat(text.length));
    } else {
      const closer = new RegExp(`(?<!\`)\`{${text.length}}(?!\`)`, 'g');
      closer.lastIndex = token.lastIndex;
      const code = line.slice(token.lastIndex, closer.exec(line)?.index).replace(/^ (.+) $/, '$1');
      parts.push(inTable ? codeCell(code.replaceAll('\\|', '|')) : codeSpan(code));
      token.lastIndex = closer.lastIndex;
    }
  }
  return joinInline(parts);
}

function markdownWord(word: string): string {
  const shown = word.replace(ESCAPED, '$1');
  if (AUTOLINK.test(shown.replace(/[*_~]/g, '')) || AUTOLINK.test(shown)) return addressAsCode(shown);
  return word.replace(/\\.|[<[]|&(?=#|\w+;)|~(?=~~)/g, (text) => (text.length === 1 ? `\\${text}` : text));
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
