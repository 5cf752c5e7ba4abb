import type { Json, JsonObject } from '../../../machines/json.js';
import type { Failure } from '../../../machines/outcome.js';
import { failureOf } from '../../define/json/failure.js';
import type { Run } from '../../run/run.js';
import type { RemoteRun } from '../../serve/connect-run.js';
import type { RemoteEvent } from '../../serve/protocol.js';
import { emptyView, type ViewedResult, viewOf } from '../../serve/view.js';
import { ViewBuilder } from '../../serve/view-builder.js';
import { type LoopState, stateOf } from './loop-state.js';

export type AnyRun<Vars = JsonObject, Output = Json> = Run<Vars, Output> | RemoteRun<Vars, Output>;

export interface Follower {
  onChange(): void;
  onEvent(event: RemoteEvent): void;
}

/** One run, local or remote, from the call that opens it to its end. */
export class Following {
  readonly #follower: Follower;
  /** Nothing, if it was let go before it opened, or failed to open. */
  readonly #run: Promise<AnyRun | undefined>;
  #builder = new ViewBuilder(emptyView);
  #result: ViewedResult | undefined;
  #failure: Failure | undefined;
  #refusal: Failure | undefined;
  #reconnecting = false;
  #released = false;

  constructor(open: () => AnyRun | Promise<AnyRun>, follower: Follower) {
    this.#follower = follower;
    this.#run = this.#open(open);
  }

  get isReleased(): boolean {
    return this.#released;
  }

  get state(): LoopState {
    const { view } = this.#builder;
    const result = this.#result;
    const state = stateOf(result ? { ...view, result, vars: result.vars, waits: [] } : view);
    if (this.#failure) return { ...state, status: 'failed', error: this.#failure };
    return { ...state, error: this.#refusal ?? state.error, reconnecting: this.#reconnecting && !result };
  }

  /** Never rejects, so that it can be a button's handler. False if the run refused. */
  async control(act: (run: AnyRun) => unknown): Promise<boolean> {
    const run = await this.#run;
    this.#refusal = undefined;
    try {
      return run !== undefined && (await act(run)) !== false;
    } catch (thrown) {
      this.#refusal = failureOf(thrown);
      return false;
    } finally {
      this.#follower.onChange();
    }
  }

  release({ cancel }: { cancel: boolean }): void {
    if (this.#released) return;
    this.#released = true;
    void this.control(async (run) => {
      try {
        if (cancel && !this.#result) await run.cancel();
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
      this.#listen(run);
      return run;
    } catch (thrown) {
      this.#failure = failureOf(thrown);
      return undefined;
    } finally {
      this.#follower.onChange();
    }
  }

  #listen(run: AnyRun): void {
    const { onChange, onEvent } = this.#follower;
    if ('actor' in run) {
      this.#builder = new ViewBuilder(viewOf(run));
    } else {
      run.connected$.subscribe((isOpen) => {
        this.#reconnecting = !isOpen;
        onChange();
      });
    }
    const events$: RemoteRun['events$'] = run.events$;
    events$.subscribe({
      next: (event) => {
        this.#builder.apply(event);
        onChange();
        if (!this.#released) onEvent(event);
      },
      // The result tells of it.
      error: () => {},
    });
    void run.result.then((result) => {
      this.#result = result;
      this.#refusal = undefined;
      onChange();
    });
  }
}
