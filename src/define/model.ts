import type { Json, JsonObject } from '../../machines/json.js';
import type { Source } from '../../machines/outcome.js';
import type { Message as MessageWith, Protocol, ToolCall, ToolSpec } from '../../machines/prompt.js';

export type { Protocol, ToolCall, ToolSpec };

/** A picture or a document for a model to look at. */
export type ModelFile = { readonly name: string; readonly mediaType: string; readonly base64: string };

/** `files` holds only what the model `accepts`. */
export type Message = MessageWith<ModelFile>;

export type Purpose =
  | {
      readonly kind: 'turn';
      readonly loop: string;
      readonly iteration: number;
      /** For models that follow rules in code. An adapter must not send them anywhere. */
      readonly vars: JsonObject;
      /** The actions that this turn accepts. */
      readonly actions: readonly string[];
    }
  | { readonly kind: 'forge'; readonly name: string };

export interface ModelRequest {
  readonly messages: readonly Message[];
  /** Under the `tools` protocol. A forge call has one tool, which the model must call. */
  readonly tools?: readonly ToolSpec[];
  /** Under the `schema` protocol: a JSON Schema with an object at its root. */
  readonly schema?: JsonObject;
  /** Under `text`, after a reply that held no JSON: a schema to hold the next one to, if the server can. */
  readonly optionalSchema?: JsonObject;
  /** How many characters at the end of the last message hold for this request alone. A cache should end before them. */
  readonly tailChars?: number;
  readonly purpose: Purpose;
  /** The run that asks; a child has its own id. Unset for `runtime.forge`. */
  readonly runId?: string;
  /** The root run's `meta`, to route or bill by. The shipped adapters send it nowhere. */
  readonly meta?: JsonObject;
  /** The nonce in this prompt's markers. */
  readonly nonce: string;
  readonly signal: AbortSignal;
}

export type ModelDelta =
  /** With `restarts`, the text so far was a remark on the way. It is dropped, and the reply's text begins with this. */
  | { readonly type: 'text'; readonly text: string; readonly restarts?: true }
  /** A model's private thinking. It is never searched for an action. */
  | { readonly type: 'reasoning'; readonly text: string }
  /** Opens the next tool call, once its whole name is known. Calls count from 0. */
  | { readonly type: 'call'; readonly name: string; readonly id?: string }
  | { readonly type: 'arguments'; readonly call: number; readonly text: string };

/** What the server called its response, and the model that it says gave it, such as a dated version. */
export type ResponseFacts = { readonly id?: string; readonly model?: string };

/** The host name or IP address that was asked, and its port. */
export type ServerAddress = { readonly address: string; readonly port: number };

export interface ModelEnd {
  /** `length` means that the reply was cut off. */
  readonly finish: 'stop' | 'length';
  /** The server says that the model called a tool, but no call came. The model is told, and asked again. */
  readonly lostCall?: true;
  /** Tokens as the server counted them; `input` includes both cache counts. The engine estimates them when this is missing. */
  readonly usage?: {
    readonly input: number;
    readonly output: number;
    readonly cached?: number;
    readonly cacheWrite?: number;
  };
  /**
   * What the server wants back, such as reasoning or thought signatures. It is on this reply's message in later
   * requests. An object with a text in `signedAfter` marks signed reasoning: the engine then repeats this request's tail
   * in later ones, so that they begin with the same bytes. The shipped adapters put a hash of the request there.
   */
  readonly echo?: Json;
  /** What the provider's own tools found, such as the pages of a web search. */
  readonly sources?: readonly Source[];
  /** What the provider says it changed or ignored. Each becomes a `warning` event. */
  readonly warnings?: readonly string[];
  readonly response?: ResponseFacts;
  readonly server?: ServerAddress;
}

/** Dollars for a million tokens. */
export interface Price {
  readonly input: number;
  readonly output: number;
  /** Input that is read from the provider's cache; `input` unless set. */
  readonly cached?: number;
  /** Input that is written to it. Unless set, `input`, or what providers charge if the model is from an adapter. */
  readonly cacheWrite?: number;
}

export interface Model {
  readonly name: string;
  /** Who serves it, as OpenTelemetry's `gen_ai.provider.name` says it, such as `anthropic`. */
  readonly provider?: string;
  /** `text` unless set. */
  readonly protocol?: Protocol;
  /** The size of the context window; 128,000 unless set. */
  readonly contextTokens?: number;
  /** The media types of the files that it can be shown, such as `application/pdf` or `image/*`; none unless set. */
  readonly accepts?: readonly string[];
  /** With it, `usage` has `usd`. */
  readonly price?: Price;
  /** Where its requests go, if that is known beforehand. A request that failed is reported with this. */
  readonly server?: ServerAddress;
  /**
   * Makes one request, and passes on the reply as it comes. It never retries: it rejects with a `ModelError`, also for
   * a stream that broke, and the chart does the rest. Any other error counts as `fatal`. When `request.signal` aborts,
   * it stops. When `onDelta` throws, it closes the request and rejects with that error.
   *
   * Under `tools`, it sends a `call` delta for each call, and then that call's `arguments` deltas.
   */
  generate(request: ModelRequest, onDelta: (delta: ModelDelta) => void): Promise<ModelEnd>;
}
