import { onAbort } from '../../define/abort.js';
import { MAX_TIMER_MS } from '../../define/checks.js';
import { Failure } from './failure.js';

/** How long to wait, after a finish reason, for the usage and `[DONE]`. */
const trailerMs = 2000;
/** Keep-alives extend a hidden thought to this many times the wait for a first token: an hour, by default. */
const longestThought = 12;

/**
 * How long to wait for a model's server. A request that times out counts as a transient failure. If the server had
 * begun to respond, the request's prompt still counts in `usage`, as an estimate.
 */
export interface Timeouts {
  /**
   * The longest pause between two tokens, in milliseconds. Reasoning counts as tokens, and keep-alives don't. Defaults
   * to 2 minutes.
   */
  readonly idleTimeoutMs?: number;
  /**
   * The longest wait for the first token, in milliseconds. Defaults to `idleTimeoutMs` if that is set, and otherwise to
   * 5 minutes.
   *
   * Once the server has said that the model is thinking, each keep-alive starts this wait again, up to twelve times
   * this limit in all.
   */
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
  /** When the model began to think in private. It is undefined while the model isn't thinking. */
  #thinkingSince: number | undefined;
  #hasAnswered = false;

  constructor(caller: AbortSignal, { idleTimeoutMs, firstTokenTimeoutMs }: Timeouts) {
    this.#idleMs = idleTimeoutMs ?? 120_000;
    this.#firstTokenMs = firstTokenTimeoutMs ?? idleTimeoutMs ?? 300_000;
    this.#stopListening = onAbort(caller, () => this.#controller.abort(caller.reason));
    this.waitForFirstToken();
  }

  /** Whether the model was working when the request failed, so that the provider bills it though no token came. */
  get wasAtWork(): boolean {
    return this.#thinkingSince !== undefined || (this.#hasAnswered && this.signal.aborted);
  }

  waitForFirstToken(): void {
    this.#allow(this.#firstTokenMs, 'firstTokenTimeoutMs');
  }

  noteProgress(finished: boolean): void {
    this.#thinkingSince = undefined;
    this.#allow(finished ? Math.min(trailerMs, this.#idleMs) : this.#idleMs, 'idleTimeoutMs');
  }

  /** A model that thinks in private sends nothing meanwhile, so it gets the time that a first token has. */
  noteThinking(): void {
    this.#thinkingSince ??= performance.now();
    this.waitForFirstToken();
  }

  /**
   * Notes that the server has sent something with no token in it. That extends the wait only while the model is
   * thinking.
   */
  noteKeepAlive(): void {
    this.#hasAnswered = true;
    if (this.#thinkingSince === undefined) return;
    if (performance.now() - this.#thinkingSince < this.#firstTokenMs * (longestThought - 1)) this.waitForFirstToken();
  }

  release(): void {
    clearTimeout(this.#timer);
    this.#stopListening();
  }

  /**
   * Moves the deadline. This happens at every token, so a timer that would fire too early is left alone, and set again
   * when it fires.
   */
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
