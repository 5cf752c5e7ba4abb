// Reads a HAR file into plain text. Nothing here is masked yet.
import { fromBase64 } from '@exodus/bytes/base64.js';
import type { Attachment } from 'loopchart';
import * as v from 'valibot';
import { bodyText, type Header, headerLines, headerOf, mediaTypeOf } from '../shared/http/message.js';
import { readText } from '../shared/text.js';

const MAX_HAR_CHARACTERS = 200_000_000;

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

/** The file's entries, each for `flowOf`. */
export async function readEntries(file: Attachment, signal: AbortSignal): Promise<unknown[]> {
  const { text: json, truncated } = await readText(file, { maxLength: MAX_HAR_CHARACTERS, signal });
  if (truncated) {
    const limit = MAX_HAR_CHARACTERS / 1e6;
    throw new Error(`${file.name} is larger than ${limit} MB. Export fewer requests, or export them without content.`);
  }
  if (json.trim() === '') return [];
  let har: { log?: { entries?: unknown } } | null;
  try {
    har = JSON.parse(json);
  } catch {
    // The parser's own message quotes the file.
    throw new Error(`${file.name} is not a HAR file: it isn't JSON, or it is cut off. Export it again.`);
  }
  const entries = har?.log?.entries;
  if (!Array.isArray(entries)) throw new Error(`${file.name} is JSON, but not a HAR file: it has no log.entries.`);
  return entries;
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
      requestBody: contentOf(request.postData) || form,
      responseHeaders: headerLines(responseHeaders).join('\n'),
      responseBody: [contentOf(response.content), ...messages.map(({ type, data }) => `${type}: ${data}`)]
        .filter(Boolean)
        .join('\n'),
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

function contentOf({ text: content, encoding, mimeType }: Omit<Entry['response']['content'], 'size'>): string {
  if (content && /^(?:image\/(?!svg)|audio|video|font)/i.test(mimeType)) return '(binary data)';
  if (encoding.toLowerCase() !== 'base64') return content;
  try {
    return bodyText(fromBase64(content.replace(/\s+/g, '')));
  } catch {
    return '(a body that is marked as Base64, but is not)';
  }
}
