import { detached } from '../log.js';

const CAPACITY = 4000;

/** Counted things by key, in bounded memory: when it is full, the rarer half is forgotten. */
export class Tally<Item extends { readonly count: number }> {
  /** False once anything was forgotten. Counts are then lower bounds. */
  exact = true;
  readonly #items = new Map<string, Item>();

  get size(): number {
    return this.#items.size;
  }

  find(key: string): Item | undefined {
    return this.#items.get(key);
  }

  findOrAdd(key: string, create: () => Item): Item {
    let item = this.#items.get(key);
    if (!item) {
      if (this.#items.size >= CAPACITY) this.#forgetRarest();
      item = create();
      this.#items.set(detached(key), item);
    }
    return item;
  }

  /** The most frequent first, and among equals the earliest. */
  ranked(): [key: string, item: Item][] {
    return [...this.#items].sort((a, b) => b[1].count - a[1].count);
  }

  #forgetRarest(): void {
    this.exact = false;
    for (const rare of this.ranked().slice(CAPACITY / 2)) this.#items.delete(rare[0]);
  }
}
