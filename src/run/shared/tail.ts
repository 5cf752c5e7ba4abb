// What an owner tells followers of the events that the store doesn't have yet.
import type { RunEvent } from '../../define/events.js';
import { pushJoined } from '../../define/text-stream.js';
import { type Checkpoint, isEnded } from '../../store/steps.js';
import type { Watcher } from '../watcher.js';
import { type Placed, Placer } from './cursor.js';

const GATHER_MS = 20;
/** Followers ask again well within this time. */
export const INTEREST_MS = 15_000;

/** The `seq` of a delta that is sent ahead of the events that will be stored, by an owner that can't know their numbers. */
export const UNNUMBERED = -1;

/** All that a follower needs of the events from the `seq` of `from`, up to but without `to`. */
export type Batch = { readonly epoch: number; readonly from: number; to: number; readonly events: Measured[] };

/** A delta keeps its `end` when an earlier one is joined to it. */
type Measured = RunEvent & Pick<Placed<RunEvent>, 'end'>;

export class Tail implements Watcher {
  readonly #tellHere: (batch: Batch) => void;
  readonly #tellOthers: (batch: Batch) => void;
  readonly #placer = new Placer();
  #sinceStep: Batch | undefined;
  #unsent: Batch | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #wantedUntil = 0;
  #hasEnded = false;

  constructor(tellHere: (batch: Batch) => void, tellOthers: (batch: Batch) => void) {
    this.#tellHere = tellHere;
    this.#tellOthers = tellOthers;
  }

  event(event: RunEvent): void {
    const { epoch, end } = this.#placer.place(event);
    // An ending counts once it is stored. Prompts are large, and a step follows each at once.
    this.#hasEnded ||=
      event.depth === 0 && (event.type === 'result' || (event.type === 'state' && isEnded(event.state)));
    if (this.#hasEnded || event.type === 'prompt') {
      this.#send();
      this.#sinceStep = undefined;
      return;
    }
    const measured = end === undefined ? event : { ...event, end };
    const joined = (batch: Batch = { epoch, from: event.seq, to: 0, events: [] }): Batch => {
      if (event.type !== 'forge') pushJoined(batch.events, measured);
      batch.to = event.seq + 1;
      return batch;
    };
    this.#sinceStep = joined(this.#sinceStep);
    this.#tellHere(joined());
    if (event.at > this.#wantedUntil) return;
    this.#unsent = joined(this.#unsent);
    this.#timer ??= setTimeout(() => this.#send(), GATHER_MS);
  }

  /** The events so far are on their way to the store, unless this is a waiting run that is only looked at. */
  checkpoint({ cause }: Checkpoint): void {
    if (cause !== 'run.restored') this.#sinceStep = undefined;
  }

  /** For a follower in this process that has just come. */
  repeatHere(): void {
    if (this.#sinceStep) this.#tellHere({ ...this.#sinceStep, events: [...this.#sinceStep.events] });
  }

  /** A follower elsewhere has asked. Nothing is sent while none has. */
  want(isBehind: boolean): void {
    const wasWanted = Date.now() <= this.#wantedUntil;
    this.#wantedUntil = Date.now() + INTEREST_MS;
    if (wasWanted && !isBehind) return;
    this.#send();
    if (this.#sinceStep) this.#tellOthers(this.#sinceStep);
  }

  #send(): void {
    clearTimeout(this.#timer);
    if (this.#unsent) this.#tellOthers(this.#unsent);
    this.#timer = this.#unsent = undefined;
  }
}
