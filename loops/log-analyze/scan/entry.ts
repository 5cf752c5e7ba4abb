import type { Line } from '../../shared/text.js';
import { jsonFields } from './json-fields.js';
import { type Level, levelIn, levelOfStatus } from './level.js';
import { type Time, TimeReader } from './time.js';

/** What a line says, whatever its format. */
export interface Entry {
  readonly line: number;
  readonly text: string;
  /** The line without its time and other framing. */
  readonly message: string;
  /** A line without a time of its own has that of the line before. */
  readonly time?: Time;
  readonly level?: Level;
  /** The client's address. */
  readonly source?: string;
  /** An HTTP request, as the client wrote it: the method, if it is known, and the target. */
  readonly request?: string;
  readonly status?: number;
  /** `frame` and `exception` lines belong to a stack trace. */
  readonly kind: 'message' | 'access' | 'frame' | 'exception';
}

const METHOD = /\b(?:GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS|CONNECT|PROPFIND|TRACE) {1,6}"?(?=\/|https?:)/;
const ACCESS = /^[^"[]{1,200}\[\d\d\/\w{3}\/\d{4}:[^\]]{8,20}\] "/;
const STATUS = /^"? (?:[-=]> |- )?([1-5]\d\d)(?![\w.])|\bstatus(?:_code)?[=:] ?([1-5]\d\d)\b/;
const QUERY = /[?&][\w[\]-]{1,40}=\S*/;
const FRAME = /^(?:\s{1,12}(?:at \S|File "|\.\.\. \d{1,6} (?:more|common))|Traceback \(most recent call last\))/;
const EXCEPTION = /^(?:Caused by: |[\w.$]{1,160}(?:Exception|Error)(?::|$))/;

const IPV4 = String.raw`\d{1,3}(?:\.\d{1,3}){3}(?!\.?\w)`;
const IPV6 = String.raw`(?:[\da-f]{1,4}(?::[\da-f]{1,4}){7}|(?:[\da-f]{1,4}:){1,6}:[\da-f:]{0,29}|::1)(?![\w.])`;
const NAMED_ADDRESS = new RegExp(
  `(?:from|client|rhost|ip|addr|src)(?:[ =]|: )['"[]?(?:::ffff:)?(${IPV4}|${IPV6})`,
  'gi',
);
// Not after a slash, where it is a version: Chrome/120.0.0.0.
const ANY_ADDRESS = new RegExp(String.raw`^${IPV6}|(?<![\w./-])(?!0\.)${IPV4}`, 'i');

/** Reads the lines of one log, in order. */
export class EntryReader {
  #times = new TimeReader();
  #time: Time | undefined;
  #inTrace = false;

  read({ number: line, text }: Line): Entry {
    const json = jsonFields(text, this.#times);
    // A log copied from a web page has no-break spaces.
    const body = (json?.message ?? text).replaceAll('\u00a0', ' ');
    const stamp = this.#times.find(body);
    this.#time = json?.time ?? stamp?.time ?? this.#time;
    const http = httpIn(body);
    const request = json?.request ?? http.request;
    const status = json?.status ?? http.status;
    const kind = http.isAccess || (json?.isBare && request) ? 'access' : this.#kindOf(body, json !== undefined);
    const stated = json?.level ?? (kind === 'access' || kind === 'frame' ? undefined : levelIn(body));
    // Many servers log every request as info, those that they failed too.
    const level = status && (!stated || (stated === 'info' && status >= 500)) ? levelOfStatus(status) : stated;
    const said = stamp && stamp.start < 40 ? body.slice(stamp.end).replace(/^[\d.,:+Z-]*\]?\s*/, '') : body;
    const message = kind === 'access' ? `${request?.split('?', 1)[0]} → ${status ?? 'no status'}` : said;
    const source = json?.source ?? (kind === 'frame' ? undefined : sourceIn(body, http));
    return { line, text, message, time: this.#time, level, source, request, status, kind };
  }

  #kindOf(text: string, isJson: boolean): Entry['kind'] {
    // Python prints the source line under each frame.
    this.#inTrace = FRAME.test(text) || (this.#inTrace && /^\s/.test(text));
    if (this.#inTrace) return 'frame';
    return !isJson && EXCEPTION.test(text) ? 'exception' : 'message';
  }
}

type Http = { readonly request?: string; readonly status?: number; readonly isAccess: boolean };

function httpIn(text: string): Http {
  const access = ACCESS.exec(text);
  if (access) {
    const rest = text.slice(access[0].length);
    const end = /(?: HTTP\/[\d.]{1,3})?(?<!\\)" ([1-5]\d\d)\b/.exec(rest);
    return { request: rest.slice(0, end?.index), status: end ? Number(end[1]) : undefined, isAccess: true };
  }
  const method = METHOD.exec(text);
  if (!method) return { request: QUERY.exec(text)?.[0], isAccess: false };
  const rest = text.slice(method.index + method[0].length);
  // An application often logs a query decoded, and then a space doesn't end it.
  const endOfTarget = /^[^\s?]*\?/.test(rest) ? /(?="? (?:(?:[-=]>|-) )?[1-5]\d\d(?![\w.])| status\b)|$/ : /(?="?\s)|$/;
  const end = / HTTP\/[\d.]{1,3}/.exec(rest) ?? endOfTarget.exec(rest);
  const status = STATUS.exec(rest.slice((end?.index ?? 0) + (end?.[0].length ?? 0)));
  return {
    request: `${method[0].split(' ', 1)[0]} ${rest.slice(0, end?.index)}`,
    status: status ? Number(status[1] ?? status[2]) : undefined,
    isAccess: false,
  };
}

function sourceIn(line: string, { request, isAccess }: Http): string | undefined {
  if (isAccess) return ANY_ADDRESS.exec(line.slice(0, line.indexOf('[')))?.[0] ?? /^\w[\w.:-]{0,79}/.exec(line)?.[0];
  // A client chooses what stands in its query, and the user name that comes before its address.
  const query = request && QUERY.exec(request)?.[0];
  const text = query ? line.replace(query, '') : line;
  let source: string | undefined;
  for (let match = NAMED_ADDRESS.exec(text); match; match = NAMED_ADDRESS.exec(text)) source = match[1];
  return source ?? ANY_ADDRESS.exec(text)?.[0];
}
