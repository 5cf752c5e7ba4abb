// Paces the requests of all the runs that share a model. Nothing is held back until the server has refused a request
// for its rate limit.

import type { Patience } from '../../machines/attempts.js';
import { onAbort } from '../define/abort.js';
import type { Model } from '../define/model.js';

const REMEMBERED_REQUESTS = 1_000;
/**
 * A rate is measured over at least this long. A limit of less than one request in that time is met by pausing alone.
 */
const MIN_SPAN_MS = 1_000;

/** A request that was let through. */
export type Ticket = { readonly at: number; refused: boolean };

/** Says why a request wasn't let through, and how long to wait. */
export type Delay = { readonly waitMs: number; readonly reason: string };

type Waiter = { readonly deadline: number; settle(outcome: Ticket | Delay): void };

/**
 * The allowed requests a second, as a function of the seconds since the last pause ended. It rises, to find out whether
 * the limit has.
 */
type Pace = (seconds: number) => number;

const limits = new WeakMap<Model, RateLimit>();

export function getRateLimit(model: Model): RateLimit {
  const limit = limits.get(model) ?? new RateLimit();
  limits.set(model, limit);
  return limit;
}

class RateLimit {
  readonly #recent: Ticket[] = [];
  /** The requests that wait. The one whose turn has waited longest comes first. */
  readonly #queue: Waiter[] = [];
  #refusal = { reason: '', waitMs: 0 };
  #pausedUntil = 0;
  #pace: Pace | undefined;
  #nextAt = 0;
  #inFlight = 0;
  #timer: ReturnType<typeof setTimeout> | undefined;

  /**
   * Asks to send a request, and returns a promise only if the request has to queue. Give each ticket back with `leave`.
   */
  enter(patience: Patience, deadline: number, signal: AbortSignal): Ticket | Delay | Promise<Ticket | Delay> {
    const now = Date.now();
    const isPaused = now < this.#pausedUntil;
    // A request needn't be paced if no other is under way.
    if (!isPaused && this.#queue.length === 0 && (now >= this.#nextAt || this.#inFlight === 0)) return this.#admit(now);
    const gives = patience === 'none' || (patience === 'queue' && isPaused) || this.#pausedUntil > deadline;
    if (gives || signal.aborted) return this.#holdBack(now);
    return new Promise((resolve) => {
      const stopListening = onAbort(signal, () => {
        this.#queue.splice(this.#queue.indexOf(waiter), 1);
        waiter.settle(this.#holdBack(Date.now()));
        this.#release();
      });
      const waiter: Waiter = {
        deadline,
        settle(outcome) {
          stopListening();
          resolve(outcome);
        },
      };
      this.#queue.splice(this.#queue.findLastIndex((other) => other.deadline <= deadline) + 1, 0, waiter);
      this.#release();
    });
  }

  /** Gives a ticket back. Pass `refusal` if the server refused the request for its rate limit. */
  leave(ticket: Ticket, refusal?: Delay): void {
    this.#inFlight -= 1;
    if (!refusal) return;
    ticket.refused = true;
    this.#refusal = refusal;
    this.#pausedUntil = Math.max(this.#pausedUntil, Date.now() + refusal.waitMs);
    this.#nextAt = this.#pausedUntil;
    this.#pace = undefined;
    this.#release();
  }

  #holdBack(now: number): Delay {
    return { waitMs: Math.max(1, Math.ceil(this.#nextAt - now)), reason: this.#refusal.reason };
  }

  #admit(now: number): Ticket {
    if (this.#pausedUntil > 0) {
      // The rate is measured only now, when the refusals of a whole burst have come in.
      this.#pace ??= this.#measure();
      const gapMs = 1000 / this.#pace(Math.max(0, now - this.#pausedUntil) / 1000);
      // Catch up after a timer that fired late, so that the rate doesn't drop, but by 20 ms at most.
      this.#nextAt = Math.min(now, Math.max(this.#nextAt, now - 20)) + gapMs;
    }
    const ticket = { at: now, refused: false };
    if (this.#recent.push(ticket) === 2 * REMEMBERED_REQUESTS) this.#recent.splice(0, REMEMBERED_REQUESTS);
    this.#inFlight += 1;
    return ticket;
  }

  /** Estimates the allowed rate from the requests that the server accepted just before it refused one. */
  #measure(): Pace {
    const spanMs = Math.max(MIN_SPAN_MS, this.#refusal.waitMs);
    const from = (this.#recent.at(-1)?.at ?? 0) - spanMs;
    const taken = this.#recent.filter(({ at, refused }) => at > from && !refused).length;
    if (taken === 0) return (seconds) => 4 * 2 ** seconds;
    const rate = Math.max(1, (taken * 1000) / spanMs);
    return (seconds) => rate * (0.94 + 2 ** (seconds / 2) / 100);
  }

  #release(): void {
    clearTimeout(this.#timer);
    const now = Date.now();
    for (let first = this.#queue[0]; first; first = this.#queue[0]) {
      const isDue = now >= this.#nextAt;
      if (!isDue && this.#nextAt <= first.deadline) {
        this.#timer = setTimeout(() => this.#release(), this.#nextAt - now);
        return;
      }
      this.#queue.shift();
      first.settle(isDue ? this.#admit(now) : this.#holdBack(now));
    }
  }
}
