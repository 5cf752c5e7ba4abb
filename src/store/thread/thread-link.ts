import type { EntryBody, NewEntry, Span } from '../../../machines/thread.js';
import type { Awaitable } from '../../define/context.js';
import { type Deed, findDeedsInEntries } from '../../model/prompt/earlier/episodes.js';
import { omitRefused } from '../../model/prompt/earlier/refused.js';
import type { MakeAdditions } from '../additions.js';
import { type Claims, claimWhenFree } from '../claims.js';
import type { Checkpoint } from '../steps.js';
import { type Arrival, buildArrival } from './arrival.js';
import { EntryRecorder, type Redact } from './entry-recorder.js';
import { listTakenSecrets } from './taken-from-run.js';
import { ThreadSecrets } from './thread-secrets.js';
import { buildThreadView, type RunThreadView, readRecent, type ThreadStore } from './view.js';
import { EditError, isRunWithdrawn } from './withdrawal.js';

/** Where a run's entries go: into the commit of its next step, or, with no store, straight to the thread. */
export interface EntrySink {
  add(make: MakeAdditions): void;
  commit(): Promise<void>;
}

export interface TurnOptions extends Arrival {
  readonly runId: string;
  readonly sink: EntrySink;
  readonly redact: Redact;
  /** For a run that is resumed, the checkpoints where its tree stopped. */
  readonly standing?: readonly Checkpoint[];
  readonly claims: Claims;
  /** If set, an edit that is refused fails the run's first commit, so that nothing of it is stored. */
  readonly storesNoRefusal?: boolean;
  /** Cancels the run, wherever it is, and resolves once it has ended. */
  end(runId: string): Promise<void>;
}

/** Connects a tree of runs to its thread. It adds entries for what they do, and gives them the earlier conversation. */
export class ThreadLink {
  readonly store: ThreadStore;
  readonly thread: string;
  readonly runId: string;
  /** The thread as it was when the root started, so that children side by side don't see each other. */
  view: RunThreadView = buildThreadView([]);
  span: Span | undefined;
  readonly secrets: ThreadSecrets;
  readonly #options: TurnOptions;
  readonly #recorder: EntryRecorder;
  /** Set if the run's edit was refused. None of the run's entries then goes into the thread. */
  #refusal: EditError | undefined;
  readonly #taken = new Set<string>();
  #ending: Promise<unknown> | undefined;
  #restored: Promise<void> | undefined;
  /**
   * Caches the calls of other runs since this one read the thread. It is cleared whenever the tree lets go of the
   * thread.
   */
  #meanwhile: readonly Deed[] | undefined;

  constructor(options: TurnOptions) {
    this.store = options.store;
    this.thread = options.thread;
    this.runId = options.runId;
    this.secrets = new ThreadSecrets(options.store, options.thread);
    this.#options = options;
    this.#recorder = new EntryRecorder(options.redact, options.standing);
    this.#meanwhile = options.standing ? undefined : [];
  }

  /**
   * Adds a step's entries to its commit. For a resumed run, it returns a promise that holds the run until its view has
   * been read again.
   */
  checkpoint(checkpoint: Checkpoint): Promise<void> | undefined {
    const entries = this.#recorder.checkpoint(checkpoint, Date.now());
    const { sink, standing: [root] = [] } = this.#options;
    const taken = listTakenSecrets(checkpoint.context).filter((secret) => !this.#taken.has(secret));
    for (const secret of taken) this.#taken.add(secret);
    if (entries.length + taken.length > 0) sink.add(() => this.#buildMaskedAdditions(entries, taken));
    if (root && root.phase !== 'start') this.#restored ??= this.read(root.context.background.thread);
    return this.#restored;
  }

  parked(): void {
    this.#meanwhile = undefined;
  }

  /** What other runs have done since this one read the thread. Call it while the tree has the thread. */
  async readMeanwhile(): Promise<readonly Deed[]> {
    const { store, thread, runId } = this.#options;
    if (!this.#meanwhile && this.span) {
      const since = omitRefused(await store.readThread(thread, { from: this.span.to }));
      this.#meanwhile = findDeedsInEntries(since.filter((entry) => entry.runId !== runId));
    }
    return this.#meanwhile ?? [];
  }

  /**
   * Reads the thread and, for an edit, waits until the withdrawn runs have ended. Call it once the root has the thread.
   */
  async open(): Promise<void> {
    if (this.#refusal) throw this.#refusal;
    await this.read();
    const withdrawal = this.view.entries.find((entry) => entry.kind === 'withdrawal' && entry.runId === this.runId);
    if (withdrawal?.kind !== 'withdrawal') return;
    await this.#endWithdrawn(withdrawal.runs);
    await this.read();
  }

  isWithdrawn(): Promise<boolean> {
    return isRunWithdrawn(this.store, { id: this.runId, thread: this.thread, earlier: this.span });
  }

  /** Commits a summary at once, so that it is in the range of entries that this run is given. */
  async keep(summary: EntryBody): Promise<void> {
    const { sink, runId } = this.#options;
    sink.add(() => ({ entries: [{ ...summary, runId, at: Date.now() }] }));
    await sink.commit();
    await this.read();
  }

  /** Stores the secrets that this tree has found in earlier entries. Each is erased with the runs whose entries have it. */
  async keepFoundSecrets(found: readonly string[]): Promise<void> {
    const entries = await this.secrets.fileUnderTheirRuns(found);
    if (entries.length === 0) return;
    this.#options.sink.add(() => ({ entries }));
    await this.#options.sink.commit();
    await this.secrets.read();
  }

  /** Loads the view from this range of the thread. By default, that is everything since the latest summary. */
  async read(given?: Span): Promise<void> {
    const { store, thread, runId } = this.#options;
    const { span, entries } = given
      ? { span: given, entries: await store.readThread(thread, given) }
      : await readRecent(store, thread);
    await this.secrets.read();
    this.span = span;
    this.view = buildThreadView(entries, runId);
  }

  async #buildMaskedAdditions(
    entries: readonly NewEntry[],
    taken: readonly string[],
  ): Promise<Awaited<ReturnType<MakeAdditions>>> {
    // The user may repeat a secret of a message that has come since the last read.
    if (!this.secrets.hasRead || entries.some(({ kind }) => kind === 'message')) await this.secrets.read();
    const additions = await this.#buildAdditions(entries);
    return this.#refusal
      ? additions
      : { ...additions, entries: this.secrets.mask(additions.entries ?? [], taken, this.runId) };
  }

  async #buildAdditions(entries: readonly NewEntry[]): Promise<Awaited<ReturnType<MakeAdditions>>> {
    const { runId, replace, thread, claims, storesNoRefusal } = this.#options;
    const [first] = entries;
    if (this.#refusal) return {};
    if (first?.kind !== 'message' || first.id !== runId) return { entries };
    if (replace === undefined) return buildArrival(first, this.#options);

    // A thread's edits go one at a time, from finding the message to the commit, so that only one can withdraw it.
    const lease = await claimWhenFree(claims, `edit:${thread}`);
    try {
      const additions = await buildArrival(first, this.#options);
      const withdrawn = additions.entries?.flatMap((entry) => (entry.kind === 'withdrawal' ? entry.runs : [])) ?? [];
      const settled = (isStored: boolean): Awaitable<void> => {
        if (isStored) this.#endWithdrawn(withdrawn).catch(() => {});
        return lease.release();
      };
      return { ...additions, settled };
    } catch (thrown) {
      await lease.release();
      if (storesNoRefusal || !(thrown instanceof EditError)) throw thrown;
      this.#refusal = thrown;
      return {};
    }
  }

  /**
   * Cancels the runs that an edit withdrew. This begins when the edit is committed, and the edit's own run waits for it
   * before it starts.
   */
  #endWithdrawn(runIds: readonly string[]): Promise<unknown> {
    this.#ending ??= Promise.all(runIds.map((id) => this.#options.end(id)));
    return this.#ending;
  }
}
