// A thread's runs work one at a time, in the order in which the store took their messages.
import { backoffMs } from '../../../machines/backoff.js';
import { sleep } from '../../define/abort.js';
import type { Claims } from '../claims.js';
import { findRuns } from '../filter.js';
import { type Lease, type RunSummary, type Store, threadKey } from '../store.js';

const FIRST_PAUSE_MS = 4;
const LONGEST_PAUSE_MS = 100;

/** Whether a run that is ahead in the queue will go on. It won't if its process has died and nobody takes it over. */
export type WillGoOn = (ahead: RunSummary) => Promise<boolean>;

type Waiter = { readonly willGoOn: WillGoOn; admit(): void; fail(thrown: unknown): void };

type Line = {
  /** This process's runs that wait for their turn, by id. */
  readonly waiters: Map<string, Waiter>;
  /** The run that has the thread, if it is in this process. */
  holder?: { readonly id: string; readonly lease: Lease };
  /**
   * Set while the next run is being looked for. Aborting it cuts the pause short, so that the search looks again at
   * once.
   */
  search?: AbortController;
};

/** Lists the thread's runs that work or queue, in their order. A run on Temporal is ordered by its `place`. */
export async function readLine(store: Pick<Store, 'list'>, thread: string): Promise<RunSummary[]> {
  const running = await findRuns(store, { thread, status: 'running' });
  return running.sort((a, b) => (a.temporal?.place ?? 0) - (b.temporal?.place ?? 0));
}

export class ThreadLines {
  readonly #store: Claims & Pick<Store, 'list'>;
  readonly #lines = new Map<string, Line>();

  constructor(store: Claims & Pick<Store, 'list'>) {
    this.#store = store;
  }

  /**
   * Queues a run for its thread. Resolves once the run has the thread, or has left the queue. The run must already be
   * in the store.
   */
  enter(thread: string, id: string, willGoOn: WillGoOn): Promise<void> {
    const line = this.#lines.get(thread) ?? { waiters: new Map() };
    this.#lines.set(thread, line);
    const entered = new Promise<void>((admit, fail) => line.waiters.set(id, { willGoOn, admit, fail }));
    this.#moveOn(thread, line);
    return entered;
  }

  /** Gives up the thread, or the run's place in the line. */
  async leave(thread: string, id: string): Promise<void> {
    const line = this.#lines.get(thread);
    if (!line) return;
    line.waiters.get(id)?.admit();
    line.waiters.delete(id);
    const { holder } = line;
    try {
      if (holder?.id === id) await holder.lease.release();
    } finally {
      if (holder?.id === id) line.holder = undefined;
      this.#moveOn(thread, line);
    }
  }

  #moveOn(thread: string, line: Line): void {
    if (line.search) line.search.abort();
    else if (!line.holder && line.waiters.size > 0) void this.#admitNext(thread, line);
    else if (!line.holder && this.#lines.get(thread) === line) this.#lines.delete(thread);
  }

  /**
   * Polls until one of this process's runs is next, and claims the thread for it. Only one such search runs for a
   * thread, however many runs wait.
   */
  async #admitNext(thread: string, line: Line): Promise<void> {
    const { waiters } = line;
    try {
      for (let tries = 1; waiters.size > 0 && !line.holder; tries++) {
        line.search = new AbortController();
        const id = await this.#findNext(thread, waiters);
        const lease = id === undefined ? undefined : await this.#store.claim(threadKey(thread));
        const waiter = waiters.get(id ?? '');
        if (id !== undefined && lease && waiter) {
          line.holder = { id, lease };
          waiters.delete(id);
          waiter.admit();
        } else if (lease) await lease.release();
        else await sleep(backoffMs(tries, FIRST_PAUSE_MS, LONGEST_PAUSE_MS), line.search.signal);
      }
    } catch (thrown) {
      for (const { fail } of waiters.values()) fail(thrown);
      waiters.clear();
    }
    line.search = undefined;
    this.#moveOn(thread, line);
  }

  /** Returns the id of the next run to admit, or undefined while a run that will go on elsewhere is ahead of it. */
  async #findNext(thread: string, waiters: Line['waiters']): Promise<string | undefined> {
    const line = await readLine(this.#store, thread);
    const first = line.findIndex(({ id }) => waiters.has(id));
    // Without a store the list is empty, and the runs go in the order in which they came.
    const id = line[first]?.id ?? [...waiters.keys()][0];
    for (const ahead of line.slice(0, Math.max(0, first)))
      if (await waiters.get(id ?? '')?.willGoOn(ahead)) return undefined;
    return id;
  }
}
