// Relays a run's events as they happen, whichever process owns it. It reads the stored steps, and gets the events since
// the last step from the owner.
import pLimit from 'p-limit';
import { type RunSummary, runKey, type Store } from '../../store/store.js';
import type { Committed } from '../journal.js';
import { type Batch, INTEREST_MS, UNNUMBERED } from './broadcaster.js';
import { EventCursor, type Placed } from './cursor.js';
import { createReceiver } from './messages.js';
import type { Peers } from './peers.js';
import { type FollowedEvent, StepReader } from './step-reader.js';

const CHECK_EVERY_MS = 1_000;
/** An owner that is silent and alive, as in a long handler, is checked on less and less often. */
const MAX_CHECK_EVERY_MS = 4_000;
/** How often a waiting run is read, in case the notice of a change was lost. */
const IDLE_READ_MS = 15_000;
const MAX_EARLY_BATCHES = 1_000;

export interface RunListener {
  /**
   * Is called once for each event from the run's start. Stored deltas come joined, and `forge` events may be left out.
   */
  event(placed: Placed<FollowedEvent>): void;
  /**
   * Is called when the store has no more for now. `isParked` means that the run can only wait, until its next event.
   */
  caughtUp(isParked: boolean): void;
  /** Is called last, when the run has ended, has been removed, or can't be read. */
  close(failure?: unknown): void;
}

export interface RelayOptions {
  readonly store: Store;
  readonly peers: Peers;
  readonly id: string;
  readonly listener: RunListener;
  /** Goes on with the run if its owner has died, or its deadline has passed. */
  takeOver(summary: RunSummary): Promise<unknown>;
}

export class Relay {
  readonly #options: RelayOptions;
  readonly #follower: StepReader;
  readonly #cursor = new EventCursor();
  readonly #stops: (() => void)[] = [];
  /** Batches that wait for the events before them. */
  #early: Batch[] = [];
  /**
   * The `stream.start` of each open stream. Unnumbered deltas lack the common fields of an event, and take them from
   * here.
   */
  readonly #starts = new Map<string, FollowedEvent>();
  #lacksText = false;
  /** Every event before this `seq` has been relayed. */
  #next = 0;
  #heardEpoch = -1;
  #heardAt = 0;
  #askedAt = 0;
  #readAt = 0;
  #silentChecks = 0;
  /** A change that came while the run was here may still be another process's, if this one had lost its lease. */
  #hasSkippedNotice = false;
  readonly #inTurn = pLimit(1);
  #nextRead: Promise<void> | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #isReading = false;
  #isStopped = false;

  constructor(options: RelayOptions) {
    this.#options = options;
    this.#follower = new StepReader(options.store, options.id);
    this.#start().catch((thrown: unknown) => this.#close(thrown));
  }

  readonly stop = (): void => {
    this.#isStopped = true;
    clearTimeout(this.#timer);
    for (const stop of this.#stops.splice(0)) stop();
  };

  get #summary(): RunSummary | undefined {
    return this.#follower.summary;
  }

  async #start(): Promise<void> {
    const { store, peers, id } = this.#options;
    const hear = (batch: Batch): void => this.#hear(batch);
    // An owner in this process hands over each commit, which costs much less than reading it back.
    const take = (committed: Committed): void => void this.#inTurn(() => this.#readOrClose(committed));
    const noteChange = (): void => {
      if (peers.isHere(id)) this.#hasSkippedNotice = true;
      else void this.#readSoon();
    };
    this.#stops.push(peers.followHere(id, { hear, take }));
    this.#stops.push(await store.subscribe(runKey(id), createReceiver(hear, noteChange)));
    if (this.#isStopped) this.stop();
    else await this.#check();
  }

  async #check(): Promise<void> {
    const isSilent = Date.now() - this.#heardAt >= CHECK_EVERY_MS;
    const { status, deadline = Number.POSITIVE_INFINITY } = this.#summary ?? {};
    const isIdle = status === 'waiting' && deadline > Date.now() && Date.now() - this.#readAt < IDLE_READ_MS;
    const isHere = this.#summary && this.#options.peers.isHere(this.#options.id);
    const isDue = isSilent && !isIdle && !isHere;
    this.#silentChecks = isDue ? this.#silentChecks + 1 : 0;
    if (isDue || (isSilent && this.#hasSkippedNotice)) await this.#readSoon();
    if (isDue && this.#summary && !this.#isStopped) await this.#options.takeOver(this.#summary);
    if (this.#isStopped) return;
    this.#ask(this.#early.length > 0);
    const pause = Math.min(MAX_CHECK_EVERY_MS, CHECK_EVERY_MS * Math.max(1, this.#silentChecks));
    this.#timer = setTimeout(() => this.#check().catch((thrown: unknown) => this.#close(thrown)), pause);
  }

  #ask(hasGap: boolean): void {
    const isBehind = hasGap || this.#lacksText || this.#heardEpoch !== this.#follower.epoch;
    if (this.#summary?.status !== 'running' || (!isBehind && Date.now() - this.#askedAt < INTEREST_MS / 3)) return;
    this.#askedAt = Date.now();
    this.#lacksText = false;
    this.#options.peers.want(this.#options.id, isBehind);
  }

  /** Queues a read of the store. However many changes come during one read, they cause only one more. */
  #readSoon(): Promise<void> {
    this.#nextRead ??= this.#inTurn(() => {
      this.#nextRead = undefined;
      this.#hasSkippedNotice = false;
      return this.#readOrClose();
    });
    return this.#nextRead;
  }

  #readOrClose(committed?: Committed): Promise<void> {
    return this.#read(committed).catch((thrown: unknown) => this.#close(thrown));
  }

  async #read(committed: Committed | undefined): Promise<void> {
    const follower = this.#follower;
    const { epoch } = follower;
    this.#isReading = true;
    const news = this.#isStopped ? undefined : await follower.read(committed);
    this.#isReading = false;
    if (!news) return this.#close();
    this.#readAt = Date.now();
    this.#show(news.events);
    this.#next = Math.max(follower.nextSeq, follower.epoch === epoch ? this.#next : 0);
    if (follower.hasEnding) return this.#close();
    this.#showEarly();
    this.#ask(false);
    this.#options.listener.caughtUp(this.#summary?.status === 'waiting' && this.#next === follower.nextSeq);
  }

  #hear(batch: Batch): void {
    this.#heardAt = Date.now();
    this.#heardEpoch = batch.epoch;
    if (batch.from === UNNUMBERED) this.#showAhead(batch);
    // A batch that is dropped here isn't lost, since its events come from the store later.
    else if (this.#early.length < MAX_EARLY_BATCHES) this.#early.push(batch);
    // During a read, the follower is ahead of what has been relayed, so the batches wait until it is done.
    if (this.#summary && !this.#isReading) this.#showEarly();
  }

  /** Ignores live events from a process that hasn't stored a step yet, or that has since been replaced. */
  #showEarly(): void {
    const { epoch } = this.#follower;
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

  /**
   * Relays unnumbered deltas. They go only into a stream whose start is stored, so that text which a guard holds back
   * is never shown.
   */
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
      if (event && !this.#isStopped) this.#options.listener.event({ ...placed, event });
    }
  }

  #close(failure?: unknown): void {
    if (this.#isStopped) return;
    this.stop();
    this.#options.listener.close(failure);
  }
}
