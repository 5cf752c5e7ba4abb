import type { RemoteEvent } from '../../serve/protocol.js';
import type { AnyRun } from '../../serve/viewed-run.js';
import { BatchedStore } from './batched-store.js';
import { idle, type LoopState } from './loop-state.js';
import { StartedRun } from './started-run.js';

/** The options of `useLoop` that apply to a run once it has started. */
export interface StoreOptions {
  /** Whether to cancel the run when the component unmounts, resets or starts another run. Defaults to true. */
  readonly cancelOnUnmount?: boolean;
  /** Is called with each of the run's events. Use it for what the state doesn't hold, such as artifacts. */
  readonly onEvent?: (event: RemoteEvent) => void;
}

/** One component's current run. */
export class LoopStore {
  options: StoreOptions = {};
  readonly states = new BatchedStore<LoopState>(idle, () => this.#started?.state ?? idle);
  #started: StartedRun | undefined;
  #unmounted = false;

  /** React can unmount a component and keep its state, as it does for a hidden `Activity`. */
  get wasUnmounted(): boolean {
    return this.#started?.isReleased ?? false;
  }

  /**
   * Is run as an effect. StrictMode unmounts and remounts in one tick, so the run is released only if no remount
   * follows.
   */
  mount(): () => void {
    this.#unmounted = false;
    return () => {
      this.#unmounted = true;
      queueMicrotask(() => this.#unmounted && this.#release());
    };
  }

  start(open: () => AnyRun | Promise<AnyRun>): void {
    this.#release();
    const started: StartedRun = new StartedRun(open, {
      onChange: () => this.#started === started && this.states.publishSoon(),
      onEvent: (event) => this.options.onEvent?.(event),
    });
    this.#started = started;
    // An event handler may call `start` after its component has unmounted, and nobody could then cancel that run.
    queueMicrotask(() => this.#unmounted && this.#release());
    this.states.publish();
  }

  reset(): void {
    this.#release();
    this.#started = undefined;
    this.states.publish();
  }

  async control(act: (run: AnyRun) => unknown): Promise<boolean> {
    return this.#started?.control(act) ?? false;
  }

  #release(): void {
    this.#started?.release({ cancel: this.options.cancelOnUnmount ?? true });
  }
}
