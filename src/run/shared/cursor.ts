import type { Envelope } from '../../define/events.js';

type Ordered = Pick<Envelope, 'seq'> & { readonly type: string; readonly streamId?: string; readonly text?: string };

/** An event, and where it stands among all that its run has ever emitted. */
export type Placed<Event> = {
  readonly event: Event;
  /**
   * The `seq` at which the event's process took the run over. A crash loses the last events and the next owner reuses
   * their `seq`, so `seq` alone doesn't order them.
   */
  readonly epoch: number;
  /** For a delta, the length of its stream's text up to and including it. */
  readonly end?: number;
};

/** Adds `epoch` and `end` to events as they come, from one owner or from the store. */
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

/**
 * Tracks how far someone has read a run. The store joins deltas that the owner sends apart, so text is tracked by its
 * length and not by `seq`.
 */
export class EventCursor {
  epoch: number;
  seq: number;
  /** How much of each open stream has been read. */
  readonly lengths: Map<string, number>;

  constructor(epoch = 0, seq = -1, lengths: Iterable<readonly [string, number]> = []) {
    this.epoch = epoch;
    this.seq = seq;
    this.lengths = new Map(lengths);
  }

  /** Moves past the event, and returns the part of it that hasn't been read, or undefined if all has. */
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
