import type { Checkpoint } from '../../../store/steps.js';

/** A new execution's history begins with all of this, and Temporal ends a workflow whose history passes 50 MB. */
const MAX_BYTES = 20_000_000;

/** Fails a stage whose outcome would make the run too large to pass to a new execution. */
export class SizeLimit {
  readonly #standing: () => readonly Checkpoint[];
  /** The size at the last measurement, and all that stages have given since. */
  #atMost = Number.POSITIVE_INFINITY;

  constructor(standing: () => readonly Checkpoint[]) {
    this.#standing = standing;
  }

  admit(stage: string, outcome: unknown): void {
    const added = bytesOf(outcome);
    // A stage may also copy what the run already has, as a spawn or a prompt does.
    this.#atMost += 2 * added;
    if (this.#atMost <= MAX_BYTES) return;
    this.#atMost = bytesOf(this.#standing()) + added;
    if (this.#atMost > MAX_BYTES)
      throw new RangeError(
        `After the stage "${stage}", the vars, history and prompts of this run and its children would be ${(this.#atMost / 1e6).toFixed(1)} MB. On Temporal they may be ${MAX_BYTES / 1e6} MB: keep large data elsewhere, and pass on a reference.`,
      );
  }
}

/** As pages, which are JSON text within JSON. */
function bytesOf(value: unknown): number {
  return new TextEncoder().encode(JSON.stringify(JSON.stringify(value))).length;
}
