// How a request reaches a server. `#transport` picks the way that suits the platform.

/** Which of OpenAI's APIs a request uses: chat completions, or the Responses API. */
export type Api = 'chat' | 'responses';

/** The body of a response with a successful status. */
export interface ResponseBody {
  /** The response's `server` header. */
  readonly server: string | null;
  /** Returns the text that has arrived since the last read. Returns undefined at the end, or after a `cancel`. */
  read(): Promise<string | undefined>;
  /** Like `read`, but it doesn't wait, and returns an empty text if none has arrived. */
  takeArrived?(): string;
  /** Set once the connection has nothing more to deliver, and so is free for the next request. */
  readonly isComplete?: boolean;
  cancel(): void;
}

/** Rejects with a `Failure`, unless the signal has aborted. */
export type Post = (
  api: Api,
  body: object,
  signal: AbortSignal,
  headers: Readonly<Record<string, string>> | undefined,
) => Promise<ResponseBody>;

export interface Target {
  readonly baseURL: string;
  readonly apiKey: string | undefined;
  /** The headers, by their names in lower case. A null removes a header that the SDK would add. */
  readonly headers: Readonly<Record<string, string | null>>;
}
