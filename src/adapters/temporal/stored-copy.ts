// A workflow's run in the shared store. Whoever has its next steps adds them, and its thread's entries with them.
import type { AttachmentRecord, LoopContext } from '../../../machines/loop/context.js';
import { sleep } from '../../define/abort.js';
import type { Attachment, Awaitable } from '../../define/context.js';
import type { LoopSpec } from '../../define/loop.js';
import { reopen } from '../../states/thread/enter.js';
import { lineageOf } from '../../states/work/env.js';
import type { Recorded } from '../../store/recorder.js';
import { checkpointAfter, isEnded } from '../../store/steps.js';
import {
  type Additions,
  type Lease,
  outOfTurn,
  type RunSummary,
  runKey,
  type Step,
  type Store,
  threadKey,
} from '../../store/store.js';
import { ThreadTurn } from '../../store/thread/thread-turn.js';
import type { RootRun, Unstored } from './protocol.js';

const CLAIM_EVERY_MS = 10;

type Make = () => Awaitable<Additions>;

export interface CopyOptions {
  readonly store: Store;
  readonly root: RootRun;
  readonly loop: LoopSpec;
  /** Sees to it that these runs have ended. */
  cancel(runIds: readonly string[]): Promise<void>;
  /** For the message that starts the run. */
  readonly attachments?: readonly Attachment[];
  readonly replace?: string;
}

/** The store has no such run, or one that this workflow didn't make. */
export class CopyGoneError extends Error {
  override readonly name = 'StoreError';
}

/** Make a new one after any error. */
export class StoredCopy {
  readonly turn: ThreadTurn | undefined;
  readonly #store: Store;
  readonly #root: RootRun;
  readonly #contexts = new Map<string, LoopContext>();
  readonly #made: Make[] = [];
  #summary: RunSummary | undefined;
  #rootStep: Step | undefined;
  #index = 0;
  #passedAt: number | undefined;
  #queue: Promise<unknown> = Promise.resolve();

  constructor({ store, root, loop, cancel, attachments = [], replace }: CopyOptions) {
    this.#store = store;
    this.#root = root;
    if (root.thread === undefined) return;
    this.turn = new ThreadTurn({
      ...{ store, thread: root.thread, runId: root.id, attachments, replace, cancel },
      sink: { add: (make) => this.#made.push(make), commit: () => this.#commitAlone(this.#made.splice(0)) },
      redact: (text, context) => lineageOf(loop, context).at(-1)?.redact(text) ?? text,
      interrupt: (runIds) => void cancel(runIds).catch(() => {}),
    });
  }

  get hasEnded(): boolean {
    return isEnded(this.#summary?.status ?? 'running');
  }

  /** Those that another activity has stored are skipped. */
  commit({ from, steps }: Unstored): Promise<void> {
    return this.#owning(async (lease) => {
      const stored = this.#summary?.temporal?.steps ?? 0;
      if (from === 0 && this.#summary) throw outOfTurn(this.#root.id, 0);
      if (stored < from) throw new CopyGoneError(`The run "${this.#root.id}" is not in this worker's store.`);
      for (const recorded of steps.slice(stored - from))
        await this.#append(lease, recorded, this.#follow(recorded.step), 1);
      const span = this.#contexts.get(this.#root.id)?.background.thread;
      if (span && span.to !== this.turn?.span?.to) await this.turn?.read(span);
    });
  }

  /** The run of its thread that has to end, or to wait, before this one works. */
  async ahead(): Promise<RunSummary | undefined> {
    const { id, thread, status, temporal: { place } = {} } = this.#summary as RunSummary;
    if (place === undefined || place === this.#passedAt || status !== 'running') return undefined;
    const running = await this.#store.list({ thread, status: 'running' });
    const ahead = running.findLast((run) => run.id !== id && (run.temporal?.place ?? -1) < place);
    if (ahead) return ahead;
    this.#passedAt = place;
    this.turn?.parked();
    return undefined;
  }

  /** Those that the run took from its thread when it started. */
  get attachments(): Attachment[] {
    const records = this.#contexts.get(this.#root.id)?.background.attachments ?? [];
    return records.map(({ sha256, ...named }) => ({ ...named, open: () => this.#open({ sha256, ...named }) }));
  }

  #open(record: AttachmentRecord): ReadableStream<Uint8Array> {
    const { readable, writable } = new TransformStream<Uint8Array, Uint8Array>();
    reopen(record, this.#store)
      .then((file) => file?.open() ?? Promise.reject(new Error(`The attachment "${record.name}" is no longer stored.`)))
      .then(
        (stream) => stream.pipeTo(writable),
        (thrown: unknown) => writable.abort(thrown),
      )
      .catch(() => {});
    return readable;
  }

  /** A thread's summary has to be stored before the stage that made it ends, so it takes a step that the workflow doesn't count. */
  #commitAlone(made: readonly Make[]): Promise<void> {
    return this.#owning((lease) => {
      const step = { ...(this.#rootStep as Step), at: Date.now(), cause: 'flush', delta: [], events: [] };
      return this.#append(lease, { step, summary: this.#summary as RunSummary }, made, 0);
    });
  }

  #owning(work: (lease: Lease) => Promise<void>): Promise<void> {
    const done = this.#queue.then(() =>
      this.#claiming(runKey(this.#root.id), async (lease) => {
        const stored = await this.#store.read(this.#root.id, { from: this.#index });
        for (const step of stored?.steps ?? []) this.#follow(step);
        this.#index += stored?.steps.length ?? 0;
        this.#summary = stored?.summary;
        await work(lease);
      }),
    );
    this.#queue = done;
    return done;
  }

  async #claiming(key: string, work: (lease: Lease) => Promise<void>): Promise<void> {
    let lease = await this.#store.claim(key);
    for (; !lease; lease = await this.#store.claim(key)) await sleep(CLAIM_EVERY_MS);
    try {
      await work(lease);
    } finally {
      await lease.release();
    }
  }

  /** Gives what the step adds to the thread. */
  #follow(step: Step): Make[] {
    const { runId, phase } = step;
    const checkpoint = checkpointAfter(this.#contexts.get(runId), step);
    const { context } = checkpoint;
    if (runId === this.#root.id) this.#rootStep = step;
    if (isEnded(phase) && runId !== this.#root.id) this.#contexts.delete(runId);
    else this.#contexts.set(runId, context);
    void this.turn?.checkpoint(checkpoint);
    return this.#made.splice(0);
  }

  async #append(lease: Lease, { step, summary }: Recorded, makers: readonly Make[], counts: number): Promise<void> {
    const made: Additions[] = [];
    for (const make of makers) made.push(await make());
    if (this.turn?.refusal) throw this.turn.refusal;
    const before = this.#summary;
    const append = async (place: number | undefined): Promise<void> => {
      const temporal = { steps: (before?.temporal?.steps ?? 0) + counts, ...(place !== undefined && { place }) };
      const entries = made.flatMap(({ entries = [] }) => entries);
      const blobs = made.flatMap(({ blobs = [] }) => blobs);
      await this.#store.append(this.#index, step, { ...summary, temporal }, { lease, entries, blobs });
      this.#summary = { ...summary, temporal };
      this.#index++;
    };
    const { thread } = this.#root;
    if (thread === undefined || summary.status !== 'running' || before?.status === 'running')
      return append(before?.temporal?.place);
    // No activity lasts as long as a run, so none can hold the thread. A run takes a place behind those at work instead.
    await this.#claiming(threadKey(thread), async () => {
      const running = await this.#store.list({ thread, status: 'running' });
      await append(Math.max(before?.temporal?.place ?? 0, ...running.map((run) => run.temporal?.place ?? 0)) + 1);
    });
  }
}
