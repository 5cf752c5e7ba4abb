import {
  beingRun,
  type Lease,
  outOfTurn,
  type RunSummary,
  runKey,
  type Step,
  type Store,
  type Thread,
} from './store.js';
import { withoutRun } from './thread.js';

/** A store that lasts as long as the process. Past `maxThreads`, it forgets the thread that was written longest ago. */
export function memoryStore({ maxThreads = Number.POSITIVE_INFINITY }: { maxThreads?: number } = {}): Store {
  const runs = new Map<string, { summary: RunSummary; steps: Step[] }>();
  const threads = new Map<string, Thread>();
  const claimed = new Map<string, Lease>();
  return {
    append(index, step, summary) {
      const steps = runs.get(summary.id)?.steps ?? [];
      if (index !== steps.length) throw outOfTurn(summary.id, index);
      steps.push(step);
      runs.set(summary.id, { summary, steps });
    },
    read(id) {
      const run = runs.get(id);
      return run && { summary: run.summary, steps: [...run.steps] };
    },
    list: () => [...runs.values()].map((run) => run.summary).reverse(),
    remove(id) {
      if (claimed.has(runKey(id))) throw beingRun(id);
      const threadId = runs.get(id)?.summary.thread;
      if (threadId !== undefined) {
        const thread = threads.get(threadId);
        const rest = thread && withoutRun(thread, id);
        if (rest) threads.set(threadId, rest);
        else threads.delete(threadId);
      }
      return runs.delete(id);
    },
    claim(key) {
      if (claimed.has(key)) return undefined;
      const lease: Lease = { release: () => void (claimed.get(key) === lease && claimed.delete(key)) };
      claimed.set(key, lease);
      return lease;
    },
    readThread: (id) => threads.get(id),
    writeThread(id, thread) {
      threads.delete(id);
      threads.set(id, thread);
      const [oldest] = threads.keys();
      if (oldest !== undefined && threads.size > maxThreads) threads.delete(oldest);
    },
  };
}
