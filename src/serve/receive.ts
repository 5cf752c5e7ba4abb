// Reads server-sent events, and reconnects whenever the connection drops.

import { createParser, type EventSourceMessage } from 'eventsource-parser';
import { backoffMs } from '../../machines/backoff.js';
import { onAbort, sleep } from '../define/abort.js';
import { toFailure } from '../define/json/failure.js';
import { HEARTBEAT_MS } from './protocol.js';

const FIRST_DELAY_MS = 250;
const MAX_DELAY_MS = 10_000;
const STALL_MS = 3 * HEARTBEAT_MS;

/** The error that a client gets when the server refuses a request or can't be reached. */
export class RemoteError extends Error {
  override readonly name = 'RemoteError';
  /** The HTTP status of the refusal. It is undefined if the server was out of reach. */
  readonly status: number | undefined;

  constructor(message: string, status?: number) {
    super(message);
    this.status = status;
  }
}

export async function readRefusal(response: Response): Promise<RemoteError> {
  const { message } = Object(await response.json().catch(() => undefined)) as { message?: unknown };
  const { status } = response;
  return new RemoteError(typeof message === 'string' ? message : `The server answered with status ${status}.`, status);
}

export interface Receiver {
  readonly what: 'run' | 'thread';
  request(init: RequestInit): Promise<Response>;
  /** Returns the id of the last event received, from which a new connection goes on. */
  lastId(): string | undefined;
  onMessage(message: EventSourceMessage): void;
  onConnection(isOpen: boolean): void;
  readonly maxRetries: number;
  readonly signal: AbortSignal;
}

/** Reads events until the signal aborts. Throws if the server refuses, or stays out of reach. */
export async function receive({
  what,
  request,
  lastId,
  onMessage,
  onConnection,
  maxRetries,
  signal,
}: Receiver): Promise<void> {
  let failures = 0;

  async function readConnection(connection: AbortSignal, onLife: () => void): Promise<never> {
    const last = lastId();
    const headers = { accept: 'text/event-stream', ...(last && { 'last-event-id': last }) };
    const response = await request({ headers, signal: connection });
    if (!response.ok) throw await readRefusal(response);
    if (!response.body || !response.headers.get('content-type')?.startsWith('text/event-stream'))
      throw new RemoteError('The server did not answer with an event stream.', response.status);
    onConnection(true);
    const parser = createParser({ onEvent: (message) => signal.aborted || onMessage(message) });
    const write = (text: string): void => {
      failures = 0;
      onLife();
      parser.feed(text);
    };
    await response.body
      .pipeThrough(new TextDecoderStream())
      .pipeTo(new WritableStream({ write }), { signal: connection });
    throw new Error('The connection closed.');
  }

  while (!signal.aborted) {
    const failure = await unlessStalled(readConnection, signal).catch((thrown: unknown) => thrown);
    if (signal.aborted) return;
    if (failure instanceof RemoteError && !isPassing(failure)) throw failure;
    if (++failures > maxRetries) throw new RemoteError(`The ${what} is out of reach: ${toFailure(failure).message}`);
    onConnection(false);
    await pauseAfter(failures, signal);
  }
}

export function pauseAfter(failures: number, signal?: AbortSignal): Promise<void> {
  return sleep(backoffMs(failures, FIRST_DELAY_MS, MAX_DELAY_MS), signal);
}

export function isPassing({ status = 500 }: RemoteError): boolean {
  return status >= 500 || status === 408 || status === 429;
}

/**
 * Aborts `read` if nothing arrives for too long. A connection can die with no error, as when a laptop changes networks.
 */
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
