import { addressIn, behindProxy } from './client.js';
import type { Facts } from './entry.js';

const ACCESS = /^((?:[^\s"]{1,100} ){1,4})\[\d\d\/\w{3}\/\d{4}:[^\]]{8,20}\] "/;
const END_OF_REQUEST = /(?: HTTP\/[\d.]{1,3})?(?<!\\)" ([1-5]\d\d)\b/;
const FORWARDED_FOR = /" "([\da-f.:, ]{7,200})"(?: [^"]*)?$/;
const METHOD = /\b(GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS|CONNECT|PROPFIND|TRACE)"?[\s,;|]{1,8}"?(?=\/|https?:)/;
const QUERY = /[?&][\w[\]-]{1,40}=\S*/;
/** One that is in use, and no size or duration. */
const CODE = String.raw`(10[0-3]|20[0-8]|30[0-8]|4[0-2]\d|431|444|451|4[69]\d|5[0-369]\d)(?![\w/-]|[.:]\d| ?(?:[mµnu]?s|msecs?|bytes?|[kKM]?B|rows|items)\b)`;
const RIGHT_AFTER = new RegExp(
  String.raw`^(?:[\s"|,;:=>→()[\]-]|responded|returned|completed|finished|failed|with|status|code){1,24}${CODE}`,
  'i',
);
const LABELLED = new RegExp(
  String.raw`(?:\bstatus(?:[_ ]?code)?"?[=: ] ?"?|\bHTTP(?:/[\d.]{1,3})? |\bCompleted |\b(?:TCP|NONE)\w{0,24}/)${CODE}`,
  'i',
);
/** Rails and Phoenix give the response a line of its own. */
const RESPONSE = /\b(?:Completed|Sent) ([1-5]\d\d) (?:[A-Z][a-zA-Z ]{1,30} )?in \d/;
/** A column, which no word such as "user" introduces. */
const COLUMN = new RegExp(String.raw`(?:^|[\d|\]:-][\s,;]{1,8})\[?${CODE}(?=[\s,;|\]])`);

/** The facts of a line in the common or combined format of web servers, but for its time. */
export function accessFacts(text: string): Facts | undefined {
  if (!text.includes('] "')) return undefined;
  const { 0: head, 1: client = '' } = ACCESS.exec(text) ?? [];
  if (!head || /:\d\d:\d\d/.test(client)) return undefined;
  const rest = text.slice(head.length);
  const end = END_OF_REQUEST.exec(rest);
  const request = rest.slice(0, end?.index);
  const status = end ? Number(end[1]) : undefined;
  const peer = addressIn(client) ?? /^\w[\w.:-]{0,79}/.exec(client)?.[0];
  const source = behindProxy(peer, FORWARDED_FOR.exec(rest.slice(-300))?.[1]);
  return { message: '', gist: requestGist(request, status), request, status, source };
}

export function requestGist(request: string, status: number | undefined): string {
  const query = request.indexOf('?');
  return `${query < 0 ? request : request.slice(0, query)} → ${status ?? 'no status'}`;
}

/** A request and its status in any other line, by where they stand. `rest` is what the client didn't write. */
export function httpIn(text: string): { request?: string; status?: number; rest: string } {
  const method = METHOD.exec(text);
  if (!method) {
    const request = QUERY.exec(text)?.[0];
    const status = RESPONSE.exec(text)?.[1];
    return { request, status: status ? Number(status) : undefined, rest: request ? text.replace(request, '') : text };
  }
  const before = text.slice(0, method.index);
  const from = text.slice(method.index + method[0].length);
  // An application often logs a query decoded, and then a space doesn't end it.
  const hasQuery = /^[^\s?]*\?/.test(from);
  const endOfTarget = hasQuery ? /(?="? (?:(?:[-=]>|-) )?[1-5]\d\d(?![\w.])| status\b| => |"$)|$/ : /(?=["\s,;|])|$/;
  const end = / HTTP\/[\d.]{1,3}/.exec(from) ?? endOfTarget.exec(from);
  const after = from.slice((end?.index ?? 0) + (end?.[0].length ?? 0));
  const status =
    RIGHT_AFTER.exec(after) ??
    LABELLED.exec(after) ??
    LABELLED.exec(before) ??
    COLUMN.exec(before) ??
    COLUMN.exec(after);
  return {
    request: `${method[1]} ${from.slice(0, end?.index)}`,
    status: status ? Number(status[1]) : undefined,
    rest: before + after,
  };
}
