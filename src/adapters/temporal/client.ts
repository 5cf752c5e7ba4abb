import { DefinitionError, is, type Rule, type Rules } from '../../define/checks.js';
import type { AnyLoop } from '../../define/context.js';
import { frozenCopy } from '../../define/json/copy.js';
import { getLoopSpec } from '../../define/loop.js';
import type { FlowTypes } from '../../define/typing/flow-types.js';
import { type RunOptions, runRules } from '../../run/options.js';
import { MismatchError } from '../../run/resume/compatible.js';
import type { SharedRuns } from '../../run/shared/shared-runs.js';
import { createThreads, removeStoredThread, type Threads } from '../../run/threads.js';
import { buildRunStart, newRunId } from '../../states/work/run-start.js';
import { createForgetter } from '../../store/memory/forgetter.js';
import type { Memory } from '../../store/memory/memory.js';
import { Recorder } from '../../store/recorder.js';
import { checkStore, type Store } from '../../store/store.js';
import { HEARTBEAT_MS } from './activities.js';
import type { TemporalClient } from './connection.js';
import { endRun, endWithdrawn } from './endings.js';
import { buildFirstCheckpoint, type Start, WORKFLOW } from './protocol.js';
import { checkOptions, checkSize } from './refusals.js';
import { type TemporalRun, WorkflowRun } from './run.js';
import { TemporalSharedRuns } from './shared-runs.js';
import { StoredCopy } from './stored-copy.js';

const MIN_HEARTBEAT_TIMEOUT_MS = 3 * HEARTBEAT_MS;

/** Options for `createTemporalRuntime`. */
export interface TemporalRuntimeOptions {
  /**
   * A `Client` from `@temporalio/client`. Inputs, vars, replies and results enter the workflow's history. To encrypt
   * them, give this client and the workers a payload codec.
   */
  readonly client: TemporalClient;
  /** The task queue that the workers listen on. */
  readonly taskQueue: string;
  /**
   * The same store that `loopWorker` has. It gets a copy of every step, while Temporal still decides what runs.
   * Threads, live text and `createHandler` need it.
   */
  readonly store?: Store;
  /**
   * The same memory that `loopWorker` has, so that it forgets the runs that this client erases or withdraws. You
   * needn't give a `storeMemory` of the same `store`.
   */
  readonly memory?: Memory;
  /**
   * How long a worker may be silent before Temporal gives its work to another, in milliseconds. A handler mustn't block
   * the event loop for this long. It must be at least 3,000. Defaults to 30,000.
   */
  readonly heartbeatTimeoutMs?: number;
  /**
   * The number of history events after which a run continues as a new execution. It also does so when the server
   * suggests it. Defaults to 10,000.
   */
  readonly historyLength?: number;
}

/**
 * The options of a run on Temporal. `thread` needs a store, and `replace` and `attachments` need a `thread`. `deps`
 * come from the workers, and `history` and `signal` are refused.
 */
export type TemporalRunOptions<Vars = object, Options = object> = Pick<
  RunOptions<Vars, unknown, Options>,
  'id' | 'vars' | 'options' | 'memoryScope' | 'meta' | 'thread' | 'replace' | 'attachments' | 'model' | 'budget'
>;

/** Starts and finds runs on Temporal. It has no `fork`. */
export interface TemporalRuntime {
  /**
   * Starts a run, and resolves once Temporal has it. The run's `id` is the workflow's id, and one that is taken is
   * refused. The input, vars and options may have up to 1.5 MB together.
   *
   * The run's limits and guard settings come from this definition of the loop, not from the workers'.
   */
  start<Vars, Options, Output, Flow extends FlowTypes<unknown, unknown> = FlowTypes>(
    loop: AnyLoop<Vars, unknown, Options, Output, Flow>,
    input?: string,
    options?: TemporalRunOptions<NoInfer<Vars>, NoInfer<Options>>,
  ): Promise<TemporalRun<Vars, Output, Flow['state'], Flow['sent']>>;
  /**
   * Finds a run that any client has started, whether or not it has ended. Rejects with a `MismatchError` if the
   * workflow isn't a run of this loop.
   */
  get<Vars, Output, Flow extends FlowTypes<unknown, unknown> = FlowTypes>(
    loop: AnyLoop<Vars, unknown, unknown, Output, Flow>,
    id: string,
  ): Promise<TemporalRun<Vars, Output, Flow['state'], Flow['sent']>>;
  /** Lets `createHandler` start, follow and control runs. It is undefined if there is no store. */
  readonly shared?: SharedRuns;
  /**
   * The conversations in the store. Each method rejects if there is no store. `remove` erases only the store's copy:
   * Temporal keeps its history for as long as the namespace says.
   */
  readonly threads: Threads;
}

const timeout: Rule = [
  (value) => is.duration[0](value) && (value as number) >= MIN_HEARTBEAT_TIMEOUT_MS,
  `milliseconds, ${MIN_HEARTBEAT_TIMEOUT_MS} or more`,
];
const rules: Rules<TemporalRuntimeOptions> = {
  client: is.object,
  taskQueue: is.text,
  store: is.object,
  memory: is.object,
  heartbeatTimeoutMs: timeout,
  historyLength: is.count,
};
const { id, vars, options, memoryScope, meta, thread, replace, attachments, model, budget } = runRules;
const startRules: Rules<TemporalRunOptions> = {
  id,
  vars,
  options,
  memoryScope,
  meta,
  thread,
  replace,
  attachments,
  model,
  budget,
};

function noStore(what: string): DefinitionError {
  return new DefinitionError(
    `On Temporal, ${what} needs a shared store. Give one "store" to createTemporalRuntime and to loopWorker.`,
  );
}

/**
 * Creates a runtime whose runs are Temporal workflows, which workers from `loopWorker` carry out. A run and its
 * children are one workflow, and each model call, handler, hook and guard is an activity.
 *
 * A run fails if one activity gives more than 10 MB, or if the vars, history and prompts of the run and its live
 * children pass 20 MB. That limit exists because Temporal ends a workflow whose history passes 50 MB.
 *
 * There is no `run.actor`. The options `watch`, `inspect` and `debug` are refused, so follow `run.events$` instead. A
 * handler's `ctx.emit` works only until the handler ends. If an activity is cancelled or its worker dies, its token
 * counts are lost along with its events.
 *
 * With a `store`, the visualizer and `exportRun` can open these runs. Without one, a subscriber that comes late to a
 * long run is slow to catch up.
 */
export function createTemporalRuntime(runtimeOptions: TemporalRuntimeOptions): TemporalRuntime {
  checkOptions('createTemporalRuntime', runtimeOptions, rules, ['client', 'taskQueue']);
  const { client, taskQueue, store, heartbeatTimeoutMs = 30_000, historyLength = 10_000 } = runtimeOptions;
  if (store) checkStore(store);
  const forgetter = createForgetter(runtimeOptions.memory, store);

  async function start(loop: AnyLoop, input = '', runOptions: RunOptions = {}): Promise<TemporalRun> {
    checkOptions('A run on Temporal', runOptions, startRules);
    const { id = newRunId(), meta, replace, attachments, ...rest } = runOptions;
    const { thread } = rest;
    if (thread !== undefined && !store) throw noStore('"thread"');
    if (thread === undefined && replace !== undefined)
      throw new TypeError('"replace" names a message of a thread, so it needs "thread".');
    if (thread === undefined && attachments)
      throw new DefinitionError('On Temporal, "attachments" need a "thread" to keep them. Or give them to loopWorker.');
    const spec = getLoopSpec(loop);
    const start = buildRunStart(spec, { ...rest, id, input, meta: meta && frozenCopy(meta, 'meta') });
    checkSize('The input, vars and options', start);
    const mirrored = store && { steps: 1, startedAt: Date.now() };
    // The run is stored before its workflow starts, so that messages keep their order and files even if no worker is
    // up.
    if (store) {
      const copy = new StoredCopy({
        store,
        root: { id, loop: spec.name, thread },
        loop: spec,
        end: (other) => endWithdrawn(client, store, other, forgetter),
        attachments,
        replace,
      });
      await copy.commit({
        from: 0,
        steps: [new Recorder([], mirrored).checkpoint(buildFirstCheckpoint(start))],
      });
    }
    try {
      await client.workflow.start(WORKFLOW, {
        workflowId: id,
        taskQueue,
        args: [{ limits: { heartbeatTimeoutMs, historyLength }, mirrored, start } satisfies Start],
        memo: { loop: loop.name },
        workflowIdReusePolicy: 'REJECT_DUPLICATE',
      });
    } catch (thrown) {
      await store?.remove(id);
      throw thrown;
    }
    return new WorkflowRun(client, id, spec, shared);
  }

  const shared = store && new TemporalSharedRuns(client, store, start, forgetter);
  const kept = (): Threads => {
    if (!store) throw noStore('"threads"');
    return createThreads(store, (thread) =>
      removeStoredThread(store, thread, (id) => endRun(client, store, id), forgetter),
    );
  };

  // These methods are untyped. The `TemporalRuntime` interface gives each run its loop's types.
  const untyped = {
    start,
    async get(loop: AnyLoop, id: string): Promise<TemporalRun> {
      const { memo } = await client.workflow.getHandle(id).describe();
      if (memo?.loop !== loop.name)
        throw new MismatchError(`The workflow "${id}" is no run of the loop "${loop.name}".`);
      return new WorkflowRun(client, id, getLoopSpec(loop), (await store?.readSummary(id))?.temporal && shared);
    },
    shared,
    threads: {
      read: async (id, page) => kept().read(id, page),
      update: async (id, changes) => kept().update(id, changes),
      send: async (id, loop, event) => kept().send(id, loop, event),
      list: async (page) => kept().list(page),
      remove: async (thread) => kept().remove(thread),
    } satisfies Threads,
  };
  return untyped as TemporalRuntime;
}
