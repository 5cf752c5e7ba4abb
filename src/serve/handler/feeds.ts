import { onAbort } from '../../define/abort.js';
import type { Placed } from '../../run/shared/cursor.js';
import type { Reopening } from '../../run/shared/shared-runs.js';
import type { FollowedEvent } from '../../run/shared/step-reader.js';
import type { RunSummary } from '../../store/store.js';
import { LiveParts } from '../../store/thread/live-parts.js';
import type { PartChange } from '../../store/thread/part-changes.js';
import { type Encoder, streamFeed } from '../event-stream.js';
import { Exposure } from '../exposure.js';
import { BUFFER_CHARS, Feed } from '../feed.js';
import { emptyView } from '../view.js';
import type { HandlerSettings } from './options.js';
import { ShownParts } from './shown-parts.js';
import { RunEntries, ThreadTail } from './thread-tail.js';

type OpenFeed = { readonly feed: Feed; readonly ready: Promise<void>; stop(): void; readers: number };

/** Keeps one feed for each run that this server's clients are reading, and drops it when its last reader leaves. */
export class Feeds {
  readonly #settings: HandlerSettings;
  readonly #reopening: Reopening;
  readonly #followed = new Map<string, OpenFeed>();

  constructor(settings: HandlerSettings, reopening: Reopening) {
    this.#settings = settings;
    this.#reopening = reopening;
  }

  async stream(summary: RunSummary, encoder: Encoder, { signal }: Request): Promise<Response> {
    const known = this.#followed.get(summary.id);
    // A feed hears of an answer a moment after the store has it, and mustn't tell a new reader that the run still waits.
    const isStale = known?.feed.isClosed || (known?.feed.isParked && summary.status !== 'waiting');
    const followed = known && !isStale ? known : this.#follow(summary);
    let isReading = true;
    const leave = (): void => {
      if (isReading && --followed.readers === 0) followed.stop();
      isReading = false;
    };
    followed.readers++;
    await followed.ready.catch((thrown: unknown) => {
      leave();
      throw thrown;
    });
    onAbort(signal, leave);
    return streamFeed(followed.feed, encoder, leave);
  }

  #follow(summary: RunSummary): OpenFeed {
    const { id, thread = '' } = summary;
    const { runs, expose, onError } = this.#settings;
    const feed = new Feed(summary, emptyView, BUFFER_CHARS);
    const exposure = new Exposure(expose);
    const parts = new ShownParts(exposure);
    const entries = new RunEntries(runs.store, thread, id);
    let isReady = false;
    let settle: { resolve(): void; reject(failure: unknown): void };
    const ready = new Promise<void>((resolve, reject) => {
      settle = { resolve, reject };
    });

    const pushParts = (changes: readonly PartChange[]): void => {
      for (const event of changes) feed.push({ event, epoch: 0 });
    };
    const read = async (): Promise<void> => pushParts((await entries.read()).flatMap((entry) => parts.add(entry)));
    const push = (placed: Placed<FollowedEvent>): void => {
      feed.isParked = false;
      pushParts(parts.hear(placed.event));
      for (const entry of exposure.pass(placed)) feed.push(entry);
    };
    const close = (failure?: unknown): void => {
      tail.stop();
      feed.close();
      if (failure === undefined) settle.resolve();
      else if (isReady) onError(failure);
      else settle.reject(failure);
    };
    const tail = new ThreadTail(runs.store, thread, read, close);
    tail.readSoon();
    const stopFollowing = runs.follow(
      id,
      {
        event(placed) {
          if (LiveParts.needsEntries(placed.event)) tail.enqueue(read);
          tail.enqueue(() => push(placed));
        },
        caughtUp(isParked) {
          if (isParked && !feed.isParked) tail.enqueue(read);
          tail.enqueue(() => {
            feed.isParked = isParked;
            isReady = true;
            settle.resolve();
          });
        },
        close: (failure) => tail.enqueue(() => close(failure)),
      },
      this.#reopening,
    );
    const stop = (): void => {
      stopFollowing();
      tail.stop();
      feed.close();
      if (this.#followed.get(id) === followed) this.#followed.delete(id);
    };
    const followed: OpenFeed = { feed, ready, stop, readers: 0 };
    this.#followed.set(id, followed);
    return followed;
  }
}
