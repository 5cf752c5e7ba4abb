import type { Awaitable } from '../define/context.js';
import type { Checkpoint } from '../store/steps.js';
import type { ThreadLines, WillGoOn } from '../store/thread/thread-lines.js';
import type { ThreadLink } from '../store/thread/thread-link.js';
import type { Watcher } from './watcher.js';

/**
 * The states that do no work. A run needn't have the thread in them, so it can take its answer while another run has
 * it.
 */
const RESTING: readonly string[] = ['approval', 'waiting', 'delegating'];
const STARTING_HANDLERS: readonly string[] = ['handle', 'parallel'];

export interface SeatOptions {
  readonly lines: ThreadLines;
  readonly turn: ThreadLink;
  readonly willGoOn: WillGoOn;
  /** Resolves once all that the run has done so far is stored. */
  committed(): Promise<void>;
  /** Whether a state's work has no effect, so that its step may wait for a later commit. */
  isBrief(checkpoint: Checkpoint): boolean;
  cancel(): void;
}

/**
 * Holds a run until its thread is free, and cancels it if its message has been withdrawn. A run that waits lets the
 * next one pass.
 */
export class ThreadSeat implements Watcher {
  readonly #options: SeatOptions;
  #turn: { entered: Promise<void>; hasThread: boolean } | undefined;
  #leaving: Awaitable<void> = undefined;
  #isCancelled = false;

  constructor(options: SeatOptions) {
    this.#options = options;
  }

  checkpoint(checkpoint: Checkpoint): Promise<void> | undefined {
    const { phase, cause, context } = checkpoint;
    const { run, outcome } = context;
    // A run that is cancelled while it queues doesn't wait for the thread.
    this.#isCancelled ||= !run.parentId && outcome?.status === 'cancelled';
    if (this.#isCancelled || cause === 'steer' || cause === 'flush') return undefined;
    const entered = RESTING.includes(phase) ? undefined : this.#enter();
    // An edit cancels the run itself, but a handler could start first, or the edit's process could die. So the run
    // checks too.
    const mayBeWithdrawn = STARTING_HANDLERS.includes(phase) || (cause === 'run.restored' && !run.parentId);
    return mayBeWithdrawn ? this.#cancelIfWithdrawn(checkpoint, entered) : entered;
  }

  parked(): Awaitable<void> {
    return this.end();
  }

  end(): Awaitable<void> {
    const { lines, turn, committed } = this.#options;
    const entering = this.#turn;
    this.#turn = undefined;
    // A failed commit is ignored here, since the journal reports it.
    if (entering)
      this.#leaving = committed()
        .catch(() => {})
        .then(() => lines.leave(turn.thread, turn.runId));
    return this.#leaving;
  }

  #enter(): Promise<void> | undefined {
    if (this.#turn) return this.#turn.hasThread ? undefined : this.#turn.entered;
    const { lines, turn, willGoOn, committed } = this.#options;
    const own = {
      hasThread: false,
      entered: Promise.all([this.#leaving, committed()]).then(async (): Promise<void> => {
        if (this.#turn === own) await lines.enter(turn.thread, turn.runId, willGoOn);
        own.hasThread = true;
      }),
    };
    this.#turn = own;
    return own.entered;
  }

  async #cancelIfWithdrawn(checkpoint: Checkpoint, entered: Promise<void> | undefined): Promise<void> {
    const { turn, committed, isBrief, cancel } = this.#options;
    await Promise.all([entered, isBrief(checkpoint) || committed()]);
    if (await turn.isWithdrawn()) cancel();
  }
}
