// Copies a workflow's steps to the shared store. Whichever client or worker has the next steps adds them, with the
// thread's entries.
import pLimit from 'p-limit';
import { platform } from '#platform';
import type { LoopContext } from '../../../machines/loop/context.js';
import type { Attachment } from '../../define/context.js';
import type { LoopSpec } from '../../define/loop.js';
import { resolveLineage } from '../../states/work/env.js';
import { commitWith, type MakeAdditions } from '../../store/additions.js';
import { claimWhenFree } from '../../store/claims.js';
import type { Recorded } from '../../store/recorder.js';
import { applyStep, isEnded } from '../../store/steps.js';
import { type Lease, outOfTurn, type RunSummary, runKey, type Step, type Store, threadKey } from '../../store/store.js';
import { openUpload } from '../../store/thread/arrival.js';
import { readLine } from '../../store/thread/thread-lines.js';
import { ThreadLink } from '../../store/thread/thread-link.js';
import type { RootRun, Unstored } from './protocol.js';

export interface CopyOptions {
  readonly store: Store;
  readonly root: RootRun;
  readonly loop: LoopSpec;
  /** Cancels another run of the thread, and resolves once it has ended. */
  end(runId: string): Promise<void>;
  /** The attachments of the message that starts the run. */
  readonly attachments?: readonly Attachment[];
  readonly replace?: string;
}

/** The store has no such run, or one that this workflow didn't make. */
export class CopyGoneError extends Error {
  override readonly name = 'StoreError';
}

/** One run's copy in the shared store. After any error its state may be wrong, so create a new one. */
export class StoredCopy {
  readonly turn: ThreadLink | undefined;
  readonly #store: Store;
  readonly #root: RootRun;
  readonly #contexts = new Map<string, LoopContext>();
  readonly #made: MakeAdditions[] = [];
  #summary: RunSummary | undefined;
  #rootStep: Step | undefined;
  #index = 0;
  #passedAt: number | undefined;
  readonly #inTurn = pLimit(1);

  constructor({ store, root, loop, end, attachments = [], replace }: CopyOptions) {
    this.#store = store;
    this.#root = root;
    if (root.thread === undefined) return;
    this.turn = new ThreadLink({
      ...{
        store,
        thread: root.thread,
        runId: root.id,
        attachments,
        replace,
        end,
        claims: store,
        storesNoRefusal: true,
      },
      sink: { add: (make) => this.#made.push(make), commit: () => this.#commitAlone(this.#made.splice(0)) },
      redact: (text, context) => resolveLineage(loop, context).at(-1)?.redact(text) ?? text,
    });
  }

  get hasEnded(): boolean {
    return isEnded(this.#summary?.status ?? 'running');
  }

  /** Stores these steps, skipping any that another activity has already stored. */
  commit({ from, steps }: Unstored): Promise<void> {
    return this.#withRunLease(async (lease) => {
      const stored = this.#summary?.temporal?.steps ?? 0;
      if (from === 0 && this.#summary) throw outOfTurn(this.#root.id, 0);
      if (stored < from) throw new CopyGoneError(`The run "${this.#root.id}" is not in this worker's store.`);
      for (const recorded of steps.slice(stored - from))
        await this.#append(lease, recorded, this.#applyStep(recorded.step), 1);
      const span = this.#contexts.get(this.#root.id)?.background.thread;
      if (span && span.to !== this.turn?.span?.to) await this.turn?.read(span);
    });
  }

  /** Returns the run in the same thread that has to end or wait before this one may work, if there is one. */
  async findRunAhead(): Promise<RunSummary | undefined> {
    const { id, thread, status, temporal: { place } = {} } = this.#summary as RunSummary;
    if (place === undefined || place === this.#passedAt || status !== 'running') return undefined;
    const [first] = await readLine(this.#store, thread as string);
    if (first && first.id !== id) return first;
    this.#passedAt = place;
    this.turn?.parked();
    return undefined;
  }

  /** The attachments that the run took from its thread when it started. */
  get attachments(): Attachment[] {
    const records = this.#contexts.get(this.#root.id)?.background.attachments ?? [];
    return records.map((record) => {
      const { sha256: _sha256, ...named } = record;
      const open = (): ReadableStream<Uint8Array> =>
        (record.ref === undefined ? undefined : platform.reopen(record.ref))?.open() ?? openUpload(record, this.#store);
      return { ...named, open };
    });
  }

  /**
   * Stores a thread's summary before the stage that made it has ended. That takes an extra step, which the workflow
   * doesn't count.
   */
  #commitAlone(made: readonly MakeAdditions[]): Promise<void> {
    return this.#withRunLease((lease) => {
      const step = { ...(this.#rootStep as Step), at: Date.now(), cause: 'flush', delta: [], events: [] };
      return this.#append(lease, { step, summary: this.#summary as RunSummary }, made, 0);
    });
  }

  #withRunLease(work: (lease: Lease) => Promise<void>): Promise<void> {
    return this.#inTurn(() =>
      this.#withLease(runKey(this.#root.id), async (lease) => {
        const stored = await this.#store.read(this.#root.id, { from: this.#index });
        for (const step of stored?.steps ?? []) this.#applyStep(step);
        this.#index += stored?.steps.length ?? 0;
        this.#summary = stored?.summary;
        await work(lease);
      }),
    );
  }

  async #withLease(key: string, work: (lease: Lease) => Promise<void>): Promise<void> {
    const lease = await claimWhenFree(this.#store, key);
    try {
      await work(lease);
    } finally {
      await lease.release();
    }
  }

  /** Applies a step to the contexts that this copy keeps, and returns what the step adds to the thread. */
  #applyStep(step: Step): MakeAdditions[] {
    const { runId, phase } = step;
    const checkpoint = applyStep(this.#contexts.get(runId), step);
    const { context } = checkpoint;
    if (runId === this.#root.id) this.#rootStep = step;
    if (isEnded(phase) && runId !== this.#root.id) this.#contexts.delete(runId);
    else this.#contexts.set(runId, context);
    void this.turn?.checkpoint(checkpoint);
    return this.#made.splice(0);
  }

  async #append(
    lease: Lease,
    { step, summary }: Recorded,
    makers: readonly MakeAdditions[],
    counts: number,
  ): Promise<void> {
    const before = this.#summary;
    const append = async (place: number | undefined): Promise<void> => {
      const temporal = { steps: (before?.temporal?.steps ?? 0) + counts, ...(place !== undefined && { place }) };
      await commitWith(makers, (made) =>
        this.#store.append(this.#index, step, { ...summary, temporal }, { ...made, lease }),
      );
      this.#summary = { ...summary, temporal };
      this.#index++;
    };
    const { thread } = this.#root;
    if (thread === undefined || summary.status !== 'running' || before?.status === 'running')
      return append(before?.temporal?.place);
    // No activity lasts as long as a run, so none can hold the thread's lease for it. Instead the run takes a number in
    // the thread's queue.
    await this.#withLease(threadKey(thread), async () => {
      const last = (await readLine(this.#store, thread)).at(-1);
      await append(Math.max(before?.temporal?.place ?? 0, last?.temporal?.place ?? 0) + 1);
    });
  }
}
