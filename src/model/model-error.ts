/**
 * Says why a request to a model failed, which decides what the run does next.
 *
 * - `transient`: the same request may work later, as after a 429, a 5xx or a timeout. The next model is asked. With
 *   none left, the run waits and tries again.
 * - `overflow`: the prompt is too long for the model. The history is shortened, and the request repeated.
 * - `refused`: a content filter, or the model, declined. The run fails with `refused`, and later messages of its thread
 *   leave that exchange out.
 * - `fatal`: asking this model again is useless, as with a bad key. The run drops that model. With none left, it fails
 *   with `model_error`.
 */
export type ModelErrorKind = 'transient' | 'overflow' | 'refused' | 'fatal';

export interface ModelErrorFacts {
  /**
   * How long the server asked to wait, in milliseconds. With 0 the engine asks again at once, and without it the engine
   * backs off. A wait of over 5 minutes counts as `fatal`.
   */
  readonly retryAfterMs?: number;
  /**
   * Set this if the server is limiting the rate of requests, so that other runs slow down too. A `retryAfterMs` above 0
   * implies it.
   */
  readonly rateLimited?: boolean;
  /** The most tokens that the server says it takes, for an `overflow`. */
  readonly limitTokens?: number;
  /** The server refused the request's files. The engine asks again without them, whatever the kind. */
  readonly filesRefused?: boolean;
  /** The server refused the `echo` of an earlier reply. The engine asks again without any, whatever the kind. */
  readonly reasoningRefused?: boolean;
  /** The model had begun to work, so the prompt's tokens are counted even if no delta came. */
  readonly billed?: boolean;
}

/** The error with which a `Model` rejects, to tell the engine whether to retry, shorten the prompt or give up. */
export class ModelError extends Error implements ModelErrorFacts {
  override readonly name = 'ModelError';
  /** Decides what the run does next. */
  readonly kind: ModelErrorKind;
  readonly retryAfterMs: number | undefined;
  readonly rateLimited: boolean | undefined;
  readonly limitTokens: number | undefined;
  readonly filesRefused: boolean | undefined;
  readonly reasoningRefused: boolean | undefined;
  readonly billed: boolean | undefined;

  constructor(kind: ModelErrorKind, message: string, facts: ModelErrorFacts = {}) {
    super(message);
    this.kind = kind;
    this.retryAfterMs = facts.retryAfterMs;
    this.rateLimited = facts.rateLimited;
    this.limitTokens = facts.limitTokens;
    this.filesRefused = facts.filesRefused;
    this.reasoningRefused = facts.reasoningRefused;
    this.billed = facts.billed;
  }
}
