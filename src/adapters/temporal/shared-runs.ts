// Workflows as `createHandler` sees them: followed through the store, and commanded through Temporal.
import type { AnyLoop } from '../../define/context.js';
import { loopSpecOf } from '../../define/loop.js';
import type { RunOptions } from '../../run/options.js';
import { Follower, type RunListener } from '../../run/shared/follower.js';
import { type Control, Peers } from '../../run/shared/peers.js';
import type { Reopening, SharedRuns } from '../../run/shared/shared-runs.js';
import { isEnded } from '../../store/steps.js';
import { outOfTurn, type RunSummary, type Store, StoreError } from '../../store/store.js';
import type { TemporalClient } from './connection.js';
import { closeIfOrphaned } from './endings.js';
import { isNotFound } from './inquiry.js';
import { WorkflowRun } from './run.js';

/** How long a run may be silent before Temporal is asked whether it lives. */
const SILENCE_MS = 5_000;

type Start = (loop: AnyLoop, input: string, options: RunOptions) => Promise<unknown>;

export class TemporalSharedRuns implements SharedRuns {
  readonly store: Store;
  readonly #client: TemporalClient;
  readonly #start: Start;
  readonly #peers: Peers;

  constructor(client: TemporalClient, store: Store, start: Start) {
    this.store = store;
    this.#client = client;
    this.#start = start;
    this.#peers = new Peers(store, () => Promise.reject(new StoreError('A client owns no run.')));
  }

  /** Workers have the `deps`. */
  async start(loop: AnyLoop, input: string, { deps: _, ...options }: RunOptions & { id: string }): Promise<void> {
    try {
      await this.#start(loop, input, options);
    } catch (thrown) {
      if ((thrown as Error).message !== outOfTurn(options.id, 0).message) throw thrown;
    }
  }

  follow(id: string, listener: RunListener): () => void {
    const takeOver = (summary: RunSummary): Promise<void> => this.takeOver(summary);
    return new Follower({ store: this.store, peers: this.#peers, id, listener, takeOver }).stop;
  }

  async control(id: string, control: Control, { loops }: Reopening): Promise<boolean> {
    const summary = await this.store.readSummary(id);
    if (!summary || isEnded(summary.status)) return control.type === 'cancel';
    const loop = loops.find(({ name }) => name === summary.loop);
    if (!loop) throw new StoreError(`The run "${id}" is of the loop "${summary.loop}", which isn't among "loops".`);
    const run = new WorkflowRun(this.#client, id, loopSpecOf(loop));
    await closeIfOrphaned(this.#client, this.store, summary);
    if (control.type === 'steer') return run.steer(control.text);
    if (control.type === 'respond') return run.offer(control.waitId, control.response);
    await run.cancel().catch((thrown: unknown) => isNotFound(thrown) || Promise.reject(thrown));
    return true;
  }

  /** Temporal finds a run a new worker, and fires its deadlines. */
  async takeOver(summary: RunSummary): Promise<void> {
    if (Date.now() - summary.updatedAt > SILENCE_MS) await closeIfOrphaned(this.#client, this.store, summary);
  }
}
