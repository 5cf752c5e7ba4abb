import { type Observable, Subject } from 'rxjs';
import type { Json, JsonObject } from '../../machines/json.js';
import { toFailure } from '../define/json/failure.js';
import { type Command, type EventId, formatEventId, parseEventId, type RemoteEvent, type Reply } from './protocol.js';
import { RemoteError, readRefusal, receive } from './receive.js';
import { emptyView, type ViewedResult } from './view.js';
import { ViewBuilder } from './view-builder.js';

export const MAX_RETRIES = 30;

/** Options for how a page talks to the server, in `connectRun` and `useThread`. */
export interface ConnectOptions {
  /** Headers to send with every request, such as `Authorization`. */
  readonly headers?: Readonly<Record<string, string>>;
  /**
   * The function that makes the requests. Give your own to renew a token, or to send cookies to another origin.
   * Defaults to the global `fetch`.
   */
  readonly fetch?: (url: string | URL, init: RequestInit) => Promise<Response>;
  /**
   * How many times in a row to retry a server that is out of reach. Defaults to 30.
   *
   * The stream reconnects after a network error, a status of 408, 429 or 5xx, or 45 seconds with no heartbeat. The
   * pauses between attempts grow to 10 seconds.
   */
  readonly maxRetries?: number;
}

/** A run on a server, as `connectRun` returns it. It has the main members of a local `Run`. */
export interface RemoteRun<Vars = JsonObject, Output = Json> {
  /**
   * The run's exposed events. The observable doesn't replay, so subscribe at once. It completes after the root's
   * `run.end`, and fails if the server refuses the stream or stays out of reach.
   */
  readonly events$: Observable<RemoteEvent>;
  /** Emits true when a connection opens, and false when it drops. */
  readonly connected$: Observable<boolean>;
  /**
   * Resolves when the run ends, and never rejects. If this client detaches or loses the server first, the result is
   * `failed` with the reason `detached`, though the run itself may go on.
   */
  readonly result: Promise<ViewedResult<Vars, Output>>;
  /** Cancels the run on the server. Rejects with a `RemoteError` if the server refuses. */
  cancel(): Promise<void>;
  /** Adds a user message to the run while it works. Resolves to false if the run is already ending. */
  steer(text: string): Promise<boolean>;
  /** Answers an open wait. Rejects with a `RemoteError` if the server refuses the reply. */
  respond(waitId: string, reply: Reply): Promise<void>;
  /** Closes the connection. The run goes on at the server. */
  detach(): void;
}

/**
 * Follows the run that `createHandler` or `serveRun` offers at this URL, and reconnects by itself when the connection
 * drops. It gets only what the server exposes, so `Vars` is the type of the exposed vars. It works without React.
 *
 * @example
 * ```ts
 * import { connectRun } from 'loopchart';
 *
 * const run = connectRun('/runs/42');
 * run.events$.subscribe({ next: (event) => console.log(event.type), error: console.error });
 * console.log((await run.result).answer);
 * ```
 */
export function connectRun<Vars = JsonObject, Output = Json>(
  url: string | URL,
  { headers, fetch: send = (...request) => fetch(...request), maxRetries = MAX_RETRIES }: ConnectOptions = {},
): RemoteRun<Vars, Output> {
  const events = new Subject<RemoteEvent>();
  const connected = new Subject<boolean>();
  const listening = new AbortController();
  const builder = new ViewBuilder(emptyView);
  let root = { runId: '', loop: '' };
  let last: EventId | undefined;

  const request = (init: RequestInit): Promise<Response> =>
    send(url, { ...init, headers: { ...headers, ...init.headers } });

  function onMessage(message: { readonly id?: string; readonly data: string }): void {
    const id = parseEventId(message.id);
    if (!id) throw new RemoteError('The stream is not that of a served run.', 200);
    // A server that doesn't pass `Last-Event-ID` on starts from the beginning.
    if (last && isBehind(id, last)) return;
    onEvent(JSON.parse(message.data) as RemoteEvent);
    last = id;
  }

  function onEvent(event: RemoteEvent): void {
    const before = event.type === 'run.start' && event.resumed ? builder.view.streams : [];
    builder.apply(event);
    // A process that died couldn't discard what it had streamed, so the client emits those discards on a resume.
    for (const { streamId, nodeId, runId, depth } of before) {
      const { seq, at, loop, iteration } = event;
      if (!builder.view.streams.some((kept) => kept.streamId === streamId))
        events.next({ type: 'stream.discard', seq, at, runId, loop, iteration, depth, streamId, nodeId });
    }
    if (event.depth === 0) root = { runId: event.runId, loop: event.loop };
    events.next(event);
    const isLast = event.type === 'snapshot' ? event.view.result : event.type === 'run.end' && event.depth === 0;
    if (isLast) listening.abort();
  }

  async function follow(): Promise<ViewedResult> {
    let failure: unknown = new RemoteError('This client let go of the run before it ended.');
    try {
      const onConnection = (isOpen: boolean): void => connected.next(isOpen);
      const lastId = (): string | undefined => last && formatEventId(last);
      await receive({ what: 'run', request, lastId, onMessage, onConnection, maxRetries, signal: listening.signal });
      events.complete();
    } catch (thrown) {
      failure = thrown;
      events.error(thrown);
    }
    connected.complete();
    const { result, vars = {}, iteration: iterations } = builder.view;
    return result ?? { ...root, status: 'failed', reason: 'detached', error: toFailure(failure), vars, iterations };
  }

  async function command(body: Command): Promise<void> {
    const response = await request({
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(body),
    });
    if (!response.ok) throw await readRefusal(response);
  }

  return {
    events$: events.asObservable(),
    connected$: connected.asObservable(),
    result: follow() as Promise<ViewedResult<Vars, Output>>,
    cancel: () => command({ type: 'cancel' }),
    steer: (text) =>
      command({ type: 'steer', text }).then(
        () => true,
        (thrown: unknown) => (thrown instanceof RemoteError && thrown.status === 409 ? false : Promise.reject(thrown)),
      ),
    respond: (waitId, response) => command({ type: 'respond', waitId, response }),
    detach: () => listening.abort(),
  };
}

/**
 * Whether the client has already had this event. An event with the same `seq` can still hold new text, since another
 * server may have joined the deltas differently.
 */
function isBehind(id: EventId, last: EventId): boolean {
  return id.epoch === last.epoch && (id.seq < last.seq || formatEventId(id) === formatEventId(last));
}
