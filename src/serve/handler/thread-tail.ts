// Reads a thread's entries as they are stored. The reads and its runs' live events share one queue, so they keep their
// order.
import type { ThreadEntry } from '../../../machines/thread.js';
import type { Awaitable } from '../../define/context.js';
import { type Store, threadKey } from '../../store/store.js';
import { isEnding } from '../../store/thread/messages.js';

const ENTRIES_PER_READ = 200;
const FIRST_SEARCH_ENTRIES = 4;
/** A thread is read this often, in case the notice of a change was lost. */
const IDLE_READ_MS = 15_000;

/**
 * Runs tasks one at a time, in the order in which they were given. It queues `read` after each change to the thread.
 */
export class ThreadTail {
  readonly #read: () => Promise<void>;
  readonly #onFailure: (thrown: unknown) => void;
  readonly #timer = setInterval(() => this.readSoon(), IDLE_READ_MS);
  readonly #tasks: (() => Awaitable<void>)[] = [];
  #unsubscribe: (() => void) | undefined;
  #isBusy = false;
  #isReadDue = false;
  #isStopped = false;

  constructor(store: Store, thread: string, read: () => Promise<void>, onFailure: (thrown: unknown) => void) {
    this.#read = read;
    this.#onFailure = onFailure;
    Object(this.#timer).unref?.();
    this.enqueue(async () => {
      this.#unsubscribe = await store.subscribe(threadKey(thread), (message) => message ?? this.readSoon());
      if (this.#isStopped) this.#unsubscribe();
    });
  }

  enqueue(task: () => Awaitable<void>): void {
    if (this.#isStopped) return;
    this.#tasks.push(task);
    if (!this.#isBusy) void this.#work();
  }

  /** Queues a read, unless one is already queued and hasn't begun. */
  readSoon(): void {
    if (this.#isReadDue) return;
    this.#isReadDue = true;
    this.enqueue(() => {
      this.#isReadDue = false;
      return this.#read();
    });
  }

  stop(): void {
    if (!this.#isStopped) this.#unsubscribe?.();
    this.#isStopped = true;
    clearInterval(this.#timer);
  }

  async #work(): Promise<void> {
    this.#isBusy = true;
    try {
      // Most tasks only pass on a token and return no promise, so they aren't awaited.
      for (const task of this.#tasks) {
        const pending = this.#isStopped ? undefined : task();
        if (pending) await pending;
      }
    } catch (thrown) {
      this.stop();
      this.#onFailure(thrown);
    }
    this.#tasks.length = 0;
    this.#isBusy = false;
  }
}

/** Reads one run's entries without the rest of a long thread. */
export class RunEntries {
  readonly #store: Store;
  readonly #thread: string;
  readonly #runId: string;
  #next: number | undefined;
  #hasEnded = false;

  constructor(store: Store, thread: string, runId: string) {
    this.#store = store;
    this.#thread = thread;
    this.#runId = runId;
  }

  /** Returns the run's entries that are new since the last read, and come before the position `to`. */
  async read(to?: number): Promise<ThreadEntry[]> {
    const own: ThreadEntry[] = [];
    this.#next ??= await this.#findMessage(to);
    while (this.#next !== undefined && !this.#hasEnded) {
      const page: ThreadEntry[] = await this.#store.readThread(this.#thread, {
        from: this.#next,
        to,
        limit: ENTRIES_PER_READ,
      });
      own.push(...page.filter(({ runId }) => runId === this.#runId));
      this.#next = (page.at(-1)?.position ?? this.#next - 1) + 1;
      this.#hasEnded = own.some(isEnding);
      if (page.length < ENTRIES_PER_READ) break;
    }
    return own;
  }

  async #findMessage(to: number | undefined): Promise<number | undefined> {
    const isOwn = (entry: ThreadEntry): boolean => entry.kind === 'message' && entry.id === this.#runId;
    return (await findLatest(this.#store, this.#thread, { kind: 'message', to }, isOwn))?.position;
  }
}

export async function findLatest(
  store: Store,
  thread: string,
  { kind, to }: { readonly kind: ThreadEntry['kind']; readonly to?: number },
  matches: (entry: ThreadEntry) => boolean,
): Promise<ThreadEntry | undefined> {
  for (let limit = FIRST_SEARCH_ENTRIES; ; limit *= 4) {
    const page: ThreadEntry[] = await store.readThread(thread, { kind, to, latestFirst: true, limit });
    const found = page.find(matches);
    if (found || page.length < limit) return found;
    to = page.at(-1)?.position;
  }
}
