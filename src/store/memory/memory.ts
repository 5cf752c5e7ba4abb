import type { Awaitable } from '../../define/context.js';

/** How many entries the memories that we ship give for one query. */
export const RECALLED = 5;

/**
 * Remembers exchanges from one conversation to the next. `storeMemory` and `simpleMemory` make one, or you can
 * implement your own. Every call names a scope, such as a user's id, and must see nothing of another scope.
 */
export interface Memory {
  /**
   * Returns the texts that bear on the query, the most relevant first. It is called when a run starts, which takes as
   * many as fit in 1,000 tokens. If it throws, the run goes on without memory and emits a `warning`.
   */
  recall(request: {
    readonly scope: string;
    readonly query: string;
    readonly signal: AbortSignal;
  }): Awaitable<readonly string[]>;
  /**
   * Keeps the input and the answer of a root run that has completed. `id` is that run's id. After a crash, the same
   * `id` may come again.
   */
  remember(entry: {
    readonly scope: string;
    readonly id: string;
    readonly text: string;
    readonly signal: AbortSignal;
  }): Awaitable<void>;
  /**
   * Erases the entries of runs that are erased, pruned or withdrawn by an edit. `ids` may name runs that were never
   * remembered, or that are forgotten already. Without this method, erased words can still be recalled.
   *
   * A run that has already recalled an entry keeps it in its own stored steps, and its answer may quote it. Those
   * copies go when that run is erased.
   *
   * If it throws, an erase or a prune rejects before it erases those runs, so that you can try again. An edit is
   * answered without memory, and the scope's next recall in that process tries again first.
   */
  forget?(request: { readonly scope: string; readonly ids: readonly string[] }): Awaitable<void>;
}
