// Reads a HAR file into plain text. Nothing here is masked yet.
import { fromBase64 } from '@exodus/bytes/base64.js';
import * as v from 'valibot';
import { bodyText, type Header, headerLines, headerOf, mediaTypeOf } from '../shared/http/message.js';
import { CUT, MAX_STRING } from './entries.js';

export const CUT_NOTE = `(Only the first ${MAX_STRING / 1e6} MB of this body are read.)`;
/** A body that was cut may end in half of a secret, which nothing would recognize. */
const UNSAFE_TAIL = 4_096;

// Browsers and proxies leave out, or set to null, nearly every field that the format requires.
const text = v.fallback(v.pipe(v.union([v.string(), v.number()]), v.transform(String)), '');
const amount = v.fallback(v.pipe(v.union([v.number(), v.string()]), v.transform(Number), v.minValue(0)), 0);
const record = <Entries extends v.ObjectEntries>(
  entries: Entries,
): v.GenericSchema<unknown, v.InferOutput<v.ObjectSchema<Entries, undefined>>> => {
  const schema = v.object(entries);
  return v.fallback(schema, () => v.parse(schema, {}));
};
const list = <Item>(item: v.GenericSchema<unknown, Item>): v.GenericSchema<unknown, Item[]> =>
  v.fallback(v.array(item), []);
const pairs = list(record({ name: text, value: text }));

const entrySchema = record({
  startedDateTime: text,
  time: amount,
  request: record({
    method: text,
    url: text,
    headers: pairs,
    cookies: pairs,
    queryString: pairs,
    postData: record({ mimeType: text, text, encoding: text, params: pairs }),
  }),
  response: record({
    status: amount,
    statusText: text,
    headers: pairs,
    cookies: pairs,
    redirectURL: text,
    content: record({ size: amount, mimeType: text, text, encoding: text }),
    _error: text,
  }),
  _webSocketMessages: list(record({ type: text, data: text })),
});

type Entry = v.InferOutput<typeof entrySchema>;
type Pairs = Entry['request']['headers'];

export interface Texts {
  readonly method: string;
  readonly url: string;
  readonly started: string;
  readonly type: string;
  /** The status text, or why there was no response. */
  readonly outcome: string;
  readonly requestHeaders: string;
  readonly requestBody: string;
  readonly responseHeaders: string;
  readonly responseBody: string;
}

export interface RawFlow {
  /** 0 if there was no response. */
  readonly status: number;
  readonly ms: number;
  readonly bytes: number;
  readonly texts: Texts;
  /** The file's parsed copies of cookies and fields: never shown, but they may name a secret. */
  readonly copies: readonly string[];
}

export function flowOf(entry: unknown): RawFlow {
  const { startedDateTime, time, request, response, _webSocketMessages: messages } = v.parse(entrySchema, entry);
  const cookies: Header[] = request.cookies.length > 0 ? [['Cookie', request.cookies.map(assignment).join('; ')]] : [];
  const setCookies = response.cookies.map((cookie): Header => ['Set-Cookie', assignment(cookie)]);
  const location: Header[] = response.redirectURL ? [['Location', response.redirectURL]] : [];
  const responseHeaders = headersOf(response.headers, [...setCookies, ...location]);
  const form = formOf(request.postData.params);
  return {
    status: response.status,
    ms: Math.round(time),
    bytes: response.content.size,
    texts: {
      method: request.method.toUpperCase(),
      url: request.url.replace(/^(data:[^,]*,).*/s, '$1…'),
      started: startedDateTime,
      type: mediaTypeOf(response.content.mimeType || headerOf(responseHeaders, 'content-type')),
      outcome: response._error || response.statusText,
      requestHeaders: headerLines(headersOf(request.headers, cookies)).join('\n'),
      requestBody: bounded(contentOf(request.postData) || form),
      responseHeaders: headerLines(responseHeaders).join('\n'),
      responseBody: bounded(
        [contentOf(response.content), ...messages.map(({ type, data }) => `${type}: ${data}`)]
          .filter(Boolean)
          .join('\n'),
      ),
    },
    copies: [...headerLines([...cookies, ...setCookies]), formOf(request.queryString), form],
  };
}

/** With those of `implied` that the file has only in parsed form. */
function headersOf(given: Pairs, implied: readonly Header[]): Header[] {
  // Firefox joins repeated headers with line breaks.
  const headers = given.flatMap(({ name, value }) => value.split(/[\r\n]+/).map((line): Header => [name, line]));
  return [...headers, ...implied.filter(([name]) => headerOf(headers, name) === undefined)];
}

function assignment({ name, value }: Pairs[number]): string {
  return `${name}=${value}`;
}

function formOf(fields: Pairs): string {
  return new URLSearchParams(fields.map(({ name, value }) => [name, value])).toString();
}

function bounded(body: string): string {
  if (body.length <= MAX_STRING && !body.endsWith(CUT)) return body;
  return `${body.slice(0, MAX_STRING).slice(0, -UNSAFE_TAIL)}\n${CUT_NOTE}`;
}

function contentOf({ text: content, encoding, mimeType }: Omit<Entry['response']['content'], 'size'>): string {
  if (content && /^(?:image\/(?!svg)|audio|video|font)/i.test(mimeType)) return '(binary data)';
  if (encoding.toLowerCase() !== 'base64') return content;
  try {
    const encoded = content.replace(/\s+/g, '');
    if (!encoded.endsWith(CUT)) return bodyText(fromBase64(encoded));
    return bodyText(fromBase64(encoded.slice(0, (encoded.length - 1) & ~3))) + CUT;
  } catch {
    return '(a body that is marked as Base64, but is not)';
  }
}
