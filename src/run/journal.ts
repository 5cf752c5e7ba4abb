import type { Phase } from '../../machines/loop/events.js';
import type { Awaitable } from '../define/context.js';
import type { RunEvent } from '../define/events.js';
import { type Recorded, Recorder } from '../store/recorder.js';
import type { Checkpoint } from '../store/steps.js';
import { type Additions, claimRun, type Lease, outOfTurn, type Store, type StoredRun } from '../store/store.js';
import type { Watcher } from './watcher.js';

export type Opened = { readonly stored: StoredRun; readonly standing: readonly Checkpoint[]; readonly lease: Lease };

const IDLE_PHASES: readonly Phase[] = ['waiting', 'approval', 'delegating'];

/** Commits each step before the next begins. It owns the run, except while the run only waits. */
export class Journal implements Watcher {
  readonly #store: Store;
  readonly #recorder: Recorder;
  /** Tells this run from a later one of the same id. */
  readonly #startedAt: number;
  #index: number;
  #lease: Lease | undefined;
  /** A waiting run that is only looked at gets no new step, so whoever else has it parked can still answer it. */
  #isOnlyLookedAt: boolean;
  /** Once this rejects, it stays rejected, so nothing is stored after a step that wasn't. */
  #queue: Promise<void> = Promise.resolve();
  #additions: (() => Awaitable<Additions>)[] = [];

  constructor(store: Store, opened?: Opened) {
    this.#store = store;
    this.#startedAt = opened?.stored.summary.startedAt ?? Date.now();
    this.#recorder = new Recorder(opened?.standing, this.#startedAt);
    this.#index = opened?.stored.steps.length ?? 0;
    this.#lease = opened?.lease;
    this.#isOnlyLookedAt = opened?.stored.summary.status === 'waiting';
  }

  event(event: RunEvent): void {
    this.#recorder.event(event);
  }

  checkpoint(checkpoint: Checkpoint): Promise<void> {
    this.#isOnlyLookedAt &&= checkpoint.cause === 'run.restored' && IDLE_PHASES.includes(checkpoint.phase);
    return this.#append(this.#isOnlyLookedAt ? undefined : this.#recorder.checkpoint(checkpoint));
  }

  /** What `make` gives is committed with the next step. It is called when the steps before that are in the store. */
  add(make: () => Awaitable<Additions>): void {
    this.#additions.push(make);
  }

  /** Resolves once all that was recorded or added so far is in the store. */
  commit(): Promise<void> {
    return this.#append(this.#additions.length > 0 ? this.#recorder.flush('running') : undefined);
  }

  parked(): Promise<void> {
    if (!this.#isOnlyLookedAt) void this.#append(this.#recorder.flush());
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
    // Being refused is no fault of the journal, so it stays out of the queue's own result.
    await this.#then(async () => {
      outcome = this.#own(id);
      await outcome.catch(() => {});
    });
    return outcome;
  }

  /** False, with the run let go again, unless it is stored as this journal left it. */
  async #own(id: string): Promise<boolean> {
    if (this.#lease) return true;
    this.#lease = await claimRun(this.#store, id);
    let isAsLeft = false;
    try {
      const stored = this.#index > 0 ? await this.#store.read(id, { from: this.#index - 1 }) : undefined;
      isAsLeft = this.#index === 0 || (stored?.steps.length === 1 && stored.summary.startedAt === this.#startedAt);
      return isAsLeft;
    } finally {
      if (!isAsLeft) await this.#release();
    }
  }

  #append(recorded: Recorded | undefined): Promise<void> {
    const additions = recorded ? this.#additions.splice(0) : [];
    return this.#then(async () => {
      if (!recorded) return;
      const { step, summary } = recorded;
      if (!this.#lease && !(await this.#own(summary.id))) throw outOfTurn(summary.id, this.#index);
      const made: Additions[] = [];
      for (const make of additions) made.push(await make());
      await this.#store.append(this.#index, step, summary, {
        lease: this.#lease,
        entries: made.flatMap(({ entries = [] }) => entries),
        blobs: made.flatMap(({ blobs = [] }) => blobs),
      });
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
