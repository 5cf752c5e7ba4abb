// Most of what a step says of time, place and order follows from the step before. Leaving that out saves more than
// compression can, since each number that differs breaks up a text that would otherwise repeat.
import type { RunEvent } from '../../define/events.js';
import type { Change } from '../../store/delta.js';
import type { Step } from '../../store/store.js';

/** The fields that an event begins with, in their order. */
const ENVELOPE = ['type', 'seq', 'at', 'runId', 'loop', 'iteration', 'depth'] as const;

/** `seq` is expected to go up by one from event to event, and the others to stay as they were. */
type Expected = Pick<RunEvent, Exclude<(typeof ENVELOPE)[number], 'type'>>;

/**
 * A field that is as expected is left out, and a number is the difference from the expected one. An event with another
 * beginning is kept whole, in a list.
 */
type AbridgedEvent = (Pick<RunEvent, 'type'> & Partial<Expected>) | [RunEvent];

type AbridgedStep = Omit<Step, 'runId' | 'delta' | 'events'> & {
  /** Is 0 if it is the last event's. `at` is the time since that event. */
  readonly runId: string | 0;
  /** A number stands for the change that sets the context's `step`, and says by how much that has gone up. */
  readonly delta: readonly (Change | number)[];
  readonly events: readonly AbridgedEvent[];
};

/** Abridges steps, or restores them, in their order. One object does only one of the two. */
export class Abridger {
  #last: Expected = { seq: -1, at: 0, runId: '', loop: '', iteration: 0, depth: 0 };
  #count = 0;

  abridge(step: Step): AbridgedStep {
    const events = step.events.map((event) => this.#abridgeEvent(event));
    const delta = step.delta.map((change) => this.#abridgeChange(change));
    const { runId, at } = this.#last;
    return { ...step, runId: step.runId === runId ? 0 : step.runId, at: step.at - at, delta, events };
  }

  restore(step: AbridgedStep): Step {
    const events = step.events.map((event) => this.#restoreEvent(event));
    const delta = step.delta.map((change) => this.#restoreChange(change));
    const { runId, at } = this.#last;
    return { ...step, runId: step.runId === 0 ? runId : step.runId, at: at + step.at, delta, events };
  }

  #abridgeChange(change: Change): Change | number {
    const [kind, path, count] = change;
    if (kind !== 'set' || path.length !== 1 || path[0] !== 'step' || !Number.isSafeInteger(count)) return change;
    const rise = (count as number) - this.#count;
    this.#count += rise;
    return rise;
  }

  #restoreChange(change: Change | number): Change {
    if (typeof change !== 'number') return change;
    this.#count += change;
    return ['set', ['step'], this.#count];
  }

  #abridgeEvent(event: RunEvent): AbridgedEvent {
    if (!hasEnvelope(event)) return [event];
    const last = this.#last;
    const { seq, at, runId, loop, iteration, depth } = event;
    this.#last = { seq, at, runId, loop, iteration, depth };
    return {
      ...event,
      seq: seq - last.seq - 1 || undefined,
      at: at - last.at || undefined,
      runId: runId === last.runId ? undefined : runId,
      loop: loop === last.loop ? undefined : loop,
      iteration: iteration - last.iteration || undefined,
      depth: depth - last.depth || undefined,
    };
  }

  #restoreEvent(event: AbridgedEvent): RunEvent {
    if (Array.isArray(event)) return event[0];
    const { type, seq = 0, at = 0, runId, loop, iteration = 0, depth = 0, ...body } = event;
    const last = this.#last;
    this.#last = {
      seq: last.seq + 1 + seq,
      at: last.at + at,
      runId: runId ?? last.runId,
      loop: loop ?? last.loop,
      iteration: last.iteration + iteration,
      depth: last.depth + depth,
    };
    return { type, ...this.#last, ...body } as RunEvent;
  }
}

function hasEnvelope(event: RunEvent): boolean {
  const keys = Object.keys(event);
  return ENVELOPE.every((key, at) => key === keys[at]);
}
