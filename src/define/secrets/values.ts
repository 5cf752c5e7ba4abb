// Finds the part of a field's value that is the secret. Cookies' names and attributes are not, and nor is a scheme such
// as Bearer.
import { isPassword } from './names.js';
import { measurePhrase, measureWord } from './sentences.js';

export interface TextSpan {
  readonly start: number;
  readonly end: number;
}

/** The field whose name marked a value as a secret, and how it was written. */
export interface Field {
  readonly name: string;
  /** The text just before the name. */
  readonly lead: string;
  /** The value has no quotes, and isn't in a URL, so it may be code. */
  readonly isBare?: boolean;
  /** Set if the field is inside a string or a comment, as in a connection string. */
  readonly isInString?: boolean;
  /**
   * The value together with the text after it, if that text was cut off as the rest of a sentence. It may show that the
   * value is code.
   */
  readonly uncut?: string;
}

export interface Finding extends TextSpan {
  readonly field?: Field;
  /** False for what is often an ordinary word, such as the value of a cookie named `theme`. */
  readonly sure: boolean;
}

const SCHEME = /^(?:Bearer|Basic|Digest|Token|Negotiate|NTLM|OAuth|DPoP|ApiKey|AWS4-HMAC-SHA256)(?: +|$|(?=`))/i;
const COOKIE_ATTRIBUTE = /^(?:(?:expires|max-age|domain|path|samesite|priority)=|(?:secure|httponly|partitioned)$)/i;
export const SESSION_COOKIE = /sess|sid|auth|token|login|[cx]srf|jwt|key|pass|secret/i;

/**
 * Finds the secrets in a field's value. `isOpen` means that nothing marks the value's end, so `value` may include the
 * rest of a sentence.
 */
export function findSecretsInValue(name: string, value: string, at: number, sure = true, isOpen = false): Finding[] {
  if (/cookies?2?$/i.test(name)) return findCookieValues(value, at, /set.?cookie/i.test(name), isOpen);
  const scheme = SCHEME.exec(value)?.[0] ?? '';
  const rest = value.slice(scheme.length).trimEnd();
  const start = at + scheme.length;
  if (!isOpen || /^[\w+/=-]*$/.test(rest)) return [{ start, end: start + rest.length, sure }];
  if (scheme && /^`(?!\w)/.test(rest)) return [];
  const word = (scheme && !/^[\w-]+=[^=]/.test(rest) ? /^[^\s'"`\\]*/ : /^\S*/).exec(rest)?.[0] ?? '';
  const isOneWord = word === rest || (scheme !== '' && !/=[^=]/.test(word) && !isPassword(name) && word.length >= 6);
  const length = isOneWord ? measureWord(word, name) : measurePhrase(rest, name);
  // An ordinary word that a sentence follows may well be part of that sentence.
  const mayBeOrdinary = length < rest.length && !(isOneWord && (scheme || isPassword(name)));
  const isOrdinary = mayBeOrdinary && /^[A-Za-z][a-z]*$/.test(rest.slice(0, length));
  return [{ start, end: start + length, sure: sure && !isOrdinary }];
}

function findCookieValues(header: string, at: number, hasAttributes: boolean, isOpen: boolean): Finding[] {
  // Some browsers join several Set-Cookie headers with commas.
  const pieces = header.matchAll(hasAttributes ? /[^;,\s][^;,]*(?:,(?! ?[\w.-]{1,100}=)[^;,]*)*/g : /[^;\s][^;]*/g);
  const all = [...pieces];
  const found: Finding[] = [];
  for (const [position, { 0: piece, index }] of all.entries()) {
    const mayEnd = isOpen && !/^[^\s=]+=/.test(all[position + 1]?.[0] ?? '');
    const pair = mayEnd ? withoutSentence(piece) : piece.trimEnd();
    // A cookie may have no name, and then its `=` is Base64's padding.
    const name = /^[^=]{16,4096}==?$/.test(pair) ? '' : pair.slice(0, pair.indexOf('=') + 1);
    const quote = /^".*"$/.test(pair.slice(name.length)) ? 1 : 0;
    const start = at + index;
    if (!(hasAttributes && position > 0 && COOKIE_ATTRIBUTE.test(pair)))
      found.push({
        start: start + name.length + quote,
        end: start + pair.length - quote,
        sure: SESSION_COOKIE.test(name),
      });
    if (/\s\S/.test(piece.slice(pair.length))) break;
  }
  return found;
}

function withoutSentence(cookie: string): string {
  const name = /^[^\s=]*=/.exec(cookie)?.[0] ?? '';
  return cookie.slice(0, name.length + measurePhrase(cookie.slice(name.length), 'cookie', !SESSION_COOKIE.test(name)));
}
