// The interface by which `createHandler` reaches stored runs, whichever process has them.
import type { Observable } from 'rxjs';
import type { AnyLoop, Awaitable } from '../../define/context.js';
import type { Forgetter } from '../../store/memory/forgetter.js';
import type { RunSummary, Store } from '../../store/store.js';
import type { Command } from '../command.js';
import type { RunOptions } from '../options.js';
import type { RunListener } from './relay.js';

/** The options of `runtime.recover`. */
export interface RecoverOptions {
  /**
   * Returns the `deps` of a run that this process is about to go on with. A run that `createHandler` started has its
   * user's id in `meta.owner`.
   */
  deps?(summary: RunSummary): Awaitable<unknown>;
  /**
   * Is called for a run that couldn't go on. The other runs are not affected. Defaults to logging with `console.error`.
   */
  onError?(error: unknown, summary: RunSummary): void;
}

/** What this process needs to go on with a stored run. */
export interface Reopening extends Required<RecoverOptions> {
  readonly loops: readonly AnyLoop[];
}

/** What `createHandler` asks of a runtime. The runs are those of threads, and any process may own them. */
export interface SharedRuns {
  readonly store: Store;
  /** Set if the runtime has a memory that can forget. */
  readonly forgetter?: Forgetter;
  /** Emits once the runtime has drained, also to those who subscribe later. */
  readonly drained$?: Observable<void>;
  /**
   * Resolves once the run is stored. If one of that id is stored already, it starts nothing. It rejects with an
   * `EditError`, and stores nothing, if `replace` names no message that still stands.
   */
  start(
    loop: AnyLoop,
    input: string,
    options: RunOptions & { readonly id: string },
    reopening: Reopening,
  ): Promise<void>;
  /** Returns the function that stops following. */
  follow(id: string, listener: RunListener, reopening: Reopening): () => void;
  /**
   * Sends a command. Resolves to true once it is stored, or to false if it came too late. Rejects if the run refused a
   * response.
   */
  control(id: string, command: Command, reopening: Reopening): Promise<boolean>;
  /** Goes on with the run if its owner has died, or its deadline has passed. */
  takeOver(summary: RunSummary, reopening: Reopening): Promise<unknown>;
  /** Cancels the run, and resolves once it has ended. */
  end(id: string, reopening: Reopening): Promise<void>;
}
