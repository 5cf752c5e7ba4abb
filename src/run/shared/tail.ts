// What an owner tells followers of the events that the store doesn't have yet.
import type { RunEvent } from '../../define/events.js';
import { pushJoined } from '../../define/text-stream.js';
import { type Checkpoint, isEnded } from '../../store/steps.js';
import type { Watcher } from '../watcher.js';
import { type Placed, Placer } from './cursor.js';

/** Twenty updates a second still read as a flow of text. */
const GATHER_MS = 50;
/** Followers ask again well within this time. */
export const INTEREST_MS = 15_000;

/** The `seq` of a delta that is sent ahead of the events that will be stored, by an owner that can't know their numbers. */
export const UNNUMBERED = -1;

/** All that a follower needs of the events from the `seq` of `from`, up to but without `to`. */
export type Batch = { readonly epoch: number; readonly from: number; to: number; readonly events: Measured[] };

/** A delta keeps its `end` when an earlier one is joined to it. */
type Measured = RunEvent & Pick<Placed<RunEvent>, 'end'>;

/** Joins the deltas that come close together, since each batch costs its followers a write to a socket. */
class Gatherer {
  readonly #tell: (batch: Batch) => void;
  #unsent: Batch | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(tell: (batch: Batch) => void) {
    this.#tell = tell;
  }

  add(event: Measured, epoch: number): void {
    this.#unsent = addToBatch(this.#unsent, event, epoch);
    this.#timer ??= setTimeout(() => this.send(), GATHER_MS);
  }

  send(): void {
    const batch = this.#unsent;
    clearTimeout(this.#timer);
    this.#timer = this.#unsent = undefined;
    if (batch) this.#tell(batch);
  }
}

export class Tail implements Watcher {
  readonly #tellHere: (batch: Batch) => void;
  readonly #tellOthers: (batch: Batch) => void;
  readonly #here: Gatherer;
  readonly #others: Gatherer;
  readonly #placer = new Placer();
  #sinceStep: Batch | undefined;
  #wantedUntil = 0;
  #hasEnded = false;

  constructor(tellHere: (batch: Batch) => void, tellOthers: (batch: Batch) => void) {
    this.#tellHere = tellHere;
    this.#tellOthers = tellOthers;
    this.#here = new Gatherer(tellHere);
    this.#others = new Gatherer(tellOthers);
  }

  event(event: RunEvent): void {
    const { epoch, end } = this.#placer.place(event);
    // An ending counts once it is stored. Prompts are large, and a step follows each at once.
    this.#hasEnded ||=
      event.depth === 0 && (event.type === 'result' || (event.type === 'state' && isEnded(event.state)));
    if (this.#hasEnded || event.type === 'prompt') {
      this.#here.send();
      this.#others.send();
      this.#sinceStep = undefined;
      return;
    }
    const measured = end === undefined ? event : { ...event, end };
    this.#sinceStep = addToBatch(this.#sinceStep, measured, epoch);
    this.#here.add(measured, epoch);
    // In this process only a stream's later text waits, so its first word is never late.
    if (event.type !== 'stream.delta' || end === event.text.length) this.#here.send();
    if (event.at <= this.#wantedUntil) this.#others.add(measured, epoch);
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
    this.#others.send();
    if (this.#sinceStep) this.#tellOthers(this.#sinceStep);
  }
}

function addToBatch(given: Batch | undefined, event: Measured, epoch: number): Batch {
  const batch = given ?? { epoch, from: event.seq, to: 0, events: [] };
  if (event.type !== 'forge') pushJoined(batch.events, event);
  batch.to = event.seq + 1;
  return batch;
}
