import { type LRU, lru } from 'tiny-lru';
import type { ThreadEntry } from '../../../machines/thread.js';
import { type NewEntry, NO_RUN } from '../../../machines/thread.js';
import { takePage } from '../page.js';
import { type Additions, type EntryFilter, INDEXED_KINDS, type Page, SECRETS, type ThreadSummary } from '../store.js';

/** An erased entry leaves its place empty. `rare` has the positions of the entries of `INDEXED_KINDS`. */
type Thread = { updatedAt: number; readonly entries: (ThreadEntry | undefined)[]; readonly rare: number[] };

/** Threads and blobs in memory: a part of `memoryStore`, and all that a runtime with no store keeps. */
export class MemoryThreads {
  /** The threads, in the order in which they were last written to. Reading one doesn't count as a use. */
  readonly #threads: LRU<Thread>;
  readonly #blobs = new Map<string, { bytes: Uint8Array; runs: Set<string> }>();

  constructor(maxThreads: number) {
    this.#threads = lru<Thread>(Number.isFinite(maxThreads) ? maxThreads : 0);
  }

  add(runId: string, threadId: string | undefined, { entries = [], blobs = [] }: Additions): void {
    for (const { hash, bytes } of blobs) {
      const blob = this.#blobs.get(hash) ?? { bytes: bytes.slice(), runs: new Set() };
      blob.runs.add(runId);
      this.#blobs.set(hash, blob);
    }
    if (threadId === undefined || entries.length === 0) return;
    const thread: Thread = this.#threads.peek(threadId) ?? { updatedAt: 0, entries: [], rare: [] };
    for (const entry of entries) {
      if (INDEXED_KINDS.includes(entry.kind)) thread.rare.push(thread.entries.length);
      thread.entries.push({ ...entry, position: thread.entries.length });
      thread.updatedAt = entry.at;
    }
    const evicted = this.#threads.setWithEvicted(threadId, thread);
    if (evicted) this.#removeBlobsOf(evicted.value);
  }

  addToThread(id: string, entries: readonly NewEntry[]): void {
    this.add(NO_RUN, id, { entries });
  }

  readThread(id: string, { from = 0, to, kind, limit, latestFirst }: EntryFilter = {}): ThreadEntry[] {
    const { entries = [], rare = [] } = this.#threads.peek(id) ?? {};
    const end = Math.min(to ?? entries.length, entries.length);
    if (kind && INDEXED_KINDS.includes(kind)) {
      const within = rare.flatMap((position) => (position >= from && position < end && entries[position]) || []);
      return (latestFirst ? within.reverse() : within).filter((entry) => entry.kind === kind).slice(0, limit);
    }
    const found: ThreadEntry[] = [];
    for (let offset = 0; offset < end - from && found.length !== limit; offset++) {
      const entry = entries[latestFirst ? end - 1 - offset : from + offset];
      if (entry && (kind ? entry.kind === kind : entry.kind !== SECRETS)) found.push(entry);
    }
    return found;
  }

  listThreads(page: Page = {}): ThreadSummary[] {
    return takePage(
      this.#threads
        .entries()
        .map(([id, thread]) => ({ id, updatedAt: (thread as Thread).updatedAt }))
        .reverse(),
      page,
    );
  }

  readBlob(hash: string): Uint8Array | undefined {
    return this.#blobs.get(hash)?.bytes.slice();
  }

  removeThread(id: string): boolean {
    const thread = this.#threads.peek(id);
    if (thread) this.#removeBlobsOf(thread);
    this.#threads.delete(id);
    return thread !== undefined;
  }

  removeRun(runId: string, threadId: string | undefined): void {
    this.#removeBlobs(new Set([runId]));
    if (threadId === undefined) return;
    const entries = this.#threads.peek(threadId)?.entries ?? [];
    let isPassed = false;
    for (const [position, entry] of entries.entries()) {
      isPassed ||= entry?.runId === runId;
      if (entry?.runId === runId || (isPassed && entry?.kind === 'summary')) entries[position] = undefined;
    }
    if (!entries.some(Boolean)) this.#threads.delete(threadId);
  }

  #removeBlobsOf({ entries }: Thread): void {
    this.#removeBlobs(new Set(entries.flatMap((entry) => entry?.runId ?? [])));
  }

  #removeBlobs(runIds: ReadonlySet<string>): void {
    for (const [hash, { runs }] of this.#blobs) {
      for (const runId of runs) if (runIds.has(runId)) runs.delete(runId);
      if (runs.size === 0) this.#blobs.delete(hash);
    }
  }
}
