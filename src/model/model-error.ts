/**
 * - `transient`: the same request may work later.
 * - `overflow`: the prompt is too long for the model.
 * - `refused`: a content filter, or the model, declined.
 * - `fatal`: asking this model again is useless.
 */
export type ModelErrorKind = 'transient' | 'overflow' | 'refused' | 'fatal';

export interface ModelErrorFacts {
  /** The wait that the server asked for. With 0 the chart asks again at once; without it, it backs off. */
  readonly retryAfterMs?: number;
  /** The server is limiting the rate of requests, so other runs slow down too. A wait above 0 implies this. */
  readonly rateLimited?: boolean;
  /** With an `overflow`: the most tokens that the server says it takes. */
  readonly limitTokens?: number;
  /** The server refused the request's files. The engine asks again without them, whatever the kind. */
  readonly filesRefused?: boolean;
  /** The server refused the `echo` of an earlier reply. The engine asks again without any, whatever the kind. */
  readonly reasoningRefused?: boolean;
  /** The model had begun to work, so the prompt's tokens are counted even if no delta came. */
  readonly billed?: boolean;
}

export class ModelError extends Error implements ModelErrorFacts {
  override readonly name = 'ModelError';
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
