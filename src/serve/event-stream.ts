import type { Feed } from './feed.js';
import { HEARTBEAT_MS } from './protocol.js';

const COMMENT = ':\n\n';

/** A feed from `position` on. It is read only as fast as the response is, so a slow reader holds no memory. */
export function eventStream(feed: Feed, from: number): Response {
  // This status tells an `EventSource` to stop reconnecting.
  if (feed.isOverAt(from)) return new Response(null, { status: 204 });
  const encoder = new TextEncoder();
  let position = from;
  let stopWaiting = (): void => {};

  const changeOrHeartbeat = (): Promise<void> =>
    new Promise((resolve) => {
      const wake = (): void => {
        stopWaiting();
        resolve();
      };
      const timer = setTimeout(wake, HEARTBEAT_MS);
      const withdraw = feed.onceChanged(wake);
      stopWaiting = () => {
        clearTimeout(timer);
        withdraw();
      };
    });

  const body = new ReadableStream<Uint8Array>(
    {
      // Servers hold the headers back until the body begins.
      start: (controller) => controller.enqueue(encoder.encode(COMMENT)),
      async pull(controller) {
        let read = feed.read(position);
        if (!read.frames && !feed.isOverAt(position)) {
          await changeOrHeartbeat();
          read = feed.read(position);
        }
        position = read.next;
        controller.enqueue(encoder.encode(read.frames || COMMENT));
        if (feed.isOverAt(position)) controller.close();
      },
      cancel: () => stopWaiting(),
    },
    { highWaterMark: 0 },
  );
  return new Response(body, {
    headers: {
      'content-type': 'text/event-stream; charset=utf-8',
      'cache-control': 'no-store, no-transform',
      'x-accel-buffering': 'no',
      'x-content-type-options': 'nosniff',
    },
  });
}
