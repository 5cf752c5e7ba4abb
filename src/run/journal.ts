import pLimit from 'p-limit';
import type { Phase } from '../../machines/loop/position.js';
import type { Awaitable } from '../define/context.js';
import type { RunEvent } from '../define/events.js';
import { commitWith, type MakeAdditions } from '../store/additions.js';
import { claimRun } from '../store/claims.js';
import { type Recorded, Recorder } from '../store/recorder.js';
import type { Checkpoint } from '../store/steps.js';
import { type Lease, outOfTurn, type Store, type StoredRun } from '../store/store.js';
import type { Watcher } from './watcher.js';

/**
 * How much of a run is stored. `index` is that of its next step, and `startedAt` tells it from a later run with the
 * same id.
 */
export type JournalPosition = { readonly index: number; readonly base: number; readonly startedAt: number };

/** A stored run that this process has claimed. `stored` has the steps from its summary's `base` on. */
export type Opened = { readonly stored: StoredRun; readonly standing: readonly Checkpoint[]; readonly lease: Lease };

/** The steps of one commit, from the index `first` on, and the summary that was stored with them. */
export type Committed = Pick<StoredRun, 'summary' | 'steps'> & { readonly first: number };

const IDLE_PHASES: readonly Phase[] = ['waiting', 'approval', 'delegating'];
/**
 * When a run parks, its whole context may be stored again, so that a resume needn't read the earlier steps. That
 * happens once it has this many new steps, and also one for every `RESTATED_CHARS_A_STEP` characters of its context.
 */
const MIN_STEPS_TO_RESTATE = 24;
const RESTATED_CHARS_A_STEP = 2_000;

/**
 * Writes a run's steps to the store, and commits each before its work begins. The step of a brief state waits, and
 * shares the next step's commit. The journal holds the lease on the run, except while the run only waits.
 */
export class Journal implements Watcher {
  /** Says whether a state is brief: its work is over at once, and can be done again with no effect. */
  isBrief: ((checkpoint: Checkpoint) => boolean) | undefined;
  onCommit: ((committed: Committed) => void) | undefined;
  readonly #store: Store;
  readonly #recorder: Recorder;
  readonly #startedAt: number;
  readonly #inTurn = pLimit(1);
  #index: number;
  #base: number;
  #lease: Lease | undefined;
  /**
   * Set while a waiting run has been restored but hasn't moved. It gets no new step, so another process that has it
   * parked can still answer it.
   */
  #isOnlyLookedAt: boolean;
  /** The first failure to store a step. Nothing is stored after it. */
  #failure: { readonly thrown: unknown } | undefined;
  readonly #additions: MakeAdditions[] = [];
  /** Steps that wait for the next commit. */
  readonly #held: Recorded[] = [];
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(store: Store, opened?: Opened) {
    this.#store = store;
    this.#startedAt = opened?.stored.summary.startedAt ?? Date.now();
    this.#recorder = new Recorder(opened?.standing, { ...opened?.stored.summary, startedAt: this.#startedAt });
    this.#base = opened?.stored.summary.base ?? 0;
    this.#index = this.#base + (opened?.stored.steps.length ?? 0);
    this.#lease = opened?.lease;
    this.#isOnlyLookedAt = opened?.stored.summary.status === 'waiting';
  }

  get position(): JournalPosition {
    return { index: this.#index, base: this.#base, startedAt: this.#startedAt };
  }

  /**
   * Whether this journal holds the lease or has yet to store anything, so that no other process can have moved the run.
   */
  get isOwned(): boolean {
    return this.#lease !== undefined || this.#index === 0;
  }

  /** Whether another process has moved or removed the run since this journal let it go. */
  async isBehind(id: string): Promise<boolean> {
    await this.#enqueue(() => {});
    const index = this.#index;
    return !this.isOwned && !(await this.#isAsLeft(id)) && !this.isOwned && index === this.#index;
  }

  hasApplied(command: string): boolean {
    return this.#recorder.hasApplied(command);
  }

  event(event: RunEvent): void {
    this.#recorder.event(event);
  }

  checkpoint(checkpoint: Checkpoint): Promise<void> | undefined {
    this.#isOnlyLookedAt &&= checkpoint.cause === 'run.restored' && IDLE_PHASES.includes(checkpoint.phase);
    if (this.#isOnlyLookedAt) return this.#append(undefined);
    const recorded = this.#recorder.checkpoint(checkpoint);
    if (!(this.#store.sharesCommits && this.#lease && this.isBrief?.(checkpoint))) return this.#append(recorded);
    this.#held.push(recorded);
    // A breakpoint or a slow `when` may hold up even a brief state, so a timer commits the step if no other follows.
    this.#timer ??= setTimeout(() => this.#commitHeld());
    // Its work still has to wait for the commits that are under way, and mustn't begin if one has failed.
    return this.#inTurn.activeCount > 0 || this.#failure ? this.#enqueue(() => {}) : undefined;
  }

  /** Adds thread entries or files to the next commit. `make` is called once the commits before that are done. */
  add(make: MakeAdditions): void {
    this.#additions.push(make);
  }

  /** Resolves once all that was recorded or added so far is in the store. */
  commit(): Promise<void> {
    const needsStep = this.#additions.length > 0 && this.#held.length === 0;
    return this.#append(needsStep ? this.#recorder.flush('running') : undefined);
  }

  parked(): Promise<void> {
    if (this.#isOnlyLookedAt) return this.release();
    const steps = this.#index - this.#base;
    const isDue = steps >= MIN_STEPS_TO_RESTATE && steps * RESTATED_CHARS_A_STEP >= this.#recorder.chars;
    const restated = isDue ? this.#recorder.restate() : [];
    // The summary's `base` moves only with the last of these steps, so that a crash between them loses nothing.
    for (const recorded of restated)
      this.#appendUnawaited(recorded, recorded === restated.at(-1) ? restated.length : 0);
    if (restated.length === 0) this.#appendUnawaited(this.#recorder.flush());
    return this.release();
  }

  release(): Promise<void> {
    this.#commitHeld();
    return this.#enqueue(() => this.#release());
  }

  async end(): Promise<void> {
    try {
      await this.#append(this.#recorder.hasEnded ? this.#recorder.flush() : undefined);
    } finally {
      await this.#release();
    }
  }

  /**
   * Claims a parked run again. Resolves to false if another process has moved it since, and rejects if one owns it now.
   */
  reclaim(id: string): Promise<boolean> {
    // This bypasses `#then`, since a refused claim must not count as a failure of the journal.
    return this.#inTurn(() => (this.#failure ? Promise.reject(this.#failure.thrown) : this.#claim(id)));
  }

  /**
   * Claims the run. If the store no longer has it as this journal left it, this releases it again and returns false.
   */
  async #claim(id: string): Promise<boolean> {
    if (this.#lease) return true;
    this.#lease = await claimRun(this.#store, id);
    let isAsLeft = false;
    try {
      isAsLeft = this.#index === 0 || (await this.#isAsLeft(id));
      return isAsLeft;
    } finally {
      if (!isAsLeft) await this.#release();
    }
  }

  async #isAsLeft(id: string): Promise<boolean> {
    const stored = await this.#store.read(id, { from: this.#index });
    return stored?.steps.length === 0 && stored.summary.startedAt === this.#startedAt;
  }

  #commitHeld(): void {
    if (this.#held.length > 0) this.#appendUnawaited(undefined);
  }

  /** Appends a step without waiting. If that fails, the next call to the journal rejects with the error. */
  #appendUnawaited(next: Recorded | undefined, restated = 0): void {
    this.#append(next, restated).catch(() => {});
  }

  /**
   * Commits a step with those that are held. If the last `restated` steps, up to this one, hold the whole tree's state,
   * the first of them becomes the base.
   */
  #append(next: Recorded | undefined, restated = 0): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const recorded = next ?? this.#held.pop();
    const additions = recorded ? this.#additions.splice(0) : [];
    const preceding = this.#held.splice(0).map(({ step }) => step);
    return this.#enqueue(async () => {
      if (!recorded) return;
      const { step } = recorded;
      const { id } = recorded.summary;
      const first = this.#index;
      if (!this.#lease && !(await this.#claim(id))) throw outOfTurn(id, first);
      const index = first + preceding.length;
      const base = restated > 0 ? index + 1 - restated : this.#base;
      const summary = base > 0 ? { ...recorded.summary, base } : recorded.summary;
      await commitWith(additions, (made) =>
        this.#store.append(index, step, summary, { ...made, lease: this.#lease, preceding }),
      );
      this.#index = index + 1;
      this.#base = base;
      this.onCommit?.({ first, steps: [...preceding, step], summary });
    });
  }

  #enqueue(work: () => Awaitable<void>): Promise<void> {
    return this.#inTurn(async () => {
      try {
        if (!this.#failure) return await work();
      } catch (thrown) {
        this.#failure = { thrown };
      }
      throw this.#failure.thrown;
    });
  }

  async #release(): Promise<void> {
    const lease = this.#lease;
    this.#lease = undefined;
    await lease?.release();
  }
}
