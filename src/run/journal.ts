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

/** How far a run is stored. `startedAt` tells it from a later run of the same id. */
export type Position = { readonly index: number; readonly base: number; readonly startedAt: number };

/** `stored` has the steps from its summary's `base` on. */
export type Opened = { readonly stored: StoredRun; readonly standing: readonly Checkpoint[]; readonly lease: Lease };

const IDLE_PHASES: readonly Phase[] = ['waiting', 'approval', 'delegating'];
/** A run that waits is restated once in so many steps, or once in a step for each so many characters if that is less often. */
const MIN_STEPS_TO_RESTATE = 24;
const RESTATED_CHARS_A_STEP = 2_000;

/**
 * Commits each step before the next begins, but for that of a brief state, which shares the next one's commit. It owns the
 * run, except while the run only waits.
 */
export class Journal implements Watcher {
  /** Whether a state's work can be done again with no effect, and is over at once. */
  isBrief: ((checkpoint: Checkpoint) => boolean) | undefined;
  readonly #store: Store;
  readonly #recorder: Recorder;
  readonly #startedAt: number;
  readonly #inTurn = pLimit(1);
  #index: number;
  #base: number;
  #lease: Lease | undefined;
  /** A waiting run that is only looked at gets no new step, so whoever else has it parked can still answer it. */
  #isOnlyLookedAt: boolean;
  /** Nothing is stored after a step that wasn't. */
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

  get position(): Position {
    return { index: this.#index, base: this.#base, startedAt: this.#startedAt };
  }

  /** No other process can have moved the run. */
  get isOwned(): boolean {
    return this.#lease !== undefined || this.#index === 0;
  }

  /** Whether another process has moved or removed the run since this journal let it go. */
  async isBehind(id: string): Promise<boolean> {
    await this.#then(() => {});
    const index = this.#index;
    return !this.isOwned && !(await this.#isAsLeft(id)) && !this.isOwned && index === this.#index;
  }

  hasApplied(command: string): boolean {
    return this.#recorder.hasApplied(command);
  }

  event(event: RunEvent): void {
    this.#recorder.event(event);
  }

  checkpoint(checkpoint: Checkpoint): Promise<void> {
    this.#isOnlyLookedAt &&= checkpoint.cause === 'run.restored' && IDLE_PHASES.includes(checkpoint.phase);
    if (this.#isOnlyLookedAt) return this.#append(undefined);
    const recorded = this.#recorder.checkpoint(checkpoint);
    const mayWait = this.#store.sharesCommits && this.#lease && this.#additions.length === 0;
    if (!(mayWait && this.isBrief?.(checkpoint))) return this.#append(recorded);
    this.#held.push(recorded);
    // A breakpoint or a slow `when` may keep even a brief state waiting.
    this.#timer ??= setTimeout(() => this.#commitHeld());
    return this.#then(() => {});
  }

  /** What `make` gives is committed with the next step. It is called when the steps before that are in the store. */
  add(make: MakeAdditions): void {
    this.#commitHeld();
    this.#additions.push(make);
  }

  /** Resolves once all that was recorded or added so far is in the store. */
  commit(): Promise<void> {
    return this.#append(this.#additions.length > 0 ? this.#recorder.flush('running') : undefined);
  }

  parked(): Promise<void> {
    if (this.#isOnlyLookedAt) return this.release();
    const steps = this.#index - this.#base;
    const isDue = steps >= MIN_STEPS_TO_RESTATE && steps * RESTATED_CHARS_A_STEP >= this.#recorder.chars;
    const restated = isDue ? this.#recorder.restate() : [];
    // The base moves with the last of them, so that a crash between them loses nothing.
    for (const recorded of restated)
      this.#appendUnawaited(recorded, recorded === restated.at(-1) ? restated.length : 0);
    if (restated.length === 0) this.#appendUnawaited(this.#recorder.flush());
    return this.release();
  }

  release(): Promise<void> {
    this.#commitHeld();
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
  reclaim(id: string): Promise<boolean> {
    // Being refused is no failure of the journal's.
    return this.#inTurn(() => (this.#failure ? Promise.reject(this.#failure.thrown) : this.#claim(id)));
  }

  /** False, with the run let go again, unless it is stored as this journal left it. */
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

  /** Whatever the journal is asked next meets the failure. */
  #appendUnawaited(next: Recorded | undefined, restated = 0): void {
    this.#append(next, restated).catch(() => {});
  }

  /** `restated` counts the steps, up to this one, that say all of how the run stands. */
  #append(next: Recorded | undefined, restated = 0): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const additions = next ? this.#additions.splice(0) : [];
    const recorded = next ?? this.#held.pop();
    const preceding = this.#held.splice(0).map(({ step }) => step);
    return this.#then(async () => {
      if (!recorded) return;
      const { step, summary } = recorded;
      if (!this.#lease && !(await this.#claim(summary.id))) throw outOfTurn(summary.id, this.#index);
      const index = this.#index + preceding.length;
      const base = restated > 0 ? index + 1 - restated : this.#base;
      await commitWith(additions, (made) =>
        this.#store.append(index, step, base > 0 ? { ...summary, base } : summary, {
          ...made,
          lease: this.#lease,
          preceding,
        }),
      );
      this.#index = index + 1;
      this.#base = base;
    });
  }

  #then(work: () => Awaitable<void>): Promise<void> {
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
