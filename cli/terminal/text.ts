// Text from models, logs and stores passes through here on its way to a terminal.
import widthOf from 'string-width';
import { isJsonObject } from '../../machines/json.js';

/** Controls, and the marks that reorder what is shown. Tabs and line ends are harmless. */
const ACTIVE = /(?!\t|\r?\n)[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;
const UNSEEN = /(?!\n)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

const graphemes = new Intl.Segmenter();

function escaped(character: string): string {
  return character
    .split('')
    .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)
    .join('');
}

/** The text, with all that a terminal would obey spelt out instead. */
export function inert(text: string): string {
  return text.replace(ACTIVE, escaped);
}

/** One inert line of at most `max` columns. */
export function oneLine(text: string, max: number = Number.POSITIVE_INFINITY): string {
  const line = inert(text.replace(/\s+/g, ' ').trim());
  if (max === Number.POSITIVE_INFINITY) return line;
  let [width, fitting] = [0, 0];
  for (const { segment, index } of graphemes.segment(line)) {
    if (width < max) fitting = index;
    width += widthOf(segment);
    if (width > max) return `${line.slice(0, fitting)}…`;
  }
  return line;
}

/** JSON that parses to exactly this value, and hides nothing from its reader. */
export function visibleJson(value: unknown, indent = 2): string {
  return JSON.stringify(value, null, indent).replace(UNSEEN, escaped);
}

/** As `visibleJson`, but a field of several lines, such as code, is laid out below the rest as it would be in a file. */
export function visibleFields(value: unknown): string {
  const fields = isJsonObject(value) ? Object.entries(value) : [];
  const long = fields.filter(([, field]) => typeof field === 'string' && field.includes('\n'));
  if (long.length === 0) return visibleJson(value);
  const rest = fields.filter((field) => !long.includes(field));
  const blocks = long.map(([key, text]) => {
    const lines = String(text).replace(UNSEEN, (character) => (character === '\t' ? character : escaped(character)));
    return `${visibleJson(key)}:\n${indented(lines, '  ┆ ')}`;
  });
  return [...(rest.length > 0 ? [visibleJson(Object.fromEntries(rest))] : []), ...blocks].join('\n');
}

export function indented(text: string, margin: string): string {
  return margin + text.replaceAll('\n', `\n${margin}`);
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}

/** A command line that a shell reads back as exactly these words. */
export function shellCommand(words: readonly string[]): string {
  return words.map(quoted).join(' ');
}

function quoted(word: string): string {
  if (/^[\w./:@+][\w./:@+,#=-]*$|^--[\w-]+$/.test(word)) return word;
  if (!word.includes('\n') && word.search(UNSEEN) < 0) return `'${word.replaceAll("'", `'\\''`)}'`;
  // Every byte is spelt out, so a shell without $'…' still sees one harmless word.
  return `$'${Buffer.from(word).toString('hex').replace(/../g, '\\x$&')}'`;
}

/** As in 2031-05-17 09:30:00, which is how Swedish writes it. */
export function localTime(ms: number): string {
  return new Date(ms).toLocaleString('sv');
}
