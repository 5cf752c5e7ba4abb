import { type Header, headerLines } from '../../shared/http/message.js';

export interface HttpRequest {
  /** Where the connection goes. Nothing else in a request has a say in that. */
  readonly origin: string;
  readonly method: string;
  /** The path and query, sent as they stand. */
  readonly target: string;
  /** Host among them, but not those that `wireHeaders` adds. */
  readonly headers: readonly Header[];
  readonly body: string;
}

export const MAX_REQUEST_LENGTH = 2_000_000;
/** These say where a request ends or what the connection becomes, so a wrong one could smuggle a second request. */
export const FRAMING_HEADER = /^(?:content-length|transfer-encoding|connection|keep-alive|upgrade|expect|te|trailer)$/i;
const TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;
const USUALLY_BODILESS = ['GET', 'HEAD', 'DELETE', 'OPTIONS', 'TRACE'];

/** Throws, in words for a model, unless the request can go out exactly as it is written. */
export function checkRequest(request: HttpRequest): HttpRequest {
  const { method, target, headers } = request;
  if (!TOKEN.test(method) || method === 'CONNECT') throw new Error('A method is one word, and not CONNECT.');
  if (!/^\/[!-~]*$/.test(target)) throw new Error('A path starts with "/". It cannot name another host.');
  for (const [name, value] of headers) {
    if (!TOKEN.test(name)) throw new Error("A header's name is one word, such as X-Request-Id.");
    if (FRAMING_HEADER.test(name)) throw new Error(`${name} frames the request, so it is set for you.`);
    if (/[^\t -~\x80-\uffff]/.test(value)) throw new Error('A header cannot hold a line break or a control character.');
  }
  if (wireText(request).length > MAX_REQUEST_LENGTH) {
    throw new Error(`A request may have at most ${MAX_REQUEST_LENGTH} characters.`);
  }
  return request;
}

/** Every header that is sent, in order. */
export function wireHeaders({ method, headers, body }: HttpRequest): Header[] {
  const length = new TextEncoder().encode(body).length;
  const framing: Header[] = length > 0 || !USUALLY_BODILESS.includes(method) ? [['Content-Length', `${length}`]] : [];
  return [...headers, ...framing, ['Connection', 'close']];
}

export function wireText(request: HttpRequest): string {
  const head = [`${request.method} ${request.target} HTTP/1.1`, ...headerLines(wireHeaders(request))].join('\n');
  return request.body ? `${head}\n\n${request.body}` : head;
}

/** Encodes only what a request line can't hold, so that `..`, `//` and a stray `%` reach the server. */
export function asTarget(text: string): string {
  return text.replace(/[^!-~]+/g, percentEncoded);
}

/** A stray `%` stands for itself. */
export function percentDecoded(text: string): string {
  return new URLSearchParams(`=${text.replace(/[+&]/g, encodeURIComponent)}`).get('') ?? text;
}

export function percentEncoded(text: string): string {
  // Half of a surrogate pair has no encoding.
  return encodeURIComponent(text.replace(/\p{Cs}/gu, '\ufffd'));
}

/** Sets a header in its place, or with no value removes it. */
export function withHeader(request: HttpRequest, name: string, value: string | undefined): HttpRequest {
  const isIt = ([key]: Header): boolean => key.toLowerCase() === name.toLowerCase();
  const others = request.headers.filter((header) => !isIt(header));
  const at = request.headers.findIndex(isIt);
  const headers = value === undefined ? others : others.toSpliced(at < 0 ? others.length : at, 0, [name, value]);
  return { ...request, headers };
}
