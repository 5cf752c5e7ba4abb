import type { RunEvent } from '../define/events.js';
import type { Checkpoint } from '../store/steps.js';

/**
 * Follows a root run and its descendants from the inside, and can hold them up. Give one to `createRuntime` through
 * `watch`. Stores, debug files, tracing and the visualizer are all built on this.
 */
export interface Watcher {
  /** Is called with each event of the tree, before the subscribers of `events$` get it. */
  event?(event: RunEvent): void;
  /** Is called when a run has entered a state. If it returns a promise, that state's work waits for it. */
  checkpoint?(checkpoint: Checkpoint): void | Promise<void>;
  /**
   * Wraps the work of one state, to give it an async context. It must call `work` at once and only once, and return
   * that promise.
   */
  around?<Result>(runId: string, work: () => Promise<Result>): Promise<Result>;
  /** Is called when every run in the tree can only wait. */
  parked?(): void | Promise<void>;
  /** Is called last, when the root has ended or this process has let go of it. The run's `result` waits for it. */
  end?(): void | Promise<void>;
}
