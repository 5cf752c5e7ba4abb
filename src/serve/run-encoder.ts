import { EventCursor } from '../run/shared/cursor.js';
import { type Encoder, formatFrame } from './event-stream.js';
import type { Feed, FeedEntry } from './feed.js';
import { formatEventId, isPartChange, parseEventId, type SnapshotEvent } from './protocol.js';

/** Writes a run's events after the request's `Last-Event-ID`, each with an id from which a client can reconnect. */
export class RunEncoder implements Encoder {
  #cursor: EventCursor | undefined;
  isDone = false;

  constructor(request: Request) {
    const id = parseEventId(request.headers.get('last-event-id'));
    this.#cursor = id && new EventCursor(id.epoch, id.seq, id.lengths);
  }

  write({ event: given, epoch, end }: FeedEntry): string {
    // Changes to parts have no event ids, so they are skipped. A page gets them from the thread's stream.
    if (isPartChange(given)) return '';
    if (given.type !== 'snapshot') this.#cursor ??= new EventCursor();
    const event =
      given.type === 'snapshot' ? this.#jump(given, epoch) : this.#cursor?.advance({ event: given, epoch, end });
    if (!event) return '';
    const cursor = this.#cursor as EventCursor;
    return `id: ${formatEventId({ seq: cursor.seq, epoch: cursor.epoch, lengths: [...cursor.lengths] })}\n${formatFrame(event)}`;
  }

  caughtUp(feed: Feed): string {
    this.isDone = feed.isClosed;
    return '';
  }

  /** Moves the cursor to a snapshot. Returns undefined if the reader has already had what the snapshot covers. */
  #jump({ parts: _parts, ...event }: SnapshotEvent, epoch: number): SnapshotEvent | undefined {
    const known = this.#cursor;
    if (known && (known.epoch - epoch || known.seq - event.seq) >= 0) return undefined;
    const open = event.view.streams.filter(({ done }) => !done);
    this.#cursor = new EventCursor(
      epoch,
      event.seq,
      open.map(({ streamId, text }) => [streamId, text.length]),
    );
    return event;
  }
}
