type Listener = (message?: string) => void;

/** Who in this process listens to which of a store's keys. */
export class Subscribers {
  readonly #listeners = new Map<string, Set<Listener>>();

  has(key: string): boolean {
    return this.#listeners.has(key);
  }

  add(key: string, listener: Listener): () => void {
    const listeners = this.#listeners.get(key) ?? new Set();
    const own: Listener = (message) => listeners.has(own) && listener(message);
    this.#listeners.set(key, listeners.add(own));
    return () => void (listeners.delete(own) && listeners.size === 0 && this.#listeners.delete(key));
  }

  /** Calls a key's listeners in a microtask, so that none runs inside a write, or fails that write by throwing. */
  tell(key: string, message?: string): void {
    for (const listener of this.#listeners.get(key) ?? []) queueMicrotask(() => listener(message));
  }
}
