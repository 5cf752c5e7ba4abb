import { isJsonObject, type Json, type JsonObject } from '../../../machines/json.js';
import type { ModelEnd } from '../../define/model.js';
import type { ModelErrorKind } from '../../model/model-error.js';

interface Facts {
  /** The kind to assume if the status and the detail don't show one. */
  readonly kind: ModelErrorKind;
  readonly status?: number;
  /** All that the server said: message, codes and parameter. */
  readonly detail?: string;
  readonly retryAfterMs?: number;
}

/** A fault of the server or the connection. Its text may quote a key, so it never leaves the adapter as it is. */
export class Failure extends Error {
  readonly facts: Facts;

  constructor(message: string, facts: Facts) {
    super(message);
    this.facts = facts;
  }
}

const longestDetail = 8000;
const longestMessage = 600;

const cutOff = /length|max_(output_)?tokens|context_window/i;
const declined = /filter|safety|refus|sensitive|recitation|prohibited|blocklist|guardrail/i;
const broken = /error|abort|cancel|insufficient|malformed|timeout|interrupted/i;

/** Converts a server's finish reason. Throws if the server refused the reply or gave up on it. */
export function parseFinishReason(reason: string, refusal = ''): ModelEnd['finish'] {
  if (declined.test(reason)) throw new Failure(`The reply was refused (${reason}). ${refusal}`, { kind: 'refused' });
  if (broken.test(reason)) throw new Failure(`The server gave up on the reply (${reason}).`, { kind: 'transient' });
  return cutOff.test(reason) ? 'length' : 'stop';
}

export function closedEarly(): Failure {
  return new Failure('The connection closed before the reply ended.', { kind: 'transient' });
}

/** A failure as one short line, with neither `key` nor anything of a known key's shape in it. */
export function formatFailure({ message }: Failure, key?: string | null): string {
  const escaped = key?.replace(/\W/g, '\\$&') ?? '';
  // A short key, such as the placeholder "x", is replaced only as a whole word, since it is part of ordinary words too.
  const exact = key
    ? message.replace(new RegExp(key.length < 8 ? `(?<!\\w)${escaped}(?!\\w)` : escaped, 'g'), '[key]')
    : message;
  // Servers also quote a key with its middle left out, so anything of a key's shape is replaced too.
  const line = exact.replace(/\b(sk-|AIza|ABSK)[\w*.-]{7,}\w/g, '[key]').replace(/[\s\p{Cc}]+/gu, ' ');
  return line.length > longestMessage ? `${line.slice(0, longestMessage)}…` : line.trim();
}

/** An error that the server described, in any of the shapes that servers use. */
export function parseFailure(body: Json | undefined, facts: Facts): Failure {
  const error = findInnermostError(body);
  const { message, detail, code, status, metadata }: JsonObject = isJsonObject(error) ? error : {};
  // OpenRouter says "Provider returned error", and keeps the cause apart.
  const cause = isJsonObject(metadata) ? metadata.raw : undefined;
  const text = [message ?? detail ?? error, cause].flatMap((part) => (part ? toText(part) : [])).join(': ');
  const httpStatus = facts.status ?? [code, status].map(Number).find((value) => value >= 400 && value < 600);
  const label = [httpStatus, typeof code === 'string' && code !== `${httpStatus}` && code].filter(Boolean).join(' ');
  return new Failure([label, text].filter(Boolean).join(': ') || 'The server reported an error.', {
    ...facts,
    status: httpStatus,
    detail: toText(error ?? '').slice(0, longestDetail),
  });
}

export function connectionFailure(error: unknown): Failure {
  const cause = findRootCause(error);
  if (/redirect/i.test(cause)) {
    return new Failure('The server answered with a redirect. Set the base URL to its final address.', {
      kind: 'fatal',
    });
  }
  const lasting = /certificate|wrong version number|bad port/i.test(cause);
  return new Failure(`The connection failed: ${cause}`, { kind: lasting ? 'fatal' : 'transient' });
}

function findRootCause(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  const inner = error instanceof AggregateError ? error.errors[0] : error.cause;
  return inner instanceof Error ? findRootCause(inner) : error.message;
}

function findInnermostError(body: Json | undefined): Json | undefined {
  const first = Array.isArray(body) ? body[0] : body;
  if (!isJsonObject(first) || !first.error) return first;
  return typeof first.error === 'string' ? { message: first.error, ...first } : findInnermostError(first.error);
}

function toText(value: Json): string {
  return typeof value === 'string' ? value : JSON.stringify(value);
}

export function parseRetryAfter(headers: Headers): number | undefined {
  const after = headers.get('retry-after') || 'none';
  const waits = [Number(headers.get('retry-after-ms') || 'none'), Number(after) * 1000, Date.parse(after) - Date.now()];
  const wait = waits.find(Number.isFinite);
  // A wait of zero or less is ignored, so that the caller backs off rather than asks again at once.
  return wait !== undefined && wait > 0 ? wait : undefined;
}
