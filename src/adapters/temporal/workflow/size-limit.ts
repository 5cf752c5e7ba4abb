import type { Checkpoint } from '../../../store/steps.js';

/**
 * The most that a run and its children may hold. A new execution's history begins with all of it, and Temporal ends a
 * workflow whose history passes 50 MB.
 */
const MAX_BYTES = 20_000_000;

/** Fails a stage whose outcome would make the run too large to pass to a new execution. */
export class SizeLimit {
  readonly #standing: () => readonly Checkpoint[];
  /** An upper bound on the run's size: the last measurement, plus an allowance for what stages have returned since. */
  #atMost = Number.POSITIVE_INFINITY;

  constructor(standing: () => readonly Checkpoint[]) {
    this.#standing = standing;
  }

  admit(stage: string, outcome: unknown): void {
    const added = countBytes(outcome);
    // A stage may also copy what the run already has, as a spawn or a prompt does.
    this.#atMost += 2 * added;
    if (this.#atMost <= MAX_BYTES) return;
    this.#atMost = countBytes(this.#standing()) + added;
    if (this.#atMost > MAX_BYTES)
      throw new RangeError(
        `After the stage "${stage}", the vars, history and prompts of this run and its children would be ${(this.#atMost / 1e6).toFixed(1)} MB. On Temporal they may be ${MAX_BYTES / 1e6} MB: keep large data elsewhere, and pass on a reference.`,
      );
  }
}

/** Measures a value as it would travel in pages, where its JSON text is encoded as JSON again. */
function countBytes(value: unknown): number {
  return new TextEncoder().encode(JSON.stringify(JSON.stringify(value))).length;
}
