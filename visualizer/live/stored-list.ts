// The store's runs, read often enough to look live and seldom enough to cost little in a large store.
import type { RunSummary, Store } from '../../src/store/store.js';

const LATEST_RUNS = 100;
/** Reading the whole list may take this share of the time. In a small store, that allows it at every read. */
const TIME_SHARE = 0.01;

export class StoredList {
  readonly #store: Store;
  #runs: readonly RunSummary[] = [];
  #wholeDueAt = 0;

  constructor(store: Store) {
    this.#store = store;
  }

  /** The latest runs come first, and are always current. It returns the same array as before if it has found no change. */
  async read(): Promise<readonly RunSummary[]> {
    if (this.#runs.length <= LATEST_RUNS || performance.now() >= this.#wholeDueAt) return this.#readWhole();
    const latest = await this.#store.list({ limit: LATEST_RUNS });
    const known = this.#runs.findIndex(({ id }) => id === latest.at(-1)?.id) + 1;
    if (known === 0 || latest.length < LATEST_RUNS) return this.#readWhole();
    if (JSON.stringify(latest) !== JSON.stringify(this.#runs.slice(0, known)))
      this.#runs = [...latest, ...this.#runs.slice(known)];
    return this.#runs;
  }

  async #readWhole(): Promise<readonly RunSummary[]> {
    const start = performance.now();
    this.#runs = await this.#store.list();
    this.#wholeDueAt = start + (performance.now() - start) / TIME_SHARE;
    return this.#runs;
  }
}
