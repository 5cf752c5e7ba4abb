// Reads a served run's events over as many connections as it takes.

import { createParser, type EventSourceMessage } from 'eventsource-parser';
import { backoffMs } from '../../machines/backoff.js';
import { onAbort, sleep } from '../define/abort.js';
import { failureOf } from '../define/json/failure.js';
import { type EventId, formatEventId, HEARTBEAT_MS, parseEventId, type RemoteEvent } from './protocol.js';

const FIRST_DELAY_MS = 250;
const MAX_DELAY_MS = 10_000;
const STALL_MS = 3 * HEARTBEAT_MS;

/** The server refused a request, or can't be reached. */
export class RemoteError extends Error {
  override readonly name = 'RemoteError';
  /** The HTTP status, if there was a response. */
  readonly status: number | undefined;

  constructor(message: string, status?: number) {
    super(message);
    this.status = status;
  }
}

export async function refusalOf(response: Response): Promise<RemoteError> {
  const { message } = Object(await response.json().catch(() => undefined)) as { message?: unknown };
  const { status } = response;
  return new RemoteError(typeof message === 'string' ? message : `The server answered with status ${status}.`, status);
}

export interface Receiver {
  request(init: RequestInit): Promise<Response>;
  onEvent(event: RemoteEvent): void;
  onConnection(isOpen: boolean): void;
  readonly maxRetries: number;
  readonly signal: AbortSignal;
}

/** Goes on until the signal aborts. Throws when the server refuses, or stays out of reach. */
export async function receive({ request, onEvent, onConnection, maxRetries, signal }: Receiver): Promise<void> {
  let last: EventId | undefined;
  let failures = 0;

  function onMessage(message: EventSourceMessage): void {
    const id = parseEventId(message.id);
    if (!id) throw new RemoteError('The stream is not that of a served run.', 200);
    // A server that doesn't pass `Last-Event-ID` on starts from the beginning.
    if (signal.aborted || (last && isBehind(id, last))) return;
    onEvent(JSON.parse(message.data) as RemoteEvent);
    last = id;
  }

  async function readConnection(connection: AbortSignal, onLife: () => void): Promise<never> {
    const headers = { accept: 'text/event-stream', ...(last && { 'last-event-id': formatEventId(last) }) };
    const response = await request({ headers, signal: connection });
    if (!response.ok) throw await refusalOf(response);
    if (!response.body || !response.headers.get('content-type')?.startsWith('text/event-stream'))
      throw new RemoteError('The server did not answer with an event stream.', response.status);
    onConnection(true);
    const parser = createParser({ onEvent: onMessage });
    const write = (text: string): void => {
      failures = 0;
      onLife();
      parser.feed(text);
    };
    await response.body
      .pipeThrough(new TextDecoderStream())
      .pipeTo(new WritableStream({ write }), { signal: connection });
    throw new Error('The connection closed before the run ended.');
  }

  while (!signal.aborted) {
    const failure = await unlessStalled(readConnection, signal).catch((thrown: unknown) => thrown);
    if (signal.aborted) return;
    if (failure instanceof RemoteError && !isPassing(failure)) throw failure;
    if (++failures > maxRetries) throw new RemoteError(`The run is out of reach: ${failureOf(failure).message}`);
    onConnection(false);
    await pauseAfter(failures, signal);
  }
}

export function pauseAfter(failures: number, signal?: AbortSignal): Promise<void> {
  return sleep(backoffMs(failures, FIRST_DELAY_MS, MAX_DELAY_MS), signal);
}

/** Text that another server had joined differently can be new without a new `seq`. */
function isBehind(id: EventId, last: EventId): boolean {
  return id.epoch === last.epoch && (id.seq < last.seq || formatEventId(id) === formatEventId(last));
}

export function isPassing({ status = 500 }: RemoteError): boolean {
  return status >= 500 || status === 408 || status === 429;
}

/** A connection can die without a word, as when a laptop changes networks. */
async function unlessStalled(
  read: (signal: AbortSignal, onLife: () => void) => Promise<never>,
  outer: AbortSignal,
): Promise<never> {
  const controller = new AbortController();
  const abort = (): void => controller.abort();
  let timer = setTimeout(abort, STALL_MS);
  const stopListening = onAbort(outer, abort);
  try {
    return await read(controller.signal, () => {
      clearTimeout(timer);
      timer = setTimeout(abort, STALL_MS);
    });
  } finally {
    clearTimeout(timer);
    stopListening();
    abort();
  }
}
