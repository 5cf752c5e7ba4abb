// Gives the fields of a structured record their roles: by name where it is a usual one, else by the look of the value.
import { addressIn } from './client.js';
import { type Level, levelNamed, SCALES } from './level.js';
import { stampOfValue } from './stamp.js';

/** A nested field's name is its path, joined by dots. */
export type Field = readonly [name: string, value: string];

/** Patterns for a name in lower case, without punctuation but for its dots. Of two for one role, the earlier wins. */
const NAMES = [
  ['error', /(?:^|\.)(?:err|error|exception|exc|x|throwable|thrown)\.?(?:message|msg|text|info)?$/],
  ['stack', /(?:stack|stacktrace|traceback|backtrace)$/],
  ['errorType', /(?:^|\.)(?:err|error|exception)\.?(?:type|name|class|code|kind)$/],
  ['carried', /^(?:log|textpayload|line|logline|\w+\.log)$|(?:^|\.)raw$/],
  ['message', /(?:^|\.)(?:msg|message|m|mt|body|shortmessage|renderedmessage|messagetemplate|displaymessage)$/],
  ['message', /(?:message|description|summary|^text|^content|^details?|meldung|nachricht|mensaje|消息|内容)$/],
  ['event', /(?:^|\.)(?:event|eventname|eventtype|action|operation|operationname|activity|methodname)$/],
  ['event', /^type$/],
  ['outcome', /(?:^|\.)(?:outcome|result|res|success|succeeded|status|consolelogin|keywords)$/],
  ['reason', /(?:^|\.)(?:failure)?reason$/],
  ['eventId', /(?:^|\.)event\.?(?:id|code)$|^id$/],
  ['date', /^(?:date|day|datum|fecha|日期)$/],
  ['time', /^(?:t|ts|time|timestamp|realtimetimestamp|timeunixnano|dateandtime|datetime)$/],
  [
    'time',
    /timestamp|(?:^|\.)(?:ts|date)$|time(?:utc|local|iso8601|created|generated|unixnano)?$|(?:created|logged|started|occurred|received)(?:at)?$|^start(?:utc)?$|published$|zeit$|时间$/,
  ],
  ['level', /(?:^|\.)(?:level|lvl|loglevel|levelname|leveldisplayname|severity|severitytext|entrytype)(?:\.name)?$/],
  ['level', /^(?:l|s|sev|levelno|severitynumber|ebene|stufe|niveau|nivel|级别)$/],
  ['priority', /^priority$/],
  ['forwardedFor', /forwardedfor$|xff$|realip$|connectingip$/],
  [
    'source',
    /(?:^|\.)(?:cip|rip|rhost|idorigh|id\.origh)$|(?:client|remote|source|src|caller|peer)\.?(?:network)?(?:ip|addr|address|ipaddress|host)?$/,
  ],
  [
    'source',
    /(?<!(?:server|host|local|dest|destination|dst|target|upstream|backend|origin|pod|node)\.?)(?:^|\.|user|request)(?:ip|addr|address|ipaddress|from|fwd)$/,
  ],
  ['method', /(?:method|verb)$/],
  ['query', /(?:query|querystring|args)$/],
  ['target', /(?<!refer+er\.?|file\.?)(?:url|uri|uristem|url\.(?:full|original)|target|request|requestline)$/],
  ['target', /(?<!file\.?)(?:path|route|endpoint)$/],
  [
    'status',
    /(?<!(?:upstream|origin|target|backend|sub|win32|cache|exit)\w{0,8})(?:status|statuscode|responsecode|httpcode)$/,
  ],
  ['status', /(?<!sub|win32|exit)status(?:code)?$|^(?:code|response)$/],
] as const;

export type Role = (typeof NAMES)[number][0];
export type Roles = Partial<Record<Role, string>>;

const FITS: Partial<Record<Role, (value: string) => unknown>> = {
  time: stampOfValue,
  date: stampOfValue,
  level: (value) => /^\d{1,3}$/.test(value) || levelNamed(value),
  priority: (value) => /^[0-7]$/.test(value),
  source: addressIn,
  method: (value) => /^[A-Z]{3,9}$/.test(value),
  target: (value) => /^(?:[A-Z]{3,9} )?(?:\/|https?:)/.test(value),
  status: (value) => /^[1-5]\d\d$/.test(value),
  eventId: (value) => /^\d{1,5}$/.test(value),
  outcome: (value) => /^\D{2,40}$/.test(value),
  error: (value) => !/^(?:0|false|null|nil|<nil>|none)$/i.test(value),
};

type Claim = { readonly role: Role; readonly rank: number; readonly name: string };
const MAX_NAMES = 5000;
const claims = new Map<string, readonly Claim[]>();

function claimsOf(name: string): readonly Claim[] {
  let found = claims.get(name);
  if (!found) {
    const plain = name
      .slice(-100)
      .toLowerCase()
      .replace(/[^\p{L}\d.]/gu, '');
    const depth = plain.split('.').length;
    found = NAMES.flatMap(([role, pattern], index) =>
      pattern.test(plain) ? { role, rank: index + 2 * depth, name: plain } : [],
    );
    if (found[0]?.role === 'error') found = found.slice(0, 1);
    if (claims.size >= MAX_NAMES) claims.clear();
    claims.set(structuredClone(name), found);
  }
  return found;
}

export function hasRole(name: string): boolean {
  return claimsOf(name).length > 0;
}

export function rolesOf(fields: readonly Field[]): { roles: Roles; level: Level | undefined } {
  const roles: Roles = {};
  const winners: Partial<Record<Role, Claim>> = {};
  for (const { 0: name, 1: value } of fields) {
    if (value === '' || value === '-') continue;
    for (const claim of claimsOf(name)) {
      const { role, rank } = claim;
      if (rank >= (winners[role]?.rank ?? Infinity) || (FITS[role] && !FITS[role](value))) continue;
      roles[role] = value;
      winners[role] = claim;
    }
  }
  return { roles, level: levelOf(roles, winners.level?.name, fields) };
}

function levelOf({ level, eventId }: Roles, name: string | undefined, fields: readonly Field[]): Level | undefined {
  if (level === undefined) return undefined;
  const named = levelNamed(level);
  if (named) return named;
  const has = (pattern: RegExp): boolean => fields.some(([each]) => pattern.test(each));
  const spelt = fields.find(([each, value]) => /level|severity/i.test(each) && levelNamed(value));
  if (spelt) return levelNamed(spelt[1]);
  const value = Number(level);
  if (name === 'severitynumber') return SCALES.openTelemetry(value);
  if (name === 'levelno') return SCALES.python(value);
  if (value >= 10) return SCALES.pino(value);
  if (eventId && has(/provider|channel|logname/i)) return SCALES.windows(value);
  return has(/^(?:short_message|facility)$/) ? SCALES.syslog(value) : undefined;
}

/** For fields with names that mean nothing here, as in another language. */
export function guessRoles(fields: readonly Field[]): { time?: string; level?: Level; message?: string } {
  const values = fields.flatMap(([name, value]) =>
    /queue|prio|title|name$|agent|user|host|service|tag|topic|channel|group/i.test(name) ? [] : value,
  );
  const time = values.find((value) => value.length < 40 && /\d:\d\d/.test(value) && stampOfValue(value));
  const label = values.find((value) => value.length > 1 && value.length < 20 && levelNamed(value));
  const texts = values.filter((value) => value !== time && value !== label && /\p{L} \p{L}|\p{Lo}{4}/u.test(value));
  return { time, level: label ? levelNamed(label) : undefined, message: texts.sort((a, b) => b.length - a.length)[0] };
}

const MAX_DEPTH = 6;
/** Keys that only say what type a value has. */
const TYPE_KEY = /^(?:\$\w+|(?:string|int|double|bool)Value)$/;

/** The leaves of a JSON value. A list of `{ key, value }`, as OpenTelemetry writes attributes, counts as an object. */
export function fieldsOf(value: unknown, name = '', fields: Field[] = [], depth = 0): Field[] {
  if (value === null || depth > MAX_DEPTH) return fields;
  if (typeof value !== 'object') {
    fields.push([name, String(value)]);
  } else if (!Array.isArray(value)) {
    for (const key of Object.keys(value)) {
      fieldsOf(
        (value as Record<string, unknown>)[key],
        TYPE_KEY.test(key) ? name : name ? `${name}.${key}` : key,
        fields,
        depth + 1,
      );
    }
  } else if (name === 'MESSAGE') {
    // The journal writes a message that has a control character as its bytes.
    fields.push([name, new TextDecoder().decode(Uint8Array.from(value))]);
  } else {
    for (const item of value.slice(0, 100)) {
      const key = item?.key ?? item?.field;
      if (typeof key === 'string' && 'value' in item) fieldsOf(item.value, key, fields, depth + 1);
      else fieldsOf(item, name, fields, depth + 1);
    }
  }
  return fields;
}

export function jsonFields(text: string): Field[] | undefined {
  try {
    const value: unknown = JSON.parse(text);
    if (!Array.isArray(value)) return fieldsOf(value);
    // Loki gives a time and a line. A query's row has its cells, with no names.
    const isPair = value.length === 2 || typeof value[2] === 'object';
    return fieldsOf(isPair ? { time: value[0] ?? null, line: value[1] ?? null } : { ...value });
  } catch {
    return undefined;
  }
}

const PAIR = /(?<![^\s,;|[])([a-z_@][\w.-]{0,60})=(?:"((?:[^"\\]|\\.)*)"|([^\s"]*))/gi;

/** The `key=value` pairs of a line, and what is left of it. */
export function pairsIn(text: string): { fields: Field[]; rest: string } {
  const fields: Field[] = [];
  const rest = text.replace(PAIR, (_, name: string, quoted?: string, bare?: string) => {
    fields.push([name, quoted?.replace(/\\n/g, '\n').replace(/\\(["\\])/g, '$1') ?? bare?.replace(/[,;']$/, '') ?? '']);
    return '';
  });
  return { fields, rest: rest.trim() };
}
