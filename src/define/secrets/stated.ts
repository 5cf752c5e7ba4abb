// Finds secrets that a sentence states, in English or Chinese: "my password is …", "Is … my password?", "密码是…".

import { isPassword } from './names.js';
import { matchAt } from './patterns.js';
import type { Finding } from './values.js';

const ENGLISH = String.raw`(?: (?:for|of|on)(?: [\w.@'-]{1,40}){1,3}?| to (?:the |my |our )?[\w@-]{1,10})? (?:is|was)(?: now| still)?:?\s{1,4}`;
const CHINESE = ' ?(?:(?:就|还|還|应该|應該|现在)?[是为為]|(?:改|换|換|设|設|设置|設置|重置)[成为為]|[：＝])[:：]? ?';
/** These link a name to a value only if the name is a password's, or is Chinese. */
const WEAK = '(?<weak> to |: ?| [-=] | ?)';
/** Markdown may close before the link or after it, as in `**Password:** …`. */
const LINK = new RegExp(
  String.raw`(?:\*\*|\x60)?(?:${ENGLISH}|(?<chinese>${CHINESE})(?:\*\* ?)?)|:\*\* |(?:\*\*|\x60): |${WEAK}`,
  'iy',
);
const QUOTED =
  /"([^"\n]{1,200})"|'([^'\n]{1,200})'|`([^`\n]{1,200})`|“([^”\n]{1,200})”|‘([^’\n]{1,200})’|「([^」\n]{1,200})」|『([^』\n]{1,200})』/y;
const BRACKETED = /(?:\*\*|[(<[（【《])(?!masked|hidden)([!-~]{4,200}?)(?:\*\*|[)>\]）】》])(?![\w@#$%^&*])/y;
const BARE = /[!#-&(-;=?-Z^_a-z|~][!#-&(-_a-~]{0,500}/y;
const REST_OF_BARE = /[!#-&(-_a-~]*/y;
const UNUSUAL = /\d|^\w*[A-Z]{3}[a-z]{2}\w*$/;
const UNUSUAL_FOR_A_PASSWORD = /[a-z][A-Z]|\w[!@#$%^&*+]|[@#$%^&*+]\w/;
/** What people say about a password, as in "my password is incorrect". */
const DESCRIPTION =
  /^(?:[a-z]{1,6}|[a-z]+(?:ed|ing|ble|ive|ent|ant|ect|ous|ry|al|id|ty|ly|ure|ate|ete|less|where|own|ten|ic|ank|ex|er|ng))$/;
const NOT_A_VALUE = /^(?:\d+[-~]\d{1,2}\b(?!-)|(?:Bearer|Basic)$|HTTP\/|https?:\/\/[^@]*$)/;
/** A bare value starts a word, and may have unpaired quotes. A bracket before it belongs to the sentence. */
const BARE_IN_FRONT = String.raw`(?:["'\x60“‘「]|(?<![!-'*-~]))(?![()])(${BARE.source})["'\x60”’」]?`;
const VALUE_IN_FRONT = `(?:(?:${QUOTED.source})(?<quoted>)|${BRACKETED.source}|${BARE_IN_FRONT})`;
const OWNER = String.raw`(?:(?:still|really|now|not) )?(?<owner>my|our|his|her|the) (?:[\w-]{1,20} ){0,2}`;
/** Each looks back from a name, for "Is … my password?", "… is my password" and "…是我的密码". */
const LINKS_BACK = [
  String.raw`\b(?:is|was|isn't|wasn't) ${VALUE_IN_FRONT} ${OWNER}`,
  `${VALUE_IN_FRONT} (?:is|was) ${OWNER}`,
  `${VALUE_IN_FRONT} ?(?:就|还|還|不|是不)?是(?<owner>我|我们|我們)的新? ?`,
].map((link) => new RegExp(`(?<=${link})`, 'diy'));
const OPENS_QUESTION = /(?<=(?:^|[.?!,:] |\n)(?:is|was|isn't|wasn't) )/iy;
/** In "my password manager" the name only describes another word, so a name must end its phrase. */
const ENDS_PHRASE = /[,;?!)，。？！吗嗎]|\r?\n|$| (?:for|on|at|to|and|but|or|so|now)\b/iy;

export interface Stated {
  readonly value: string;
  readonly at: number;
  /** The value has no quotes or brackets around it. */
  readonly isBare: boolean;
  /** Set if the value is no ordinary word, so that it is masked wherever else it appears, even if it is short. */
  readonly sure: boolean;
}

/** The value that a sentence gives for the name that ends at `from`. `lead` is the text before that name. */
export function findStatedValue(text: string, name: string, lead: string, from: number): Stated | undefined {
  if (text[from] === '=' || text[from] === '"' || lead.endsWith('/') || /cookie|authorization/i.test(name))
    return undefined;
  const { 0: link, groups: { weak, chinese } = {} } = matchAt(LINK, text, from) as RegExpExecArray;
  const isChineseName = text.charCodeAt(from - 1) > 127;
  const isShort = mayBeShort(name);
  const start = from + link.length;
  if (!isChineseName && (weak === '' || weak === ' ') && text.charCodeAt(start) < 128) return undefined;
  const quoted = matchAt(QUOTED, text, start);
  const wrapped = quoted ?? matchAt(BRACKETED, text, start);
  const match = wrapped ?? matchAt(BARE, text, start);
  if (!match) return undefined;
  const value = match.findLast((group) => group !== undefined) as string;
  const isBare = !wrapped;
  if (weak !== undefined && !isChineseName) {
    // A field on its own line, or in plain quotes or brackets, is left to the syntaxes of by-name.ts, since its value
    // may have spaces.
    const isField = weak.startsWith(':') && isBare && /\n[ \t<>]*$|["']$/.test(lead);
    const isWrapped = !isBare && !/^["'`[<(]/.test(match[0]);
    const isLinked =
      weak.length > 1 ? /passw|pwd/i.test(name) : weak === ':' && /(?:passw\w+|pwd|token|key)$/i.test(name);
    if (isField || !(isWrapped || (isLinked && (isBare || weak === ' to ')))) return undefined;
  }
  const word = value.slice(0, 200).replace(/[.,;:?!)]{1,8}$/, '');
  if (value.length < (isShort ? 4 : 6) || NOT_A_VALUE.test(word)) return undefined;
  const isOwned = isShort && /\b(?:my|our|his|her) (?:\w+ )?$/i.test(lead);
  const endsClause = word !== value || /^[\r\n]?$/.test(text.charAt(start + value.length));
  const isChosenWord = isOwned && (match === quoted || (endsClause && mayBeChosen(word)));
  // In a Chinese sentence, a word in Latin letters stands out as much as a quoted word does in English.
  const isChinese = chinese !== undefined || (isChineseName && weak?.startsWith(':'));
  const standsOut = isChinese && (isShort || word.length >= 16) && (match === quoted || /^\w/.test(word));
  if (!isUnusual(word, isShort) && !isChosenWord && !standsOut) return undefined;
  // Only a value that counts is read to its end, so that a long run of names isn't read once for each.
  const whole = isBare ? value + matchAt(REST_OF_BARE, text, start + value.length)?.[0] : value;
  return {
    value: whole,
    at: start + match[0].indexOf(value, isBare ? 0 : 1),
    isBare,
    sure: isShort || /[a-z]/i.test(word),
  };
}

/** Finds the value that a sentence gives in front of the name that starts at `start` and ends at `end`. */
export function findValueStatedFirst(text: string, name: string, start: number, end: number): Finding | undefined {
  // A name that ends a sentence has been read together with its full stop.
  const bareName = name.replace(/\.+$/, '');
  if (bareName === name && !matchAt(ENDS_PHRASE, text, end)) return undefined;
  const isShort = mayBeShort(bareName);
  for (const link of LINKS_BACK) {
    const match = matchAt(link, text, start);
    const isOwned = match?.groups?.owner?.toLowerCase() !== 'the';
    // "… is the token" mostly names a field or a variable.
    if (!match || !(isShort || isOwned)) continue;
    const [from, to] = match.indices?.slice(1).find(Boolean) ?? [0, 0];
    const value = text.slice(from, to);
    if (value.length < (isShort ? 4 : 6) || NOT_A_VALUE.test(value)) continue;
    const isChosenPhrase = isShort && isOwned && match.groups?.quoted !== undefined;
    // In a statement, an ordinary word may be what the password is taken from, as in "My birthday is my password".
    const isAskedWord = isShort && isOwned && mayBeChosen(value) && matchAt(OPENS_QUESTION, text, from);
    if (isChosenPhrase || isAskedWord || isUnusual(value, isShort)) return { start: from, end: to, sure: true };
  }
  return undefined;
}

function mayBeShort(name: string): boolean {
  return isPassword(name) || /(?:pin|otp|passcode)$/i.test(name);
}

/** Whether this is a plain word that someone may have chosen as a password, and not one that describes it. */
function mayBeChosen(word: string): boolean {
  return /^[a-z]+$/i.test(word) && !DESCRIPTION.test(word.toLowerCase());
}

function isUnusual(word: string, isShort: boolean): boolean {
  return UNUSUAL.test(word) || (isShort && UNUSUAL_FOR_A_PASSWORD.test(word));
}
