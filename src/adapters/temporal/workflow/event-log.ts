import type { RunEvent } from '../../../define/events.js';
import type { Checkpoint } from '../../../store/steps.js';
import { PAGE_CHARS, type Payload } from '../payload.js';
import type { LargePayloads } from './large-payloads.js';

/** One execution's events, numbered on from the last one's. A replay makes them again, so they take no history. */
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

  /** A restored session announces itself again, but followers are to see one unbroken run. */
  takeOver(checkpoints: readonly Checkpoint[]): void {
    for (const { context } of checkpoints) {
      this.#known.add(context.run.id);
      if (context.wait) this.#known.add(context.wait.waitId);
    }
  }

  /** Gives the event as followers see it, if they do. */
  add(event: RunEvent): RunEvent | undefined {
    if (this.#isRepeated(event)) return undefined;
    const numbered = { ...event, seq: this.next };
    this.#events.push(this.#payloads.pack(numbered));
    return numbered;
  }

  /** As many as fit a page. */
  since(seq: number): Payload<RunEvent>[] {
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
