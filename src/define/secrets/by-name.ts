// Credentials that a name gives away, in any text: headers, queries, forms, JSON, multipart, HTML, XML and scripts.
import { forLongRuns } from './long-runs.js';
import { looksSecret, NAME_HINT, secrecyOf } from './names.js';
import { type Finding, secretsInValue } from './values.js';

const MAX_NAME = 64;
const NAME_START = /[\w.$[\]-]*$/;
const NAME_END = /[\w.$[\]-]{0,64}/y;
const QUOTED = String.raw`"([^"\\\n]*(?:\\.[^"\\\n]*)*)"?|'([^'\\\n]*(?:\\.[^'\\\n]*)*)'?`;
const JSON_TOKEN = /"([^"\\]*(?:\\.[^"\\]*)*)"(\s*:)?|(-?\d[\d.]*)|[[\]{}]/g;
const VALUE_FIRST = /\b(?:value|content)["']?\s*[=:]\s*(?:"([^"]*)"|'([^']*)')[^<>{}]*$/di;
const NAMES_A_FIELD = /\b(?:name|id|key|type)["']?\s*[=:]\s*["']?$/i;

interface Syntax {
  /** What must stand before the name. */
  readonly before?: RegExp;
  /** What follows the name. The group that matches is the value. */
  readonly after: RegExp;
  readonly sure?: false;
  readonly isParameter?: true;
  /** The value has no quotes, so it may be code. */
  readonly isBare?: true;
}

const follows = (source: string): RegExp => forLongRuns(new RegExp(source, 'dyi'));

/** The first that fits is taken. */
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
  { before: /'$/, after: follows(String.raw`: *([^'\n]+)'`) },
  { before: /"$/, after: follows(String.raw`: *([^"\n]+)"`) },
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
  { before: /;$/, after: follows(String.raw`(?<=sessionid)=([^\s&;?#"'<>]+)`) },
  // A query, a form or a cookie. Inside a string, a quote ends it too.
  {
    before: /[&?]$/,
    after: follows(String.raw`=(?!=)([^\s&"'<>]+(?:['<>](?=[^\s&"<>,;)])[^\s&"'<>]*)*)`),
    isParameter: true,
  },
  {
    before: /\n$/,
    after: follows(String.raw`=(?!=)([^\s&"'<>]+(?:(?<![([])['<>](?=[^\s&"<>,;)])[^\s&"'<>]*)*)`),
    isParameter: true,
    isBare: true,
  },
  { after: follows(String.raw`=(?!=)([^\s&;"'<>]+)`), isParameter: true, isBare: true },
  // Prose.
  { after: follows(String.raw`(?<=cookie|authorization): *([^\s"'{[][^\n"']*)`), isBare: true },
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

export function* namedSecrets(text: string): Generator<Finding> {
  const hints = new RegExp(NAME_HINT);
  let containerEnd = 0;
  for (let hint = hints.exec(text); hint; hint = hints.exec(text)) {
    const head = NAME_START.exec(text.slice(Math.max(0, hint.index - MAX_NAME), hint.index))?.[0] ?? '';
    const start = hint.index - head.length;
    const name = head + matchAt(NAME_END, text, hint.index)?.[0];
    const end = start + name.length;
    hints.lastIndex = end;
    const secrecy = secrecyOf(name);
    if (!secrecy) continue;

    const container = secrecy === 'secret' && matchAt(OPENS_CONTAINER, text, end);
    if (container) {
      if (end >= containerEnd) containerEnd = yield* leavesOf(text, end + container[0].length, name);
      continue;
    }
    const lead = (start < 24 ? '\n' : '') + text.slice(Math.max(0, start - 24), start);
    const field = fieldAt(text, lead, start, end);
    if (!field || (secrecy === 'ambiguous' && !field.syntax.isParameter && !looksSecret(field.value))) continue;
    const { isBare, sure = secrecy === 'secret' } = field.syntax;
    const isInString = /[;"']$|(?:\/\/|#) /.test(lead) || /^(?:Bearer|Basic) /.test(field.value);
    for (const found of secretsInValue(name, field.value, field.at, sure))
      yield { ...found, field: { name, lead, isBare, isInString } };
    // Names inside a long value would each be read to its end again.
    if (field.value.length > 1_000) hints.lastIndex = Math.max(end, field.at + field.value.length);
  }
}

function fieldAt(
  text: string,
  lead: string,
  start: number,
  end: number,
): { syntax: Omit<Syntax, 'after'>; value: string; at: number } | undefined {
  for (const syntax of SYNTAXES) {
    const match = syntax.before?.test(lead) !== false && matchAt(syntax.after, text, end);
    if (match) return { syntax, ...captured(match, 0) };
  }
  const from = Math.max(0, start - 2_000);
  const match = NAMES_A_FIELD.test(lead) && VALUE_FIRST.exec(text.slice(from, start));
  return match ? { syntax: {}, ...captured(match, from) } : undefined;
}

/** Every string and number in the JSON object or array at `from`. Returns where it ends. */
function* leavesOf(text: string, from: number, name: string): Generator<Finding, number> {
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

function matchAt(pattern: RegExp, text: string, at: number): RegExpExecArray | null {
  pattern.lastIndex = at;
  return pattern.exec(text);
}

function captured(match: RegExpExecArray, offset: number): { value: string; at: number } {
  const group = match.findLastIndex((value) => value !== undefined);
  return { value: match[group] ?? '', at: offset + (match.indices?.[group]?.[0] ?? 0) };
}
