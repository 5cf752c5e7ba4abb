// Keeps a view of a local or a remote run up to date for a page.
import type { Json, JsonObject } from '../../machines/json.js';
import type { Run } from '../run/run.js';
import type { RemoteRun } from './connect-run.js';
import type { RemoteEvent } from './protocol.js';
import { buildRunView, emptyView, type RunView, type ViewedResult } from './view.js';
import { ViewBuilder } from './view-builder.js';

export type AnyRun<Vars = JsonObject, Output = Json> = Run<Vars, Output> | RemoteRun<Vars, Output>;

export interface ViewListener {
  onChange(): void;
  onEvent(event: RemoteEvent): void;
  onResult?(result: ViewedResult): void;
}

export class ViewedRun<Followed extends AnyRun = AnyRun> {
  readonly run: Followed;
  hasEvents = false;
  /** The run's result. It is also set when a remote run is out of reach, although the view then has none. */
  result: ViewedResult | undefined;
  readonly #builder: ViewBuilder;
  #isDropped = false;

  constructor(run: Followed, { onChange, onEvent, onResult }: ViewListener) {
    const either: AnyRun = run;
    this.run = run;
    this.#builder = new ViewBuilder('actor' in either ? buildRunView(either) : emptyView);
    if ('connected$' in either)
      either.connected$.subscribe((isOpen) => {
        this.#isDropped = !isOpen;
        onChange();
      });
    const events$: RemoteRun['events$'] = run.events$;
    events$.subscribe({
      next: (event) => {
        this.#builder.apply(event);
        this.hasEvents = true;
        onChange();
        onEvent(event);
      },
      // The run's result reports this error.
      error: () => {},
    });
    void run.result.then((result) => {
      this.result = result;
      onResult?.(result);
      onChange();
    });
  }

  get view(): RunView {
    return this.#builder.view;
  }

  /** The connection has dropped, and is being tried again. */
  get isReconnecting(): boolean {
    return this.#isDropped && !this.result;
  }
}
