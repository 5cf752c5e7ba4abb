import type { ThreadEntry } from '../../../machines/thread.js';
import { pageOf } from '../page.js';
import type { Additions, EntryFilter, Page, ThreadSummary } from '../store.js';

/** An erased entry leaves its place empty. */
type Thread = { updatedAt: number; readonly entries: (ThreadEntry | undefined)[] };

/** Threads and blobs in memory: a part of `memoryStore`, and all that a runtime with no store keeps. */
export class MemoryThreads {
  readonly #threads = new Map<string, Thread>();
  readonly #blobs = new Map<string, { bytes: Uint8Array; runs: Set<string> }>();
  readonly #maxThreads: number;

  constructor(maxThreads: number) {
    this.#maxThreads = maxThreads;
  }

  add(runId: string, threadId: string | undefined, { entries = [], blobs = [] }: Additions): void {
    for (const { hash, bytes } of blobs) {
      const blob = this.#blobs.get(hash) ?? { bytes: bytes.slice(), runs: new Set() };
      blob.runs.add(runId);
      this.#blobs.set(hash, blob);
    }
    if (threadId === undefined || entries.length === 0) return;
    const thread = this.#threads.get(threadId) ?? { updatedAt: 0, entries: [] };
    for (const entry of entries) {
      thread.entries.push({ ...entry, position: thread.entries.length });
      thread.updatedAt = entry.at;
    }
    this.#threads.delete(threadId);
    this.#threads.set(threadId, thread);
    const [oldest] = this.#threads.keys();
    if (oldest !== undefined && this.#threads.size > this.#maxThreads) this.removeThread(oldest);
  }

  readThread(id: string, { from = 0, to, kind, limit, latestFirst }: EntryFilter = {}): ThreadEntry[] {
    const entries = this.#threads.get(id)?.entries ?? [];
    const end = Math.min(to ?? entries.length, entries.length);
    const found: ThreadEntry[] = [];
    for (let offset = 0; offset < end - from && found.length !== limit; offset++) {
      const entry = entries[latestFirst ? end - 1 - offset : from + offset];
      if (entry && entry.kind === (kind ?? entry.kind)) found.push(entry);
    }
    return found;
  }

  listThreads(page: Page = {}): ThreadSummary[] {
    return pageOf([...this.#threads].map(([id, { updatedAt }]) => ({ id, updatedAt })).reverse(), page);
  }

  readBlob(hash: string): Uint8Array | undefined {
    return this.#blobs.get(hash)?.bytes.slice();
  }

  removeThread(id: string): boolean {
    this.#removeBlobs(new Set(this.readThread(id).map(({ runId }) => runId)));
    return this.#threads.delete(id);
  }

  removeRun(runId: string, threadId: string | undefined): void {
    this.#removeBlobs(new Set([runId]));
    if (threadId === undefined) return;
    const entries = this.#threads.get(threadId)?.entries ?? [];
    let isPassed = false;
    for (const [position, entry] of entries.entries()) {
      isPassed ||= entry?.runId === runId;
      if (entry?.runId === runId || (isPassed && entry?.kind === 'summary')) entries[position] = undefined;
    }
    if (!entries.some(Boolean)) this.#threads.delete(threadId);
  }

  #removeBlobs(runIds: ReadonlySet<string>): void {
    for (const [hash, { runs }] of this.#blobs) {
      for (const runId of runs) if (runIds.has(runId)) runs.delete(runId);
      if (runs.size === 0) this.#blobs.delete(hash);
    }
  }
}
