// Finds a request in text, as people paste it: among prose, in a code fence, with any line ends.
import { toBase64 } from '@exodus/bytes/base64.js';
import { type Header, headerOf, mediaTypeOf } from '../../shared/http/message.js';
import { asRawRequest } from './pasted.js';
import { asTarget, checkRequest, FRAMING_HEADER, type HttpRequest, percentDecoded, withHeader } from './request.js';

const METHOD = 'GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS';
const REQUEST_LINE = new RegExp(
  String.raw`\b([A-Z]{3,20}) ((?:/|https?://)\S*) HTTP/[\d.]+[ \t]*\r?$|^[ \t]*(${METHOD}) ((?:/|https?://)\S*)[ \t]*\r?$`,
  'm',
);
const HEADER_LINE = /^[ \t]*(?!https?:\/\/)([\w!#$%&'*+.^|~-]+):[ \t]*(.*)(?:\r?\n|$)/;
const URL_IN_PROSE = new RegExp(String.raw`(?:\b(${METHOD}) (?:to )?)?[<\x60"']?(https?://[^\s<>"\x60，。；]+)`, 'gi');
/** Signs that the URL is only a part of the request that is meant. */
const MORE_THAN_A_URL = [
  /\bcurl\b.{0,200}\s-|\bfetch\(|\bInvoke-(?:Web|Rest)|\{\s*["']|\b(?:POST|PUT|PATCH)\b/s,
  /\b(?:authorization|cookie|x-[\w-]{1,60}):|^[ \t]*(?:authorization|cookie|x-[\w-]{1,60}|:authority)[ \t]*\r?$/im,
];

/** Throws if there is a request, but one that can't be sent. `origins` tell the scheme that a Host header lacks. */
export function parseRawRequest(pasted: string, origins: readonly string[]): HttpRequest | undefined {
  const text = asRawRequest(pasted);
  const line = REQUEST_LINE.exec(text);
  if (!line) return undefined;
  const isFenced = text.slice(0, line.index).split('```').length % 2 === 0;
  let rest = text.slice(line.index + line[0].length + 1);
  if (isFenced) rest = rest.replace(/(?:^|\r?\n)[ \t]*```.*/s, '');

  const headers: Header[] = [];
  for (let header = HEADER_LINE.exec(rest); header; header = HEADER_LINE.exec(rest)) {
    headers.push([header[1] as string, (header[2] as string).trim()]);
    rest = rest.slice(header[0].length);
  }
  const method = (line[1] ?? line[3]) as string;
  const target = (line[2] ?? line[4]) as string;
  const url = target.startsWith('/') ? originOfHost(headerOf(headers, 'host'), origins) + target : target;
  // A browser's Accept-Encoding may ask for a compression that can't be read here.
  const kept = headers.filter(([name]) => !FRAMING_HEADER.test(name) && !/^accept-encoding$/i.test(name));
  const request = requestTo(url, method, kept, bodyOf(rest.replace(/^[ \t]*\r?\n/, ''), method, headers));
  // HTTP/2 may give each cookie a line, which HTTP/1.1 may not.
  const cookies = kept.filter(([name]) => /^cookie$/i.test(name));
  return cookies.length > 1 ? withHeader(request, 'Cookie', cookies.map(([, value]) => value).join('; ')) : request;
}

/** The request for a URL in the text, unless the text says more about the request than that. */
function parseUrl(text: string, origins: readonly string[]): HttpRequest | undefined {
  if (MORE_THAN_A_URL.some((sign) => sign.test(text.replace(URL_IN_PROSE, '')))) return undefined;
  const found = [...text.matchAll(URL_IN_PROSE)].flatMap(([, method = 'GET', written = '']) => {
    const url = written.replace(written.includes('(') ? /[.,;:!?']{1,5}$/ : /[.,;:!?')]{1,5}$/, '');
    // "Delete" in a sentence is no method.
    return URL.canParse(url) ? requestTo(url, /^[A-Z]+$/.test(method) ? method : 'GET', [], '') : [];
  });
  return found.find(({ origin }) => origins.includes(origin)) ?? found[0];
}

export function parseRequest(text: string, origins: readonly string[]): HttpRequest | undefined {
  return parseRawRequest(text, origins) ?? parseUrl(text, origins);
}

function requestTo(url: string, method: string, headers: readonly Header[], body: string): HttpRequest {
  // Not `URL` for the path, which it would tidy.
  const [, scheme, user, host, path = ''] = /^(https?:\/\/)(?:([^/?#\\]*)@)?([^/?#\\]*)([^#]*)/i.exec(url) ?? [];
  if (!URL.canParse(`${scheme}${host}`)) throw new Error("The request's host is not valid.");
  const address = new URL(`${scheme}${host}`);
  const request: HttpRequest = {
    origin: address.origin,
    method,
    target: asTarget(path.startsWith('/') ? path : `/${path}`),
    headers: headerOf(headers, 'host') === undefined ? [['Host', address.host], ...headers] : headers,
    body,
  };
  if (!user) return checkRequest(request);
  const login = new TextEncoder().encode(percentDecoded(user.includes(':') ? user : `${user}:`));
  return checkRequest(withHeader(request, 'Authorization', `Basic ${toBase64(login)}`));
}

function originOfHost(host: string | undefined, origins: readonly string[]): string {
  if (host === undefined) {
    if (origins.length === 1) return origins[0] as string;
    throw new Error('The request needs a Host header, or a whole URL in its first line.');
  }
  if (/[/?#@\\\s]/.test(host) || !URL.canParse(`http://${host}`)) throw new Error('The Host header is not valid.');
  const secure = new URL(`https://${host}`).origin;
  return origins.includes(secure) ? secure : new URL(`http://${host}`).origin;
}

/** Where the body ends and the user's own words go on is not marked, so each kind of body is asked. */
function bodyOf(rest: string, method: string, headers: readonly Header[]): string {
  const type = mediaTypeOf(headerOf(headers, 'content-type'));
  const length = Number(headerOf(headers, 'content-length') ?? Number.NaN);
  if (length === 0 || (!type && !length && !/^P|^QUERY$/.test(method))) return '';
  if (type.startsWith('multipart/')) {
    const [parts = rest] = /^.*\n--\S+--(?=\s|$)/s.exec(rest) ?? [];
    return `${parts.replace(/\r?\n/g, '\r\n')}\r\n`;
  }
  // An edited body has a stale length, so it counts only if it falls at the end of a line.
  const counted = new TextDecoder().decode(new TextEncoder().encode(rest).subarray(0, length || 0));
  const whole = rest.trimEnd();
  const paragraphs = whole.split(/(?=\r?\n[ \t]*\r?\n)/);
  if (type.includes('json') || /^[{[]/.test(whole)) {
    return (
      [whole, whole.slice(0, Math.max(whole.lastIndexOf('}'), whole.lastIndexOf(']')) + 1)].find(isJson) ??
      (paragraphs[0] as string)
    );
  }
  if (counted && /^(?:\r?\n|$)/.test(rest.slice(counted.length))) return counted;
  if (type.includes('urlencoded')) return whole.replace(/\r?\n.*/s, '');
  return whole;
}

export function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
