import type { LoopContext } from '../../machines/loop/context.js';
import type { Phase } from '../../machines/loop/events.js';
import type { RunEvent } from '../events/run-event.js';

/** All that it takes to go on with one run: the state that it has entered, and its context. */
export type Checkpoint = {
  readonly phase: Phase;
  readonly context: LoopContext;
  /** The type of the chart's event that led here. */
  readonly cause: string;
};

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
