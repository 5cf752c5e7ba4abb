// Decides what kind of error a server's failure is, for both adapters.
import type { ModelRequest } from '../../define/model.js';
import { ModelError, type ModelErrorKind } from '../../model/model-error.js';
import type { Failure } from './failure.js';

const anyOf = (...patterns: string[]): RegExp => new RegExp(patterns.join('|'), 'i');

const outOfCredit =
  /insufficient[_ ](quota|balance|credits|funds)|billing_hard_limit|exceeded_current_quota|credit balance/i;
const dailyQuota = /"(quotaId|quota_limit)\\?": ?\\?"[^"]*(PerDay|Daily)/;
/** Matches a request that is larger than a whole minute's allowance of tokens, for which waiting doesn't help. */
const overAllowance = /request too large[^{}]{0,300}?limit:? (\d+), requested:? \d+/i;
const filtered = /content[_ ](filter|policy|management)|invalid_prompt|data_inspection_failed|flagged for/i;
const badRequest = /invalid_api_key|authentication_error|permission_error|model_not_found|invalid_request_error/i;
const limited = /rate[_ ]limit|throttl|too many requests|resource_exhausted/i;
const busy = /overloaded|server_error|unavailable|timed? ?out|try again/i;
/** Groq reports a reply that it couldn't parse as a bad request. */
const badGeneration = /tool_use_failed|json_validate_failed|output_parse_failed/;
const aboutFiles = /image|vision|multi-?modal|media[_ ]?type|mime|\bpdf\b|document/i;
/**
 * Matches a complaint that reasoning was signed for another key, region or conversation. A server that takes no
 * reasoning at all words it differently.
 */
const staleReasoning = anyOf(
  'invalid.{0,20} in `?(redacted_)?thinking',
  'thinking.{0,60}(signature|cannot be modified)',
  'bound to a different conversation',
  'invalid_encrypted_content',
  'encrypted[_ ]content.{0,120}(verified|decrypted|did not match)',
  '(invalid|corrupted) thought[_ ]?signature',
  'thought[_ ]?signature is (not valid|invalid)',
  "item (with id )?'rs_",
);
const tooLong = anyOf(
  'context[_ ](length|window|size|limit)[^.]{0,30}(exceed|overflow|full)',
  '(exceed|greater than|longer than|larger than|overflow)[^.]{0,60}context',
  'context (overflow|length is only)',
  'maximum (context|prompt|model|input) length',
  '(prompt|input|messages?) (is |are )?too (long|large)',
  'input (token count|tokens|length)[^.]{0,40}exceed',
  'too many input tokens',
  'exceeded model token limit',
  'reduce the length of the (messages|prompt|input)',
  'range of input length',
  '`inputs` tokens \\+ `max_new_tokens`',
);

const waitInWords = /(?:retry|try again) (?:in|after) ((?:[\d.]+ ?(?:ms|h|m|s)[a-z]*)+)/i;
const waitInDetails = /"retryDelay\\?": ?\\?"([\d.]+m?s)/;
const unitMs: Readonly<Record<string, number>> = { ms: 1, mil: 1, s: 1000, m: 60_000, h: 3_600_000 };

/** Builds the `ModelError` for a failure. `message` is the failure's text with any key removed. */
export function toModelError(failure: Failure, message: string, request: ModelRequest, billed: boolean): ModelError {
  const { status, detail = '', retryAfterMs } = failure.facts;
  const kind = classify(failure);
  const hasEcho = request.messages.some((sent) => sent.role === 'assistant' && sent.echo !== undefined);
  if (kind === 'fatal' && hasEcho && staleReasoning.test(detail)) {
    return new ModelError(kind, message, { reasoningRefused: true });
  }
  if (refusesFiles(failure, kind, request)) return new ModelError(kind, message, { filesRefused: true });
  if (kind === 'overflow') {
    return new ModelError(kind, message, { limitTokens: Number(overAllowance.exec(detail)?.[1]) || undefined });
  }
  const rateLimited = kind === 'transient' && (status === 429 || limited.test(detail));
  return new ModelError(kind, message, {
    retryAfterMs: retryAfterMs ?? (rateLimited ? parseWait(detail) : undefined),
    rateLimited,
    billed,
  });
}

function classify({ facts: { kind, status, detail = '' } }: Failure): ModelErrorKind {
  if (status === 401 || status === 402 || outOfCredit.test(detail) || dailyQuota.test(detail)) return 'fatal';
  if (overAllowance.test(detail)) return 'overflow';
  // A limit on tokens a minute is worded much like an overflow.
  if (status === 429) return 'transient';
  if (status === 413 || tooLong.test(detail)) return 'overflow';
  if (filtered.test(detail)) return 'refused';
  if (badGeneration.test(detail)) return 'transient';
  // Bedrock passes on a model's own failure as 424.
  if (status) return [408, 409, 424, 425].includes(status) || (status >= 500 && status !== 501) ? 'transient' : 'fatal';
  if (limited.test(detail) || busy.test(detail)) return 'transient';
  return badRequest.test(detail) ? 'fatal' : kind;
}

/**
 * Whether the server may have refused the request's files. Servers word that in many ways, so any request with files
 * that is called malformed is tried again without them.
 */
function refusesFiles(
  { facts: { status, detail = '' } }: Failure,
  kind: ModelErrorKind,
  request: ModelRequest,
): boolean {
  if (kind === 'refused' || !request.messages.some(({ files }) => files?.length)) return false;
  if (status === 413) return !overAllowance.test(detail);
  if (kind === 'fatal' && [400, 415, 422].includes(status ?? 0)) return !outOfCredit.test(detail);
  return kind !== 'overflow' && [undefined, 404, 500, 501].includes(status) && aboutFiles.test(detail);
}

/**
 * Reads how long to wait from an error's text, where Gemini and OpenAI put it: "26s", "6ms", "1m30.5s" or "20 seconds".
 */
function parseWait(detail: string): number | undefined {
  const waits = [waitInDetails, waitInWords].map((pattern) =>
    [...(pattern.exec(detail)?.[1] ?? '').toLowerCase().matchAll(/([\d.]+) ?(ms|mil|h|m|s)/g)].reduce(
      (sum, [, amount, unit = '']) => sum + Number(amount) * (unitMs[unit] ?? 0),
      0,
    ),
  );
  return Math.ceil(Math.max(...waits)) || undefined;
}
