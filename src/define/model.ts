import type { Json, JsonObject } from '../../machines/json.js';
import type { Source } from '../../machines/outcome.js';
import type { Message as MessageWith, Protocol, ToolCall, ToolSpec } from '../../machines/prompt.js';

export type { Protocol, ToolCall, ToolSpec };

/** A picture or a document for a model to look at. */
export type ModelFile = {
  /** The file's name, which the model is told. */
  readonly name: string;
  /** The file's type, such as `image/png` or `application/pdf`. */
  readonly mediaType: string;
  /** The file's bytes, in Base64. */
  readonly base64: string;
};

/** One message of a request to a model. Its `files` are only of the types that the model `accepts`. */
export type Message = MessageWith<ModelFile>;

/** Says why a model is asked: for a turn of a loop, or for the forge call of that `name`. */
export type Purpose =
  | {
      readonly kind: 'turn';
      /** The name of the loop whose turn this is. */
      readonly loop: string;
      /** The number of the turn, from 1. */
      readonly iteration: number;
      /** The run's vars, for models that follow rules in code. An adapter must not send them anywhere. */
      readonly vars: JsonObject;
      /** The names of the actions that this turn accepts. */
      readonly actions: readonly string[];
    }
  | { readonly kind: 'forge'; readonly name: string };

/** What the engine passes to a model's `generate`. */
export interface ModelRequest {
  /** The whole prompt, starting with the system message. */
  readonly messages: readonly Message[];
  /** The tools to offer, under the `tools` protocol. A forge call has one tool, which the model must call. */
  readonly tools?: readonly ToolSpec[];
  /** The JSON Schema that the reply must fit, under the `schema` protocol. It has an object at its root. */
  readonly schema?: JsonObject;
  /**
   * A schema to hold the reply to, if the server can do that. It is set under the `text` protocol, once the model has
   * failed to keep to the format.
   */
  readonly optionalSchema?: JsonObject;
  /**
   * How many characters at the end of the last message are for this request alone. A cache mark should go before them.
   */
  readonly tailChars?: number;
  /** Says whether this is a turn or a forge call. */
  readonly purpose: Purpose;
  /** The id of the run that asks, which may be a child. It is missing for `runtime.forge`. */
  readonly runId?: string;
  /** The root run's `meta`, to route or bill by. The shipped adapters send it nowhere. */
  readonly meta?: JsonObject;
  /** The random part of this prompt's markers, such as `<|RESULT_12345678|>`. */
  readonly nonce: string;
  /** Aborts when the reply is no longer wanted. */
  readonly signal: AbortSignal;
}

/** A piece of a reply, which a model passes to `onDelta` as it arrives. */
export type ModelDelta =
  /**
   * More of the reply's text. With `restarts`, the text so far was only commentary, so it is dropped and the reply
   * begins with this piece.
   */
  | { readonly type: 'text'; readonly text: string; readonly restarts?: true }
  /** More of the model's private thinking. The engine never looks for an action in it. */
  | { readonly type: 'reasoning'; readonly text: string }
  /** Opens the next tool call. Send it once the call's whole name is known. */
  | { readonly type: 'call'; readonly name: string; readonly id?: string }
  /** More of the JSON arguments of a call. `call` is that call's index, from 0. */
  | { readonly type: 'arguments'; readonly call: number; readonly text: string };

/** The id that the server gave its response, and the model that it says wrote it, such as a dated version. */
export type ResponseFacts = { readonly id?: string; readonly model?: string };

/** The host name or IP address that was asked, and its port. */
export type ServerAddress = { readonly address: string; readonly port: number };

/** What a model's `generate` resolves to when the reply is complete. */
export interface ModelEnd {
  /** Says why the reply ended. `length` means that it was cut off. */
  readonly finish: 'stop' | 'length';
  /** Set this if the server says that the model called a tool, but no call came. The model is told, and asked again. */
  readonly lostCall?: true;
  /**
   * The tokens as the server counted them. `input` includes `cached` and `cacheWrite`. If this is missing, the engine
   * estimates them.
   */
  readonly usage?: {
    readonly input: number;
    readonly output: number;
    readonly cached?: number;
    readonly cacheWrite?: number;
  };
  /**
   * Anything that the server wants back later, such as reasoning or thought signatures. In later requests to the same
   * model, it is the `echo` of this reply's message.
   *
   * To mark signed reasoning, give an object with a string in `signedAfter`. The engine then keeps the end of this
   * request in later ones, so that they begin with the same bytes. The shipped adapters put a hash of the request
   * there.
   */
  readonly echo?: Json;
  /** The sources that the provider's own tools found, such as the pages of a web search. */
  readonly sources?: readonly Source[];
  /** What the provider says it changed or ignored. Each becomes a `warning` event. */
  readonly warnings?: readonly string[];
  /** The id that the server gave its response, and the model that it says wrote it. */
  readonly response?: ResponseFacts;
  /** The host and port that were asked. Defaults to the model's `server`. */
  readonly server?: ServerAddress;
}

/** What a model charges, in dollars for a million tokens. */
export interface Price {
  /** The price of the tokens in a prompt. */
  readonly input: number;
  /** The price of the tokens in a reply. */
  readonly output: number;
  /** The price of input that is read from the provider's cache. Defaults to `input`. */
  readonly cached?: number;
  /**
   * The price of input that is written to the provider's cache. Defaults to `input`, except that the shipped adapters
   * fill in what providers charge.
   */
  readonly cacheWrite?: number;
}

/**
 * A language model, as the engine asks it. `openaiModel` and `aiSdkModel` make one, and for any other you implement
 * `name` and `generate`.
 *
 * Make each model once, not for each request. When its server refuses a request for a rate limit, all the runs that
 * share the object pause, and then go on from a queue. A run that has a fallback model goes there instead of queueing.
 * Processes don't share their queues.
 *
 * @example
 * ```ts
 * import type { Model } from 'loopchart';
 *
 * const polite: Model = {
 *   name: 'polite',
 *   protocol: 'tools', // Under this protocol, plain text is the answer.
 *   async generate(_request, onDelta) {
 *     onDelta({ type: 'text', text: 'Hello.' });
 *     return { finish: 'stop' };
 *   },
 * };
 * ```
 */
export interface Model {
  /** Names the model in events. A run's `model` option can choose it by this name. */
  readonly name: string;
  /** Who serves the model, in the words of OpenTelemetry's `gen_ai.provider.name`, such as `anthropic`. */
  readonly provider?: string;
  /** How the model says which action it chose. Defaults to `text`. */
  readonly protocol?: Protocol;
  /**
   * The size of the context window, in tokens. The history is shortened to fit it. Defaults to 128,000.
   *
   * If a server counts less than half of a prompt's tokens, it has cut the prompt, so the reply is dropped and a
   * shorter prompt is sent. If the prompt can't fit even with no history, the next fallback model is tried. With none
   * left, the run fails with `model_error`, and its error gives the size of each part.
   */
  readonly contextTokens?: number;
  /**
   * The media types of the files that the model can be shown, such as `application/pdf` or `image/*`. Defaults to none.
   */
  readonly accepts?: readonly string[];
  /**
   * What the model charges. Without it, `usage.usd` leaves this model out, and a run can't have a budget in dollars.
   */
  readonly price?: Price;
  /** Where the model's requests go, if that is known beforehand. The event of a failed request reports it. */
  readonly server?: ServerAddress;
  /**
   * Makes one request, and passes the reply to `onDelta` as it arrives. Under the `tools` protocol, send a `call` delta
   * for each call, and then that call's `arguments` deltas.
   *
   * Never retry here. Reject with a `ModelError`, also for a stream that broke, and the engine decides what to do. Any
   * other error counts as `fatal`. Stop when `request.signal` aborts. If `onDelta` throws, close the request and reject
   * with that error.
   */
  generate(request: ModelRequest, onDelta: (delta: ModelDelta) => void): Promise<ModelEnd>;
}
