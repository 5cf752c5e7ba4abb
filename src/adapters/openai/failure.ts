import { isJsonObject, type Json, type JsonObject } from '../../../machines/json.js';
import type { ModelErrorKind } from '../../model/model-error.js';

interface Facts {
  /** Its kind, unless the rest says otherwise. */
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

const anyOf = (...patterns: string[]): RegExp => new RegExp(patterns.join('|'), 'i');

const outOfCredit =
  /insufficient[_ ](quota|balance|credits|funds)|billing_hard_limit|exceeded_current_quota|credit balance/i;
const filtered = /content[_ ](filter|policy|management)|invalid_prompt|data_inspection_failed|flagged for/i;
const badRequest = /invalid_api_key|authentication_error|permission_error|model_not_found|invalid_request_error/i;
const busy = /overloaded|rate[_ ]limit|server_error|unavailable|timed? ?out|try again/i;
/** Groq reports a reply that it couldn't parse as a bad request. */
const badGeneration = /tool_use_failed|json_validate_failed|output_parse_failed/;
const tooLong = anyOf(
  'context[_ ](length|window|size|limit)[^.]{0,30}(exceed|overflow|full)',
  '(exceed|greater than|longer than|larger than|overflow)[^.]{0,60}context',
  'context (overflow|length is only)',
  'maximum (context|prompt|model|input) length',
  '(prompt|input|messages?) (is |are )?too (long|large)',
  'input (token count|tokens|length)[^.]{0,40}exceed',
  'exceeded model token limit',
  'reduce the length of the (messages|prompt|input)',
  'range of input length',
  '`inputs` tokens \\+ `max_new_tokens`',
);

export function classify({ facts: { kind, status, detail = '' } }: Failure): ModelErrorKind {
  if (status === 401 || status === 402 || outOfCredit.test(detail)) return 'fatal';
  // A limit on tokens a minute is worded much like an overflow.
  if (status === 429) return 'transient';
  if (status === 413 || tooLong.test(detail)) return 'overflow';
  if (filtered.test(detail)) return 'refused';
  if (badGeneration.test(detail)) return 'transient';
  if (status) return [408, 409, 425].includes(status) || (status >= 500 && status !== 501) ? 'transient' : 'fatal';
  if (busy.test(detail)) return 'transient';
  return badRequest.test(detail) ? 'fatal' : kind;
}

/** An error that the server described, in any of the shapes that servers use. */
export function reportedFailure(body: Json | undefined, facts: Facts): Failure {
  const error = innermostError(body);
  const { message, detail, code, status, metadata }: JsonObject = isJsonObject(error) ? error : {};
  // OpenRouter says "Provider returned error", and keeps the cause apart.
  const cause = isJsonObject(metadata) ? metadata.raw : undefined;
  const text = [message ?? detail ?? error, cause].flatMap((part) => (part ? textOf(part) : [])).join(': ');
  const httpStatus = facts.status ?? [code, status].map(Number).find((value) => value >= 400 && value < 600);
  const label = [httpStatus, typeof code === 'string' && code !== `${httpStatus}` && code].filter(Boolean).join(' ');
  return new Failure([label, text].filter(Boolean).join(': ') || 'The server reported an error.', {
    ...facts,
    status: httpStatus,
    detail: textOf(error ?? '').slice(0, longestDetail),
  });
}

/** An error of the SDK, told by its shape since a user's client may be of another version. */
export function failureOf(thrown: unknown): Failure {
  if (!(thrown instanceof Error && 'status' in thrown)) return new Failure(String(thrown), { kind: 'fatal' });
  const { status, error, headers, message } = thrown as Error & { status?: number; error?: Json; headers?: Headers };
  if (status === undefined) return connectionFailure(thrown);
  const body = error ?? message.replace(/^\d+ (status code )?/, '');
  return reportedFailure(body, { kind: 'fatal', status, retryAfterMs: headers && retryAfterMs(headers) });
}

export function connectionFailure(error: unknown): Failure {
  const cause = rootCause(error);
  if (/redirect/i.test(cause)) {
    return new Failure('The server answered with a redirect. Set the base URL to its final address.', {
      kind: 'fatal',
    });
  }
  const lasting = /certificate|wrong version number|bad port/i.test(cause);
  return new Failure(`The connection failed: ${cause}`, { kind: lasting ? 'fatal' : 'transient' });
}

function rootCause(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  const inner = error instanceof AggregateError ? error.errors[0] : error.cause;
  return inner instanceof Error ? rootCause(inner) : error.message;
}

function innermostError(body: Json | undefined): Json | undefined {
  const first = Array.isArray(body) ? body[0] : body;
  if (!isJsonObject(first) || !first.error) return first;
  return typeof first.error === 'string' ? { message: first.error, ...first } : innermostError(first.error);
}

function textOf(value: Json): string {
  return typeof value === 'string' ? value : JSON.stringify(value);
}

function retryAfterMs(headers: Headers): number | undefined {
  const after = headers.get('retry-after') || 'none';
  const waits = [Number(headers.get('retry-after-ms') || 'none'), Number(after) * 1000, Date.parse(after) - Date.now()];
  const wait = waits.find(Number.isFinite);
  // With no time left to wait, backing off is kinder than asking at once.
  return wait !== undefined && wait > 0 ? wait : undefined;
}
