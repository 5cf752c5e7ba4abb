// How a request reaches a server. `#transport` picks the way that suits the platform.

/** Which of OpenAI's APIs a request uses: chat completions, or the Responses API. */
export type Api = 'chat' | 'responses';

/** The body of a response that has begun well. */
export interface ResponseBody {
  /** The response's `server` header. */
  readonly server: string | null;
  /** The text that has come since the last read; nothing at the end, or after a `cancel`. */
  read(): Promise<string | undefined>;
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
  /** By their names in lower case. `null` withholds one that the SDK would add. */
  readonly headers: Readonly<Record<string, string | null>>;
}
