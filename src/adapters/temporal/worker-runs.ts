// What a worker has for the runs that come to it: definitions, models, deps and the shared store.

import { lru } from 'tiny-lru';
import { sleep } from '../../define/abort.js';
import type { Attachment, Awaitable } from '../../define/context.js';
import { toFailure } from '../../define/json/failure.js';
import type { LoopSpec } from '../../define/loop.js';
import { keepTrying } from '../../define/patience.js';
import { chooseTiers } from '../../model/tiers.js';
import { checkAnswer } from '../../run/readiness.js';
import type { Resources } from '../../states/work/env.js';
import type { Perform } from '../../states/work/perform.js';
import { createWorker } from '../../states/worker.js';
import { createForgetter, type Forgetter } from '../../store/memory/forgetter.js';
import type { Store } from '../../store/store.js';
import type { TemporalClient } from './connection.js';
import { closeIfOrphaned, endWithdrawn } from './endings.js';
import type { CheckTask, RecordTask, RootRun, StageTask } from './protocol.js';
import { decodeResponse } from './response.js';
import { CopyGoneError, StoredCopy } from './stored-copy.js';

const MAX_COPIES = 200;
/**
 * How long an activity waits for its run's turn in the thread. After that the workflow waits instead, which frees the
 * worker's slot.
 */
const QUEUE_MS = 2_000;
const STORE_RETRY_MS = 1_000;

export interface WorkerSetup extends Pick<Resources, 'tiers' | 'artifacts' | 'memory' | 'guards'> {
  readonly loops: ReadonlyMap<string, LoopSpec>;
  readonly store?: Store;
  readonly deps?: (run: RootRun) => Awaitable<unknown>;
  readonly attachments?: (run: RootRun) => Awaitable<readonly Attachment[]>;
  /** The client of the activity at work. */
  client(): TemporalClient;
}

export class WorkerRuns {
  readonly guards: WorkerSetup['guards'];
  readonly store: Store | undefined;
  readonly #setup: WorkerSetup;
  readonly #forgetter: Forgetter | undefined;
  readonly #copies = lru<StoredCopy>(MAX_COPIES);

  constructor(setup: WorkerSetup) {
    this.guards = setup.guards;
    this.store = setup.store;
    this.#forgetter = createForgetter(setup.memory, setup.store);
    this.#setup = { ...setup, memory: this.#forgetter?.memory ?? setup.memory };
  }

  /** Returns undefined while another run has the thread, or a withdrawn run is about to be cancelled. */
  async createPerformer(
    { root, unstored, context, stage }: StageTask,
    signal: AbortSignal,
  ): Promise<Perform | undefined> {
    const refuse = (why: string) => () => Promise.reject(new Error(why));
    const loop = this.#setup.loops.get(root.loop);
    let copy: StoredCopy | undefined;
    // The store is retried here, since a failed activity would use up the only attempt of a handler that isn't
    // idempotent.
    for (let tries = 0; loop && unstored && !copy; tries++) {
      try {
        copy = await this.#commit({ root, unstored }, loop);
        // A cancelled run doesn't wait for its turn in the thread.
        if (context.outcome?.status !== 'cancelled' && !(await this.#mayWork(copy, signal))) return undefined;
        if (stage === 'handle' && (await copy.turn?.isWithdrawn())) {
          // The edit cancels the workflow too, but its process may have died first.
          await this.#setup.client().workflow.getHandle(root.id).cancel();
          return undefined;
        }
      } catch (thrown) {
        if (thrown instanceof CopyGoneError) return refuse(thrown.message);
        signal.throwIfAborted();
        if (tries === 0)
          console.error(`loopchart: the run "${root.id}" waits for its store before "${stage}".`, thrown);
        copy = undefined;
        await sleep(STORE_RETRY_MS, signal);
      }
    }
    if (!loop) return refuse(`This worker has no loop "${root.loop}". Add it to "loops".`);
    const { artifacts, memory, guards } = this.#setup;
    const tiers = chooseTiers(this.#setup.tiers, context.run.model);
    const [deps, given = []] = await Promise.all([this.#setup.deps?.(root), this.#setup.attachments?.(root)]);
    const attachments = given.length > 0 ? given : (copy?.attachments ?? []);
    const thread = copy?.turn;
    return createWorker({
      ...{ tiers, artifacts, memory, guards, deps, attachments, thread },
      ...{ root: loop, meta: root.meta, durable: thread !== undefined, conversation: thread },
    });
  }

  async record(task: RecordTask): Promise<void> {
    const loop = this.#setup.loops.get(task.root.loop);
    // An unknown loop or a missing copy is ignored here, since the run's next stage fails with that cause.
    if (loop)
      await this.#commit(task, loop).catch((thrown) => thrown instanceof CopyGoneError || Promise.reject(thrown));
  }

  async findRefusal({ root, contexts, response }: CheckTask): Promise<string | null> {
    const { loops, tiers, guards } = this.#setup;
    const loop = loops.get(root.loop);
    if (!loop) return `This worker has no loop "${root.loop}". Add it to "loops".`;
    const deps = await this.#setup.deps?.(root);
    try {
      checkAnswer({ root: loop, tiers, guards, deps }, contexts, decodeResponse(response));
      return null;
    } catch (thrown) {
      return toFailure(thrown).message;
    }
  }

  async #commit({ root, unstored }: RecordTask, loop: LoopSpec): Promise<StoredCopy> {
    const { store, client } = this.#setup;
    if (!store)
      throw new CopyGoneError('The client has a "store", and this worker has none. Give loopWorker the same.');
    const end = (id: string): Promise<void> => endWithdrawn(client(), store, id, this.#forgetter);
    const copy = this.#copies.get(root.id) ?? new StoredCopy({ store, root, loop, end });
    this.#copies.set(root.id, copy);
    try {
      await copy.commit(unstored);
      if (copy.hasEnded) this.#copies.delete(root.id);
      return copy;
    } catch (thrown) {
      this.#copies.delete(root.id);
      throw thrown;
    }
  }

  async #mayWork(copy: StoredCopy, signal: AbortSignal): Promise<boolean> {
    const isFirst = async (): Promise<true | undefined> => {
      signal.throwIfAborted();
      return (await copy.findRunAhead()) ? undefined : true;
    };
    if (await keepTrying(isFirst, QUEUE_MS)) return true;
    const ahead = await copy.findRunAhead();
    if (ahead) await closeIfOrphaned(this.#setup.client(), this.store as Store, ahead, this.#forgetter);
    return false;
  }
}
