// Which part of a secret field's value is the secret. Cookies' names and attributes, and a scheme such as Bearer, are not.

export interface Span {
  readonly start: number;
  readonly end: number;
}

/** The name that gave a secret away, and how it stood. */
export interface Field {
  readonly name: string;
  /** The text just before the name. */
  readonly lead: string;
  /** The value has no quotes, and isn't in a URL, so it may be code. */
  readonly isBare?: boolean;
  /** As in a connection string, or a comment. */
  readonly isInString?: boolean;
}

export interface Finding extends Span {
  readonly field?: Field;
  /** False for what is often an ordinary word, such as the value of a cookie named `theme`. */
  readonly sure: boolean;
}

const SCHEME = /^(?:Bearer|Basic|Digest|Token|Negotiate|NTLM|OAuth|DPoP|ApiKey|AWS4-HMAC-SHA256)(?: +|$)/i;
const COOKIE_ATTRIBUTE = /^(?:(?:expires|max-age|domain|path|samesite|priority)=|(?:secure|httponly|partitioned)$)/i;
export const SESSION_COOKIE = /sess|sid|auth|token|login|[cx]srf|jwt|key|pass|secret/i;

export function secretsInValue(name: string, value: string, at: number, sure = true): Finding[] {
  if (/cookies?2?$/i.test(name)) return cookieValues(value, at, /set.?cookie/i.test(name));
  const start = at + (SCHEME.exec(value)?.[0].length ?? 0);
  return [{ start, end: at + value.trimEnd().length, sure }];
}

function cookieValues(header: string, at: number, hasAttributes: boolean): Finding[] {
  // Some browsers join several Set-Cookie headers with commas.
  const pieces = header.matchAll(hasAttributes ? /[^;,\s][^;,]*(?:,(?! ?[\w.-]{1,100}=)[^;,]*)*/g : /[^;\s][^;]*/g);
  return [...pieces].flatMap(({ 0: piece, index }, position) => {
    const pair = piece.trimEnd();
    if (hasAttributes && position > 0 && COOKIE_ATTRIBUTE.test(pair)) return [];
    // A cookie may have no name, and then its `=` is Base64's padding.
    const name = /^[^=]{16,4096}==?$/.test(pair) ? '' : pair.slice(0, pair.indexOf('=') + 1);
    const quote = /^".*"$/.test(pair.slice(name.length)) ? 1 : 0;
    const start = at + index;
    return { start: start + name.length + quote, end: start + pair.length - quote, sure: SESSION_COOKIE.test(name) };
  });
}
