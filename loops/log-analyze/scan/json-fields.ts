import { type Level, levelNamed, levelOfPriority } from './level.js';
import { epochTime, type Time, type TimeReader } from './time.js';

export interface JsonFields {
  readonly message: string;
  /** The line has no message field. */
  readonly isBare: boolean;
  readonly time?: Time;
  readonly level?: Level;
  readonly source?: string;
  readonly request?: string;
  readonly status?: number;
}

/** Lower case, without punctuation. */
const KEYS = {
  message: 'msg message log event m mt textpayload shortmessage',
  error: 'err error exception',
  time: 'time timestamp ts t date datetime asctime timelocal timeiso8601 realtimetimestamp',
  level: 'level lvl loglevel l',
  severity: 'severity severitytext levelname',
  source: 'ip clientip remoteip srcip sourceip ipaddress remoteaddr remoteaddress clientaddr client src',
  method: 'method httpmethod requestmethod',
  target: 'url uri path request requesturi requesturl requestpath',
  query: 'query querystring args',
  status: 'status statuscode httpstatus responsecode',
};
type Found = Partial<Record<keyof typeof KEYS, string>>;

const FIELD_OF = new Map(
  Object.entries(KEYS).flatMap(([field, keys]) => keys.split(' ').map((key) => [key, field as keyof Found] as const)),
);

/** The usual fields of a JSON log line, under the names that common loggers give them. */
export function jsonFields(text: string, times: TimeReader): JsonFields | undefined {
  const record = parsed(text);
  if (!record) return undefined;
  const { message, error, time, level, severity, source, method, target, query, status } = collect(record);
  const url = query && /^\??[\w[\]-]{1,40}=/.test(query) ? `${target ?? ''}?${query}` : target;
  // A path on its own may well be a file's.
  const isRequest = url !== undefined && (method ?? status ?? source ?? url.match(/[?=]| HTTP\//)) !== null;
  return {
    message: [message?.trimEnd(), error].filter(Boolean).join(': ') || text,
    isBare: message === undefined && error === undefined,
    time: time === undefined ? undefined : (times.find(time)?.time ?? epochTime(Number(time))),
    level:
      levelNamed(level ?? '') ??
      levelNamed(severity ?? '') ??
      journalLevel(record) ??
      (status === 'error' ? status : undefined),
    source: /^\d{1,3}(?:\.\d{1,3}){3}|^[\da-f]{0,4}:[\da-f:.]{2,40}$/i.exec(source ?? '')?.[0],
    request: isRequest ? [method, url].filter(Boolean).join(' ') : undefined,
    status: /^[1-5]\d\d$/.test(status ?? '') ? Number(status) : undefined,
  };
}

function journalLevel(record: object): Level | undefined {
  return 'PRIORITY' in record && typeof record.PRIORITY === 'string'
    ? levelOfPriority(Number(record.PRIORITY))
    : undefined;
}

function parsed(text: string): object | undefined {
  const trimmed = text.trim().replace(/,$/, '');
  if (!trimmed.startsWith('{"') && !trimmed.startsWith('{ "')) return undefined;
  if (!trimmed.endsWith('}')) return undefined;
  try {
    return JSON.parse(trimmed);
  } catch {
    return undefined;
  }
}

/** Outer fields win over those of nested objects, such as `req` and `res`. */
function collect(record: object, found: Found = {}, depth = 0): Found {
  const nested: [field: keyof Found | undefined, value: object][] = [];
  for (const [key, value] of Object.entries(record)) {
    const field = FIELD_OF.get(key) ?? FIELD_OF.get(key.toLowerCase().replace(/[^a-z\d]/g, ''));
    if (typeof value === 'object' && value !== null) nested.push([field, value]);
    else if (field && (typeof value === 'string' || typeof value === 'number')) found[field] ??= String(value);
  }
  for (const [field, value] of nested) {
    if (field === 'error') found.error ??= collect(value, {}, 2).message;
    else if (depth < 2) collect(value, found, depth + 1);
  }
  return found;
}
