import { onAbort } from '../../define/abort.js';
import { MAX_TIMER_MS } from '../../define/checks.js';
import { Failure } from './failure.js';

/** How long to wait, after a finish reason, for the usage and `[DONE]`. */
const trailerMs = 2000;

export interface Timeouts {
  /** The longest pause between tokens; 2 minutes unless set. Reasoning counts as progress, and keep-alives don't. */
  readonly idleTimeoutMs?: number;
  /** The longest wait for the first token; `idleTimeoutMs` if that is set, else 5 minutes. */
  readonly firstTokenTimeoutMs?: number;
}

/** Aborts a request when its caller does, or when the server stops making progress. */
export class Deadline {
  readonly #controller = new AbortController();
  readonly signal = this.#controller.signal;
  readonly #stopListening: () => void;
  readonly #idleMs: number;
  readonly #firstTokenMs: number;
  #limit = { ms: 0, option: '', at: 0 };
  #timer: ReturnType<typeof setTimeout> | undefined;
  #firesAt = Number.POSITIVE_INFINITY;

  constructor(caller: AbortSignal, { idleTimeoutMs, firstTokenTimeoutMs }: Timeouts) {
    this.#idleMs = idleTimeoutMs ?? 120_000;
    this.#firstTokenMs = firstTokenTimeoutMs ?? idleTimeoutMs ?? 300_000;
    this.#stopListening = onAbort(caller, () => this.#controller.abort(caller.reason));
    this.thinking();
  }

  progressed(finished: boolean): void {
    this.#allow(finished ? Math.min(trailerMs, this.#idleMs) : this.#idleMs, 'idleTimeoutMs');
  }

  /** A model that thinks in private sends nothing meanwhile, so it gets the time that a first token has. */
  thinking(): void {
    this.#allow(this.#firstTokenMs, 'firstTokenTimeoutMs');
  }

  release(): void {
    clearTimeout(this.#timer);
    this.#stopListening();
  }

  /** Called for every token, so a timer that will fire early is left alone, and set again when it does. */
  #allow(ms: number, option: string): void {
    this.#limit = { ms, option, at: performance.now() + ms };
    if (this.#limit.at < this.#firesAt) this.#arm(ms);
  }

  #arm(ms: number): void {
    clearTimeout(this.#timer);
    this.#firesAt = this.#limit.at;
    this.#timer = setTimeout(() => this.#check(), Math.min(ms, MAX_TIMER_MS));
  }

  #check(): void {
    const { ms, option, at } = this.#limit;
    const left = at - performance.now();
    if (at > this.#firesAt && left > 0) this.#arm(left);
    else
      this.#controller.abort(new Failure(`Timed out: no token came for ${ms} ms (${option}).`, { kind: 'transient' }));
  }
}
