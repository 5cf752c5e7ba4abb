import { MemoryClaims } from './claims.js';
import { matchesFilter } from './filter.js';
import { createMemoryTables } from './memory/memory-tables.js';
import { takePage } from './page.js';
import {
  beingRun,
  leaseLost,
  listWithdrawnRuns,
  outOfTurn,
  type RunFilter,
  type RunSummary,
  runKey,
  type Step,
  type Store,
  threadKey,
} from './store.js';
import { Subscribers } from './subscribers.js';
import { MemoryThreads } from './thread/memory-threads.js';

/**
 * Creates a store that lasts as long as the process, for tests and browsers. Past `maxThreads` threads, it forgets the
 * one that was written longest ago. By default there is no limit.
 */
export function memoryStore({ maxThreads = Number.POSITIVE_INFINITY }: { maxThreads?: number } = {}): Store {
  const runs = new Map<string, { summary: RunSummary; steps: Step[] }>();
  const threads = new MemoryThreads(maxThreads);
  const { removeRun: removeMemoriesOf, ...memories } = createMemoryTables();
  const claims = new MemoryClaims();
  const subscribers = new Subscribers();

  function list(filter: RunFilter = {}): RunSummary[] {
    return takePage([...runs.values()].map((run) => run.summary).reverse(), filter, (run) =>
      matchesFilter(run, filter),
    );
  }
  function refuseClaimed(id: string): void {
    if (claims.isTaken(runKey(id))) throw beingRun(id);
  }
  function erase(id: string, thread: string | undefined): boolean {
    threads.removeRun(id, thread);
    if (runs.has(id)) removeMemoriesOf(id);
    subscribers.tell(runKey(id));
    if (thread !== undefined) subscribers.tell(threadKey(thread));
    return runs.delete(id);
  }

  return {
    ...memories,
    append(index, step, summary, { lease, ...additions } = {}) {
      const { id, thread } = summary;
      const steps = runs.get(id)?.steps ?? [];
      if (index !== steps.length) throw outOfTurn(id, index);
      if (lease && claims.isLost(lease)) throw leaseLost(id);
      steps.push(step);
      runs.set(id, { summary, steps });
      threads.add(id, thread, additions);
      for (const withdrawn of listWithdrawnRuns(additions.entries)) removeMemoriesOf(withdrawn);
      subscribers.tell(runKey(id));
      if (thread !== undefined && additions.entries?.length) subscribers.tell(threadKey(thread));
    },
    read(id, { from } = {}) {
      const run = runs.get(id);
      if (!run) return undefined;
      const { summary } = run;
      const stored = { summary, steps: run.steps.slice(from) };
      if (from !== undefined || !summary.earlier || summary.thread === undefined) return stored;
      return { ...stored, earlier: threads.readThread(summary.thread, summary.earlier) };
    },
    readSummary: (id) => runs.get(id)?.summary,
    list,
    remove(id) {
      refuseClaimed(id);
      return erase(id, runs.get(id)?.summary.thread);
    },
    addToThread(id, entries) {
      threads.addToThread(id, entries);
      subscribers.tell(threadKey(id));
    },
    readThread: (id, filter) => threads.readThread(id, filter),
    listThreads: (page) => threads.listThreads(page),
    removeThread(thread) {
      const ids = list().flatMap((run) => ((run.thread ?? run.forkedIn) === thread ? run.id : []));
      for (const id of ids) refuseClaimed(id);
      const wasThere = threads.removeThread(thread);
      for (const id of ids) erase(id, thread);
      return wasThere || ids.length > 0;
    },
    readBlob: (hash) => threads.readBlob(hash),
    claim: claims.claim,
    subscribe: (key, listener) => subscribers.add(key, listener),
    publish: (key, message) => subscribers.tell(key, message),
  };
}
