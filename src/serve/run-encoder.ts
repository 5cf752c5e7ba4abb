import { Cursor } from '../run/shared/cursor.js';
import { type Encoder, frame } from './event-stream.js';
import type { Entry, Feed } from './feed.js';
import { formatEventId, parseEventId } from './protocol.js';

/** A run's own events, after the one that the request names, each with an id to go on from. */
export class RunEncoder implements Encoder {
  #cursor: Cursor | undefined;
  isDone = false;

  constructor(request: Request) {
    const id = parseEventId(request.headers.get('last-event-id'));
    this.#cursor = id && new Cursor(id.epoch, id.seq, id.lengths);
  }

  write(entry: Entry): string {
    if (entry.event.type !== 'snapshot') this.#cursor ??= new Cursor();
    const event = entry.event.type === 'snapshot' ? this.#jump(entry) : this.#cursor?.advance(entry);
    if (!event) return '';
    const { seq, epoch, lengths } = this.#cursor as Cursor;
    return `id: ${formatEventId({ seq, epoch, lengths: [...lengths] })}\n${frame(event)}`;
  }

  caughtUp(feed: Feed): string {
    this.isDone = feed.isClosed;
    return '';
  }

  /** A snapshot is of use only to a reader that is behind it. */
  #jump({ event, epoch }: Entry): Entry['event'] | undefined {
    const known = this.#cursor;
    if (event.type !== 'snapshot' || (known && (known.epoch - epoch || known.seq - event.seq) >= 0)) return undefined;
    const open = event.view.streams.filter(({ done }) => !done);
    this.#cursor = new Cursor(
      epoch,
      event.seq,
      open.map(({ streamId, text }) => [streamId, text.length]),
    );
    return event;
  }
}
