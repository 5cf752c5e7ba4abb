import type { Awaitable } from '../../define/context.js';

/** What outlasts a run. Every call names a scope, such as a user's id, and must see nothing of another scope. */
export interface Memory {
  /** The most relevant first. The engine takes as many as fit its limit. */
  recall(request: {
    readonly scope: string;
    readonly query: string;
    readonly signal: AbortSignal;
  }): Awaitable<readonly string[]>;
  /** Called when a run completes. After a crash it may come again, with the same `id`. */
  remember(entry: {
    readonly scope: string;
    readonly id: string;
    readonly text: string;
    readonly signal: AbortSignal;
  }): Awaitable<void>;
}
