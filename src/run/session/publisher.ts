import type { Observable } from 'rxjs';
import type { LoopContext } from '../../../machines/loop/context.js';
import type { EventBody, RunEvent } from '../../define/events.js';
import type { Checkpoint } from '../../store/steps.js';
import type { Watcher } from '../watcher.js';
import { EventStream } from './event-stream.js';

/** Hands a session's events and checkpoints to its watchers, and its events to the subscribers of `events$`. */
export class Publisher {
  readonly watchers: Watcher[] = [];
  readonly #stream = new EventStream();
  #listener = (event: RunEvent): void => this.#stream.next(event);
  /**
   * Events that a listener caused while it was handling another. They queue, so that all listeners see the same order.
   */
  #queue: RunEvent[] = [];
  #seq: number;
  #isClosed = false;

  constructor(seq: number) {
    this.#seq = seq;
  }

  get events$(): Observable<RunEvent> {
    return this.#stream.events$;
  }

  /** Gives the events to a stored run's handle, which has an `events$` of its own. */
  listen(listener: (event: RunEvent) => void): void {
    this.#listener = listener;
  }

  /** The `seq` that the next event will have. */
  get seq(): number {
    return this.#seq;
  }

  publish(body: EventBody, context: LoopContext): void {
    if (this.#isClosed) return;
    const event = stampEvent(body, this.#seq++, context);
    const isNested = this.#queue.push(event) > 1;
    for (const watcher of this.watchers) watcher.event?.(event);
    if (isNested) return;
    for (const next of this.#queue) this.#listener(next);
    this.#queue = [];
  }

  checkpoint(checkpoint: Checkpoint): Promise<unknown> | undefined {
    let held: Promise<unknown> | undefined;
    for (const watcher of this.watchers) {
      const hold = watcher.checkpoint?.(checkpoint);
      if (hold) held = held ? Promise.all([held, hold]) : hold;
    }
    return held;
  }

  around<Result>(runId: string, work: () => Promise<Result>): Promise<Result> {
    return this.watchers.reduce(
      (inner, watcher) => (watcher.around ? () => watcher.around?.(runId, inner) ?? inner() : inner),
      work,
    )();
  }

  parked(): Promise<unknown> {
    return Promise.all(this.watchers.map((watcher) => watcher.parked?.()));
  }

  /**
   * Tells the watchers and subscribers that the run is over. Its end is already committed, so a watcher that fails here
   * changes nothing.
   */
  async end(): Promise<void> {
    this.#isClosed = true;
    await Promise.allSettled(this.watchers.splice(0).map((watcher) => watcher.end?.()));
    this.#stream.complete();
  }
}

/** Adds to an event the fields that all events have, and leaves out those that are undefined. */
function stampEvent(body: EventBody, seq: number, { run, iteration }: LoopContext): RunEvent {
  const { id: runId, loop, parentId } = run;
  const at = Date.now();
  const depth = run.ancestors.length;
  // Most events are deltas, and an object that is made whole is several times faster than one that grows in a loop.
  if (body.type === 'stream.delta' && !parentId) {
    const { type, streamId, nodeId, text } = body;
    return { type, seq, at, runId, loop, iteration, depth, streamId, nodeId, text };
  }
  const event: Record<string, unknown> = { type: body.type, seq, at, runId, loop, iteration, depth };
  if (parentId) event.parentId = parentId;
  for (const key in body) {
    const value = body[key as keyof EventBody];
    if (value !== undefined) event[key] = value;
  }
  return event as unknown as RunEvent;
}
