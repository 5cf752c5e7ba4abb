/**
 * - `transient`: the same request may work later.
 * - `overflow`: the prompt is too long for the model.
 * - `refused`: a content filter, or the model, declined.
 * - `fatal`: asking this model again is useless.
 */
export type ModelErrorKind = 'transient' | 'overflow' | 'refused' | 'fatal';

export class ModelError extends Error {
  override readonly name = 'ModelError';
  readonly kind: ModelErrorKind;
  /** The wait that the server asked for. With 0 the chart asks again at once; without it, it backs off. */
  readonly retryAfterMs: number | undefined;

  constructor(kind: ModelErrorKind, message: string, options: { retryAfterMs?: number } = {}) {
    super(message);
    this.kind = kind;
    this.retryAfterMs = options.retryAfterMs;
  }
}
