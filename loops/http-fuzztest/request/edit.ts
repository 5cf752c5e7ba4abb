// Each edit changes one part of a request, and leaves the rest as it was, byte for byte.
import type { Json } from 'loopchart';
import { headerOf, mediaTypeOf } from '../../shared/http/message.js';
import { withJsonField } from './json-field.js';
import { isJson } from './parse.js';
import { asTarget, type HttpRequest, percentDecoded, percentEncoded, withHeader } from './request.js';

/** `undefined` leaves the part out. */
export type Value = Json | undefined;

export function textOf(value: Value): string | undefined {
  return typeof value === 'string' ? value : JSON.stringify(value);
}

export function withPath(request: HttpRequest, path: string): HttpRequest {
  const [, query] = splitTarget(request.target);
  const tail = query && `${path.includes('?') ? '&' : '?'}${query}`;
  return { ...request, target: asTarget(path) + tail };
}

export function withQueryParameter(request: HttpRequest, name: string, value: Value): HttpRequest {
  const [path, query] = splitTarget(request.target);
  const changed = withFormField(query, name, value);
  return { ...request, target: changed ? `${path}?${changed}` : path };
}

export function withCookie(request: HttpRequest, name: string, value: Value): HttpRequest {
  const cookies = request.headers
    .flatMap(([key, line]) => (key.toLowerCase() === 'cookie' ? line.split(/; */) : []))
    .filter(Boolean);
  const changed = withPair(cookies, (key) => key === name, value === undefined ? undefined : `${name}=${value}`);
  return withHeader(request, 'Cookie', changed.join('; ') || undefined);
}

export function withBodyField(request: HttpRequest, name: string, value: Value): HttpRequest {
  const { body, headers } = request;
  const type = mediaTypeOf(headerOf(headers, 'content-type'));
  if (/^\s*[{[]/.test(body) && isJson(body))
    return { ...request, body: withJsonField(body, name, JSON.stringify(value)) };
  if (type.startsWith('multipart/')) return { ...request, body: withPart(body, name, textOf(value)) };
  if (type.includes('urlencoded') || /^[\w.%[\]-]+=\S*$/.test(body)) {
    return { ...request, body: withFormField(body, name, value) };
  }
  throw new Error('The body is not JSON or a form, so it has no fields. Leave "name" out to vary all of it.');
}

function splitTarget(target: string): [path: string, query: string] {
  const at = target.indexOf('?');
  return at < 0 ? [target, ''] : [target.slice(0, at), target.slice(at + 1)];
}

function withFormField(form: string, name: string, value: Value): string {
  const pair = value === undefined ? undefined : `${percentEncoded(name)}=${percentEncoded(textOf(value) as string)}`;
  const isIt = (key: string): boolean => percentDecoded(key.replaceAll('+', ' ')) === name;
  return withPair(form ? form.split('&') : [], isIt, pair).join('&');
}

function withPair(pairs: readonly string[], isIt: (key: string) => boolean, pair: string | undefined): string[] {
  const matches = (other: string): boolean => isIt(other.split('=', 1)[0] as string);
  if (pair === undefined) return pairs.filter((other) => !matches(other));
  const at = pairs.findIndex(matches);
  return at < 0 ? [...pairs, pair] : pairs.with(at, pair);
}

function withPart(body: string, name: string, value: string | undefined): string {
  const delimiter = body.slice(0, body.indexOf('\r\n'));
  const parts = body.split(delimiter);
  const headOf = (part: string): string => part.slice(0, part.indexOf('\r\n\r\n') + 4);
  const at = parts.findIndex((part) => /; ?name="([^"]*)"/i.exec(headOf(part))?.[1] === name);
  if (at < 0) throw new Error('The multipart body has no part of that name.');
  const replacement = value === undefined ? [] : [`${headOf(parts[at] as string)}${value}\r\n`];
  return parts.toSpliced(at, 1, ...replacement).join(delimiter);
}
