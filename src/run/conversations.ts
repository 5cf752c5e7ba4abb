// A runtime's conversations: the watchers that put a run in its thread, and `runtime.threads`.
import type { AnyLoop } from '../define/context.js';
import { loopSpecOf } from '../define/loop.js';
import { lineageOf } from '../states/work/env.js';
import { memoryStore } from '../store/memory-store.js';
import { type Checkpoint, isEnded, standingOf } from '../store/steps.js';
import { claimRun, type Page, readLatest, type Store, type StoredRun, type ThreadSummary } from '../store/store.js';
import { firstMessageOf } from '../store/thread/arrival.js';
import { EntryRecorder } from '../store/thread/entry-recorder.js';
import { MemoryThreads } from '../store/thread/memory-threads.js';
import { type Thread, threadOf } from '../store/thread/messages.js';
import { ThreadLock } from '../store/thread/thread-lock.js';
import { type EntrySink, ThreadTurn } from '../store/thread/thread-turn.js';
import type { ThreadStore } from '../store/thread/view.js';
import { Journal } from './journal.js';
import type { LiveOptions } from './options.js';
import type { Run } from './run.js';
import type { Peers } from './shared/peers.js';
import type { Watcher } from './watcher.js';

const MAX_THREADS_IN_MEMORY = 1_000;
const TITLE_CHARS = 80;

/** `title` is the start of the first message, or if that has no text, the names of its files. */
export type ListedThread = ThreadSummary & { readonly title: string };

export interface Threads {
  /** Its messages and open waits, or nothing if it has never had a message. */
  read(id: string): Promise<Thread | undefined>;
  /** The latest to change comes first. */
  list(page?: Page): Promise<ListedThread[]>;
  /**
   * Erases the thread and its runs, once those in this process are cancelled. False if there was none. It rejects, and erases
   * nothing, while another process is at work on one.
   */
  remove(id: string): Promise<boolean>;
}

export interface Joining {
  readonly thread: string;
  readonly runId: string;
  readonly loop: AnyLoop;
  readonly live: LiveOptions;
  readonly journal?: Journal;
  readonly checkpoints?: readonly Checkpoint[];
  readonly replace?: string;
}

export class Conversations implements Threads {
  readonly #store: Store | undefined;
  readonly #threads: ThreadStore;
  readonly #peers: Peers | undefined;
  readonly #claims: Pick<Store, 'claim'>;
  readonly #resume: (loop: AnyLoop, id: string, live: LiveOptions) => Promise<Run>;
  /** The runs that this process has in hand, and their threads. */
  readonly #live = new Map<Run, string>();
  /** By name, to cancel a stored run through its `finalize`. */
  readonly #loops = new Map<string, AnyLoop>();

  constructor(
    store: Store | undefined,
    peers: Peers | undefined,
    resume: (loop: AnyLoop, id: string, live: LiveOptions) => Promise<Run>,
  ) {
    this.#store = store;
    this.#peers = peers;
    this.#threads = store ?? new MemoryThreads(MAX_THREADS_IN_MEMORY);
    this.#claims = store ?? memoryStore();
    this.#resume = resume;
  }

  async read(id: string): Promise<Thread | undefined> {
    const entries = await this.#threads.readThread(id);
    return entries.length > 0 ? structuredClone(threadOf(id, entries)) : undefined;
  }

  async list(page?: Page): Promise<ListedThread[]> {
    const listed: ListedThread[] = [];
    for (const { id, updatedAt } of await this.#threads.listThreads(page)) {
      // Reading a damaged thread says what is wrong. It mustn't hide the others.
      const first = await firstMessageOf(this.#threads, id).catch(() => undefined);
      const start = (first?.text.trim() || (first?.attachments ?? []).map(({ name }) => name).join(', '))
        .slice(0, TITLE_CHARS * 4)
        .replace(/\s+/g, ' ');
      listed.push({ id, title: [...start].slice(0, TITLE_CHARS).join(''), updatedAt });
    }
    return listed;
  }

  async remove(id: string): Promise<boolean> {
    await Promise.all(this.#interrupt(id));
    return this.#threads.removeThread(id);
  }

  /** A run that was recorded outside the store, as by the visualizer, lacks its part of the thread. */
  async withEarlier(source: string | StoredRun): Promise<string | StoredRun> {
    if (typeof source === 'string' || source.earlier) return source;
    const { thread, earlier } = source.summary;
    if (thread === undefined || !earlier) return source;
    return { ...source, earlier: await this.#threads.readThread(thread, earlier) };
  }

  /** `watchers` go around the journal, since a step's entries must be at hand when it is committed. */
  join(joining: Joining): { turn: ThreadTurn; watchers(run: Run): Watcher[] } {
    const { thread, runId, loop, live, journal, checkpoints, replace } = joining;
    const sink = journal ?? memorySink(this.#threads as MemoryThreads, runId, thread);
    this.#loops.set(loop.name, loop);
    const turn = new ThreadTurn({
      store: this.#threads,
      thread,
      runId,
      sink,
      replace,
      attachments: live.attachments ?? [],
      standing: checkpoints,
      redact: (text, context) => lineageOf(loopSpecOf(loop), context).at(-1)?.redact(text) ?? text,
      interrupt: (runIds) => void this.#interrupt(thread, runIds),
      cancel: async (runIds) => {
        await Promise.all(this.#interrupt(thread, runIds));
        for (const id of runIds) await this.#cancelStored(id, live.deps);
      },
    });
    const watchers = (run: Run): Watcher[] => {
      this.#live.set(run, thread);
      return [
        turn,
        journal ?? { checkpoint: () => sink.commit() },
        new ThreadLock(this.#claims, thread, () => sink.commit()),
        { end: () => void this.#live.delete(run) },
        ...(journal && this.#peers ? [this.#peers.watcher(run, loop, journal)] : []),
      ];
    };
    return { turn, watchers };
  }

  #interrupt(thread: string, runIds?: readonly string[]): Promise<unknown>[] {
    const runs = [...this.#live].flatMap(([run, its]) =>
      its === thread && (runIds?.includes(run.id) ?? true) ? run : [],
    );
    for (const run of runs) run.cancel();
    return runs.map(({ result }) => result);
  }

  async #cancelStored(id: string, deps: unknown): Promise<void> {
    const summary = await this.#store?.readSummary(id);
    if (!this.#store || !summary || isEnded(summary.status)) return;
    const loop = this.#loops.get(summary.loop);
    const run = loop && (await this.#resume(loop, id, { deps }).catch(() => undefined));
    run?.cancel();
    // If another process owns it, it queues behind us, and will find that it was withdrawn.
    await (run?.result ?? closeStored(this.#store, id).catch(() => {}));
  }
}

function memorySink(threads: MemoryThreads, runId: string, thread: string): EntrySink {
  let queue = Promise.resolve();
  return {
    add(make) {
      queue = queue.then(async () => threads.add(runId, thread, await make()));
    },
    commit: () => queue,
  };
}

/** Ends a run whose loop isn't at hand, or no longer fits it, and so without its `finalize`. */
export async function closeStored(store: Store, id: string): Promise<void> {
  const lease = await claimRun(store, id);
  try {
    const stored = await readLatest(store, id);
    if (!stored || isEnded(stored.summary.status)) return;
    const standing = standingOf(stored.steps);
    const journal = new Journal(store, { stored, standing, lease });
    const recorder = new EntryRecorder(() => '', standing);
    for (const { context } of standing.toReversed().filter(({ phase }) => !isEnded(phase))) {
      const outcome = { status: 'cancelled', reason: 'cancelled' } as const;
      const checkpoint = { phase: 'cancelled', cause: 'cancel', context: { ...context, wait: null, outcome } } as const;
      journal.add(() => ({ entries: recorder.checkpoint(checkpoint, Date.now()) }));
      await journal.checkpoint(checkpoint);
    }
    await journal.end();
  } finally {
    await lease.release();
  }
}
