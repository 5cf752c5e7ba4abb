// Finds credentials by the name that stands before them, in any text: headers, queries, forms, JSON, multipart, HTML,
// XML and scripts.

import { classifyName, isPassword, looksSecret, NAME_HINT, TRANSLATED } from './names.js';
import { matchAt, rewriteForLongText } from './patterns.js';
import { findStatedValue, findValueStatedFirst } from './stated.js';
import { type Finding, findSecretsInValue, type TextSpan } from './values.js';

const LONG_VALUE = 1_000;
const NAME_START = /(?<=([\w.$[\]-]{0,64}))/y;
const NAME_END = /[\w.$[\]-]{0,64}/y;
const QUOTED = String.raw`"([^"\\\n]*(?:\\.[^"\\\n]*)*)"?|'([^'\\\n]*(?:\\.[^'\\\n]*)*)'?`;
/** Outside a URL, an `&` that begins no other field is part of the value. */
const INNER_AMPERSAND = String.raw`(?:&(?![!-%'-~]{0,200}=|#?\w{1,8};)[^\s&;"'<>]+){0,5}`;
const JSON_TOKEN = /"([^"\\]*(?:\\.[^"\\]*)*)"(\s*:)?|(-?\d[\d.]*)|[[\]{}]/g;
const VALUE_FIRST = /\b(?:value|content)["']?\s*[=:]\s*(?:"([^"]*)"|'([^']*)')[^<>{}]*$/di;
const NAMES_A_FIELD = /\b(?:name|id|key|type)["']?\s*[=:]\s*["']?$/i;

interface Syntax {
  /** What must stand before the name. */
  readonly before?: RegExp;
  /** What follows the name. The group that matches is the value. */
  readonly after: RegExp;
  readonly sure?: boolean;
  /** Set if nothing marks the value's end, although the value can't be code. `isBare` implies an unmarked end too. */
  readonly isOpen?: boolean;
  readonly isParameter?: true;
  /** The value has no quotes, so it may be code. */
  readonly isBare?: boolean;
}

const follows = (source: string): RegExp => rewriteForLongText(new RegExp(source, 'dyi'));

/** The ways in which a name and its value may be written. The first that matches is used. */
const SYNTAXES: readonly Syntax[] = [
  // A part of a multipart body.
  {
    before: /; ?name="?$/i,
    after: follows(
      String.raw`"?(?:;.{0,500})?\r?\n(?:[\w-]+:.{0,500}\r?\n){0,5}\r?\n([^]*?)(?=\r?\n--(?!---(?:BEGIN|END))|$)`,
    ),
    isParameter: true,
  },
  // <input name="csrf" value="…">, and {"name": "password", "value": "…"}
  {
    before: NAMES_A_FIELD,
    after: follows(String.raw`["'\s][^<>{}]{0,300}?\b(?:value|content)["']?\s*[=:]\s*(?:${QUOTED}|([^\s"'<>,}]+))`),
  },
  {
    before: /<(?:\w+:)?$/,
    after: follows(String.raw`(?:\s[^<>]{0,200})?>\s*(?:<!\[CDATA\[([^]*?)(?:\]\]>|$)|([^<]*))`),
  },
  // A header: on a line of its own, or as an argument of curl.
  { before: /\n[ \t<>]*$/, after: follows(String.raw`:[ \t]*(?!=|\w+ = ["'])([^\s"'{[].*)`), isBare: true },
  // A browser's pane of headers or fields, copied by hand: the value is on the next line, or after a tab.
  {
    before: /\n[ \t]*$/,
    after: follows(
      String.raw`:?(?: *\r?\n(?:\r?\n)?\t?|\t)(?:(?<=cookie:?\s+)([^\s=]+=.*)|((?:Bearer|Basic|Digest|Token|Negotiate|NTLM|OAuth|DPoP|ApiKey|AWS4\S+) .+)|(?![-=#*\x60]{3})([^\s{}[\]]{3,}[^\s:,;{}[\]()])[ \t]*(?=\r?\n|$))`,
    ),
    sure: false,
    isBare: true,
  },
  { before: /'$/, after: follows(String.raw`: *([^'\n]+)'`), isOpen: true },
  { before: /"$/, after: follows(String.raw`: *([^"\n]+)"`), isOpen: true },
  {
    after: follows(
      String.raw`["']?\]?\s{0,20}(?:(?::\s?&?\w+\s|\s\w+\s|:)?=>?|:)\s{0,20}[bru@]?(?:${QUOTED}|\x60([^\x60\s$]+)\x60)`,
    ),
  },
  // A setting's fallback: `process.env.API_KEY ?? '…'`, `getenv("API_KEY", "…")`.
  {
    before: /(?:env|environ\.get|getProperty)\(["']$/i,
    after: follows(`["'], (?:${QUOTED})`),
  },
  { after: follows(String.raw` (?:\?\?|\|\|) (?:${QUOTED})`) },
  { after: follows(String.raw`["']\s{0,20}:\s{0,20}(-?\d[\d.]*)`) },
  { before: /;$/, after: follows(String.raw`(?<=sessionid)=([^\s&;?#"'<>]+)`), isOpen: true },
  // A query, a form or a cookie. Inside a string, a quote ends it too.
  {
    before: /[&?]$/,
    after: follows(String.raw`=(?!=)([^\s&"'<>]+(?:['<>](?=[^\s&"<>,;)])[^\s&"'<>]*)*)`),
    isParameter: true,
    isOpen: true,
  },
  {
    before: /\n$/,
    after: follows(String.raw`=(?!=)([^\s&"'<>]+(?:(?<![([])['<>](?=[^\s&"<>,;)])[^\s&"'<>]*)*${INNER_AMPERSAND})`),
    isParameter: true,
    isBare: true,
  },
  { after: follows(String.raw`=(?!=)([^\s&;"'<>]+${INNER_AMPERSAND})`), isParameter: true, isBare: true },
  // Prose.
  { after: follows(String.raw`(?<=cookie|authorization)[:：] *([^\s"'{[][^\n"']*)`), isBare: true },
  {
    after: follows(String.raw`(?:(?<=password|pwd)|(?!: +[a-z]{1,7}(?:,? [a-z]|\?)))(?::| =) +([^\s"'{[][^\s"']*)`),
    sure: false,
    isBare: true,
  },
  {
    before: /[^/]$/,
    after: follows(String.raw` (?!HTTP/)(?:is )?["'\x60]?(?=[^\s"'\x60]{0,200}\d)([^\s"'\x60<>,;]{6,})`),
    sure: false,
    isBare: true,
  },
];
const OPENS_CONTAINER = /["']\s{0,20}:\s{0,20}(?=[[{])/y;

export function* findNamedSecrets(text: string): Generator<Finding> {
  const hints = new RegExp(NAME_HINT);
  let containerEnd = 0;
  let readTo = 0;
  for (let hint = hints.exec(text); hint; hint = hints.exec(text)) {
    const { name, start, end } = readNameAt(text, hint);
    hints.lastIndex = end;
    const secrecy = classifyName(name);
    if (!secrecy) continue;

    const first = secrecy === 'secret' && findValueStatedFirst(text, name, start, end);
    if (first) yield first;

    const container = secrecy === 'secret' && matchAt(OPENS_CONTAINER, text, end);
    if (container) {
      if (end >= containerEnd) containerEnd = yield* findJsonLeaves(text, end + container[0].length, name);
      continue;
    }
    const lead = (start < 24 ? '\n' : '') + text.slice(Math.max(0, start - 24), start);
    // Inside a long value that has been read already, the text is read again only as far as this value needs. That
    // keeps the time linear.
    let reach = end < readTo ? LONG_VALUE : text.length;
    let field = readField(text.slice(0, end + reach), name, lead, start, end);
    while (field && end + reach < text.length && field.end - end > reach / 2) {
      reach *= 2;
      field = readField(text.slice(0, end + reach), name, lead, start, end);
    }
    if (!field) continue;
    const { syntax, value, at, found } = field;
    if (value.length > LONG_VALUE) readTo = Math.max(readTo, at + value.length);
    const cut = text.slice(at, field.end);
    if (secrecy === 'ambiguous' && !syntax.isParameter && !looksSecret(cut)) continue;
    const isInString = /[;"']$|(?:\/\/|#) /.test(lead) || /^(?:Bearer|Basic) /.test(value);
    const uncut = cut.length < value.trimEnd().length ? value : undefined;
    for (const { start, end, sure } of found)
      yield {
        start,
        end,
        sure: sure && secrecy === 'secret',
        field: { name, lead, isBare: syntax.isBare, isInString, uncut },
      };
    // Skip the names inside a long value, since each would be read to the end of that value again.
    if (cut.length > LONG_VALUE) hints.lastIndex = Math.max(end, field.end);
  }
}

function readNameAt(text: string, { 0: hint, index }: RegExpExecArray): TextSpan & { name: string } {
  const translated = hint.charCodeAt(0) > 127 && TRANSLATED[hint];
  if (translated) return { name: translated, start: index, end: index + hint.length };
  const head = matchAt(NAME_START, text, index)?.[1] ?? '';
  const name = head + matchAt(NAME_END, text, index)?.[0];
  const start = index - head.length;
  // In a sentence, `api_key` is written as two words.
  const isKindOfKey =
    /^key$/i.test(name) && /\b(?:api|access|secret) $/i.test(text.slice(Math.max(0, start - 8), start));
  return { name: isKindOfKey ? 'api_key' : name, start, end: start + name.length };
}

type Match = { readonly syntax: Omit<Syntax, 'after'>; readonly value: string; readonly at: number };

/** The secrets in the value that follows a name, and where that value ends. */
function readField(
  text: string,
  name: string,
  lead: string,
  start: number,
  end: number,
): (Match & { found: Finding[]; end: number }) | undefined {
  const stated = findStatedValue(text, name, lead, end);
  const match: Match | undefined = stated ? { ...stated, syntax: stated } : matchFieldAt(text, lead, start, end);
  if (!match) return undefined;
  const { syntax, value, at } = match;
  // Chinese text after a Chinese name is the rest of a sentence, not a value.
  if (syntax.isBare && text.charCodeAt(start) > 127 && value.charCodeAt(0) > 127) return undefined;
  const next = text.charAt(at + value.length);
  // When a password ends its own line, as in a settings file, any punctuation at its end is part of it.
  const isWholeLine =
    lead.endsWith('\n') && name[0] !== '[' && /^[\r\n]?$/.test(next) && isPassword(name) && /^[!-~]*$/.test(value);
  const isClosed = next === '&' || (isWholeLine && !stated && !/,\w+=/.test(value));
  const isOpen = (syntax.isOpen || syntax.isBare) && !(isClosed && /^[!-~]*$/.test(value));
  const found = findSecretsInValue(name, value, at, syntax.sure, isOpen);
  return { syntax, value, at, found, end: found.at(-1)?.end ?? at + value.length };
}

function matchFieldAt(text: string, lead: string, start: number, end: number): Match | undefined {
  for (const syntax of SYNTAXES) {
    const match = syntax.before?.test(lead) !== false && matchAt(syntax.after, text, end);
    if (match) return { syntax, ...readCapture(match, 0) };
  }
  const from = Math.max(0, start - 2_000);
  const match = NAMES_A_FIELD.test(lead) && VALUE_FIRST.exec(text.slice(from, start));
  return match ? { syntax: {}, ...readCapture(match, from) } : undefined;
}

/** Yields every string and number in the JSON object or array that starts at `from`, and returns where that ends. */
function* findJsonLeaves(text: string, from: number, name: string): Generator<Finding, number> {
  const tokens = new RegExp(JSON_TOKEN);
  tokens.lastIndex = from;
  let depth = 0;
  for (let token = tokens.exec(text); token; token = tokens.exec(text)) {
    const [whole, string, colon, number] = token;
    const value = string ?? number;
    if (value === undefined) {
      depth += '[{'.includes(whole) ? 1 : -1;
      if (depth === 0) return tokens.lastIndex;
    } else if (!colon) {
      const start = token.index + (string === undefined ? 0 : 1);
      yield { start, end: start + value.length, sure: false, field: { name: `${name} item`, lead: '' } };
    }
  }
  return text.length;
}

function readCapture(match: RegExpExecArray, offset: number): { value: string; at: number } {
  const group = match.findLastIndex((value) => value !== undefined);
  return { value: match[group] ?? '', at: offset + (match.indices?.[group]?.[0] ?? 0) };
}
