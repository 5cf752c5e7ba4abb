// Helpers that wait for something which another process, or other work in this one, is using.
import pLimit, { type LimitFunction } from 'p-limit';
import { backoffMs } from '../../machines/backoff.js';
import { sleep } from './abort.js';

const FIRST_PAUSE_MS = 4;
const LONGEST_PAUSE_MS = 200;

/** Repeats `attempt`, with growing pauses, until it returns something. Returns undefined if `forMs` passes first. */
export async function keepTrying<Result>(
  attempt: () => Result | undefined | Promise<Result | undefined>,
  forMs: number = Number.POSITIVE_INFINITY,
): Promise<Result | undefined> {
  const giveUpAt = Date.now() + forMs;
  for (let tries = 1; ; tries++) {
    const result = await attempt();
    if (result !== undefined || Date.now() > giveUpAt) return result;
    await sleep(backoffMs(tries, FIRST_PAUSE_MS, LONGEST_PAUSE_MS));
  }
}

/**
 * Returns a function that queues work by key. Work with the same key runs one piece at a time, in the order of the
 * calls.
 */
export function createKeyedQueue(): <Result>(key: string, work: () => Promise<Result>) => Promise<Result> {
  const queues = new Map<string, { readonly inTurn: LimitFunction; length: number }>();
  return async (key, work) => {
    const queue = queues.get(key) ?? { inTurn: pLimit(1), length: 0 };
    queues.set(key, queue);
    queue.length++;
    try {
      return await queue.inTurn(work);
    } finally {
      if (--queue.length === 0) queues.delete(key);
    }
  };
}
