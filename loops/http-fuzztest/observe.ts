// A response as it is kept and compared: masked and bounded.
import { toBase64 } from '@exodus/bytes/base64.js';
import { MASK, type SavedSecrets, Secrets } from 'loopchart';
import { headerLines, headerOf, mediaTypeOf, snippet } from '../shared/http/message.js';
import type { Severity } from '../shared/severity.js';
import { withoutCounters } from './counters.js';
import type { Exchange } from './sender.js';
import { MAX_BODY_BYTES } from './transport.js';

const KEPT_BODY = 32_000;
/** A body that was cut may end in half of a secret, which nothing would recognize. */
const UNSAFE_TAIL = 4_096;
const SLOW = { ms: 1_000, times: 5 };
const VOLATILE =
  /\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.+Z-]*|\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b|\b1\d{9}(?:\d{3})?\b/gi;
const INTERNALS =
  /Traceback \(most recent call last\)|\bat [\w.$<> ]{1,200} ?\([^()\s]{1,300}:\d+(?::\d+)?\)|goroutine \d+ \[|SQL syntax|SQLSTATE|SQLITE_ERROR|syntax error at or near|\bORA-\d{5}|\.php(?:<\/b>)? on line/;

export interface Observation {
  readonly status: number;
  readonly type: string;
  readonly bytes: number;
  readonly ms: number;
  readonly failure: string;
  readonly redirects: string;
  /** Its start. */
  readonly body: string;
  /** Of the whole body, without times, ids and tokens, which differ each time. */
  readonly hash: string;
  /** A stack trace or a database's error, if the body shows one. */
  readonly internals: string;
  /** In a baseline that was sent twice: the places of the figures that change by themselves. */
  readonly counters?: readonly string[];
}

/** An observation that is not yet stored. */
export interface Seen extends Observation {
  /** The whole body that `hash` is made from. */
  readonly steady: string;
}

export async function observe(
  { response, hops, notFollowed }: Exchange,
  known: SavedSecrets,
  counters?: readonly string[],
): Promise<Seen> {
  const all = [...hops, response];
  const secrets = new Secrets(known);
  for (const { headers, body } of all) secrets.learn(headerLines(headers).join('\n')).learn(body);
  const masked = secrets.maskInPassing(response.body);
  const body = response.isCut || response.failure ? masked.slice(0, -UNSAFE_TAIL) : masked;
  const redirects = (notFollowed ? all : hops).map(
    ({ status, headers }) => `${status} to ${snippet(secrets.maskInPassing(headerOf(headers, 'location') ?? ''), 120)}`,
  );
  const internalsAt = body.search(INTERNALS);
  const steady = withoutTimes(withoutCounters(body, counters));
  return {
    status: response.status,
    type: snippet(mediaTypeOf(secrets.maskInPassing(headerOf(response.headers, 'content-type') ?? '')), 60),
    bytes: response.bytes,
    ms: all.reduce((total, { ms }) => total + ms, 0),
    failure: response.failure,
    redirects: redirects.join(', then ') + (notFollowed && ` (not followed: ${notFollowed})`),
    body: body.slice(0, KEPT_BODY),
    steady,
    hash: await hashOf(steady),
    internals: internalsAt < 0 ? '' : snippet(body, 240, internalsAt),
  };
}

/** Also without tokens and UUIDs. */
export function withoutTimes(body: string): string {
  return body.replace(MASK, '').replace(VOLATILE, '');
}

export async function hashOf(text: string): Promise<string> {
  return toBase64(new Uint8Array(await crypto.subtle.digest('SHA-256', new TextEncoder().encode(text))));
}

export function outcomeOf({ status, type, bytes, failure, redirects }: Observation): string {
  if (status === 0) return `no response (${failure})${redirects && `, after ${redirects}`}`;
  const size = `${bytes} bytes${bytes === MAX_BODY_BYTES ? ' or more' : ''}`;
  const facts = [status, type, size, failure && `broken off (${failure})`, redirects && `redirect ${redirects}`];
  return facts.filter(Boolean).join(', ');
}

export interface Comparison {
  /** What is not as in the baseline. */
  readonly differences: readonly string[];
  /** Why it looks like a fault of the service, or nothing. */
  readonly problem: string;
  /** Of the problem; medium unless set. */
  readonly severity?: Severity;
  readonly excerpt: string;
}

export function compare(seen: Observation, baseline: Observation): Comparison {
  const { counters } = baseline;
  const isSlow = seen.ms > SLOW.ms && seen.ms > baseline.ms * SLOW.times;
  const differences = [
    seen.status !== baseline.status && `status (was ${baseline.status})`,
    seen.failure !== baseline.failure && 'connection',
    withoutCounters(seen.redirects, counters) !== withoutCounters(baseline.redirects, counters) && 'redirect',
    seen.status > 0 && seen.type !== baseline.type && 'type',
    seen.status > 0 && seen.hash !== baseline.hash && 'body',
    isSlow && 'time',
  ].filter((difference) => difference !== false);
  const problem = [
    seen.status === 0 && 'no response',
    seen.failure && !baseline.failure && 'broken response',
    // 501 is the right answer to an unknown method.
    seen.status >= 500 && seen.status !== 501 && seen.status !== baseline.status && 'server error',
    seen.internals && !baseline.internals && 'shows internals',
  ].find(Boolean);
  const [now, before] = [seen, baseline].map(({ body }) => withoutCounters(body, counters)) as [string, string];
  let firstChange = 0;
  while (firstChange < now.length && now[firstChange] === before[firstChange]) firstChange++;
  const excerpt = differences.length === 0 ? '' : seen.internals || snippet(seen.body, 200, firstChange);
  if (!problem && isSlow)
    return { differences, problem: `slow (${seen.ms} ms, was ${baseline.ms})`, severity: 'low', excerpt };
  return { differences, problem: problem || '', excerpt };
}
