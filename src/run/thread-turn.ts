import type { LoopContext } from '../../machines/loop/context.js';
import type { RunResult } from '../../machines/outcome.js';
import type { ThreadAccess } from '../states/work/env.js';
import type { Checkpoint } from '../store/steps.js';
import type { Lease, Store, Thread } from '../store/store.js';
import { withResult } from '../store/thread.js';
import type { Watcher } from './watcher.js';

const CLAIM_EVERY_MS = 100;

const emptyThread: Thread = { exchanges: [], results: [] };

/** The last in line for each thread of each store, so that one process's runs go in the order they came. */
const lines = new WeakMap<Store, Map<string, Promise<void>>>();

/** A run's turn on its thread: it holds the run until the thread is free, and reads and writes the conversation. */
export class ThreadTurn implements Watcher, ThreadAccess {
  readonly #store: Store;
  readonly #id: string;
  readonly #yieldsWhileParked: boolean;
  #place: { ready: Promise<void>; lease?: Lease; leave(): void } | undefined;
  #atStart: Promise<Thread> | undefined;
  #writes: Promise<unknown> = Promise.resolve();

  constructor(store: Store, id: string, yieldsWhileParked: boolean) {
    this.#store = store;
    this.#id = id;
    this.#yieldsWhileParked = yieldsWhileParked;
  }

  checkpoint({ context }: Checkpoint): Promise<void> | undefined {
    // A run that is cancelled in the line just leaves it.
    if (this.#place?.lease || context.outcome?.status === 'cancelled') return undefined;
    this.#place ??= this.#queueUp();
    return this.#place.ready;
  }

  async parked(): Promise<void> {
    if (this.#yieldsWhileParked) await this.end();
  }

  async end(): Promise<void> {
    const place = this.#place;
    this.#place = undefined;
    try {
      await place?.lease?.release();
    } finally {
      place?.leave();
    }
  }

  /** As it was when the run started, so that children side by side don't see each other. */
  read(): Promise<Thread> {
    this.#atStart ??= this.#load();
    return this.#atStart;
  }

  async record(context: LoopContext, result: RunResult): Promise<void> {
    if (!this.#place?.lease) return;
    const written = this.#writes.then(async () =>
      this.#store.writeThread(this.#id, withResult(await this.#load(), context, result)),
    );
    this.#writes = written.catch(() => {});
    await written;
  }

  async #load(): Promise<Thread> {
    return (await this.#store.readThread(this.#id)) ?? emptyThread;
  }

  #queueUp(): { ready: Promise<void>; lease?: Lease; leave(): void } {
    const line = lines.get(this.#store) ?? new Map<string, Promise<void>>();
    lines.set(this.#store, line);
    const ahead = line.get(this.#id) ?? Promise.resolve();
    let leave = (): void => {};
    const left = new Promise<void>((resolve) => {
      leave = resolve;
    });
    const passed = ahead.then(() => left);
    line.set(this.#id, passed);
    void passed.then(() => line.get(this.#id) === passed && line.delete(this.#id));

    const place: { ready: Promise<void>; lease?: Lease; leave(): void } = {
      leave,
      ready: ahead.then(async () => {
        // Another process may have the thread.
        while (this.#place === place && !place.lease) {
          const lease = await this.#store.claim(`thread:${this.#id}`);
          if (this.#place !== place) await lease?.release();
          else if (lease) place.lease = lease;
          else await new Promise((resolve) => setTimeout(resolve, CLAIM_EVERY_MS));
        }
      }),
    };
    return place;
  }
}
