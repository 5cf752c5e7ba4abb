import { type EventId, formatEventId, type RemoteEvent, type SnapshotEvent } from './protocol.js';
import type { RunView } from './view.js';
import { ViewBuilder } from './view-builder.js';

const CHUNK_CHARS = 32_768;

/**
 * The latest events of a run, for any number of readers, each of which holds only a position. Older events are folded
 * into a view, which a reader that is further behind gets in their place.
 */
export class Feed {
  readonly #run: { readonly id: string; readonly loop: string };
  readonly #maxChars: number;
  readonly #entries = new Map<number, { seq: number; json: string }>();
  readonly #waiting = new Set<() => void>();
  #name = '';
  #folded: ViewBuilder;
  #foldedSeq = -1;
  /** The positions of the oldest entry, and of the next. */
  #first = 0;
  #end = 0;
  #chars = 0;
  #closed = false;

  constructor(run: { readonly id: string; readonly loop: string }, view: RunView, maxChars: number) {
    this.#run = run;
    this.#folded = new ViewBuilder(view);
    this.#maxChars = maxChars;
  }

  /** Says that the run had events before this feed, so that no other feed's ids are taken for its own. */
  rename(): void {
    this.#name = Math.random().toString(36).slice(2, 10);
  }

  /** For a feed that missed its run's start: every reader begins with this view. */
  beginWith(view: RunView): void {
    this.rename();
    this.#folded = new ViewBuilder(view);
    this.#first = this.#end = 1;
  }

  push(event: RemoteEvent): void {
    const json = JSON.stringify(event);
    this.#entries.set(this.#end++, { seq: event.seq, json });
    this.#chars += json.length;
    while (this.#chars > this.#maxChars && this.#entries.size > 1) this.#foldOldest();
    this.#wake();
  }

  close(): void {
    this.#closed = true;
    this.#wake();
  }

  positionAfter(id: EventId | undefined): number {
    if (id?.feed !== this.#name || id.seq < this.#foldedSeq) return 0;
    for (const [position, { seq }] of this.#entries) if (seq > id.seq) return position;
    return this.#end;
  }

  isOverAt(position: number): boolean {
    return this.#closed && position >= this.#end;
  }

  /** Some of the frames from `position` on, and the position after them. */
  read(position: number): { frames: string; next: number } {
    let frames = position < this.#first ? this.#frame(this.#foldedSeq, JSON.stringify(this.#snapshot())) : '';
    let next = Math.max(position, this.#first);
    for (let entry = this.#entries.get(next); entry && frames.length < CHUNK_CHARS; entry = this.#entries.get(++next))
      frames += this.#frame(entry.seq, entry.json);
    return { frames, next };
  }

  /** Calls back once, at the next event or at the close. Gives the function that withdraws the request. */
  onceChanged(callback: () => void): () => void {
    this.#waiting.add(callback);
    return () => void this.#waiting.delete(callback);
  }

  #wake(): void {
    for (const callback of this.#waiting) callback();
    this.#waiting.clear();
  }

  #foldOldest(): void {
    const { seq, json } = this.#entries.get(this.#first) as { seq: number; json: string };
    this.#entries.delete(this.#first++);
    this.#chars -= json.length;
    this.#foldedSeq = seq;
    this.#folded.apply(JSON.parse(json) as RemoteEvent);
  }

  #snapshot(): SnapshotEvent {
    const { view } = this.#folded;
    const { id: runId, loop } = this.#run;
    const { iteration } = view;
    return { type: 'snapshot', seq: this.#foldedSeq, at: Date.now(), runId, loop, iteration, depth: 0, view };
  }

  /** JSON has no raw line breaks, so no text can end a frame or start a field. */
  #frame(seq: number, json: string): string {
    return `id: ${formatEventId({ seq, feed: this.#name })}\ndata: ${json}\n\n`;
  }
}
