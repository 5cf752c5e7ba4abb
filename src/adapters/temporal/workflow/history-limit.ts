// When and where a run may pass to a new execution.
import { workflowInfo } from '@temporalio/workflow';
import type { Phase } from '../../../../machines/loop/position.js';
import type { Watcher } from '../../../run/watcher.js';
import type { Checkpoint } from '../../../store/steps.js';

/**
 * The states in which a run may be stopped for a handover. No stream is open in them, and no answer to a wait is half
 * applied.
 */
const HELD_IN: readonly Phase[] = ['init', 'prompt', 'join'];
/** Nothing is at work in these until a wait is answered or a child ends. */
const RESTS_IN: readonly Phase[] = ['approval', 'waiting', 'delegating'];

const MAX_GROWTH_BYTES = 10_000_000;

/**
 * Once the history is long, this stops each run before its next turn, and never releases it. The next execution goes on
 * from there.
 */
export class HistoryLimit implements Watcher {
  readonly #maxLength: number;
  readonly #hasAdvanced: () => boolean;
  readonly #startingSize = workflowInfo().historySize;
  readonly #held = new Set<string>();
  #off = false;

  constructor(maxLength: number, hasAdvanced: () => boolean) {
    this.#maxLength = maxLength;
    this.#hasAdvanced = hasAdvanced;
  }

  /** A new execution doesn't inherit a request to cancel, so a cancelled run ends in this one. */
  switchOff(): void {
    this.#off = true;
  }

  get isDue(): boolean {
    if (this.#off || !this.#hasAdvanced()) return false;
    const { historyLength, historySize, continueAsNewSuggested } = workflowInfo();
    // A large handover can trigger the server's suggestion by itself, and another execution wouldn't help. So the
    // suggestion counts only once the history has grown.
    const isSuggested =
      continueAsNewSuggested && historySize >= this.#startingSize + Math.min(this.#startingSize, MAX_GROWTH_BYTES);
    return this.#held.size > 0 || isSuggested || historyLength >= this.#maxLength;
  }

  checkpoint({ phase, cause, context: { run } }: Checkpoint): Promise<void> | undefined {
    if (cause === 'steer') return undefined;
    this.#held.delete(run.id);
    if (cause === 'run.restored' || !HELD_IN.includes(phase) || !this.isDue) return undefined;
    this.#held.add(run.id);
    return new Promise(() => {});
  }

  isStill(standing: readonly Checkpoint[]): boolean {
    return (
      standing.length > 0 &&
      standing.every(({ phase, context }) => this.#held.has(context.run.id) || RESTS_IN.includes(phase))
    );
  }
}
