import type { Awaitable } from '../../define/context.js';

/** How many entries the memories that we ship give for one query. */
export const RECALLED = 5;

/** What outlasts a run. Every call names a scope, such as a user's id, and must see nothing of another scope. */
export interface Memory {
  /** The most relevant first. The engine takes as many as fit its limit. */
  recall(request: {
    readonly scope: string;
    readonly query: string;
    readonly signal: AbortSignal;
  }): Awaitable<readonly string[]>;
  /** Called when a run completes, with the run's id. After a crash it may come again, with the same `id`. */
  remember(entry: {
    readonly scope: string;
    readonly id: string;
    readonly text: string;
    readonly signal: AbortSignal;
  }): Awaitable<void>;
  /**
   * Called when runs are erased, pruned or withdrawn by an edit. `ids` may name runs that were never remembered, or that
   * are forgotten already. Without this method, erased words can still be recalled.
   */
  forget?(request: { readonly scope: string; readonly ids: readonly string[] }): Awaitable<void>;
}
