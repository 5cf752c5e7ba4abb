// Most of what a step says of time, place and order follows from the step before. Leaving that out saves more than
// compression can, since each number that differs breaks up a text that would otherwise repeat.
import type { RunEvent } from '../../define/events.js';
import type { Step } from '../../store/store.js';

/**
 * These fields are missing where they are as expected. A number is stored as its difference from the expected one.
 * `seq` is expected to go up by one, and the others to stay as they were.
 */
type Expected = Pick<RunEvent, 'seq' | 'at' | 'runId' | 'loop' | 'iteration' | 'depth'>;

type AbridgedEvent = Pick<RunEvent, 'type'> & Partial<Expected>;

type AbridgedStep = Omit<Step, keyof Expected | 'events'> &
  Partial<Pick<Step, 'runId' | 'at'>> & {
    /** Stands for a first change that sets the context's `step`. It says by how much that has gone up. */
    readonly counts?: number;
    readonly events: readonly AbridgedEvent[];
  };

/** Abridges steps, or restores them, in their order. One object does only one of the two. */
export class Abridger {
  #last: Expected = { seq: -1, at: 0, runId: '', loop: '', iteration: 0, depth: 0 };
  #count = 0;

  abridge({ runId, at, delta, events, ...position }: Step): AbridgedStep {
    const abridged = events.map((event) => this.#abridgeEvent(event));
    const [kind, path, count] = delta[0] ?? [];
    const isCounted = kind === 'set' && path?.length === 1 && path[0] === 'step' && Number.isSafeInteger(count);
    const counts = isCounted ? (count as number) - this.#count : undefined;
    this.#count += counts ?? 0;
    return {
      runId: runId === this.#last.runId ? undefined : runId,
      at: at - this.#last.at || undefined,
      counts,
      delta: isCounted ? delta.slice(1) : delta,
      events: abridged,
      ...position,
    };
  }

  restore({ runId, at = 0, counts, delta, events, ...position }: AbridgedStep): Step {
    const restored = events.map((event) => this.#restoreEvent(event));
    this.#count += counts ?? 0;
    return {
      runId: runId ?? this.#last.runId,
      ...position,
      delta: counts === undefined ? delta : [['set', ['step'], this.#count], ...delta],
      at: this.#last.at + at,
      events: restored,
    };
  }

  #abridgeEvent(event: RunEvent): AbridgedEvent {
    const last = this.#last;
    this.#last = event;
    return {
      ...event,
      seq: event.seq - last.seq - 1 || undefined,
      at: event.at - last.at || undefined,
      runId: event.runId === last.runId ? undefined : event.runId,
      loop: event.loop === last.loop ? undefined : event.loop,
      iteration: event.iteration - last.iteration || undefined,
      depth: event.depth - last.depth || undefined,
    };
  }

  #restoreEvent({ type, seq = 0, at = 0, runId, loop, iteration = 0, depth = 0, ...body }: AbridgedEvent): RunEvent {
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
