import type { Emit, StreamRef } from '../../../define/events.js';
import type { EarlyEvents, TaskResult } from '../protocol.js';

/** Emits each batch of one task once, and takes back the streams of an attempt whose worker was lost. */
export class EarlyEmitter {
  readonly #emit: Emit;
  readonly #streams = new Map<string, StreamRef & { isOpen: boolean }>();
  #attempt = 0;
  #next = 0;

  constructor(emit: Emit) {
    this.#emit = emit;
  }

  add({ attempt, index, events }: Omit<EarlyEvents, 'call'>): void {
    this.#reach(attempt);
    if (attempt !== this.#attempt || index !== this.#next) return;
    this.#next++;
    for (const event of events) {
      if (event.type === 'stream.start' || event.type === 'stream.end')
        this.#streams.set(event.streamId, { ...event, isOpen: event.type === 'stream.start' });
      this.#emit(event);
    }
  }

  finish({ attempt, early }: TaskResult): void {
    this.#reach(attempt);
    for (const [index, events] of early.entries()) this.add({ attempt, index, events });
    // The same task may be scheduled again.
    this.#attempt = this.#next = 0;
  }

  #reach(attempt: number): void {
    if (!(attempt > this.#attempt)) return;
    for (const { streamId, nodeId, isOpen } of this.#streams.values()) {
      if (isOpen) this.#emit({ type: 'stream.end', streamId, nodeId });
      this.#emit({ type: 'stream.discard', streamId, nodeId });
    }
    this.#streams.clear();
    this.#attempt = attempt;
    this.#next = 0;
  }
}
