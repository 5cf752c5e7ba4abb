import type { Feed, FeedEntry } from './feed.js';
import { HEARTBEAT_MS } from './protocol.js';

const COMMENT = ':\n\n';
const CHUNK_CHARS = 32_768;

/** Turns a feed's entries into server-sent events for one reader, in that reader's protocol. */
export interface Encoder {
  readonly headers?: Readonly<Record<string, string>>;
  /** Set once the response is complete. */
  readonly isDone: boolean;
  write(entry: FeedEntry): string;
  /** Is called whenever the reader has had all that the feed holds. It must set `isDone` if the feed is closed. */
  caughtUp(feed: Feed): string;
}

/** Formats one server-sent event. JSON has no raw line breaks, so no text can end the event or start a field. */
export function formatFrame(data: unknown): string {
  return `data: ${JSON.stringify(data)}\n\n`;
}

/** Server-sent events that are ready to be written. */
export interface FrameSource {
  readonly headers?: Readonly<Record<string, string>>;
  /** Is true once the last event has been read. */
  readonly isDone: boolean;
  /** Returns the events that are ready, or an empty string if there are none yet. */
  read(): string;
  /** Calls `callback` once, at the next change. Returns a function that cancels this. */
  onceChanged(callback: () => void): () => void;
}

/**
 * Sends a feed as server-sent events. The feed is read only as fast as the client reads, so a slow client uses no extra
 * memory.
 */
export function streamFeed(feed: Feed, encoder: Encoder, onEnd?: () => void): Response {
  let position = 0;

  function read(): string {
    let frames = '';
    while (frames.length < CHUNK_CHARS && !encoder.isDone) {
      const found = feed.read(position);
      if (!found) return frames + encoder.caughtUp(feed);
      position = found.next;
      frames += encoder.write(found.entry);
    }
    return frames;
  }

  let first = feed.isClosed ? read() : '';
  if (encoder.isDone && !first) {
    onEnd?.();
    // This status tells an `EventSource` to stop reconnecting.
    return new Response(null, { status: 204 });
  }
  const source: FrameSource = {
    headers: encoder.headers,
    get isDone() {
      return encoder.isDone;
    },
    read() {
      const frames = first || read();
      first = '';
      return frames;
    },
    onceChanged: (callback) => feed.onceChanged(callback),
  };
  return streamFrames(source, onEnd);
}

/** Writes the frames as the response is read, and a heartbeat while there are none. */
export function streamFrames(source: FrameSource, onEnd?: () => void): Response {
  const bytes = new TextEncoder();
  let isOver = false;
  let stopWaiting = (): void => {};

  function end(): void {
    stopWaiting();
    if (!isOver) onEnd?.();
    isOver = true;
  }

  const changeOrHeartbeat = (): Promise<void> =>
    new Promise((resolve) => {
      const wake = (): void => {
        stopWaiting();
        resolve();
      };
      const timer = setTimeout(wake, HEARTBEAT_MS);
      const withdraw = source.onceChanged(wake);
      stopWaiting = () => {
        clearTimeout(timer);
        withdraw();
      };
    });

  const body = new ReadableStream<Uint8Array>(
    {
      // Servers hold the headers back until the body begins.
      start: (controller) => controller.enqueue(bytes.encode(COMMENT)),
      async pull(controller) {
        let frames = source.read();
        if (!frames && !source.isDone) {
          await changeOrHeartbeat();
          if (isOver) return;
          frames = source.read();
        }
        controller.enqueue(bytes.encode(frames || COMMENT));
        if (!source.isDone) return;
        controller.close();
        end();
      },
      cancel: end,
    },
    { highWaterMark: 0 },
  );
  return new Response(body, {
    headers: {
      'content-type': 'text/event-stream; charset=utf-8',
      'cache-control': 'no-store, no-transform',
      'x-accel-buffering': 'no',
      'x-content-type-options': 'nosniff',
      ...source.headers,
    },
  });
}
