import { isClosing } from '../../machines/loop/position.js';
import { isPromptOutdated } from '../../machines/loop/turn.js';
import type { WatchedRun } from '../../src/run/options.js';
import type { Checkpoint } from '../../src/store/steps.js';
import { isEnded } from '../../src/store/steps.js';

/** Holds a tree of runs as they enter states: this is pause, step and breakpoints. */
export class Gate {
  readonly #breakpoints: ReadonlySet<string>;
  readonly #clocks: WatchedRun['clocks'];
  readonly #holds = new Map<string, () => void>();
  readonly #rebuilding = new Set<string>();
  #mode: 'running' | 'paused' | 'removed' = 'running';
  #heldSince: number | undefined;
  #heldMs = 0;

  constructor(breakpoints: ReadonlySet<string>, clocks: WatchedRun['clocks']) {
    this.#clocks = clocks;
    this.#breakpoints = breakpoints;
  }

  get paused(): boolean {
    return this.#mode === 'paused';
  }

  get held(): string[] {
    return [...this.#holds.keys()];
  }

  /** Gives a promise if the run has to wait before it does this state's work. */
  enter({ phase, cause, context }: Checkpoint): Promise<void> | undefined {
    const { id } = context.run;
    if (cause === 'steer') {
      // Its prompt is out of date, so it goes back for a new one, and is held again with that.
      if (phase === 'llm' && this.#holds.has(id) && isPromptOutdated(context)) {
        this.#rebuilding.add(id);
        this.#release(id);
      }
      return undefined;
    }
    if (phase === 'llm' || isClosing({ phase })) this.#rebuilding.delete(id);
    if (this.#rebuilding.has(id)) return undefined;
    // A child that ends moves its parent on even while that is held.
    this.#release(id);
    if (this.#breakpoints.has(phase) || this.#breakpoints.has(cause)) this.pause();
    if (!this.paused || isEnded(phase)) return undefined;
    this.#clocks.stop();
    this.#heldSince ??= Date.now();
    return new Promise((resolve) => this.#holds.set(id, resolve));
  }

  pause(): void {
    if (this.#mode === 'running') this.#mode = 'paused';
  }

  /** Each run that is held does one state's work. */
  step(): void {
    this.pause();
    this.#releaseAll();
  }

  resume(): void {
    if (this.#mode === 'paused') this.#mode = 'running';
    this.#releaseAll();
  }

  /** Nothing is held from now on. */
  remove(): void {
    this.#mode = 'removed';
    this.#releaseAll();
  }

  /** The time that runs have been held since this was last asked. */
  takeHeldMs(): number {
    const now = Date.now();
    const heldMs = this.#heldMs + now - (this.#heldSince ?? now);
    this.#heldMs = 0;
    this.#heldSince &&= now;
    return heldMs;
  }

  #releaseAll(): void {
    for (const runId of this.held) this.#release(runId);
  }

  #release(runId: string): void {
    this.#holds.get(runId)?.();
    if (!this.#holds.delete(runId) || this.#holds.size > 0) return;
    this.#heldMs = this.takeHeldMs();
    this.#heldSince = undefined;
    this.#clocks.start();
  }
}
