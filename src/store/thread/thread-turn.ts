import type { EntryOf, Span, ThreadEntry } from '../../../machines/thread.js';
import type { Awaitable } from '../../define/context.js';
import type { Checkpoint } from '../steps.js';
import type { Additions } from '../store.js';
import { type Arrival, additionsOf } from './arrival.js';
import { EntryRecorder, type Redact } from './entry-recorder.js';
import { readRecent, type ThreadView, viewOf } from './view.js';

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
  readonly #options: TurnOptions;
  readonly #recorder: EntryRecorder;
  /** Set if the message couldn't join, and then nothing of the run does. */
  #refusal: Error | undefined;
  #opened: Promise<{ span: Span; view: ThreadView }> | undefined;

  constructor(options: TurnOptions) {
    this.#options = options;
    this.#recorder = new EntryRecorder(options.redact, options.standing);
  }

  checkpoint(checkpoint: Checkpoint): void {
    const entries = this.#recorder.checkpoint(checkpoint, Date.now());
    const [first] = entries;
    if (!first) return;
    const { sink, runId, replace, thread, interrupt } = this.#options;
    sink.add(async () => {
      if (this.#refusal) return {};
      if (first.kind !== 'message' || first.id !== runId) return { entries };
      const additions = await additionsOf(first, this.#options);
      if (!additions) this.#refusal = new RangeError(`The thread "${thread}" has no user message "${replace}".`);
      for (const entry of additions?.entries ?? []) if (entry.kind === 'withdrawal') interrupt(entry.runs);
      return additions ?? {};
    });
  }

  /** The thread as it was when the root started, so that children side by side don't see each other. */
  open(): Promise<{ span: Span; view: ThreadView }> {
    this.#opened ??= this.#open();
    return this.#opened;
  }

  /** For the old write at the end of a run, which the run's last commit now does. */
  async record(..._: unknown[]): Promise<void> {}

  async #open(): Promise<{ span: Span; view: ThreadView }> {
    const { store, thread, runId, cancel } = this.#options;
    if (this.#refusal) throw this.#refusal;
    let { span, entries } = await readRecent(store, thread);
    const isOwn = (entry: ThreadEntry): entry is EntryOf<'withdrawal'> =>
      entry.kind === 'withdrawal' && entry.runId === runId;
    const withdrawal = entries.find(isOwn);
    if (withdrawal) {
      await cancel(withdrawal.runs);
      ({ span, entries } = await readRecent(store, thread));
    }
    return { span, view: viewOf(entries, runId) };
  }
}
