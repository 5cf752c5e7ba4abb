/**
 * Changes that come within this time cause one render. It uses a timer, since animation frames stop in a hidden tab.
 */
const BATCH_MS = 30;

/** An external store for React, over any state that changes often. */
export class BatchedStore<State> {
  readonly #read: () => State;
  readonly #listeners = new Set<() => void>();
  #state: State;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(initial: State, read: () => State) {
    this.#state = initial;
    this.#read = read;
  }

  readonly getState = (): State => this.#state;

  readonly subscribe = (listener: () => void): (() => void) => {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  };

  readonly publishSoon = (): void => {
    this.#timer ??= setTimeout(this.publish, BATCH_MS);
  };

  readonly publish = (): void => {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#state = this.#read();
    for (const listener of this.#listeners) listener();
  };
}
