import { EventCursor, type Placed } from '../run/shared/cursor.js';
import { type FeedEvent, isPartChange, type SnapshotEvent } from './protocol.js';
import type { RunView } from './view.js';
import { ViewBuilder } from './view-builder.js';

export const BUFFER_CHARS = 8_000_000;

export type FeedEntry = Placed<FeedEvent>;

/**
 * A buffer of a run's latest events, shared by any number of readers. Each reader keeps only its position. Events that
 * no longer fit are folded into a view, and a reader that is further behind gets that view as a snapshot.
 */
export class Feed {
  readonly #run: { readonly id: string; readonly loop: string };
  readonly #maxChars: number;
  readonly #entries = new Map<number, FeedEntry & { readonly chars: number }>();
  readonly #waiting = new Set<() => void>();
  #folded: ViewBuilder;
  #foldedTo = new EventCursor();
  /** The positions of the oldest entry, and of the next. */
  #first = 0;
  #end = 0;
  #chars = 0;
  #closed = false;
  #isParked = false;

  constructor(run: { readonly id: string; readonly loop: string }, view: RunView, maxChars: number) {
    this.#run = run;
    this.#folded = new ViewBuilder(view);
    this.#maxChars = maxChars;
  }

  get isClosed(): boolean {
    return this.#closed;
  }

  /** Whether the run can only wait. */
  get isParked(): boolean {
    return this.#isParked;
  }

  set isParked(isParked: boolean) {
    const hasParked = isParked && !this.#isParked;
    this.#isParked = isParked;
    if (hasParked) this.#wake();
  }

  /**
   * Makes every reader begin with this view of the run, which covers the events up to `seq`. Use it when the feed has
   * missed the run's start.
   */
  beginWith(view: RunView, { epoch, seq }: Pick<EventCursor, 'epoch' | 'seq'>): void {
    this.#foldedTo = new EventCursor(epoch, seq);
    this.#folded = new ViewBuilder(view);
    this.#first = this.#end = 1;
  }

  push(entry: FeedEntry): void {
    const chars = JSON.stringify(entry.event).length;
    this.#entries.set(this.#end++, { ...entry, chars });
    this.#chars += chars;
    while (this.#chars > this.#maxChars && this.#entries.size > 1) this.#foldOldest();
    this.#wake();
  }

  close(): void {
    this.#closed = true;
    this.#wake();
  }

  /** Returns the entry at a position and the next position. If that entry has been folded, it returns a snapshot. */
  read(position: number): { entry: FeedEntry; next: number } | undefined {
    if (position < this.#first) return { entry: this.#buildSnapshot(), next: this.#first };
    const entry = this.#entries.get(position);
    return entry && { entry, next: position + 1 };
  }

  /** Calls `callback` once, at the next change. Returns a function that cancels this. */
  onceChanged(callback: () => void): () => void {
    this.#waiting.add(callback);
    return () => void this.#waiting.delete(callback);
  }

  #wake(): void {
    for (const callback of this.#waiting) callback();
    this.#waiting.clear();
  }

  #foldOldest(): void {
    const entry = this.#entries.get(this.#first) as FeedEntry & { chars: number };
    this.#entries.delete(this.#first++);
    this.#chars -= entry.chars;
    const { event } = entry;
    if (!isPartChange(event)) this.#foldedTo.advance({ ...entry, event });
    this.#folded.apply(event);
  }

  #buildSnapshot(): Placed<SnapshotEvent> {
    const { view } = this.#folded;
    const parts = [...this.#folded.parts.values()];
    const { id: runId, loop } = this.#run;
    const { seq, epoch } = this.#foldedTo;
    return {
      epoch,
      event: { type: 'snapshot', seq, at: Date.now(), runId, loop, iteration: view.iteration, depth: 0, view, parts },
    };
  }
}
