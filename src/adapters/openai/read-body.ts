import { createParser, type EventSourceMessage } from 'eventsource-parser';
import { isJsonObject, type JsonObject } from '../../../machines/json.js';
import { onAbort } from '../../define/abort.js';
import type { Deadline } from '../provider/deadline.js';
import { parseJson } from '../provider/facts.js';
import { closedEarly, connectionFailure, Failure, parseFailure } from '../provider/failure.js';
import type { JoinedDeltas } from '../provider/joined-deltas.js';
import { Pace } from '../provider/pace.js';
import type { WireEnd } from '../provider/provider-model.js';
import type { ResponseBody } from './transport.js';

/** The most characters of one event, or of a body that isn't a stream. */
const longestEvent = 16 * 1024 * 1024;
/** The most characters of a response. The engine limits a reply too, but sees only what becomes a delta. */
const longestBody = 256 * 1024 * 1024;
/** How long a server may keep the body open after `[DONE]` before its connection is given up. */
const drainMs = 250;

/** Turns one API's events into deltas. */
export interface EventReader {
  /** Grows when an event carries more than a keep-alive. */
  readonly progress: number;
  /** Whether the reply's ending has followed the latest token. */
  readonly finished: boolean;
  /** Whether the model has begun to think in private. */
  readonly thinking?: boolean;
  take(event: JsonObject): void;
  end(): WireEnd;
}

/** Feeds a response to `reply`, which gives to `deltas`. Resolves only if the reply is whole. */
export async function readBody(
  body: ResponseBody,
  reply: EventReader,
  deltas: JoinedDeltas,
  deadline: Deadline,
): Promise<void> {
  const cancel = (): void => body.cancel();
  const events = new Events(reply);
  const stopListening = onAbort(deadline.signal, cancel);
  const pace = new Pace();
  try {
    deadline.signal.throwIfAborted();
    while (!events.done) {
      let text: string | undefined;
      try {
        text = await body.read();
      } catch (error) {
        if (!reply.finished && !deadline.signal.aborted) throw connectionFailure(error);
      }
      if (text === undefined) break;
      const { progress } = reply;
      const beat = !reply.finished && pace.pause(progress);
      if (beat) {
        await beat;
        text += body.takeArrived?.() ?? '';
      }
      events.feed(text);
      deltas.flush();
      if (events.done) continue;
      if (reply.progress === progress) deadline.noteKeepAlive();
      else if (reply.thinking) deadline.noteThinking();
      else deadline.noteProgress(reply.finished);
    }
    if (events.done) return;
    if (!reply.finished) deadline.signal.throwIfAborted();
    events.close();
  } finally {
    stopListening();
    pace.release();
    if (!events.done) cancel();
    else if (!body.isComplete) void drain(body);
  }
}

/** Reading to the end, rather than cancelling, lets the next request reuse the connection. */
async function drain(body: ResponseBody): Promise<void> {
  const timer = setTimeout(() => body.cancel(), drainMs);
  try {
    while ((await body.read()) !== undefined);
  } catch {
    // The reply is already whole.
  }
  clearTimeout(timer);
}

class Events {
  done = false;
  readonly #reply: EventReader;
  #length = 0;
  /** The body so far, until it proves to be an event stream. */
  #plain: string | undefined = '';
  readonly #parser = createParser({
    maxBufferSize: longestEvent,
    onEvent: (event) => this.#take(event),
    onError: ({ type, field, value = '' }) => {
      if (type === 'max-buffer-size-exceeded') throw tooLarge('An event', longestEvent);
      // Older llama.cpp servers report a failure in a field of their own.
      if (field === 'error' && !this.done) throw parseFailure(parseJson(value) ?? value, { kind: 'transient' });
    },
  });

  constructor(reply: EventReader) {
    this.#reply = reply;
  }

  feed(text: string): void {
    this.#length += text.length;
    if (this.#length > longestBody) throw tooLarge('The response', longestBody);
    this.#parser.feed(text);
    if (this.#plain === undefined) return;
    this.#plain += text;
    if (this.#plain.length > longestEvent) throw tooLarge('The response', longestEvent);
  }

  close(): void {
    // The last event may lack its blank line.
    this.#parser.feed('\n\n');
    if (this.done || this.#reply.finished) return;
    const plain = this.#plain?.replace(/^(:|(event|id|retry):).*/gm, '').trim();
    // A stream that broke inside its first field name is not another kind of body.
    if (!plain || 'data'.startsWith(plain) || 'event'.startsWith(plain)) throw closedEarly();
    const body = parseJson(plain);
    if (isJsonObject(body) && Array.isArray(body.choices ?? body.output)) {
      this.#reply.take(body);
      return;
    }
    const { message, facts } = parseFailure(body ?? plain, { kind: 'fatal' });
    // A web page may hold any words at all.
    const known = body === undefined ? { kind: facts.kind } : facts;
    throw new Failure(`The answer was not a chat completion (is the base URL right?): ${message}`, known);
  }

  #take({ event, data }: EventSourceMessage): void {
    if (this.done) return;
    this.#plain = undefined;
    if (event === 'error') throw parseFailure(parseJson(data) ?? data, { kind: 'transient' });
    const text = data.trim();
    if (text === '[DONE]') this.done = true;
    // Anything else that isn't an object is a keep-alive.
    if (!text.startsWith('{')) return;
    const chunk = parseJson(text);
    if (isJsonObject(chunk)) this.#reply.take(chunk);
    else throw new Failure('An event in the stream was cut off or was not JSON.', { kind: 'transient' });
  }
}

function tooLarge(what: string, limit: number): Failure {
  return new Failure(`${what} is longer than ${limit} characters.`, { kind: 'fatal' });
}
