import type { Json } from '../../../machines/json.js';
import { parseJson } from '../provider/facts.js';
import { connectionFailure, Failure, parseFailure, parseRetryAfter } from '../provider/failure.js';

/** The fields of the SDK's `APICallError`. Its other fields hold the whole prompt, so the error itself is never kept. */
interface Thrown {
  readonly name?: string;
  readonly message?: string;
  readonly statusCode?: number;
  readonly responseHeaders?: Record<string, string>;
  readonly responseBody?: string;
  readonly isRetryable?: boolean;
}

/**
 * Converts what a provider threw or streamed into a `Failure`, going by its shape. `kind` applies if the error doesn't
 * show its own kind.
 */
export function toProviderFailure(thrown: unknown, kind: 'fatal' | 'transient'): Failure {
  if (thrown instanceof Failure) return thrown;
  const { name, message = '', statusCode = 0, responseHeaders, responseBody, isRetryable }: Thrown = Object(thrown);
  const facts = {
    kind: isRetryable ? 'transient' : kind,
    status: statusCode >= 400 ? statusCode : undefined,
    retryAfterMs: responseHeaders && parseRetryAfter(new Headers(responseHeaders)),
  };
  if (!(thrown instanceof Error)) return parseFailure(JSON.parse(JSON.stringify(thrown ?? null)), facts);
  if (facts.status || responseBody) return parseFailure(parseJson(responseBody ?? '') ?? message, facts);
  // These two errors hold the event that couldn't be parsed. It may be an error that the provider's package doesn't
  // know.
  if (/JSONParse|TypeValidation/.test(name ?? '') && kind === 'transient') {
    const { value } = thrown as { value?: Json };
    return Object(value).error
      ? parseFailure(value, facts)
      : new Failure('An event in the stream was cut off or was not understood.', facts);
  }
  const wasCutOff = name === 'AI_APICallError' || (thrown instanceof TypeError && thrown.cause !== undefined);
  return wasCutOff ? connectionFailure(thrown) : new Failure(message, { ...facts, detail: message });
}
