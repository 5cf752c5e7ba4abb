import { onAbort } from '../../define/abort.js';
import type { Reopening } from '../../run/shared/shared-runs.js';
import type { RunSummary } from '../../store/store.js';
import { type Encoder, eventStream } from '../event-stream.js';
import { Exposure } from '../exposure.js';
import { BUFFER_CHARS, Feed } from '../feed.js';
import { emptyView } from '../view.js';
import type { Settings } from './options.js';

type Followed = { readonly feed: Feed; readonly ready: Promise<void>; stop(): void; readers: number };

/** The runs that this instance's clients read. Each is followed once, and only while someone reads it. */
export class Feeds {
  readonly #settings: Settings;
  readonly #reopening: Reopening;
  readonly #followed = new Map<string, Followed>();

  constructor(settings: Settings, reopening: Reopening) {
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
    return eventStream(followed.feed, encoder, leave);
  }

  #follow(summary: RunSummary): Followed {
    const { id } = summary;
    const { runs, expose, onError } = this.#settings;
    const feed = new Feed(summary, emptyView, BUFFER_CHARS);
    const exposure = new Exposure(expose);
    let isReady = false;
    let stopFollowing: () => void;
    const ready = new Promise<void>((resolve, reject) => {
      stopFollowing = runs.follow(
        id,
        {
          event(placed) {
            feed.isParked = false;
            for (const entry of exposure.pass(placed)) feed.push(entry);
          },
          caughtUp(isParked) {
            feed.isParked = isParked;
            isReady = true;
            resolve();
          },
          close(failure) {
            feed.close();
            if (failure === undefined) resolve();
            else if (isReady) onError(failure);
            else reject(failure);
          },
        },
        this.#reopening,
      );
    });
    const stop = (): void => {
      stopFollowing();
      feed.close();
      if (this.#followed.get(id) === followed) this.#followed.delete(id);
    };
    const followed: Followed = { feed, ready, stop, readers: 0 };
    this.#followed.set(id, followed);
    return followed;
  }
}
