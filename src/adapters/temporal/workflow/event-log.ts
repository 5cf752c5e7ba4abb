import type { RunEvent } from '../../../define/events.js';
import type { Checkpoint } from '../../../store/steps.js';
import { PAGE_CHARS, type Payload } from '../payload.js';
import type { LargePayloads } from './large-payloads.js';

/**
 * Keeps one execution's events, numbered on from those of the execution before. Temporal's replay recreates them, so
 * they take no room in the history.
 */
export class EventLog {
  readonly first: number;
  readonly #payloads: LargePayloads;
  readonly #events: Payload<RunEvent>[] = [];
  /** The runs and waits that an earlier execution has announced. */
  readonly #known = new Set<string>();

  constructor(payloads: LargePayloads, first: number) {
    this.#payloads = payloads;
    this.first = first;
  }

  get next(): number {
    return this.first + this.#events.length;
  }

  /**
   * Notes the runs and waits that a restored session will announce again, so that followers don't get those events
   * twice.
   */
  takeOver(checkpoints: readonly Checkpoint[]): void {
    for (const { context } of checkpoints) {
      this.#known.add(context.run.id);
      if (context.wait) this.#known.add(context.wait.waitId);
    }
  }

  /** Numbers and keeps an event. Returns undefined if it only repeats what an earlier execution announced. */
  add(event: RunEvent): RunEvent | undefined {
    if (this.#isRepeated(event)) return undefined;
    const numbered = { ...event, seq: this.next };
    this.#events.push(this.#payloads.pack(numbered));
    return numbered;
  }

  /** Returns the events from `seq` on, as many as fit in one page. */
  readSince(seq: number): Payload<RunEvent>[] {
    if (seq < this.first) return [];
    const events = this.#events.slice(seq - this.first);
    let room = PAGE_CHARS;
    const tooMany = events.findIndex((payload) => {
      room -= JSON.stringify(payload).length;
      return room < 0;
    });
    return tooMany < 0 ? events : events.slice(0, Math.max(1, tooMany));
  }

  #isRepeated(event: RunEvent): boolean {
    switch (event.type) {
      case 'run.start':
        return this.#known.has(event.runId);
      case 'child.start':
        return this.#known.has(event.childId);
      case 'wait':
        return this.#known.has(event.waitId);
      default:
        return event.type === 'state' && event.cause === 'run.restored';
    }
  }
}
