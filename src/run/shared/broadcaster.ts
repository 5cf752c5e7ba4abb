// Sends a run's followers the live events that the store doesn't have yet.
import type { RunEvent } from '../../define/events.js';
import { pushJoined } from '../../define/text-stream.js';
import { type Checkpoint, isEnded } from '../../store/steps.js';
import type { Watcher } from '../watcher.js';
import { type Placed, Placer } from './cursor.js';

/** Twenty updates a second still read as a flow of text. */
const GATHER_MS = 50;
/** How long an owner keeps sending after a follower has asked. Followers ask again well within this time. */
export const INTEREST_MS = 15_000;

/** The `seq` of a delta that is sent before it is stored, by an owner that can't know its number yet. */
export const UNNUMBERED = -1;

/** The events whose `seq` is at least `from` and less than `to`, with deltas joined and `forge` events left out. */
export type Batch = { readonly epoch: number; readonly from: number; to: number; readonly events: Measured[] };

/** An event with `end`, the length of its stream so far. That stays right when an earlier delta is joined to it. */
type Measured = RunEvent & Pick<Placed<RunEvent>, 'end'>;

/** Joins the deltas that come close together, since each batch costs its followers a write to a socket. */
class Gatherer {
  readonly #tell: (batch: Batch) => void;
  #unsent: Batch | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;
  /** When the last batch was sent. */
  sentAt = 0;

  constructor(tell: (batch: Batch) => void) {
    this.#tell = tell;
  }

  add(event: Measured, epoch: number, isUrgent = false): void {
    this.#unsent = addToBatch(this.#unsent, event, epoch);
    if (isUrgent) this.send();
    else this.#timer ??= setTimeout(() => this.send(), GATHER_MS);
  }

  send(): void {
    const batch = this.#unsent;
    clearTimeout(this.#timer);
    this.#timer = this.#unsent = undefined;
    if (!batch) return;
    this.sentAt = Date.now();
    this.#tell(batch);
  }
}

export class Broadcaster implements Watcher {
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
    // The run's ending isn't sent live, since it counts only once it is stored. Nor is a `prompt` event, which a step
    // follows at once.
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
    // For followers in this process, only a delta that comes soon after another is gathered. So a stream's first word is
    // never late, and nor is text that has already waited for a slow model or for a beat.
    const isLaterDelta = event.type === 'stream.delta' && end !== event.text.length;
    this.#here.add(measured, epoch, !isLaterDelta || event.at - this.#here.sentAt >= GATHER_MS);
    if (event.at <= this.#wantedUntil) this.#others.add(measured, epoch);
  }

  /**
   * Forgets the events so far, which this step takes to the store. A restored step may not be stored, so it keeps them.
   */
  checkpoint({ cause }: Checkpoint): void {
    if (cause !== 'run.restored') this.#sinceStep = undefined;
  }

  /** Sends the events since the last step again, for a follower in this process that has just arrived. */
  repeatHere(): void {
    if (this.#sinceStep) this.#tellHere({ ...this.#sinceStep, events: [...this.#sinceStep.events] });
  }

  /** Notes that a follower in another process wants batches. None are sent to other processes until one has asked. */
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
