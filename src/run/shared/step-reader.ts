// The one way to follow a stored run: each read gives the steps that are new, and their events as the run emitted them.
import type { JsonObject } from '../../../machines/json.js';
import { buildRunResult, type LoopContext } from '../../../machines/loop/context.js';
import { ANSWER_NODE, type EventBody, type RunEvent } from '../../define/events.js';
import { isUnowned } from '../../store/claims.js';
import { patch } from '../../store/delta.js';
import { isEnded } from '../../store/steps.js';
import type { RunSummary, Step, Store } from '../../store/store.js';
import type { Committed, JournalPosition } from '../journal.js';
import { type Placed, Placer } from './cursor.js';

/** An event as a follower gets it. The root's `run.start` also has the vars that the run started, or went on, with. */
export type FollowedEvent = RunEvent & { readonly vars?: JsonObject };

export type News = { readonly steps: readonly Step[]; readonly events: readonly Placed<FollowedEvent>[] };

export class StepReader {
  /** The run's summary as of the last read. */
  summary: RunSummary | undefined;
  /** The next event's `seq`. */
  nextSeq = 0;
  /** Whether the events so far include the root's `run.end`. */
  hasEnding = false;
  readonly #store: Store;
  readonly #id: string;
  readonly #from: JournalPosition | undefined;
  readonly #placer = new Placer();
  #root: LoopContext | undefined;
  /** The next step's index. */
  #index: number;

  /** Follows the run from its start or, with `from`, from where this process left it. */
  constructor(store: Store, id: string, from?: JournalPosition) {
    this.#store = store;
    this.#id = id;
    this.#from = from;
    this.#index = from?.index ?? 0;
  }

  get root(): LoopContext | undefined {
    return this.#root;
  }

  get epoch(): number {
    return this.#placer.epoch;
  }

  /** Reads only the summary, and leaves the steps for a later `read`. Returns false if the run has been removed. */
  async readSummary(): Promise<boolean> {
    return this.#accept(await this.#store.readSummary(this.#id));
  }

  /**
   * Reads the new steps and their events. Returns undefined if the run has been removed. Don't call it while an earlier
   * call is pending. If `committed` has the next steps, the store isn't asked for them.
   */
  async read(committed?: Committed): Promise<News | undefined> {
    const isSameRun = committed && committed.summary.startedAt === this.summary?.startedAt;
    if (isSameRun && committed.first + committed.steps.length <= this.#index) return { steps: [], events: [] };
    const news = await this.#readSteps(committed?.first === this.#index ? committed : undefined);
    const { status = 'running' } = this.summary ?? {};
    if (!news || this.hasEnding || !isEnded(status) || !(await isUnowned(this.#store, this.#id))) return news;
    // The owner stores the last events just after the ending. If it died before that, they are made up here.
    const last = await this.#readSteps();
    if (!last) return undefined;
    const madeUp = this.hasEnding || !this.#root ? [] : this.#makeEnding((this.summary as RunSummary).updatedAt);
    return { steps: [...news.steps, ...last.steps], events: [...news.events, ...last.events, ...madeUp] };
  }

  async #readSteps(committed?: Committed): Promise<News | undefined> {
    const stored = committed ?? (await this.#store.read(this.#id, { from: this.#index }));
    if (!stored || !this.#accept(stored.summary)) return undefined;
    const { steps } = stored;
    const { base = 0, index = 0 } = this.#from ?? {};
    if (!this.#root && (steps.length > 0 || isEnded(stored.summary.status)) && base < index) {
      // The new steps are changes to the context as it was when this process left it.
      const earlier = await this.#store.read(this.#id, { from: base });
      for (const step of earlier?.steps.slice(0, index - base) ?? []) this.#readEvents(step);
    }
    this.#index += steps.length;
    return { steps, events: steps.flatMap((step) => this.#readEvents(step)) };
  }

  /** Keeps a summary if it is still this run's. A later run may have been given the id of one that was removed. */
  #accept(summary: RunSummary | undefined): boolean {
    const { startedAt = summary?.startedAt } = this.#from ?? this.summary ?? {};
    if (!summary || summary.startedAt !== startedAt) return false;
    this.summary = summary;
    return true;
  }

  #readEvents({ runId, delta, events }: Step): Placed<FollowedEvent>[] {
    const before = this.#root?.vars;
    if (runId === this.#id) this.#root = patch(this.#root, delta) as LoopContext;
    const vars = this.#root?.vars ?? {};
    return events.map((event) => {
      this.nextSeq = event.seq + 1;
      if (event.depth > 0) return this.#placer.place(event);
      this.hasEnding ||= event.type === 'run.end';
      if (event.type === 'run.start') return this.#placer.place({ ...event, vars: before ?? vars });
      if (event.type !== 'op') return this.#placer.place(event);
      // A stored `op` event lacks its `vars`, so they are rebuilt from the step's delta.
      const changed = Object.entries(vars).filter(([name, value]) => value !== before?.[name]);
      return this.#placer.place(changed.length > 0 ? { ...event, vars: Object.fromEntries(changed) } : event);
    });
  }

  /**
   * Makes the last events of a run whose owner stored its ending and then died. Every process makes the same events.
   */
  #makeEnding(at: number): Placed<FollowedEvent>[] {
    this.hasEnding = true;
    const root = this.#root as LoopContext;
    const result = buildRunResult(root);
    const stream = { streamId: 'ending', nodeId: ANSWER_NODE };
    const answer: EventBody[] = [
      { type: 'stream.start', ...stream, contentType: 'text/markdown' },
      { type: 'stream.delta', ...stream, text: result.answer ?? '' },
      { type: 'stream.end', ...stream },
    ];
    const bodies: (EventBody & { vars?: JsonObject })[] = [
      { type: 'run.start', input: root.run.redactedInput ?? root.run.input, resumed: true, vars: root.vars },
      { type: 'state', state: result.status, cause: 'run.restored' },
      ...(result.answer ? answer : []),
      { type: 'result', ...result },
      { type: 'run.end', status: result.status, reason: result.reason },
    ];
    const envelope = { at, runId: this.#id, loop: root.run.loop, iteration: root.iteration, depth: 0 };
    return bodies.map((body) => this.#placer.place({ ...body, ...envelope, seq: this.nextSeq++ }));
  }
}
