import type { Envelope } from '../../define/events.js';

type Ordered = Pick<Envelope, 'seq'> & { readonly type: string; readonly streamId?: string; readonly text?: string };

/** An event, and where it stands among all that its run has ever emitted. */
export type Placed<Event> = {
  readonly event: Event;
  /** The `seq` at which its owner took the run up. A crash loses the last events, and the next owner uses their `seq` again. */
  readonly epoch: number;
  /** For a delta: its stream's length with it. */
  readonly end?: number;
};

/** Places one owner's events, or a store's, as they come. */
export class Placer {
  readonly #lengths = new Map<string | undefined, number>();
  epoch = 0;

  place<Event extends Ordered & Pick<Envelope, 'depth'>>(event: Event): Placed<Event> {
    if (event.type === 'run.start' && event.depth === 0) this.epoch = event.seq;
    if (event.type === 'stream.end') this.#lengths.delete(event.streamId);
    if (event.type !== 'stream.delta') return { event, epoch: this.epoch };
    const end = (this.#lengths.get(event.streamId) ?? 0) + (event.text as string).length;
    this.#lengths.set(event.streamId, end);
    return { event, epoch: this.epoch, end };
  }
}

/** How far someone has read a run. Deltas are joined in one source and apart in another, so text goes by length, not by `seq`. */
export class Cursor {
  epoch: number;
  seq: number;
  /** How much of each open stream has been read. */
  readonly lengths: Map<string, number>;

  constructor(epoch = 0, seq = -1, lengths: Iterable<readonly [string, number]> = []) {
    this.epoch = epoch;
    this.seq = seq;
    this.lengths = new Map(lengths);
  }

  /** Moves past the event, and gives what was new in it. */
  advance<Event extends Ordered>({ event, epoch, end }: Placed<Event>): Event | undefined {
    if (epoch < this.epoch) return undefined;
    if (epoch > this.epoch) {
      this.epoch = epoch;
      this.seq = -1;
      this.lengths.clear();
    }
    const { type, seq, streamId = '', text = '' } = event;
    const read = this.lengths.get(streamId);
    if (read !== undefined && end !== undefined) {
      if (end <= read) return undefined;
      this.lengths.set(streamId, end);
      this.seq = Math.max(this.seq, seq);
      return end - read < text.length ? { ...event, text: text.slice(read - end) } : event;
    }
    if (seq <= this.seq) return undefined;
    this.seq = seq;
    if (type === 'stream.start') this.lengths.set(streamId, 0);
    else if (type === 'stream.end' || type === 'stream.discard') this.lengths.delete(streamId);
    return event;
  }
}
