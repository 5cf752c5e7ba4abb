/** A semaphore whose places are held by id. It limits how many of a run's children work at once. */
export class Places {
  readonly #count: number;
  readonly #holders = new Set<string>();
  /** The children that gave up their place to wait, and want one again. The earliest comes first. */
  readonly #returning = new Map<string, { readonly granted: Promise<void>; readonly grant: () => void }>();

  constructor(count: number) {
    this.#count = count;
  }

  get free(): number {
    return this.#count - this.#holders.size;
  }

  isHeldBy(id: string): boolean {
    return this.#holders.has(id);
  }

  /** Takes a place, and returns a promise only if the child has to wait for one. */
  take(id: string): Promise<void> | undefined {
    if (this.#holders.has(id) || this.free > 0) return void this.#holders.add(id);
    let grant = (): void => {};
    const request = this.#returning.get(id) ?? { granted: new Promise<void>((resolve) => (grant = resolve)), grant };
    return this.#returning.set(id, request).get(id)?.granted;
  }

  /** Gives up a place. It goes to a child that is waiting to go on, before any new child can start in it. */
  leave(id: string): void {
    this.#returning.delete(id);
    const [next] = this.#returning;
    if (!this.#holders.delete(id) || !next) return;
    this.#returning.delete(next[0]);
    this.#holders.add(next[0]);
    next[1].grant();
  }
}
