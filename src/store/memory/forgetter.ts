// Makes a memory forget the runs that are erased, or that an edit withdraws.
import type { RunFacts } from '../../../machines/loop/context.js';
import { createKeyedQueue } from '../../define/patience.js';
import { readCheckpoints } from '../steps.js';
import { listWithdrawnRuns, type RunSummary, type Store } from '../store.js';
import { isRunWithdrawn } from '../thread/withdrawal.js';
import type { Memory } from './memory.js';

type KnownRun = Pick<RunSummary, 'id' | 'thread' | 'memoryScope' | 'damage'>;

/** Returns undefined if there is no memory that can forget. */
export function createForgetter(memory: Memory | undefined, store: Store | undefined): Forgetter | undefined {
  return memory?.forget ? new Forgetter(memory as Required<Memory>, store) : undefined;
}

export class Forgetter {
  /** The memory as runs use it. Before it recalls anything in a scope, it forgets that scope's withdrawn runs. */
  readonly memory: Memory;
  readonly #memory: Required<Memory>;
  readonly #store: Store | undefined;
  /** The ids that the memory has yet to forget, by scope. */
  readonly #owed = new Map<string, Set<string>>();
  readonly #inTurn = createKeyedQueue();
  /**
   * With no store, this has each thread's runs and their scopes. They are kept after a thread is evicted, since its
   * memories are too.
   */
  readonly #unstored = new Map<string, Map<string, string>>();

  constructor(memory: Required<Memory>, store: Store | undefined) {
    this.#memory = memory;
    this.#store = store;
    this.memory = {
      recall: async (request) => {
        await this.#forgetOwed(request.scope);
        return memory.recall(request);
      },
      remember: async (entry) => {
        await memory.remember(entry);
        // The run may have been erased or withdrawn while a slow memory was remembering it. If so, it is forgotten
        // again now.
        const summary = await store?.readSummary(entry.id);
        if (entry.signal.aborted || (store && summary && (await isRunWithdrawn(store, summary))))
          await this.#forgetOrOwe(entry.scope, entry.id);
      },
    };
  }

  /** Notes a run's scope. Call it for each run that starts, since without a store nothing else keeps that. */
  track({ id, thread, memoryScope }: RunFacts): void {
    if (this.#store || thread === undefined || memoryScope === undefined) return;
    this.#unstored.set(thread, (this.#unstored.get(thread) ?? new Map<string, string>()).set(id, memoryScope));
  }

  /**
   * Forgets a run that an edit withdrew, once that run has ended. A memory that fails doesn't fail the edit. `thread`
   * is needed only without a store.
   */
  async forgetWithdrawn(id: string, thread = ''): Promise<void> {
    const summary = await this.#store?.readSummary(id);
    const scope = summary ? await this.#readScope(summary) : this.#unstored.get(thread)?.get(id);
    if (scope !== undefined) await this.#forgetOrOwe(scope, id);
    if (summary) await this.finishEdit(summary);
  }

  /**
   * Forgets the runs that an edit withdrew, if that edit never got past its start. Its process may have died before it
   * forgot them.
   */
  async finishEdit({ id, thread, earlier }: Pick<RunSummary, 'id' | 'thread' | 'earlier'>): Promise<void> {
    if (!this.#store || thread === undefined || earlier) return;
    const withdrawals = await this.#store.readThread(thread, { kind: 'withdrawal' });
    const withdrawn = listWithdrawnRuns(withdrawals.filter(({ runId }) => runId === id));
    await Promise.all(withdrawn.map((run) => this.forgetWithdrawn(run)));
  }

  /**
   * Forgets a thread's runs. Call it after they have ended and before they are erased, so that a failure can be tried
   * again. Returns false if the thread has no run to forget.
   */
  async forgetThread(thread: string): Promise<boolean> {
    if (this.#store) {
      const runs = (await this.#store.list({ thread })).filter((run) => run.thread === thread || run.damage);
      return this.forgetRuns(runs);
    }
    const tracked = this.#unstored.get(thread);
    if (!tracked) return false;
    const runs = [...tracked].map(([id, memoryScope]) => ({ id, memoryScope }));
    await this.forgetRuns(runs);
    for (const { id } of runs) tracked.delete(id);
    if (tracked.size === 0 && this.#unstored.get(thread) === tracked) this.#unstored.delete(thread);
    return true;
  }

  /** Calls the memory once for each scope, and rejects if it does. Returns false if no run has a scope. */
  async forgetRuns(runs: readonly KnownRun[]): Promise<boolean> {
    const byScope = new Map<string, string[]>();
    for (const run of runs) {
      const scope = await this.#readScope(run);
      if (scope === undefined) continue;
      const ids = byScope.get(scope) ?? [];
      ids.push(run.id);
      byScope.set(scope, ids);
    }
    // A damaged run's scope can't be read, so it is forgotten in the scopes of all the other runs.
    const damaged = runs.flatMap(({ id, damage }) => (damage ? id : []));
    for (const [scope, ids] of byScope) await this.#memory.forget({ scope, ids: [...ids, ...damaged] });
    return byScope.size > 0;
  }

  /** Finds a run's memory scope. Formats 1 and 2 kept it only in the run's context, so that may have to be read. */
  async #readScope({ id, memoryScope, damage }: KnownRun): Promise<string | undefined> {
    const store = this.#store;
    if (memoryScope !== undefined || damage || !store) return memoryScope;
    try {
      const [first] = readCheckpoints((await store.read(id, { from: 0 }))?.steps ?? []);
      return first?.context.run.memoryScope;
    } catch {
      // A run with damaged steps can still be erased. Its owner is the best guess, since that is the usual scope under
      // `createHandler`. If the store is down instead, this read rejects too.
      const owner = (await store.readSummary(id))?.meta?.owner;
      return typeof owner === 'string' ? owner : undefined;
    }
  }

  async #forgetOrOwe(scope: string, id: string): Promise<void> {
    this.#owed.set(scope, (this.#owed.get(scope) ?? new Set<string>()).add(id));
    // The scope's next recall tries again, and its run warns if that fails too.
    await this.#forgetOwed(scope).catch(() => {});
  }

  async #forgetOwed(scope: string): Promise<void> {
    if (!this.#owed.has(scope)) return;
    await this.#inTurn(scope, async () => {
      const ids = [...(this.#owed.get(scope) ?? [])];
      if (ids.length === 0) return;
      this.#owed.get(scope)?.clear();
      try {
        await this.#memory.forget({ scope, ids });
      } catch (thrown) {
        for (const id of ids) this.#owed.get(scope)?.add(id);
        throw thrown;
      }
      if (this.#owed.get(scope)?.size === 0) this.#owed.delete(scope);
    });
  }
}
