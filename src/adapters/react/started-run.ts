import type { Failure } from '../../../machines/outcome.js';
import { toFailure } from '../../define/json/failure.js';
import { emptyView } from '../../serve/view.js';
import { type AnyRun, ViewedRun, type ViewListener } from '../../serve/viewed-run.js';
import { type LoopState, toLoopState } from './loop-state.js';

/** One run of `useLoop`, from the call that opens it to its end. */
export class StartedRun {
  readonly #listener: ViewListener;
  /** Resolves to undefined if the run failed to open, or was released before it opened. */
  readonly #run: Promise<AnyRun | undefined>;
  #viewed: ViewedRun | undefined;
  #failure: Failure | undefined;
  #refusal: Failure | undefined;
  #released = false;

  constructor(open: () => AnyRun | Promise<AnyRun>, listener: ViewListener) {
    this.#listener = listener;
    this.#run = this.#open(open);
  }

  get isReleased(): boolean {
    return this.#released;
  }

  get state(): LoopState {
    const { view = emptyView, result, isReconnecting = false } = this.#viewed ?? {};
    const state = toLoopState(result ? { ...view, result, vars: result.vars, waits: [] } : view);
    if (this.#failure) return { ...state, status: 'failed', error: this.#failure };
    return { ...state, error: this.#refusal ?? state.error, reconnecting: isReconnecting };
  }

  /**
   * Applies a command to the run, and resolves to false if it is refused. It never rejects, so it can be a button's
   * handler.
   */
  async control(act: (run: AnyRun) => unknown): Promise<boolean> {
    const run = await this.#run;
    this.#refusal = undefined;
    try {
      return run !== undefined && (await act(run)) !== false;
    } catch (thrown) {
      this.#refusal = toFailure(thrown);
      return false;
    } finally {
      this.#listener.onChange();
    }
  }

  release({ cancel }: { cancel: boolean }): void {
    if (this.#released) return;
    this.#released = true;
    void this.control(async (run) => {
      try {
        if (cancel && !this.#viewed?.result) await run.cancel();
      } finally {
        if (!('actor' in run)) run.detach();
      }
    });
  }

  async #open(open: () => AnyRun | Promise<AnyRun>): Promise<AnyRun | undefined> {
    // StrictMode runs an effect twice in one tick. The first start is let go by then, and so never opens a run.
    await undefined;
    if (this.#released) return undefined;
    try {
      const run = await open();
      const { onChange, onEvent } = this.#listener;
      this.#viewed = new ViewedRun(run, {
        onChange,
        onEvent: (event) => this.#released || onEvent(event),
        onResult: () => {
          this.#refusal = undefined;
        },
      });
      return run;
    } catch (thrown) {
      this.#failure = toFailure(thrown);
      return undefined;
    } finally {
      this.#listener.onChange();
    }
  }
}
