import type { Json } from '../../../machines/json.js';
import { parseJson } from '../provider/facts.js';
import { connectionFailure, Failure, reportedFailure, retryAfterMs } from '../provider/failure.js';

/** The fields of the SDK's `APICallError`. Its other fields hold the whole prompt, so the error itself is never kept. */
interface Thrown {
  readonly name?: string;
  readonly message?: string;
  readonly statusCode?: number;
  readonly responseHeaders?: Record<string, string>;
  readonly responseBody?: string;
  readonly isRetryable?: boolean;
}

/** What a provider threw or streamed, told by its shape. `kind` is for an error that says nothing of itself. */
export function failureOf(thrown: unknown, kind: 'fatal' | 'transient'): Failure {
  if (thrown instanceof Failure) return thrown;
  const { name, message = '', statusCode = 0, responseHeaders, responseBody, isRetryable }: Thrown = Object(thrown);
  const facts = {
    kind: isRetryable ? 'transient' : kind,
    status: statusCode >= 400 ? statusCode : undefined,
    retryAfterMs: responseHeaders && retryAfterMs(new Headers(responseHeaders)),
  };
  if (!(thrown instanceof Error)) return reportedFailure(JSON.parse(JSON.stringify(thrown ?? null)), facts);
  if (facts.status || responseBody) return reportedFailure(parseJson(responseBody ?? '') ?? message, facts);
  // These two quote the event that they couldn't read, and that may be an error which the provider doesn't know.
  if (/JSONParse|TypeValidation/.test(name ?? '') && kind === 'transient') {
    const { value } = thrown as { value?: Json };
    return Object(value).error
      ? reportedFailure(value, facts)
      : new Failure('An event in the stream was cut off or was not understood.', facts);
  }
  const wasCutOff = name === 'AI_APICallError' || (thrown instanceof TypeError && thrown.cause !== undefined);
  return wasCutOff ? connectionFailure(thrown) : new Failure(message, { ...facts, detail: message });
}
