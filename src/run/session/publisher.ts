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
  readonly #queue: RunEvent[] = [];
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

  publish(body: EventBody, { run, iteration }: LoopContext): void {
    if (this.#isClosed) return;
    const event: Record<string, unknown> = {
      type: body.type,
      seq: this.#seq++,
      at: Date.now(),
      runId: run.id,
      loop: run.loop,
      iteration,
      depth: run.ancestors.length,
    };
    if (run.parentId) event.parentId = run.parentId;
    // Most events are deltas, and naming their fields is several times faster than the loop.
    if (body.type === 'stream.delta') {
      event.streamId = body.streamId;
      event.nodeId = body.nodeId;
      event.text = body.text;
    } else {
      for (const key in body) {
        const value = body[key as keyof EventBody];
        if (value !== undefined) event[key] = value;
      }
    }
    const isNested = this.#queue.push(event as unknown as RunEvent) > 1;
    for (const watcher of this.watchers) watcher.event?.(event as unknown as RunEvent);
    if (isNested) return;
    for (const next of this.#queue) this.#listener(next);
    this.#queue.length = 0;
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
