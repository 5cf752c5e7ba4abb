import type { EntryBody, NewEntry, Span } from '../../../machines/thread.js';
import type { Awaitable } from '../../define/context.js';
import { type Deed, deedsIn } from '../../model/prompt/earlier/episodes.js';
import type { Checkpoint } from '../steps.js';
import type { Additions } from '../store.js';
import { type Arrival, additionsOf } from './arrival.js';
import { EntryRecorder, type Redact } from './entry-recorder.js';
import { readRecent, type ThreadStore, type ThreadView, viewOf } from './view.js';

/** Where a run's entries go: into the commit of its next step, or, with no store, straight to the thread. */
export interface EntrySink {
  add(make: () => Awaitable<Additions>): void;
  commit(): Promise<void>;
}

export interface TurnOptions extends Arrival {
  readonly runId: string;
  readonly sink: EntrySink;
  readonly redact: Redact;
  /** Where a run that goes on was left. */
  readonly standing?: readonly Checkpoint[];
  /** Cancels those of these runs that are at work in this process. */
  interrupt(runIds: readonly string[]): void;
  /** Sees to it that these runs have ended. */
  cancel(runIds: readonly string[]): Promise<void>;
}

/** A tree of runs in its thread: it adds what they do, and gives them what came before. */
export class ThreadTurn {
  readonly store: ThreadStore;
  /** The thread as it was when the root started, so that children side by side don't see each other. */
  view: ThreadView = viewOf([]);
  span: Span | undefined;
  readonly #options: TurnOptions;
  readonly #recorder: EntryRecorder;
  /** Set if the message couldn't join, and then nothing of the run does. */
  refusal: Error | undefined;
  #restored: Promise<void> | undefined;
  /** Nothing when the tree has let go of the thread since it last looked. */
  #meanwhile: readonly Deed[] | undefined;

  constructor(options: TurnOptions) {
    this.store = options.store;
    this.#options = options;
    this.#recorder = new EntryRecorder(options.redact, options.standing);
    this.#meanwhile = options.standing ? undefined : [];
  }

  /** A run that goes on is held until its view is back. */
  checkpoint(checkpoint: Checkpoint): Promise<void> | undefined {
    const entries = this.#recorder.checkpoint(checkpoint, Date.now());
    const { sink, standing: [root] = [] } = this.#options;
    if (entries.length > 0) sink.add(() => this.#additionsOf(entries));
    if (root && root.phase !== 'start') this.#restored ??= this.read(root.context.background.thread);
    return this.#restored;
  }

  parked(): void {
    this.#meanwhile = undefined;
  }

  /** What other runs have done since this one read the thread. Call it while the tree has the thread. */
  async meanwhile(): Promise<readonly Deed[]> {
    const { store, thread, runId } = this.#options;
    if (!this.#meanwhile && this.span) {
      const turns = await store.readThread(thread, { from: this.span.to, kind: 'turn' });
      this.#meanwhile = deedsIn(turns.filter((entry) => entry.runId !== runId));
    }
    return this.#meanwhile ?? [];
  }

  /** Call it once the root has the thread. */
  async open(): Promise<void> {
    const { runId, cancel } = this.#options;
    if (this.refusal) throw this.refusal;
    await this.read();
    const withdrawal = this.view.entries.find((entry) => entry.kind === 'withdrawal' && entry.runId === runId);
    if (withdrawal?.kind !== 'withdrawal') return;
    await cancel(withdrawal.runs);
    await this.read();
  }

  /** Commits a summary at once, so that it is part of the span. */
  async keep(summary: EntryBody): Promise<void> {
    const { sink, runId } = this.#options;
    sink.add(() => ({ entries: [{ ...summary, runId, at: Date.now() }] }));
    await sink.commit();
    await this.read();
  }

  /** Makes this part of the thread the view, or else its end. */
  async read(given?: Span): Promise<void> {
    const { store, thread, runId } = this.#options;
    const { span, entries } = given
      ? { span: given, entries: await store.readThread(thread, given) }
      : await readRecent(store, thread);
    this.span = span;
    this.view = viewOf(entries, runId);
  }

  async #additionsOf(entries: readonly NewEntry[]): Promise<Additions> {
    const { runId, replace, thread, interrupt } = this.#options;
    const [first] = entries;
    if (this.refusal) return {};
    if (first?.kind !== 'message' || first.id !== runId) return { entries };
    const additions = await additionsOf(first, this.#options);
    if (!additions) this.refusal = new RangeError(`The thread "${thread}" has no user message "${replace}".`);
    for (const entry of additions?.entries ?? []) if (entry.kind === 'withdrawal') interrupt(entry.runs);
    return additions ?? {};
  }
}
