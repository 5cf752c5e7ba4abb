// What a record says. A record may carry another: a container's line in a journal's message, JSON after a syslog header.

import { lru } from 'tiny-lru';
import { MAX_PIECE_LENGTH } from '../../shared/text.js';
import { withoutColours } from '../log.js';
import { addressIn, behindProxy, clientIn } from './client.js';
import { type LevelColumn, labelInColumns, levelInCell } from './columns/levels.js';
import { stampInFields, type TimeColumn } from './columns/times.js';
import type { Facts } from './entry.js';
import { type Field, guessRoles, jsonFields, pairsIn, rolesOf } from './fields.js';
import type { Frame } from './frames/frame.js';
import { accessFacts, httpIn, requestGist } from './http.js';
import { type Label, type Level, levelIn, levelNamed, SCALES } from './level.js';
import { causeIn, describeWindowsEvent, outcomeOf, requestOf, stampOf } from './meanings.js';
import { type Stamp, stampIn } from './stamp.js';

export type Stamped = Facts & {
  stamp?: Stamp;
  /** The line as its logger wrote it, and that without its time. A file's columns are learnt from these. */
  logged?: { readonly text: string; readonly head: string };
};

/** What has been learnt of a file, beyond what each record shows by itself. */
export interface Columns {
  readonly levels?: readonly LevelColumn[];
  readonly time?: TimeColumn;
  readonly levelField?: string;
  readonly timeFields?: readonly string[];
}

const MAX_NESTING = 3;
/** A time that starts later is a part of the message, unless the file has all its times there. */
const HEADER_LENGTH = 100;
/** What Docker Compose and kubectl put before each line. */
const CONTAINER_NAME = /^(?:[a-z][\w.-]{0,60}(?:[-_]\d{1,3} +| {2,})\|(?: |$)|\[pod\/\S{1,200}\] )/;
const PRIORITY = /^<(\d{1,3})>(?:1 )?/;
const RFC_5424 = /^ \S+ (\S+) \S+ \S+ (?:-|(?:\[[^\]]*\])+) ?\ufeff?/;
/** The host, which may be a relay's address, and the program. */
const SYSLOG =
  /^ (?:([\w.:@/-]{1,255}) )?([a-zA-Z(/][\w./@()-]{0,80}(?:(?: [A-Z]\w{1,20}){1,3}(?=\[\d+\]))?)(\[[\w.-]{1,20}\])?(?: \([\w.[\]-]{1,200}\)(?<=\] \(\S*))?:(?: |$)/;
const SYSLOG_ESCAPE = /#01[12]/g;
const LABEL_END = /^[\]>|】:：*"!]{0,3}[\s,;|]{0,8}(?:[-:] )?"?/;

export function factsOf({ text, fields }: Frame, columns: Columns): Stamped {
  return fields ? factsOfFields(fields, text, columns) : factsOfText(text.slice(0, MAX_PIECE_LENGTH), columns);
}

function factsOfText(line: string, columns: Columns, nesting = 0): Stamped {
  const access: Stamped | undefined = accessFacts(line);
  if (access) {
    access.stamp = stampIn(line.slice(line.indexOf('[')));
    return access;
  }
  // A log copied from a web page has no-break spaces.
  const text = line.replace(/[\u00a0\u202f]/g, ' ').replace(CONTAINER_NAME, '');
  if (nesting >= MAX_NESTING) return { message: text };
  if (text.length < line.length) return factsOfText(text, columns, nesting + 1);
  const fields = /^\s*\{\s*"/.test(text) ? jsonFields(text) : undefined;
  if (fields) return factsOfFields(fields, text, columns, nesting + 1);

  const priority = PRIORITY.exec(text);
  const body = priority ? text.slice(priority[0].length) : text;
  const found = stampIn(body);
  const stamp = found && found.start < HEADER_LENGTH ? found : columns.time?.(body);
  const carried =
    stamp && opensHeader(stamp, body) && carriedBy(body.slice(stamp.end), priority?.[0], columns, nesting);
  const facts = carried || asLogged(body, stamp, columns, nesting);
  facts.stamp = stamp ?? facts.stamp;
  if (priority) facts.assumedLevel = SCALES.syslog(Number(priority[1]));
  return facts;
}

/** A collector may put columns of its own before a whole syslog line. */
function opensHeader({ start, date }: Stamp, line: string): boolean {
  return (
    start === 0 || (/^[A-Z][a-z]{2} +\d\d?$/.test(date) && line[start - 1] === ' ' && !levelIn(line.slice(0, start)))
  );
}

/** What follows a syslog header, or a time that was put before a whole line. */
function carriedBy(text: string, priority: string | undefined, columns: Columns, nesting: number): Stamped | undefined {
  const modern = priority?.endsWith(' ') ? RFC_5424.exec(text) : null;
  const classic = modern ? null : SYSLOG.exec(text);
  const { 1: host = '', 2: tag = '', 3: pid } = classic ?? [];
  const isSyslog = classic && (host || pid) && !namesLevel(host, tag);
  const header = modern ?? (isSyslog ? classic : null);
  if (!header)
    return /^ (?:\{"|[IWEF]\d{4} |\S+ \S+ \S+ \[)/.test(text) && !levelIn(text)
      ? factsOfText(text.slice(1), columns, nesting + 1)
      : undefined;
  const message = text.slice(header[0].length).replace(SYSLOG_ESCAPE, (code) => (code === '#011' ? '\t' : '\n'));
  const facts = factsOfText(message.replace(/^\[ *\d+\.\d{6}\] /, ''), columns, nesting + 1);
  facts.gist ??= `${modern?.[1] ?? tag}: ${facts.message.trim()}`;
  return facts;
}

/** A file has few pairs of host and program, and each comes on many lines. */
const knownHeaders = lru<boolean>(1_000);

function namesLevel(host: string, tag: string): boolean {
  const header = `${host} ${tag}: `;
  let isLevel = knownHeaders.get(header);
  if (isLevel === undefined) {
    isLevel = Boolean(levelNamed(host) ?? levelIn(header));
    // A slice would keep the whole chunk of the file in memory.
    knownHeaders.set(structuredClone(header), isLevel);
  }
  return isLevel;
}

/** A line as its logger wrote it. */
function asLogged(text: string, stamp: Stamp | undefined, columns: Columns, nesting: number): Stamped {
  const before = stamp ? text.slice(0, stamp.start).replace(/[["]$/, '') : '';
  const after = stamp ? text.slice(stamp.end).replace(/^(?: [A-Z]{1,2}[SD]?T\b)?[\]"]?[ ,;|:]?/, '') : text;
  const head = before.trim() === '' ? after : `${before.trim()}  ${after}`;
  const klog = stamp?.start === 1 ? levelNamed(before) : undefined;
  const label = klog
    ? { level: klog, end: head.indexOf('] ') + 1 }
    : (labelInColumns(head, columns.levels) ?? labelOf(head, stamp));
  const message = label ? head.slice(label.end).replace(LABEL_END, '') : head;

  const brace = text.endsWith('}') ? head.search(/\{ ?"/) : -1;
  const json = brace >= 0 ? jsonFields(head.slice(brace)) : undefined;
  const pairs = !json && text.includes('=') ? pairsIn(text) : undefined;
  if (pairs && pairs.fields.length >= 2 && pairs.rest === '')
    return factsOfFields(pairs.fields, text, columns, nesting + 1, true);

  const facts = factsOfMessage(message, label?.level);
  facts.logged = { text, head };
  // The label is part of these messages, and rules go by it.
  if (
    label &&
    /(?:panic|fatal error|FAIL LOGIN|PHP \w+(?: error)?)$/i.test(head.slice(0, label.end + 6).replace(/:.*/, ''))
  )
    facts.message = head;
  facts.source ??= label && clientIn(head.slice(0, label.end));
  const fields = json ?? pairs?.fields;
  if (!fields || fields.length < 2) return facts;
  const named = factsOfFields(fields, '', columns, nesting + 1, true);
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
function labelOf(head: string, stamp: Stamp | undefined): Label | undefined {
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
function factsOfFields(
  fields: readonly Field[],
  text: string,
  columns: Columns,
  nesting = 0,
  isInLine = false,
): Stamped {
  const { roles, level: named } = rolesOf(fields);
  const stated =
    named ??
    (columns.levelField === undefined
      ? undefined
      : levelInCell(fields.find(([name]) => name === columns.levelField)?.[1] ?? ''));
  const request = requestOf(roles);
  const windows = describeWindowsEvent(roles, fields);
  const given = windows ?? roles.message ?? roles.carried;
  const needsGuess = !isInLine && !request && (!given || !stated || !(roles.time ?? roles.date));
  const guessed = needsGuess ? guessRoles(fields) : {};
  const said = withoutColours(given ?? (roles.event || roles.error ? '' : (guessed.message ?? ''))).replace(
    /\r?\n$/,
    '',
  );
  const isCarried = given !== undefined && (given === roles.carried || (!stated && !windows));
  const level = stated ?? (roles.outcome ? levelNamed(roles.outcome) : undefined) ?? guessed.level;

  const lineEnd = said.indexOf('\n');
  const [first, rest] = lineEnd < 0 ? [said, ''] : [said.slice(0, lineEnd), said.slice(lineEnd + 1)];
  const facts: Stamped =
    isCarried || /^\{ ?"/.test(first) ? factsOfText(first, columns, nesting + 1) : factsOfMessage(first, level);
  if (given === roles.carried && given !== undefined) facts.assumedLevel = level;
  else facts.level ??= level;
  if (roles.priority && fields.some(([name]) => name === 'MESSAGE')) {
    facts.assumedLevel = SCALES.syslog(Number(roles.priority));
  }
  facts.stamp =
    (columns.timeFields && stampInFields(fields, columns.timeFields)) ?? stampOf(roles, guessed.time) ?? facts.stamp;
  const peer = behindProxy(roles.source && addressIn(roles.source), roles.forwardedFor);
  facts.source = peer ?? facts.source ?? (lineEnd >= 0 || windows ? clientIn(roles.message ?? said) : undefined);

  const error = roles.error && causeIn(roles.error);
  const parts = [roles.event, facts.message, outcomeOf(roles), roles.reason].filter(Boolean);
  if (!windows) facts.message = parts.join(' ');
  if (error) facts.message += `${facts.message && ': '}${roles.errorType ? `${roles.errorType}: ` : ''}${error}`;
  if (error && !request) facts.assumedLevel ??= 'error';
  if (roles.stack || lineEnd >= 0) facts.cause = causeIn(roles.stack ?? rest);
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
