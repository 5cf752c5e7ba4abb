import { Failure } from './failure.js';

/** How long to wait, after a finish reason, for the usage and `[DONE]`. */
const trailerMs = 2000;

/** Aborts a request when its caller does, or when the server stops making progress. */
export class Deadline {
  readonly #controller = new AbortController();
  readonly signal = this.#controller.signal;
  readonly #caller: AbortSignal;
  readonly #idleMs: number;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(caller: AbortSignal, limits: { readonly firstTokenMs: number; readonly idleMs: number }) {
    this.#caller = caller;
    this.#idleMs = limits.idleMs;
    caller.addEventListener('abort', this);
    this.#allow(limits.firstTokenMs, 'firstTokenTimeoutMs');
  }

  handleEvent(): void {
    this.#controller.abort(this.#caller.reason);
  }

  progressed(finished: boolean): void {
    this.#allow(finished ? Math.min(trailerMs, this.#idleMs) : this.#idleMs, 'idleTimeoutMs');
  }

  release(): void {
    clearTimeout(this.#timer);
    this.#caller.removeEventListener('abort', this);
  }

  #allow(ms: number, option: string): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      this.#controller.abort(new Failure(`Timed out: no token came for ${ms} ms (${option}).`, { kind: 'transient' }));
    }, ms);
  }
}
