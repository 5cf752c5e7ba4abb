// Rewrites the other ways in which tools show a request as a raw HTTP/1.1 one.

const TRACED_REQUEST = /^[ \t]*> ?[A-Z]{3,20} \S+ HTTP\/[\d.]+[ \t]*\r?$/m;
const CURL_BODY = /\s(?:-d|--data(?:-raw|-binary)?|--json) +(?:'([^']*)'|"((?:[^"\\]|\\.){0,100000})"|([^\s'"@]\S*))/;
/** A name that no line of prose would be. */
const NAME = String.raw`(?::[a-z]+|[a-z\d]+(?:-[a-z\d]+)+|accept|authorization|cookie|host|origin|referer|pragma|priority|connection|dnt|te)`;
/** A browser's pane, copied by hand, has each value on the line below its name, or after a tab. */
const SPLIT_HEADER = new RegExp(
  String.raw`^[ \t]*(${NAME}):?(?:[ \t]*\r?\n[ \t]*(?!:?[\w-]+:(?: |\r?$))|\t)(?=\S)(.*)`,
  'gim',
);
const PSEUDO_HEADER = /^[ \t]*:(authority|method|path|scheme):[ \t]*(\S+).*\r?\n?/gm;
const HEADER_BLOCK = /^(?:[ \t]*:?[\w-]{1,100}:(?!\/\/).*(?:\r?\n|$)){1,200}/gm;
const URL_OVER_HEADERS = new RegExp(
  String.raw`(?:\b([A-Z]{3,7}) )?(https?://\S{1,8000})[ \t]*\r?\n(?=(?:[ \t]*[\w-]+:.*\r?\n){0,20}[ \t]*${NAME}:(?!//))`,
);

export function asRawRequest(pasted: string): string {
  const lines = pasted.includes('\n') ? pasted : pasted.replaceAll('\r', '\n');
  const text = fromTrace(lines) ?? lines;
  // A body is sent as it stands.
  const start = Math.max(
    0,
    text.search(/HTTP\/\d|:(?:method|authority)\b|https?:\/\/\S{1,8000}[ \t]*\r?\n(?![ \t]*\r?\n)/),
  );
  const bodyAt = start + text.slice(start).search(/\r?\n[ \t]*\r?\n|$/);
  const head = text.slice(0, bodyAt).replace(SPLIT_HEADER, '$1: $2');
  return withRequestLine(head) + text.slice(bodyAt);
}

/** `curl -v` marks what it sends with `>`. It doesn't show the body, which may be in the command above. */
function fromTrace(text: string): string | undefined {
  const start = TRACED_REQUEST.exec(text)?.index;
  if (start === undefined) return undefined;
  const [sent = ''] = text.slice(start).split(/^[ \t]*< /m, 1);
  const lines = sent.split(/\r?\n/).flatMap((line) => /^[ \t]*> ?(.*)/.exec(line)?.[1] ?? []);
  const [, single, double, bare] = CURL_BODY.exec(text.slice(0, start)) ?? [];
  return `${lines.join('\n').trimEnd()}\n\n${single ?? double?.replace(/\\(["\\$])/g, '$1') ?? bare ?? ''}`;
}

/** HTTP/2 has `:method`, `:path` and `:authority` in place of a first line and `Host`. */
function withRequestLine(head: string): string {
  const block = head.match(HEADER_BLOCK)?.find((lines) => lines.search(PSEUDO_HEADER) >= 0);
  if (!block) return / HTTP\/[\d.]/.test(head) ? head : withUrlAsFirstLine(head);
  const { authority, method, path, scheme } = Object.fromEntries(
    [...block.matchAll(PSEUDO_HEADER)].map(([, name, value]) => [name, value]),
  );
  const host = authority && !/^[ \t]*host:/im.test(block) ? `Host: ${authority}\n` : '';
  const headers = host + block.replace(PSEUDO_HEADER, '');
  const [before, after] = [head.slice(0, head.indexOf(block)), head.slice(head.indexOf(block) + block.length)];
  const rest = (headers + after).replace(/\r?\n$/, '');
  if (!method || !path || / HTTP\/[\d.]+\s*$/.test(before)) return withUrlAsFirstLine(before + rest);
  const fence = before.split('```').length % 2 === 0 ? '```\n' : '';
  return `${fence}${method} ${scheme && authority ? `${scheme}://${authority}` : ''}${path} HTTP/1.1\n${rest}`;
}

function withUrlAsFirstLine(head: string): string {
  // In lower case, as HTTP/2 has them, the names are known whatever case they came in.
  const found = URL_OVER_HEADERS.exec(head.replace(/^[ \t]*[\w-]+:(?!\/\/)/gm, (name) => name.toLowerCase()));
  if (!found) return head;
  const [whole, method = 'GET', url] = found;
  return `${head.slice(0, found.index)}\n${method} ${url} HTTP/1.1\n${head.slice(found.index + whole.length)}`;
}
