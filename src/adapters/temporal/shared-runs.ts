// Workflows as `createHandler` sees them: followed through the store, and commanded through Temporal.
import type { AnyLoop } from '../../define/context.js';
import { getLoopSpec } from '../../define/loop.js';
import type { Command } from '../../run/command.js';
import type { RunOptions } from '../../run/options.js';
import { MismatchError } from '../../run/resume/compatible.js';
import { Peers } from '../../run/shared/peers.js';
import { Relay, type RunListener } from '../../run/shared/relay.js';
import type { Reopening, SharedRuns } from '../../run/shared/shared-runs.js';
import type { Forgetter } from '../../store/memory/forgetter.js';
import { isEnded } from '../../store/steps.js';
import type { RunSummary, Store } from '../../store/store.js';
import { isRunWithdrawn } from '../../store/thread/withdrawal.js';
import type { TemporalClient } from './connection.js';
import { closeIfOrphaned, endRun } from './endings.js';
import { isNotFound } from './inquiry.js';
import { WorkflowRun } from './run.js';

/** How long a run may be silent before Temporal is asked whether it lives. */
const SILENCE_MS = 5_000;

type Start = (loop: AnyLoop, input: string, options: RunOptions) => Promise<unknown>;

export class TemporalSharedRuns implements SharedRuns {
  readonly store: Store;
  readonly forgetter: Forgetter | undefined;
  readonly #client: TemporalClient;
  readonly #start: Start;
  readonly #peers: Peers;

  constructor(client: TemporalClient, store: Store, start: Start, forgetter: Forgetter | undefined) {
    this.store = store;
    this.forgetter = forgetter;
    this.#client = client;
    this.#start = start;
    this.#peers = new Peers(store);
  }

  /** Starts a run. The handler's `deps` are dropped, since the workers have their own. */
  async start(loop: AnyLoop, input: string, { deps: _, ...options }: RunOptions & { id: string }): Promise<void> {
    try {
      await this.#start(loop, input, options);
    } catch (thrown) {
      if (!(await this.store.readSummary(options.id))) throw thrown;
    }
  }

  follow(id: string, listener: RunListener): () => void {
    const takeOver = (summary: RunSummary): Promise<void> => this.takeOver(summary);
    return new Relay({ store: this.store, peers: this.#peers, id, listener, takeOver }).stop;
  }

  async control(id: string, command: Command, { loops }: Reopening): Promise<boolean> {
    const summary = await this.store.readSummary(id);
    if (!summary || isEnded(summary.status)) return command.type === 'cancel';
    await closeIfOrphaned(this.#client, this.store, summary, this.forgetter);
    if (command.type === 'cancel') {
      await this.#client.workflow
        .getHandle(id)
        .cancel()
        .catch((thrown: unknown) => isNotFound(thrown) || Promise.reject(thrown));
      return true;
    }
    if (await isRunWithdrawn(this.store, summary)) return false;
    const loop = loops.find(({ name }) => name === summary.loop);
    if (!loop) throw new MismatchError(`The run "${id}" is of the loop "${summary.loop}", which isn't among "loops".`);
    return new WorkflowRun(this.#client, id, getLoopSpec(loop)).command(command);
  }

  end(id: string): Promise<void> {
    return endRun(this.#client, this.store, id);
  }

  /**
   * Only checks that a silent run's workflow still exists. Temporal itself finds a run a new worker, and fires its
   * deadlines.
   */
  async takeOver(summary: RunSummary): Promise<void> {
    if (Date.now() - summary.updatedAt > SILENCE_MS)
      await closeIfOrphaned(this.#client, this.store, summary, this.forgetter);
  }
}
