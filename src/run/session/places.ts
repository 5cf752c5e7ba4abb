/** The places for one run's children to work in, of which its `concurrency` gives the number. */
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

  /** Returns a promise only if the child has to wait for its place. */
  take(id: string): Promise<void> | undefined {
    if (this.#holders.has(id) || this.free > 0) return void this.#holders.add(id);
    let grant = (): void => {};
    const request = this.#returning.get(id) ?? { granted: new Promise<void>((resolve) => (grant = resolve)), grant };
    return this.#returning.set(id, request).get(id)?.granted;
  }

  /** The place goes to a child that wants one again, before any new child can start in it. */
  leave(id: string): void {
    this.#returning.delete(id);
    const [next] = this.#returning;
    if (!this.#holders.delete(id) || !next) return;
    this.#returning.delete(next[0]);
    this.#holders.add(next[0]);
    next[1].grant();
  }
}
