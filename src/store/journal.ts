import type { RunEvent } from '../events/run-event.js';
import type { Checkpoint, Watcher } from '../session/watcher.js';
import { type Recorded, Recorder } from './recorder.js';
import { claimRun, type Lease, type Store, type StoredRun } from './store.js';

export type Opened = { readonly stored: StoredRun; readonly standing: readonly Checkpoint[]; readonly lease: Lease };

/** Commits each step before the next begins. It owns the run, except while the run only waits. */
export class Journal implements Watcher {
  readonly #store: Store;
  readonly #recorder: Recorder;
  #index: number;
  #lease: Lease | undefined;
  /** Once this rejects, it stays rejected, so nothing is stored after a step that wasn't. */
  #queue: Promise<void> = Promise.resolve();

  constructor(store: Store, opened?: Opened) {
    this.#store = store;
    this.#recorder = new Recorder(opened?.standing, opened?.stored.summary.startedAt);
    this.#index = opened?.stored.steps.length ?? 0;
    this.#lease = opened?.lease;
  }

  event(event: RunEvent): void {
    this.#recorder.event(event);
  }

  checkpoint(checkpoint: Checkpoint): Promise<void> {
    return this.#append(this.#recorder.checkpoint(checkpoint));
  }

  parked(): Promise<void> {
    void this.#append(this.#recorder.flush());
    return this.release();
  }

  release(): Promise<void> {
    return this.#then(() => this.#release());
  }

  async end(): Promise<void> {
    try {
      await this.#append(this.#recorder.hasEnded ? this.#recorder.flush() : undefined);
    } finally {
      await this.#release();
    }
  }

  /** Takes a parked run back. False if another process has gone on with it; throws if one is at it now. */
  async reclaim(id: string): Promise<boolean> {
    let outcome = Promise.resolve(false);
    const retake = async (): Promise<boolean> => {
      if (this.#lease) return true;
      this.#lease = await claimRun(this.#store, id);
      return (await this.#store.read(id))?.steps.length === this.#index;
    };
    // Being refused is no fault of the journal, so it stays out of the queue's own result.
    await this.#then(async () => {
      outcome = retake();
      await outcome.catch(() => {});
    });
    return outcome;
  }

  #append(recorded: Recorded | undefined): Promise<void> {
    return this.#then(async () => {
      if (!recorded) return;
      this.#lease ??= await claimRun(this.#store, recorded.summary.id);
      await this.#store.append(this.#index, recorded.step, recorded.summary);
      this.#index++;
    });
  }

  #then(work: () => Promise<void>): Promise<void> {
    this.#queue = this.#queue.then(work);
    return this.#queue;
  }

  async #release(): Promise<void> {
    const lease = this.#lease;
    this.#lease = undefined;
    await lease?.release();
  }
}
