import type { LiveRun } from './live-run.js';
import type { OpenWait, Waits } from './waits.js';

export type Waiting = { readonly status: 'waiting'; readonly waits: readonly OpenWait[] };

/** Knows when a whole tree of runs can only wait. Its clocks stop for that time. */
export class Parking {
  readonly #root: LiveRun;
  readonly #waits: Waits;
  readonly #letGo: (then: () => void) => unknown;
  #listeners: ((parked: Waiting) => void)[] = [];
  /** Set while the tree is parked. It resolves once the watchers have let go. */
  #parked: Promise<Waiting> | undefined;

  /** `letGo` tells the watchers, and calls back when they are done. */
  constructor(root: LiveRun, waits: Waits, letGo: (then: () => void) => unknown) {
    this.#root = root;
    this.#waits = waits;
    this.#letGo = letGo;
  }

  get isParked(): boolean {
    return this.#parked !== undefined;
  }

  /** The open waits, now or when the tree next parks. */
  next(): Promise<Waiting> {
    return this.#parked ?? new Promise((resolve) => this.#listeners.push(resolve));
  }

  wake(): void {
    if (!this.#parked) return;
    this.#parked = undefined;
    for (const run of this.#root.tree) run.startClock();
  }

  parkIfIdle(): void {
    if (this.#parked || !this.#root.isResting || this.#waits.anyIsOver) return;
    const waits = this.#waits.open;
    if (waits.length === 0) return;
    for (const run of this.#root.tree) run.stopClock();
    const parked = this.next();
    this.#parked = parked;
    this.#letGo(() => {
      if (this.#parked === parked) for (const tell of this.#listeners.splice(0)) tell({ status: 'waiting', waits });
    });
  }
}
