// What a record says. A record may carry another: a container's line in a journal's message, JSON after a syslog header.
import { withoutColours } from '../log.js';
import { addressIn, behindProxy, clientIn } from './client.js';
import type { Facts } from './entry.js';
import { type Field, guessRoles, jsonFields, pairsIn, type Roles, rolesOf } from './fields.js';
import { accessFacts, httpIn, requestGist } from './http.js';
import { type Level, levelIn, levelNamed, SCALES } from './level.js';
import { type Stamp, stampIn, stampOfValue } from './time.js';

export type Stamped = Facts & { stamp?: Stamp };

const MAX_NESTING = 3;
/** What Docker Compose and kubectl put before each line. */
const CONTAINER_NAME = /^(?:[a-z][\w.-]{0,60}(?:[-_]\d{1,3} +| {2,})\|(?: |$)|\[pod\/\S{1,200}\] )/;
const PRIORITY = /^<(\d{1,3})>(?:1 )?/;
const RFC_5424 = /^ \S+ (\S+) \S+ \S+ (?:-|(?:\[[^\]]*\])+) ?\ufeff?/;
/** The host, which may be a relay's address, and the program. */
const SYSLOG = /^ (?:([\w.:-]{1,255}) )?([a-z(][\w./@()-]{0,80})(\[[\w.-]{1,20}\])?:(?: |$)/i;
const SYSLOG_ESCAPE = /#01[12]/g;
const LABEL_END = /^[\]>|】:：*"!]{0,3}[\s,;|]{0,8}(?:[-:] )?"?/;

/** Windows records these by number alone. */
const WINDOWS_EVENTS: Record<string, string> = {
  1102: 'The audit log was cleared',
  4624: 'Successful logon',
  4625: 'Failed logon',
  4771: 'Failed logon (Kerberos)',
};

export function factsOfText(line: string, nesting = 0): Stamped {
  const access = accessFacts(line);
  if (access) return Object.assign(access, { stamp: stampIn(line.slice(line.indexOf('['))) });
  // A log copied from a web page has no-break spaces.
  const text = line.replace(/[\u00a0\u202f]/g, ' ').replace(CONTAINER_NAME, '');
  if (nesting >= MAX_NESTING) return { message: text };
  if (text.length < line.length) return factsOfText(text, nesting + 1);
  const fields = /^\s*\{\s*"/.test(text) ? jsonFields(text) : undefined;
  if (fields) return factsOfFields(fields, text, nesting + 1);

  const priority = PRIORITY.exec(text);
  const body = priority ? text.slice(priority[0].length) : text;
  const stamp = stampIn(body);
  const facts =
    (stamp?.start === 0 && carriedBy(body.slice(stamp.end), priority?.[0], nesting)) || asLogged(body, stamp, nesting);
  facts.stamp = stamp && stamp.start < 100 ? stamp : facts.stamp;
  if (priority) facts.assumedLevel = SCALES.syslog(Number(priority[1]));
  return facts;
}

/** What follows a syslog header, or a time that was put before a whole line. */
function carriedBy(text: string, priority: string | undefined, nesting: number): Stamped | undefined {
  const modern = priority?.endsWith(' ') ? RFC_5424.exec(text) : null;
  const classic = modern ? null : SYSLOG.exec(text);
  const [, host = '', tag = '', pid] = classic ?? [];
  const isSyslog = classic && (host || pid) && !levelNamed(host) && !levelIn(`${host} ${tag}: `);
  const header = modern ?? (isSyslog ? classic : null);
  if (!header)
    return /^ (?:\{"|[IWEF]\d{4} |\S+ \S+ \S+ \[)/.test(text) && !levelIn(text)
      ? factsOfText(text.slice(1), nesting + 1)
      : undefined;
  const message = text.slice(header[0].length).replace(SYSLOG_ESCAPE, (code) => (code === '#011' ? '\t' : '\n'));
  const facts = factsOfText(message.replace(/^\[ *\d+\.\d{6}\] /, ''), nesting + 1);
  facts.gist ??= `${modern?.[1] ?? tag}: ${facts.message.trim()}`;
  return facts;
}

/** A line as its logger wrote it. */
function asLogged(text: string, stamp: Stamp | undefined, nesting: number): Stamped {
  const isInHeader = stamp && stamp.start < 100;
  const before = isInHeader ? text.slice(0, stamp.start).replace(/[["]$/, '') : '';
  const after = isInHeader ? text.slice(stamp.end).replace(/^(?: [A-Z]{1,2}[SD]?T\b)?[\]"]?[ ,;|:]?/, '') : text;
  const head = before.trim() === '' ? after : `${before.trim()}  ${after}`;
  const klog = stamp?.start === 1 ? levelNamed(before) : undefined;
  const label = klog ? { level: klog, end: head.indexOf('] ') + 1 } : labelOf(head, stamp);
  const message = label ? head.slice(label.end).replace(LABEL_END, '') : head;

  const brace = text.endsWith('}') ? head.search(/\{ ?"/) : -1;
  const json = brace >= 0 ? jsonFields(head.slice(brace)) : undefined;
  const pairs = !json && text.includes('=') ? pairsIn(text) : undefined;
  if (pairs && pairs.fields.length >= 2 && pairs.rest === '')
    return factsOfFields(pairs.fields, text, nesting + 1, true);

  const facts = factsOfMessage(message, label?.level);
  // The label is part of these messages, and rules go by it.
  if (
    label &&
    /(?:panic|fatal error|FAIL LOGIN|PHP \w+(?: error)?)$/i.test(head.slice(0, label.end + 6).replace(/:.*/, ''))
  )
    facts.message = head;
  facts.source ??= label && clientIn(head.slice(0, label.end));
  const fields = json ?? pairs?.fields;
  if (!fields || fields.length < 2) return facts;
  const named = factsOfFields(fields, '', nesting + 1, true);
  facts.level ??= named.level;
  facts.cause = named.cause;
  facts.source = named.source ?? facts.source;
  if (json && named.message) facts.message = `${message.slice(0, message.search(/\{ ?"|$/))}${named.message}`;
  if (named.request && named.status && !facts.status) {
    Object.assign(facts, { request: named.request, status: named.status });
    if (!isFault(facts.level)) facts.gist = requestGist(named.request, named.status);
  }
  return facts;
}

/** An indented line may be source code under a stack frame, so only its first word can be a label. */
function labelOf(head: string, stamp: Stamp | undefined): ReturnType<typeof levelIn> {
  const label = levelIn(head);
  return label && !stamp && /^\s/.test(head) && !/^\W*\p{L}+$/u.test(head.slice(0, label.end)) ? undefined : label;
}

function factsOfMessage(message: string, level: Level | undefined): Stamped {
  const { request, status, rest } = httpIn(message);
  const facts: Stamped = { message, level, request, status, source: clientIn(rest) };
  if (request && status && !isFault(level)) Object.assign(facts, { message: rest, gist: requestGist(request, status) });
  return facts;
}

function isFault(level: Level | undefined): boolean {
  return level === 'error' || level === 'fatal';
}

/** `isInLine`: the fields are those of a line of text, in which values are too loose to be guessed at. */
export function factsOfFields(fields: readonly Field[], text: string, nesting = 0, isInLine = false): Stamped {
  const { roles, level: stated } = rolesOf(fields);
  const request = requestOf(roles);
  const windows = roles.eventId && fields.some(isOfWindows) ? WINDOWS_EVENTS[roles.eventId] : undefined;
  const given = windows ?? roles.message ?? roles.carried;
  const needsGuess = !isInLine && !request && (!given || !stated || !(roles.time ?? roles.date));
  const guessed = needsGuess ? guessRoles(fields) : {};
  const said = withoutColours(given ?? (roles.event || roles.error ? '' : (guessed.message ?? ''))).replace(
    /\r?\n$/,
    '',
  );
  const isCarried = given !== undefined && (given === roles.carried || (!stated && !windows));
  const level = stated ?? (roles.outcome ? levelNamed(roles.outcome) : undefined) ?? guessed.level;

  const [first = '', ...lines] = said.split('\n');
  const facts: Stamped =
    isCarried || /^\{ ?"/.test(first) ? factsOfText(first, nesting + 1) : factsOfMessage(first, level);
  if (given === roles.carried && given !== undefined) facts.assumedLevel = level;
  else facts.level ??= level;
  if (roles.priority && fields.some(([name]) => name === 'MESSAGE')) {
    facts.assumedLevel = SCALES.syslog(Number(roles.priority));
  }
  facts.stamp = stampOf(roles, guessed.time) ?? facts.stamp;
  const peer = behindProxy(roles.source && addressIn(roles.source), roles.forwardedFor);
  facts.source = peer ?? facts.source ?? (lines.length > 0 || windows ? clientIn(roles.message ?? said) : undefined);

  const error = roles.error && causeIn(roles.error);
  const parts = [roles.event, facts.message, outcomeOf(roles), roles.reason].filter(Boolean);
  if (!windows) facts.message = parts.join(' ');
  if (error) facts.message += `${facts.message && ': '}${roles.errorType ? `${roles.errorType}: ` : ''}${error}`;
  if (error && !request) facts.assumedLevel ??= 'error';
  if (roles.stack || lines.length > 0) facts.cause = causeIn(roles.stack ?? lines.join('\n'));
  if (request) {
    facts.request = request;
    facts.status = roles.status ? Number(roles.status) : facts.status;
    if (facts.status) facts.gist = `${facts.message} ${requestGist(request, facts.status)}`.trim();
  } else if (roles.status && (roles.method || roles.source || /request|response|http/i.test(facts.message))) {
    facts.status ??= Number(roles.status);
  }
  if (!facts.message && !facts.gist && given === undefined) facts.message = text;
  return facts;
}

function isOfWindows([name, value]: Field): boolean {
  return (
    /channel|log ?name|provider|source|keywords|computer|logon/i.test(name) && /secur|audit|logon/i.test(name + value)
  );
}

function outcomeOf({ outcome }: Roles): string | undefined {
  if (outcome === 'true' || outcome === 'false') return outcome === 'true' ? 'succeeded' : 'failed';
  return outcome && levelNamed(outcome) && outcome !== 'fail' ? undefined : outcome;
}

function stampOf({ date, time }: Roles, guessed: string | undefined): Stamp | undefined {
  const isSplit = date && time && !date.includes(':') && /^\d\d?:/.test(time);
  const value = isSplit ? `${date} ${time}` : (time ?? date ?? guessed);
  return value === undefined ? undefined : stampOfValue(value);
}

function requestOf({ method, target, query, status, source }: Roles): string | undefined {
  if (target === undefined) return undefined;
  // A path on its own may well be a file's.
  if (!(method ?? status ?? source ?? /[?=]|^[A-Z]+ /.exec(target))) return undefined;
  const url = target.replace(/ HTTP\/[\d.]+$/, '');
  const whole = query && !url.includes('?') && query.includes('=') ? `${url}?${query.replace(/^\?/, '')}` : url;
  return method && !url.startsWith(method) ? `${method} ${whole}` : whole;
}

/** The line that names the root of a stack trace: Python's last, Java's last `Caused by`, else the first. */
function causeIn(trace: string): string | undefined {
  const lines = trace.split('\n').filter((line) => line.trim() !== '');
  if (lines.some((line) => /^Traceback \(|^\s+File "/.test(line))) return lines.findLast((line) => /^\S/.test(line));
  return (lines.findLast((line) => line.startsWith('Caused by: '))?.slice('Caused by: '.length) ?? lines[0])?.trim();
}
