import type { ServerResponse } from 'node:http';
import { setImmediate } from 'node:timers/promises';
import type { Json } from '../../machines/json.js';
import { toFailure } from '../define/json/failure.js';
import { ModelError } from '../model/model-error.js';
import { type ScriptedReply, splitIntoChunks } from './turn.js';

/**
 * A raw HTTP response for the test server to send in place of a reply. `{{nonce}}` in its body or events is replaced by
 * the prompt's nonce.
 */
export interface WireResponse {
  /** The HTTP status. Defaults to 200. */
  readonly status?: number;
  /** Headers to send, such as `retry-after`. */
  readonly headers?: Readonly<Record<string, string>>;
  /** A body that isn't an event stream. A string is sent as it is, and anything else as JSON. */
  readonly body?: Json;
  /** An event stream to send in place of `body`. An object becomes one `data:` event, and a string is sent as it is. */
  readonly events?: readonly Json[];
  /**
   * What happens after the last byte: `close` ends the response, `reset` breaks the connection, and `hang` leaves it
   * open. Defaults to `close`.
   */
  readonly end?: 'close' | 'reset' | 'hang';
}

export function isWireResponse(value: unknown): value is WireResponse {
  return typeof value === 'object' && value !== null && ['events', 'body', 'status', 'end'].some((key) => key in value);
}

interface Framing {
  readonly chunkSize: number;
  /** Sets this response's call ids apart from earlier ones. */
  readonly serial: number;
  /** The prompt's length in characters. Without it, no usage is reported. */
  readonly promptLength: number | undefined;
}

/** A reply as OpenAI streams it. Usage counts four characters as a token. */
export function buildReplyResponse({ text, calls, finish }: ScriptedReply, framing: Framing): WireResponse {
  const { chunkSize, serial, promptLength } = framing;
  const head = { id: `chatcmpl-${serial}`, object: 'chat.completion.chunk' };
  const event = (delta: Json, reason: string | null = null): Json => ({
    ...head,
    choices: [{ index: 0, delta, finish_reason: reason }],
  });
  const callEvents = calls.flatMap(({ name, arguments: json }, index) =>
    [
      { index, id: `call_${serial}_${index}`, type: 'function', function: { name, arguments: '' } },
      ...splitIntoChunks(json, chunkSize).map((chunk) => ({ index, function: { arguments: chunk } })),
    ].map((call) => event({ tool_calls: [call] })),
  );
  const input = Math.ceil((promptLength ?? 0) / 4);
  const output = Math.ceil(calls.reduce((length, call) => length + call.arguments.length, text.length) / 4);
  const usage = { prompt_tokens: input, completion_tokens: output, total_tokens: input + output };
  return {
    events: [
      event({ role: 'assistant', content: '' }),
      ...splitIntoChunks(text, chunkSize).map((content) => event({ content })),
      ...callEvents,
      event({}, calls.length > 0 ? 'tool_calls' : finish),
      ...(promptLength === undefined ? [] : [{ ...head, choices: [], usage }]),
      'data: [DONE]\n\n',
    ],
  };
}

const errorCodes = { transient: 'overloaded', overflow: 'context_length_exceeded', refused: 'content_filter' };

/** The response that an adapter reads back as an error of the same kind. */
export function buildErrorResponse(error: unknown): WireResponse {
  const { kind, retryAfterMs } = error instanceof ModelError ? error : new ModelError('fatal', '');
  const message = toFailure(error).message;
  return {
    status: kind === 'transient' ? 503 : 400,
    headers: retryAfterMs === undefined ? {} : { 'retry-after-ms': String(retryAfterMs) },
    body: { error: { message, code: kind === 'fatal' ? null : errorCodes[kind] } },
  };
}

export async function sendResponse(
  response: ServerResponse,
  { status = 200, headers, body = '', events, end = 'close' }: WireResponse,
  { nonce, packetBytes = Number.POSITIVE_INFINITY }: { nonce: string; packetBytes?: number },
): Promise<void> {
  const text = events
    ? events.map((event) => (typeof event === 'string' ? event : `data: ${JSON.stringify(event)}\n\n`)).join('')
    : typeof body === 'string'
      ? body
      : JSON.stringify(body);
  response.setHeader('content-type', events ? 'text/event-stream' : 'application/json');
  response.writeHead(status, headers).flushHeaders();
  const bytes = Buffer.from(text.replaceAll('{{nonce}}', nonce));
  for (let at = 0; at < bytes.length && !response.destroyed; at += packetBytes) {
    response.write(bytes.subarray(at, at + packetBytes));
    // A turn of the event loop makes each packet a read of its own.
    await setImmediate();
  }
  if (end === 'close') response.end();
  if (end === 'reset') response.socket?.resetAndDestroy();
}
