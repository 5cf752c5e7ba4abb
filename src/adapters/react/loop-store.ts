import type { RemoteEvent } from '../../serve/protocol.js';
import { type AnyRun, Following } from './following.js';
import { idle, type LoopState } from './loop-state.js';

/** Events that come within this time cause one render. A timer, since frames stop in a hidden tab. */
export const BATCH_MS = 30;

export interface StoreOptions {
  /** True unless set. False leaves the run going when the component unmounts, or starts another. */
  readonly cancelOnUnmount?: boolean;
  /** Gets every event, for what the state doesn't hold, such as artifacts. */
  readonly onEvent?: (event: RemoteEvent) => void;
}

/** One component's current run, as an external store for React. */
export class LoopStore {
  options: StoreOptions = {};
  readonly #listeners = new Set<() => void>();
  #following: Following | undefined;
  #state = idle;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #unmounted = false;

  /** React can unmount a component and keep its state, as it does for a hidden `Activity`. */
  get wasUnmounted(): boolean {
    return this.#following?.isReleased ?? false;
  }

  readonly getState = (): LoopState => this.#state;

  readonly subscribe = (listener: () => void): (() => void) => {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  };

  /** An effect. StrictMode undoes and redoes it in one tick, which must leave the run alone. */
  mount(): () => void {
    this.#unmounted = false;
    return () => {
      this.#unmounted = true;
      queueMicrotask(() => this.#unmounted && this.#release());
    };
  }

  start(open: () => AnyRun | Promise<AnyRun>): void {
    this.#release();
    const following: Following = new Following(open, {
      onChange: () => {
        if (this.#following === following) this.#timer ??= setTimeout(() => this.#publish(), BATCH_MS);
      },
      onEvent: (event) => this.options.onEvent?.(event),
    });
    this.#following = following;
    // A handler may outlive its component, and must not leave a run behind that nobody can cancel.
    queueMicrotask(() => this.#unmounted && this.#release());
    this.#publish();
  }

  reset(): void {
    this.#release();
    this.#following = undefined;
    this.#publish();
  }

  async control(act: (run: AnyRun) => unknown): Promise<boolean> {
    return this.#following?.control(act) ?? false;
  }

  #release(): void {
    this.#following?.release({ cancel: this.options.cancelOnUnmount ?? true });
  }

  #publish(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#state = this.#following?.state ?? idle;
    for (const listener of this.#listeners) listener();
  }
}
