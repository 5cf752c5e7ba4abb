import type { LiveRun } from './live-run.js';
import type { OpenWait, Waits } from './waits.js';

/** What `run.settled` resolves to when the run can do nothing until a wait is answered or times out. */
export type Waiting = {
  /** Tells this from a result, whose `status` is never `waiting`. */
  readonly status: 'waiting';
  /** The open waits of the run and its children. */
  readonly waits: readonly OpenWait[];
};

/**
 * Notices when a whole tree of runs can only wait, which is called being parked. The tree's time budgets stop while it
 * is.
 */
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

  /** Resolves to the open waits once the tree is parked, which may be now. */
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
