// Keeps one user from starting more work than the handler's limits allow.
import { createKeyedQueue } from '../../define/patience.js';
import { findRuns, findUnended } from '../../store/filter.js';
import { Refusal } from '../http.js';
import type { HandlerSettings } from './options.js';

type Arrival = { readonly kind: 'message' | 'steer'; readonly owner: string; readonly thread: string };

export class Admission {
  readonly #settings: HandlerSettings;
  /**
   * The limits are checked against the store. So each user's requests go one at a time, or two could both be counted
   * before either is stored.
   */
  readonly #inTurn = createKeyedQueue();

  constructor(settings: HandlerSettings) {
    this.#settings = settings;
  }

  /**
   * Calls `store`, or throws a 429 if a limit is reached. A request for which `isStored` is true is a repeat, and is
   * let through.
   */
  admit<Result>(arrival: Arrival, isStored: () => Promise<boolean>, store: () => Promise<Result>): Promise<Result> {
    return this.#inTurn(arrival.owner, async () => {
      const why = await this.#findLimit(arrival);
      if (why && !(await isStored())) throw new Refusal(429, why, { 'retry-after': '1' });
      return store();
    });
  }

  async #findLimit({ kind, owner, thread }: Arrival): Promise<string | undefined> {
    const { runs, limits } = this.#settings;
    const unended = await findUnended(runs.store, thread);
    const inLine = unended.filter(({ status }) => status === 'running').length;
    const queued = unended.reduce((count, { steers = 0 }) => count + steers, Math.max(0, inLine - 1));
    const startsAtOnce = kind === 'message' && inLine === 0;
    if (!startsAtOnce && queued >= limits.queued)
      return 'Too many messages are waiting in this conversation. Try again shortly.';

    // In each thread, one run is at work and the others queue.
    const atWork = new Set((await findRuns(runs.store, { owner, status: 'running' })).map((run) => run.thread));
    return atWork.size + Number(startsAtOnce) > limits.running
      ? 'Too many of your requests are being worked on. Try again shortly.'
      : undefined;
  }
}
