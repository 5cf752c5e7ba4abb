// Follows a stored run, whoever owns it: the store has its steps, and the owner sends what has happened since.
import { isEnded } from '../../store/steps.js';
import { type RunSummary, runKey, type Store } from '../../store/store.js';
import { Cursor, type Placed } from './cursor.js';
import { receiver } from './messages.js';
import type { Peers } from './peers.js';
import { type FollowedEvent, StoredEvents } from './stored-events.js';
import { type Batch, INTEREST_MS, UNNUMBERED } from './tail.js';

const CHECK_EVERY_MS = 1_000;
/** An owner that is silent and alive, as in a long handler, is checked on less and less often. */
const MAX_CHECK_EVERY_MS = 4_000;
/** A waiting run is read this seldom, in case the notice of a change was lost. */
const IDLE_READ_MS = 15_000;
const MAX_EARLY_BATCHES = 1_000;

export interface RunListener {
  /** Every event from the run's start, once. Stored deltas come joined, and `forge` events may be left out. */
  event(placed: Placed<FollowedEvent>): void;
  /** The store has no more for now. `isParked` says that the run can only wait, and holds until the next event. */
  caughtUp(isParked: boolean): void;
  /** The last call: the run has ended, has been removed, or can't be read. */
  close(failure?: unknown): void;
}

export interface Following {
  readonly store: Store;
  readonly peers: Peers;
  readonly id: string;
  readonly listener: RunListener;
  /** Goes on with the run if its owner has died, or its deadline has passed. */
  takeOver(summary: RunSummary): Promise<unknown>;
}

export async function isUnowned(store: Store, id: string): Promise<boolean> {
  const lease = await store.claim(runKey(id));
  await lease?.release();
  return lease !== undefined;
}

export class Follower {
  readonly #following: Following;
  readonly #stored: StoredEvents;
  readonly #cursor = new Cursor();
  readonly #stops: (() => void)[] = [];
  /** Batches that wait for the events before them. */
  #early: Batch[] = [];
  /** The start of each open stream, which has the envelope that its unnumbered deltas lack. */
  readonly #starts = new Map<string, FollowedEvent>();
  #lacksText = false;
  /** The `seq` up to which nothing is missing. */
  #next = 0;
  #summary: RunSummary | undefined;
  #heardEpoch = -1;
  #heardAt = 0;
  #askedAt = 0;
  #readAt = 0;
  #silentChecks = 0;
  #reading: Promise<void> = Promise.resolve();
  #isReadDue = false;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #isStopped = false;

  constructor(following: Following) {
    this.#following = following;
    this.#stored = new StoredEvents(following.id);
    this.#start().catch((thrown: unknown) => this.#close(thrown));
  }

  readonly stop = (): void => {
    this.#isStopped = true;
    clearTimeout(this.#timer);
    for (const stop of this.#stops.splice(0)) stop();
  };

  async #start(): Promise<void> {
    const { store, peers, id } = this.#following;
    const hear = (batch: Batch): void => this.#hear(batch);
    this.#stops.push(
      peers.followHere(id, hear),
      await store.subscribe(
        runKey(id),
        receiver(hear, () => void this.#readSoon()),
      ),
    );
    if (this.#isStopped) this.stop();
    else await this.#check();
  }

  async #check(): Promise<void> {
    const isSilent = Date.now() - this.#heardAt >= CHECK_EVERY_MS;
    const { status, deadline = Number.POSITIVE_INFINITY } = this.#summary ?? {};
    const isIdle = status === 'waiting' && deadline > Date.now() && Date.now() - this.#readAt < IDLE_READ_MS;
    const isHere = this.#summary && this.#following.peers.held(this.#following.id)?.isAtWork;
    const isDue = isSilent && !isIdle && !isHere;
    this.#silentChecks = isDue ? this.#silentChecks + 1 : 0;
    if (isDue) {
      await this.#readSoon();
      if (this.#summary && !this.#isStopped) await this.#following.takeOver(this.#summary);
    }
    if (this.#isStopped) return;
    this.#ask(this.#early.length > 0);
    const pause = Math.min(MAX_CHECK_EVERY_MS, CHECK_EVERY_MS * Math.max(1, this.#silentChecks));
    this.#timer = setTimeout(() => this.#check().catch((thrown: unknown) => this.#close(thrown)), pause);
  }

  #ask(hasGap: boolean): void {
    const isBehind = hasGap || this.#lacksText || this.#heardEpoch !== this.#stored.epoch;
    if (this.#summary?.status !== 'running' || (!isBehind && Date.now() - this.#askedAt < INTEREST_MS / 3)) return;
    this.#askedAt = Date.now();
    this.#lacksText = false;
    this.#following.peers.want(this.#following.id, isBehind);
  }

  /** Changes that come during one read cause one more. */
  #readSoon(): Promise<void> {
    if (!this.#isReadDue) this.#reading = this.#reading.then(() => this.#read()).catch((thrown) => this.#close(thrown));
    this.#isReadDue = true;
    return this.#reading;
  }

  async #read(): Promise<void> {
    this.#isReadDue = false;
    const { store, id, listener } = this.#following;
    const isLeft = this.#summary && isEnded(this.#summary.status) && !this.#isStopped && (await isUnowned(store, id));
    const stored = this.#isStopped ? undefined : await store.read(id, { from: this.#stored.index });
    if (!stored || this.#isStopped || stored.summary.startedAt !== (this.#summary ?? stored.summary).startedAt)
      return this.#close();
    const wasEnded = this.#summary && isEnded(this.#summary.status);
    const { status, updatedAt } = stored.summary;
    this.#summary = stored.summary;
    this.#readAt = Date.now();
    const { epoch } = this.#stored;
    for (const step of stored.steps) this.#show(this.#stored.of(step));
    this.#next = Math.max(this.#stored.next, this.#stored.epoch === epoch ? this.#next : 0);
    if (isLeft && !this.#stored.hasEnding) this.#show(this.#stored.ending(updatedAt));
    if (isLeft || this.#stored.hasEnding) return this.#close();
    if (isEnded(status) && !wasEnded) return void this.#readSoon();
    this.#showEarly();
    this.#ask(false);
    listener.caughtUp(status === 'waiting' && this.#next === this.#stored.next);
  }

  #hear(batch: Batch): void {
    this.#heardAt = Date.now();
    this.#heardEpoch = batch.epoch;
    if (batch.from === UNNUMBERED) this.#showAhead(batch);
    // What is dropped here comes from the store.
    else if (this.#early.length < MAX_EARLY_BATCHES) this.#early.push(batch);
    if (this.#summary) this.#showEarly();
  }

  /** An owner's events count once its first step is stored, and until its successor's is. */
  #showEarly(): void {
    const { epoch } = this.#stored;
    const batches = this.#early.sort((a, b) => a.from - b.from);
    this.#early = [];
    for (const batch of batches) {
      if (batch.epoch < epoch) continue;
      if (batch.epoch > epoch || batch.from > this.#next) {
        this.#early.push(batch);
      } else {
        this.#next = Math.max(this.#next, batch.to);
        this.#show(batch.events.map(({ end, ...event }) => ({ event: event as FollowedEvent, epoch, end })));
      }
    }
  }

  /** Only into a stream that the store has opened, so that text which a guard holds back is never shown. */
  #showAhead({ epoch, events }: Batch): void {
    for (const { end = 0, ...delta } of events) {
      if (delta.type !== 'stream.delta') continue;
      const start = this.#starts.get(delta.streamId);
      if (start?.type !== 'stream.start') continue;
      const { contentType: _, ...envelope } = start;
      if (end - delta.text.length > (this.#cursor.lengths.get(delta.streamId) ?? 0)) this.#lacksText = true;
      else this.#show([{ event: { ...envelope, ...delta, seq: this.#cursor.seq }, epoch, end }]);
    }
  }

  #show(all: readonly Placed<FollowedEvent>[]): void {
    for (const placed of all) {
      const event = this.#cursor.advance(placed);
      if (event?.type === 'stream.end') this.#starts.delete(event.streamId);
      if (event?.type === 'stream.start' && this.#summary?.temporal) {
        this.#starts.set(event.streamId, event);
        this.#lacksText = true;
      }
      if (event && !this.#isStopped) this.#following.listener.event({ ...placed, event });
    }
  }

  #close(failure?: unknown): void {
    if (this.#isStopped) return;
    this.stop();
    this.#following.listener.close(failure);
  }
}
