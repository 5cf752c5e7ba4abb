import { DEFAULT_LIMITS } from '../../machines/attempts.js';
import { checkConfig, is, oneOf } from '../define/checks.js';
import type { AnyLoop, Forge } from '../define/context.js';
import { frozenCopy } from '../define/json/copy.js';
import { loopSpecOf } from '../define/loop.js';
import { forge } from '../model/forge/forge.js';
import { allModelsOf } from '../model/tiers.js';
import type { WaitResponse } from '../states/work/perform.js';
import { newRunId, randomId, runStartOf } from '../states/work/run-start.js';
import { checkStore, type Page, type StoredRun, StoreError } from '../store/store.js';
import { withHistory } from '../store/thread/given.js';
import { Conversations, type Threads } from './conversations.js';
import { HOSTING, type Hosted } from './hosting.js';
import { Launcher } from './launch.js';
import {
  type LiveOptions,
  liveRules,
  type RunOptions,
  type RuntimeOptions,
  runRules,
  runtimeRules,
} from './options.js';
import type { ForkPoint } from './resume/fork.js';
import { StoredRuns } from './resume/stored-runs.js';
import type { Run } from './run.js';
import { Peers } from './shared/peers.js';
import { type RecoverOptions, type SharedRuns, StoreSharedRuns } from './shared/shared-runs.js';

export interface ForkOptions<Vars = object, Deps = unknown> extends ForkPoint<Vars>, LiveOptions<Deps> {
  /** The new run's id. */
  readonly id?: string;
}

export interface Runtime {
  /** Gives the run at once, and starts it after the current tick. */
  run<Vars, Deps, Options, Output>(
    loop: AnyLoop<Vars, Deps, Options, Output>,
    input?: string,
    options?: RunOptions<NoInfer<Vars>, NoInfer<Deps>, NoInfer<Options>>,
  ): Run<Vars, Output>;
  /**
   * Goes on with a stored run, and announces its open waits again. For one that has ended, it gives the stored result.
   * A var that the loop has gained starts at its default. Rejects with a `MismatchError` if the loop no longer fits.
   */
  resume<Vars, Deps, Output>(
    loop: AnyLoop<Vars, Deps, unknown, Output>,
    id: string,
    options?: LiveOptions<NoInfer<Deps>>,
  ): Promise<Run<Vars, Output>>;
  /**
   * Answers a stored run's wait, from any process. `loop` is the root's, and `runId` the root's or the waiting child's.
   * Resolves once the answer is committed. A second, unknown or late answer rejects with a `RespondError`. While
   * another child is at work, only the owning runtime takes an answer: elsewhere it rejects with a `StoreError`.
   */
  respond<Vars, Deps, Output>(
    loop: AnyLoop<Vars, Deps, unknown, Output>,
    runId: string,
    waitId: string,
    response: WaitResponse,
    options?: LiveOptions<NoInfer<Deps>>,
  ): Promise<Run<Vars, Output>>;
  /**
   * Starts a new run from a past turn of another, which stays as it is, as do its thread and its memory. The fork's
   * `meta.forkOf` names the original. With a stored run as `source`, the runtime needs no store.
   */
  fork<Vars, Deps, Output>(
    loop: AnyLoop<Vars, Deps, unknown, Output>,
    source: string | StoredRun,
    options: ForkOptions<NoInfer<Vars>, NoInfer<Deps>>,
  ): Promise<Run<Vars, Output>>;
  /** Goes on with every stored run of these loops whose owner has died, or whose deadline has passed, and gives them. */
  recover(loops: readonly AnyLoop[], options?: RecoverOptions): Promise<Run[]>;
  /** What `createHandler` uses. Missing without a store. */
  readonly shared?: SharedRuns;
  /** One structured model call, outside any run. */
  readonly forge: Forge;
  /** The conversations in the store, or with no store, the 1,000 latest of this runtime. */
  readonly threads: Threads;
}

const forkRules = {
  ...liveRules,
  id: runRules.id,
  turn: is.count,
  runId: is.text,
  vars: is.object,
  reply: is.anything,
  instruction: is.text,
  effects: oneOf('live', 'recorded'),
  secrets: is.list,
  meta: is.object,
};

function threadIdOf(id: unknown): string {
  if (typeof id !== 'string') throw new TypeError(`A thread's id is a string, not ${String(id)}.`);
  return id;
}

/** What runs loops. With no `model`, a loop takes turns only if it has an `offlineModel`. */
export function createRuntime(options: RuntimeOptions = {}): Runtime {
  checkConfig('createRuntime', options, runtimeRules);
  checkConfig('The "models" of createRuntime', options.models ?? {}, {
    speed: runtimeRules.model,
    quality: runtimeRules.model,
  });
  if (options.store) checkStore(options.store);
  const peers: Peers | undefined =
    options.store &&
    new Peers(options.store, (loop, id, waitId, response) => runs.respond(loop, id, waitId, response, {}));
  const conversations = new Conversations(options.store, peers, (loop, id, live) => runs.resume(loop, id, live));
  const launcher = new Launcher(options, conversations);
  const runs: StoredRuns = new StoredRuns(options.store, launcher);

  // The engine handles every loop alike. A run's own types come from the interface.
  const untyped = {
    run(loop: AnyLoop, input = '', runOptions: RunOptions & Hosted = {}): Run {
      checkConfig('runtime.run', runOptions, runRules);
      const {
        id = newRunId(),
        deps,
        attachments,
        signal,
        meta,
        replace,
        history,
        [HOSTING]: hosting,
        ...rest
      } = runOptions;
      if (replace !== undefined && rest.thread === undefined)
        throw new TypeError('"replace" names a message of a thread, so it needs "thread".');
      if (history && rest.thread !== undefined)
        throw new TypeError('A thread keeps the messages itself, so "thread" and "history" exclude each other.');
      const start = runStartOf(loopSpecOf(loop), {
        ...rest,
        id,
        input,
        sharedGuards: launcher.guards,
        meta: meta && frozenCopy(meta, 'meta'),
      });
      const root = history ? withHistory(start, history, loopSpecOf(loop).redact) : start;
      return runs.launch({ loop, root, replace, live: { deps, attachments, signal, [HOSTING]: hosting } }).run;
    },
    async resume(loop: AnyLoop, id: string, live: LiveOptions = {}): Promise<Run> {
      checkConfig('runtime.resume', live, liveRules);
      return runs.resume(loop, id, live);
    },
    async respond(
      loop: AnyLoop,
      runId: string,
      waitId: string,
      response: WaitResponse,
      live: LiveOptions = {},
    ): Promise<Run> {
      checkConfig('runtime.respond', live, liveRules);
      return runs.respond(loop, runId, waitId, response, live);
    },
    async fork(loop: AnyLoop, source: string | StoredRun, forkOptions: ForkOptions): Promise<Run> {
      checkConfig(
        'runtime.fork',
        forkOptions,
        { ...forkRules, model: oneOf(...allModelsOf(launcher.tiers).map(({ name }) => name)) },
        ['turn'],
      );
      const { id = newRunId(), deps, attachments, signal, ...point } = forkOptions;
      return runs.fork(loop, await conversations.withEarlier(source), point, id, { deps, attachments, signal });
    },
  };

  const shared = options.store && peers && new StoreSharedRuns(options.store, peers, untyped);

  return {
    ...(untyped as unknown as Omit<Runtime, 'forge' | 'threads'>),
    shared,
    async recover(loops, recoverOptions = {}) {
      if (!shared) throw new StoreError('This needs stored runs. Give createRuntime a "store".');
      return shared.recover(loops, recoverOptions);
    },
    threads: {
      read: async (id) => conversations.read(threadIdOf(id)),
      async list(page: Page = {}) {
        checkConfig('runtime.threads.list', page, { prefix: is.text, limit: is.count, after: is.text });
        return conversations.list(page);
      },
      remove: async (id) => conversations.remove(threadIdOf(id)),
    },
    forge: (request) =>
      forge(request, {
        tiers: launcher.tiers,
        nonce: randomId(8),
        ...DEFAULT_LIMITS,
        timeline: [],
        memories: [],
        signal: new AbortController().signal,
        emit: () => {},
        spend: () => {},
        isOverBudget: () => false,
      }),
  };
}
