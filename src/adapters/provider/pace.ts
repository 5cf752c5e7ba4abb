// Waking for a token costs more CPU than the token does. So a process that reads many replies at once lets their tokens
// pile up until the next beat, and then reads them together.
import { sleep } from '../../define/abort.js';

/** With fewer replies than this under way, each token is read as it comes. */
const MANY_REPLIES = 16;
/** This is longer than the server gathers text for its followers, so that what a beat brings is sent on at once. */
const BEAT_MS = 80;
/** How long a reader may go on after a beat, to get through what has piled up. */
const READING_MS = 4;
/** A beat is worth its wait if it brings at least this many tokens. */
const MIN_TOKENS_A_BEAT = 3;
/** After this many poor beats in a row, a reply is read as it comes. */
const MAX_POOR_BEATS = 3;

let replies = 0;

/** Decides when one reply's reader pauses. Call `release` when the reading is over. */
export class Pace {
  #tokensAtPause = 0;
  #poorBeats = 0;
  #readsUntil = 0;

  constructor() {
    replies++;
  }

  /**
   * Returns a promise if the reader should wait before it takes what has just come. `tokens` counts those that it has
   * taken, so that the first is never late.
   */
  pause(tokens: number): Promise<void> | undefined {
    if (replies < MANY_REPLIES || tokens === 0 || this.#poorBeats === MAX_POOR_BEATS) return undefined;
    const now = performance.now();
    if (now < this.#readsUntil) return undefined;
    // A slow model gains nothing by waiting, and a source that makes a token only when it is read would be slowed down.
    this.#poorBeats = tokens - this.#tokensAtPause < MIN_TOKENS_A_BEAT ? this.#poorBeats + 1 : 0;
    this.#tokensAtPause = tokens;
    // Each reader has its own timer, since an edge runtime drops a timer when the request that set it ends.
    return sleep(Math.ceil(BEAT_MS - (now % BEAT_MS))).then(() => {
      this.#readsUntil = performance.now() + READING_MS;
    });
  }

  release(): void {
    replies--;
  }
}
