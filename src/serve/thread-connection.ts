// Makes a page's requests about one thread: its event stream, and commands that are retried while the server is out of
// reach.
import { toFailure } from '../define/json/failure.js';
import { type ConnectOptions, MAX_RETRIES } from './connect-run.js';
import type { ThreadUpdate } from './protocol.js';
import { isPassing, pauseAfter, RemoteError, readRefusal, receive } from './receive.js';

/** A 429 that asks for no longer than this is waited out. Any other is a refusal that the user should see. */
const MAX_RETRY_AFTER_S = 2;

export interface ThreadListener {
  /** A request for the stream is about to be made. */
  onConnecting(): void;
  /** The query of the stream's URL. */
  query(): string;
  onUpdate(update: ThreadUpdate): void;
  /** A new connection has given the whole state. */
  onLive(): void;
  /** Is called when the stream drops. `failure` is given if it won't be tried again. */
  onDown(failure?: unknown): void;
  onChange(): void;
}

export class ThreadConnection {
  /** `live` once the stream has given the whole state, and `dropped` while it is being tried again. */
  status: 'closed' | 'opening' | 'live' | 'dropped' = 'closed';
  readonly #url: string;
  readonly #options: () => ConnectOptions;
  readonly #listener: ThreadListener;
  #stream: AbortController | undefined;
  #lastId: string | undefined;
  #retrying = 0;
  /** Aborted to cut short the pauses between retries. */
  #pauses = new AbortController();

  constructor(url: string, options: () => ConnectOptions, listener: ThreadListener) {
    this.#url = url;
    this.#options = options;
    this.#listener = listener;
  }

  get isRetrying(): boolean {
    return this.status === 'dropped' || this.#retrying > 0;
  }

  /** Opens the stream, in place of any that is open. The server sends only what has changed meanwhile. */
  open(): void {
    this.#stream?.abort();
    this.#stream = new AbortController();
    const { signal } = this.#stream;
    if (this.status !== 'dropped') this.status = 'opening';
    this.retryNow();
    receive({
      what: 'thread',
      request: (init) => {
        this.#listener.onConnecting();
        return this.#fetch(`${this.#url}/events${this.#listener.query()}`, init);
      },
      lastId: () => this.#lastId,
      onMessage: ({ id, data }) => this.#hear(JSON.parse(data) as ThreadUpdate, id),
      onConnection: (isOpen) => {
        if (isOpen) return;
        this.status = 'dropped';
        this.#listener.onDown();
      },
      maxRetries: this.#options().maxRetries ?? MAX_RETRIES,
      signal,
    }).catch((thrown: unknown) => {
      this.status = 'closed';
      this.#listener.onDown(thrown);
    });
  }

  close(): void {
    this.#stream?.abort();
    this.status = 'closed';
  }

  /** Forgets the last event id, so that the next stream begins with all the thread's messages again. */
  forget(): void {
    this.#lastId = undefined;
  }

  retryNow(): void {
    this.#pauses.abort();
    this.#pauses = new AbortController();
  }

  /**
   * Sends a request, and retries it after a passing failure. That is safe, since a message or a command has an id and
   * applies only once. `url` defaults to the thread's.
   */
  async request(init: RequestInit, url = this.#url): Promise<unknown> {
    let failures = 0;
    try {
      for (;;) {
        let mayPass = true;
        try {
          const response = await this.#fetch(url, init);
          if (response.ok) return response.status === 204 ? undefined : await response.json();
          const refusal = await readRefusal(response);
          const isBrief = Number(response.headers.get('retry-after') ?? Number.NaN) <= MAX_RETRY_AFTER_S;
          mayPass = response.status === 429 ? isBrief : isPassing(refusal);
          throw refusal;
        } catch (thrown) {
          if (!mayPass || failures >= (this.#options().maxRetries ?? MAX_RETRIES))
            throw thrown instanceof RemoteError
              ? thrown
              : new RemoteError(`The server is out of reach: ${toFailure(thrown).message}`);
        }
        if (failures++ === 0) this.#retrying++;
        this.#listener.onChange();
        await pauseAfter(failures, this.#pauses.signal);
      }
    } finally {
      if (failures > 0) this.#retrying--;
    }
  }

  #hear(update: ThreadUpdate, id: string | undefined): void {
    if (update.type === 'renew') this.open();
    if (update.type === 'thread') this.forget();
    if (update.type === 'state') this.#lastId = id;
    if (update.type === 'state' && this.status !== 'live') {
      this.status = 'live';
      this.retryNow();
      this.#listener.onLive();
    }
    this.#listener.onUpdate(update);
  }

  #fetch(url: string, init: RequestInit): Promise<Response> {
    const { headers, fetch: send = fetch } = this.#options();
    return send(url, { ...init, headers: { ...headers, ...init.headers } });
  }
}
