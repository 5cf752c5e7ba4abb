import { sleep } from '../../define/abort.js';
import type { Checkpoint } from '../steps.js';
import { type Lease, type Store, threadKey } from '../store.js';

const CLAIM_EVERY_MS = 100;

type Claims = Pick<Store, 'claim'>;
type Place = { ready: Promise<void>; lease?: Lease; leave(): void };

/** The last in line for each thread of each store, so that one process's runs go in the order they came. */
const lines = new WeakMap<Claims, Map<string, Promise<void>>>();

/** Holds a run until its thread is free. A run that only waits lets the next one pass. */
export class ThreadLock {
  readonly #store: Claims;
  readonly #id: string;
  readonly #committed: () => Promise<void>;
  #place: Place | undefined;
  #isCancelled = false;

  /** `committed` resolves once the next run can read all that this one has done. */
  constructor(store: Claims, id: string, committed: () => Promise<void>) {
    this.#store = store;
    this.#id = id;
    this.#committed = committed;
  }

  checkpoint({ context: { run, outcome } }: Checkpoint): Promise<void> | undefined {
    // A run that is cancelled in the line just leaves it.
    this.#isCancelled ||= !run.parentId && outcome?.status === 'cancelled';
    if (this.#place?.lease || this.#isCancelled) return undefined;
    this.#place ??= this.#queueUp();
    return this.#place.ready;
  }

  parked(): Promise<void> {
    return this.end();
  }

  async end(): Promise<void> {
    const place = this.#place;
    this.#place = undefined;
    // The journal reports its own failure.
    await this.#committed().catch(() => {});
    try {
      await place?.lease?.release();
    } finally {
      place?.leave();
    }
  }

  #queueUp(): Place {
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

    const place: Place = {
      leave,
      ready: ahead.then(async () => {
        // Another process may have the thread.
        while (this.#place === place && !place.lease) {
          const lease = await this.#store.claim(threadKey(this.#id));
          if (this.#place !== place) await lease?.release();
          else if (lease) place.lease = lease;
          else await sleep(CLAIM_EVERY_MS);
        }
      }),
    };
    return place;
  }
}
