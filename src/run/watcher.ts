import type { RunEvent } from '../define/events.js';
import type { Checkpoint } from '../store/steps.js';

/** Follows a tree of runs from the inside. Stores, thread locks, debug files and debuggers are all watchers. */
export interface Watcher {
  event?(event: RunEvent): void;
  /** A run has entered a state. That state's work waits for the promise, if one is returned. */
  checkpoint?(checkpoint: Checkpoint): void | Promise<void>;
  /** Wraps a stage's work, to give it an async context. It must call `work` once, at once, and give back its promise. */
  around?<Result>(runId: string, work: () => Promise<Result>): Promise<Result>;
  /** Every run in the tree is waiting. */
  parked?(): void | Promise<void>;
  /** The last call. The result is given out once this is done. */
  end?(): void | Promise<void>;
}
