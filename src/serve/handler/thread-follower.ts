// Tells one page of every change to a thread, whichever process makes it.
import type { JsonObject } from '../../../machines/json.js';
import type { EntryOf, RunWait, ThreadEntry } from '../../../machines/thread.js';
import type { Placed } from '../../run/shared/cursor.js';
import type { Reopening } from '../../run/shared/shared-runs.js';
import type { FollowedEvent } from '../../run/shared/step-reader.js';
import { findUnended } from '../../store/filter.js';
import type { Store } from '../../store/store.js';
import { LiveParts } from '../../store/thread/live-parts.js';
import { buildThread, isEnding } from '../../store/thread/messages.js';
import type { PartChange } from '../../store/thread/part-changes.js';
import { mergeVars } from '../../store/thread/state.js';
import { Exposure } from '../exposure.js';
import type { ThreadUpdate } from '../protocol.js';
import { emptyView } from '../view.js';
import { ViewBuilder } from '../view-builder.js';
import type { HandlerSettings } from './options.js';
import { exposeThread, isRootResult, readVars } from './served-thread.js';
import { ShownParts } from './shown-parts.js';
import { RunEntries, ThreadTail } from './thread-tail.js';

const SHOWN_KINDS: readonly string[] = ['message', 'turn', 'wait', 'wait.end', 'result'];

export interface ThreadSubscription {
  /** The store's id for the thread. */
  readonly thread: string;
  /** How many of the latest messages to begin with. */
  readonly limit?: number;
  /** The last event id that the page had. If its entry is still stored, the page gets only what has changed since. */
  readonly lastId?: string;
  /** Whether the page wants the runs' own events too. */
  readonly withEvents: boolean;
  send(update: ThreadUpdate, id?: string): void;
  onFailure(thrown: unknown): void;
}

/** A run that hasn't ended, or whose last events are still to come. */
type ReportedRun = {
  readonly id: string;
  readonly entries: ThreadEntry[];
  readonly exposure: Exposure;
  readonly parts: ShownParts;
  readonly builder: ViewBuilder;
  waits: readonly RunWait[];
  hasEnded: boolean;
  /** Resolves once the events that the run had emitted before we began to follow it have been queued for the page. */
  joined?: Promise<void>;
  stop?: () => void;
};

export class ThreadReporter {
  /** Resolves once all that the page needs to show the thread has been sent, or following has failed. */
  readonly ready: Promise<void>;
  readonly #settings: HandlerSettings;
  readonly #reopening: Reopening;
  readonly #following: ThreadSubscription;
  readonly #store: Store;
  readonly #exposure: Exposure;
  readonly #tail: ThreadTail;
  readonly #runs = new Map<string, ReportedRun>();
  #withdrawals: EntryOf<'withdrawal'>[] = [];
  /** The last entry that was read. */
  #last: ThreadEntry | undefined;
  #vars: JsonObject | undefined;
  #title: string | undefined;
  #sentState = '';
  #isStopped = false;

  constructor(settings: HandlerSettings, reopening: Reopening, following: ThreadSubscription) {
    this.#settings = settings;
    this.#reopening = reopening;
    this.#following = following;
    this.#store = settings.runs.store;
    this.#exposure = new Exposure(settings.expose);
    let settle = (): void => {};
    this.ready = new Promise((resolve) => {
      settle = resolve;
    });
    const fail = (thrown: unknown): void => {
      following.onFailure(thrown);
      settle();
    };
    this.#tail = new ThreadTail(this.#store, following.thread, () => this.#read(), fail);
    this.#tail.enqueue(async () => {
      await this.#begin(following.lastId);
      void Promise.all([...this.#runs.values()].map(({ joined }) => joined)).then(() => this.#tail.enqueue(settle));
    });
  }

  /** The ids of the runs that work or queue. */
  get atWork(): string[] {
    return this.#unended.filter(({ waits }) => waits.length === 0).map(({ id }) => id);
  }

  stop(): void {
    this.#isStopped = true;
    this.#tail.stop();
    for (const run of this.#runs.values()) run.stop?.();
  }

  get #unended(): ReportedRun[] {
    const positionOf = ({ entries }: ReportedRun): number => entries[0]?.position ?? 0;
    return [...this.#runs.values()].filter(({ hasEnded }) => !hasEnded).sort((a, b) => positionOf(a) - positionOf(b));
  }

  /**
   * Sends the thread, or only what has changed since `lastId`. The messages that it reads may be newer than `#last`.
   * That does no harm, since a later update replaces a run's messages whole.
   */
  async #begin(lastId?: string): Promise<void> {
    const { thread, limit, send } = this.#following;
    for (const run of this.#runs.values()) this.#forget(run);
    const from = Number(/^\d{1,9}(?=\.)/.exec(lastId ?? '')?.[0] ?? -1);
    const [known] = from < 0 ? [] : await this.#store.readThread(thread, { from, limit: 1 });
    const isResumed = known !== undefined && formatEntryId(known) === lastId;
    [this.#last] = isResumed ? [known] : await this.#store.readThread(thread, { latestFirst: true, limit: 1 });
    const withdrawals = await this.#store.readThread(thread, { kind: 'withdrawal', to: this.#next });
    this.#withdrawals = withdrawals as EntryOf<'withdrawal'>[];
    const unended = await findUnended(this.#store, thread);
    if (!isResumed) {
      const page = await this.#settings.threads.read(thread, { limit });
      const { messages = [], hasEarlier } = page ? exposeThread(this.#exposure, page) : {};
      send({ type: 'thread', messages, hasEarlier });
    }
    this.#vars = await readVars(this.#settings, thread);
    await this.#readTitle();
    this.#sentState = '';
    await this.#read(unended.map(({ id }) => id));
  }

  get #next(): number {
    return (this.#last?.position ?? -1) + 1;
  }

  /**
   * Reads the new entries and sends what they change. The runs in `unended` are followed even if they have no new
   * entry.
   */
  async #read(unended: readonly string[] = []): Promise<void> {
    const { thread } = this.#following;
    const [last, from] = [this.#last, this.#next];
    const entries = await this.#store.readThread(thread, { from: last?.position });
    // The last entry is read again, since a thread that was erased may have begun anew at the same positions.
    const again = last && entries.shift();
    if (last && !(again && formatEntryId(again) === formatEntryId(last) && again.runId === last.runId))
      return this.#begin();

    const withdrawals = entries.filter((entry) => entry.kind === 'withdrawal');
    for (const { from: position } of withdrawals) {
      // An edit of a steer withdraws only some of its run's messages, so the whole thread is sent again.
      const [edited] = await this.#store.readThread(thread, { from: position, limit: 1 });
      if (edited?.kind !== 'message' || edited.id !== edited.runId) return this.#begin();
    }
    this.#withdrawals.push(...withdrawals);
    const added = new Map<string, ThreadEntry[]>(unended.map((id) => [id, []]));
    for (const entry of entries) {
      if (!SHOWN_KINDS.includes(entry.kind)) continue;
      // A new run is moved to the end, so that the page gets new messages in their order.
      if (isFirstOfRun(entry)) added.delete(entry.runId);
      if (!added.has(entry.runId)) added.set(entry.runId, []);
      added.get(entry.runId)?.push(entry);
    }
    const withdrawn = new Set(this.#withdrawals.flatMap(({ runs }) => runs));
    for (const [id, own] of added) {
      if (withdrawn.has(id)) added.delete(id);
      else if (!this.#runs.has(id) && !own.some(isFirstOfRun))
        own.unshift(...(await new RunEntries(this.#store, thread, id).read(from)));
    }
    if (withdrawals.length > 0 || entries.some(isRootResult)) this.#vars = await readVars(this.#settings, thread);
    const isRetitled = entries.some(({ kind }) => kind === 'title' || (kind === 'message' && !this.#title));
    if (isRetitled || withdrawals.length > 0) await this.#readTitle();
    if (this.#isStopped) return;

    // From here on nothing is awaited, so the page gets one commit's changes together.
    for (const runId of withdrawals.flatMap(({ runs }) => runs)) {
      this.#forget(this.#runs.get(runId));
      this.#following.send({ type: 'run', runId, messages: [] });
    }
    for (const [id, own] of added) this.#update(id, own, from);
    this.#last = entries.at(-1) ?? last;
    this.#sendState();
  }

  #update(id: string, added: readonly ThreadEntry[], from: number): void {
    const known = this.#runs.get(id);
    if (added.length === 0 || known?.hasEnded) return;
    const run = known ?? this.#add(id);
    run.entries.push(...added);
    run.hasEnded = added.some(isEnding);
    const { messages, waits } = exposeThread(this.#exposure, buildThread(id, run.entries));
    run.waits = waits;
    this.#following.send({
      type: 'run',
      runId: id,
      messages: messages.map((one) => (one.role === 'user' || run.hasEnded ? one : { ...one, parts: [] })),
      ...(added.some((entry) => isFirstOfRun(entry) && entry.position >= from) && { isNew: true }),
      ...(!run.hasEnded && { parts: known ? 'kept' : 'anew' }),
    });
    if (!run.hasEnded) for (const entry of added) this.#sendParts(run, run.parts.add(entry));
    if (run.hasEnded && !(this.#following.withEvents && (!known || known.stop))) this.#forget(run);
    else if (!known) this.#follow(run);
  }

  #add(id: string): ReportedRun {
    const exposure = new Exposure(this.#settings.expose);
    const [parts, builder] = [new ShownParts(exposure), new ViewBuilder(emptyView)];
    const run: ReportedRun = { id, entries: [], exposure, parts, builder, waits: [], hasEnded: false };
    this.#runs.set(id, run);
    return run;
  }

  #follow(run: ReportedRun): void {
    const tail = this.#tail;
    run.joined = new Promise((resolve) => {
      const stop = this.#settings.runs.follow(
        run.id,
        {
          event: (placed) => {
            if (LiveParts.needsEntries(placed.event) && !run.hasEnded) tail.enqueue(() => this.#read());
            tail.enqueue(() => this.#hear(run, placed));
          },
          caughtUp: () => resolve(),
          close: (failure) => {
            if (failure !== undefined) this.#settings.onError(failure);
            resolve();
            tail.enqueue(() => {
              run.stop = undefined;
              // If the run stopped without an ending, as when it was removed, the thread is read again.
              if (run.hasEnded) this.#forget(run);
              else if (failure !== undefined) throw failure;
              else if (this.#runs.get(run.id) === run) return this.#readEnding(run);
            });
          },
        },
        this.#reopening,
      );
      run.stop = () => {
        stop();
        resolve();
      };
    });
  }

  async #readEnding(run: ReportedRun): Promise<void> {
    await this.#read();
    if (this.#runs.get(run.id) === run) await this.#begin();
  }

  #forget(run: ReportedRun | undefined): void {
    run?.stop?.();
    if (run && this.#runs.get(run.id) === run) this.#runs.delete(run.id);
  }

  #hear(run: ReportedRun, placed: Placed<FollowedEvent>): void {
    if (this.#runs.get(run.id) !== run) return;
    if (!run.hasEnded) this.#sendParts(run, run.parts.hear(placed.event));
    for (const exposed of run.exposure.pass(placed)) {
      if (this.#following.withEvents) this.#following.send({ type: 'event', runId: run.id, ...exposed });
      if ('nodeId' in exposed.event) continue;
      run.builder.apply(exposed.event);
      this.#sendState();
    }
  }

  #sendParts({ id: runId }: ReportedRun, changes: readonly PartChange[]): void {
    for (const change of changes) this.#following.send({ ...change, runId });
  }

  #sendState(): void {
    const unended = this.#unended;
    const atWork = unended.filter(({ waits }) => waits.length === 0);
    const state: ThreadUpdate = {
      type: 'state',
      unended: unended.map(({ id }) => id),
      waits: unended.flatMap(({ waits }) => waits),
      vars: this.#computeVars(atWork),
      statusText: (atWork[0] ?? unended[0])?.builder.view.statusText,
      title: this.#title,
    };
    const id = this.#last ? formatEntryId(this.#last) : 'none';
    const sent = id + JSON.stringify(state);
    if (sent !== this.#sentState) this.#following.send(state, id);
    this.#sentState = sent;
  }

  #computeVars(atWork: readonly ReportedRun[]): JsonObject | undefined {
    const run = atWork.findLast(({ builder: { view } }) => view.vars && view.iteration > 0);
    const own = run?.builder.view.vars;
    if (!this.#vars || !own) return this.#vars;
    const waited = run.entries.findLast(isRootResult);
    if (!waited) return own;
    // A run that has waited lacks other runs' changes to the vars, so its own changes are merged into theirs.
    const before = this.#exposure.exposeVars(waited.result.vars);
    return mergeVars({ ...before, ...this.#vars }, before, own);
  }

  async #readTitle(): Promise<void> {
    // A stored id is a whole JSON array, so as a prefix it matches only this thread.
    const [listed] = await this.#settings.threads.list({ prefix: this.#following.thread, limit: 1 });
    this.#title = listed?.title;
  }
}

function formatEntryId({ position, at }: ThreadEntry): string {
  return `${position}.${at}`;
}

function isFirstOfRun(entry: ThreadEntry): boolean {
  return entry.kind === 'message' && entry.id === entry.runId;
}
