import type { RunEvent } from '../../define/events.js';
import type { Checkpoint } from '../../store/steps.js';
import { readCheckpoints } from '../../store/steps.js';
import type { Step } from '../../store/store.js';

/** One recorded move of a run from one state to the next. */
export type Move = {
  /** Missing for a run's first step. */
  readonly from: Checkpoint | undefined;
  readonly to: Checkpoint;
  /** What this run emitted on the way. */
  readonly events: readonly RunEvent[];
};

export function* readMoves(steps: readonly Step[]): Generator<Move> {
  const last = new Map<string, Checkpoint>();
  const emitted = new Map<string, RunEvent[]>();
  let index = 0;
  for (const to of readCheckpoints(steps)) {
    // A step carries the events of the whole tree.
    for (const event of steps[index++]?.events ?? []) {
      if (!emitted.has(event.runId)) emitted.set(event.runId, []);
      emitted.get(event.runId)?.push(event);
    }
    const { id } = to.context.run;
    const from = last.get(id);
    if (from && (to.cause === 'steer' || to.cause === 'flush')) {
      last.set(id, { ...from, context: to.context });
      continue;
    }
    yield { from, to, events: emitted.get(id) ?? [] };
    emitted.delete(id);
    last.set(id, to);
  }
}
