import { DEFAULT_LIMITS } from '../../machines/attempts.js';
import { checkConfig, DefinitionError, is, MAX_TIMER_MS, oneOf, type Rule } from '../define/checks.js';
import type { AnyLoop, Forge } from '../define/context.js';
import { frozenCopy } from '../define/json/copy.js';
import { getLoopSpec } from '../define/loop.js';
import type { FlowTypes } from '../define/typing/flow-types.js';
import { forge } from '../model/forge/forge.js';
import { explainUnknownModel, listAllModels } from '../model/tiers.js';
import type { WaitResponse } from '../states/work/perform.js';
import { buildRunStart, newRunId, randomId } from '../states/work/run-start.js';
import { createForgetter } from '../store/memory/forgetter.js';
import { checkStore, noSuchRun, type RunSummary, type StoredRun } from '../store/store.js';
import { withHistory } from '../store/thread/given.js';
import { upgradeCheckpoint } from '../store/upgrade.js';
import { HOSTING, type Hosted } from './hosting.js';
import { type Launch, type Launched, Launcher, type Neighbours } from './launch.js';
import {
  type IfDepsRequired,
  type LiveOptions,
  liveRules,
  type RunOptions,
  type RuntimeOptions,
  runRules,
  runtimeRules,
  type WithDeps,
} from './options.js';
import { Runs } from './owner/runs.js';
import { StoredRuns } from './owner/stored-runs.js';
import { type Pruned, type PruneOptions, prune } from './prune.js';
import type { ForkPoint } from './resume/fork.js';
import { prepareFork } from './resume/prepare-fork.js';
import { prepareResume } from './resume/stored-launch.js';
import type { Run } from './run.js';
import type { RecoverOptions, Reopening, SharedRuns } from './shared/shared-runs.js';
import { createThreads, removeStoredThread, type Threads } from './threads.js';

const DRAIN_MS = 30_000;

/** The options of `runtime.fork`. Only `turn` is required. */
export interface ForkOptions<Vars = object, Deps = unknown> extends ForkPoint<Vars>, LiveOptions<Deps> {
  /** The new run's id. Defaults to a random one. */
  readonly id?: string;
}

type LiveArguments<Deps, Needs extends string> = IfDepsRequired<
  Deps,
  Needs,
  [options: WithDeps<LiveOptions<Deps>, Deps, Needs>],
  [options?: LiveOptions<Deps>]
>;

/** Runs loops, with the models and the store that `createRuntime` was given. */
export interface Runtime {
  /**
   * Starts a run of the loop on this input. It returns the `Run` at once and begins after the current tick, so that you
   * can subscribe to its events first.
   *
   * @example
   * ```ts
   * import type { AnyLoop, Runtime } from 'loopchart';
   *
   * declare const runtime: Runtime;
   * declare const support: AnyLoop;
   * const run = runtime.run(support, 'Where is my order?', { thread: 'user-7', budget: { tokens: 50_000 } });
   * const { status, answer } = await run.result;
   * ```
   */
  run<Vars, Deps, Options, Output, Flow extends FlowTypes<unknown, unknown> = FlowTypes, Needs extends string = never>(
    loop: AnyLoop<Vars, Deps, Options, Output, Flow> & { readonly '~needs'?: Needs },
    ...rest: IfDepsRequired<
      Deps,
      Needs,
      [input: string | undefined, options: NoInfer<WithDeps<RunOptions<Vars, Deps, Options>, Deps, Needs>>],
      [input?: string, options?: NoInfer<RunOptions<Vars, Deps, Options>>]
    >
  ): Run<Vars, Output, Flow['state'], Flow['sent']>;
  /**
   * Goes on with a stored run and its children, and announces their open waits again. For a run that has ended, the
   * `Run` has the stored result. `deps` are never stored, so give them again.
   *
   * No step that had finished runs again. A hook, a guard, a model call or an `idempotent` handler that was cut off
   * does. The run keeps its settings and its rendered instruction, and uses today's handlers, hooks, guards and
   * `reactive`. A var that the loop has gained starts at its default. An approval that was stored isn't asked for
   * again, and covers one start of the handler.
   *
   * Rejects with a `MismatchError` if the loop lacks something that the run still needs, and with a `StoreError` if
   * there is no such run or a living process owns it.
   */
  resume<Vars, Deps, Output, Flow extends FlowTypes<unknown, unknown> = FlowTypes, Needs extends string = never>(
    loop: AnyLoop<Vars, Deps, unknown, Output, Flow> & { readonly '~needs'?: Needs },
    id: string,
    ...rest: LiveArguments<NoInfer<Deps>, NoInfer<Needs>>
  ): Promise<Run<Vars, Output, Flow['state'], Flow['sent']>>;
  /**
   * Answers a stored run's wait from any process, and resolves to the run once the answer is stored. `loop` is the
   * root's loop, and `runId` is the id of the root or of the child that waits. This method doesn't know who is calling,
   * so check that first.
   *
   * The run goes on in this process, so give its `deps` again. If another process is at work on the run, that one takes
   * the answer, and the returned `Run` follows it.
   *
   * Rejects with a `RespondError` if the wait is unknown, answered or past its deadline. It also rejects, and leaves
   * the wait open, if this process lacks a model or a key of `deps` that the loop `needs`.
   *
   * @example
   * ```ts
   * import type { AnyLoop, OpenWait, Runtime } from 'loopchart';
   *
   * declare const runtime: Runtime;
   * declare const cashier: AnyLoop;
   * declare const wait: OpenWait;
   * const run = await runtime.respond(cashier, wait.runId, wait.waitId, { approved: true });
   * console.log(await run.settled);
   * ```
   */
  respond<Vars, Deps, Output, Flow extends FlowTypes<unknown, unknown> = FlowTypes, Needs extends string = never>(
    loop: AnyLoop<Vars, Deps, unknown, Output, Flow> & { readonly '~needs'?: Needs },
    runId: string,
    waitId: string,
    response: WaitResponse,
    ...rest: LiveArguments<NoInfer<Deps>, NoInfer<Needs>>
  ): Promise<Run<Vars, Output, Flow['state'], Flow['sent']>>;
  /**
   * Starts a new run from a past turn of another, with today's code and instruction. The original, its thread and its
   * memory stay as they are, and the fork's `meta.forkOf` names the original. `source` is a run's id or a stored run,
   * and with the latter the runtime needs no store.
   *
   * @example
   * ```ts
   * import type { AnyLoop, Runtime } from 'loopchart';
   *
   * declare const runtime: Runtime;
   * declare const support: AnyLoop;
   * const fork = await runtime.fork(support, 'order-17', { turn: 2, instruction: 'Answer in one sentence.' });
   * console.log((await fork.result).answer);
   * ```
   */
  fork<Vars, Deps, Output, Flow extends FlowTypes<unknown, unknown> = FlowTypes, Needs extends string = never>(
    loop: AnyLoop<Vars, Deps, unknown, Output, Flow> & { readonly '~needs'?: Needs },
    source: string | StoredRun,
    options: NoInfer<
      IfDepsRequired<Deps, Needs, WithDeps<ForkOptions<Vars, Deps>, Deps, Needs>, ForkOptions<Vars, Deps>>
    >,
  ): Promise<Run<Vars, Output, Flow['state'], Flow['sent']>>;
  /**
   * Goes on with every stored run of these loops whose process has died or whose deadline has passed, and resolves to
   * those runs. Call it on a timer, in any number of processes. It needs a store.
   *
   * A run whose `deps` take more than a few seconds holds up no other. It goes on when they come, and is left out of
   * the list.
   *
   * @example
   * ```ts
   * import type { AnyLoop, Runtime } from 'loopchart';
   *
   * declare const runtime: Runtime;
   * declare const support: AnyLoop;
   * const recover = () => runtime.recover([support], { deps: ({ meta }) => ({ customer: meta?.owner }) });
   * setInterval(() => recover().catch(console.error), 30_000);
   * ```
   */
  recover(loops: readonly AnyLoop[], options?: RecoverOptions): Promise<Run[]>;
  /**
   * Prepares this process to exit, and needs a store. The runtime takes no new work, lets handlers and model calls
   * finish, and lets go of each run at its next step. Those runs resolve with the reason `detached`, and another
   * process's `recover` goes on with them. From then on, starting or resuming a run throws a `StoreError` with the code
   * `draining`.
   */
  drain(options?: {
    /** How many milliseconds the work under way has to finish. Defaults to 30,000. */
    readonly ms?: number;
  }): Promise<void>;
  /**
   * Erases what was last changed before a time: the ended runs outside threads, and the threads whose runs have all
   * ended. The runtime's `memory` forgets them too. It needs a store, and resolves to the two counts.
   */
  prune(options: PruneOptions): Promise<Pruned>;
  /** Reaches stored runs by their id, for `createHandler`. It is missing if the runtime has no store. */
  readonly shared?: SharedRuns;
  /** Asks a model one thing, outside any run, and resolves to the checked value. */
  readonly forge: Forge;
  /**
   * Reads, renames and erases conversations. They are in the store or, with none, this runtime keeps the 1,000 latest.
   */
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

const drainTime: Rule = [(ms) => typeof ms === 'number' && ms >= 0 && ms <= MAX_TIMER_MS, 'milliseconds, from 0'];

function report(error: unknown, { id }: RunSummary): void {
  console.error(`loopchart: the run "${id}" could not be recovered.`, error);
}

/**
 * Creates a runtime, which runs loops with its models and saves them in its store. One runtime serves any number of
 * runs. With no model, a loop can take turns only if it has an `offlineModel`.
 *
 * @example
 * ```ts
 * import { createRuntime, defineLoop } from 'loopchart';
 * import { openaiModel } from 'loopchart/openai';
 * import { sqliteStore } from 'loopchart/sqlite';
 *
 * const runtime = createRuntime({ model: openaiModel({ model: 'my-model' }), store: sqliteStore('runs.db') });
 * const chat = defineLoop({ name: 'chat', instruction: 'Answer briefly.' });
 * console.log((await runtime.run(chat, 'Why is the sky blue?').result).answer);
 * ```
 */
export function createRuntime(options: RuntimeOptions = {}): Runtime {
  checkConfig('createRuntime', options, runtimeRules);
  const { store } = options;
  if (store) checkStore(store);
  const forgetter = createForgetter(options.memory, store);
  const launcher = new Launcher(forgetter ? { ...options, memory: forgetter.memory } : options);
  const runs: Runs = new Runs(store, launcher, needStored, meetNeighbours);
  const stored = store && new StoredRuns(store, runs, start);

  function needStored(): StoredRuns {
    runs.needStore();
    return stored as StoredRuns;
  }

  /**
   * Cancels a run in whichever process it is. Without `reopening`, its `finalize` runs only if this runtime has run its
   * loop before.
   */
  async function end(id: string, deps: unknown, reopening?: Reopening): Promise<void> {
    if (stored) return stored.end(id, reopening ?? { loops: [], deps: () => deps, onError: report });
    const run = runs.get(id)?.run;
    run?.cancel();
    await run?.result;
  }

  /** Gives a session that is being launched its way to the other runs of its thread. */
  function meetNeighbours({ root: { run }, live: { deps }, checkpoints, reopening }: Launch): Neighbours {
    forgetter?.track(run);
    // An edit that is restored only to be cancelled would never make the memory forget the runs that it withdrew, so
    // that is done here. A store's failure is ignored, since an edit that goes on reports it itself.
    if (checkpoints?.[0]?.phase === 'start') forgetter?.finishEdit(run).catch(() => {});
    return {
      async end(id) {
        await end(id, deps, reopening);
        await forgetter?.forgetWithdrawn(id, run.thread);
      },
      async willGoOn(ahead) {
        if (await needStored().recovery.willGoOn(ahead, reopening)) return true;
        await forgetter?.finishEdit(ahead);
        return false;
      },
    };
  }

  function start(loop: AnyLoop, input: string, runOptions: RunOptions & Hosted, reopening?: Reopening): Launched {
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
    const unknown = explainUnknownModel(launcher.tiers, rest.model);
    if (unknown) throw new DefinitionError(unknown);
    const spec = getLoopSpec(loop);
    const bare = buildRunStart(spec, {
      ...rest,
      id,
      input,
      sharedGuards: launcher.guards,
      meta: meta && frozenCopy(meta, 'meta'),
    });
    const root = history ? withHistory(bare, history, spec.redact) : bare;
    return runs.launch({ loop, root, replace, reopening, live: { deps, attachments, signal, [HOSTING]: hosting } });
  }

  async function removeThread(thread: string): Promise<boolean> {
    // Runs that have stored no step yet are known only to this process.
    await Promise.all(runs.live.filter((live) => live.thread === thread).map(({ run }) => end(run.id, undefined)));
    if (store) return removeStoredThread(store, thread, (id) => end(id, undefined), forgetter);
    if (!(await forgetter?.forgetThread(thread))) return launcher.threads.removeThread(thread);
    // A message may have come while the memory was forgetting.
    await removeThread(thread);
    return true;
  }

  // The engine handles every loop alike. A run's own types come from the interface.
  const untyped = {
    run: (loop: AnyLoop, input = '', runOptions: RunOptions = {}): Run => start(loop, input, runOptions).run,

    async resume(loop: AnyLoop, id: string, live: LiveOptions & Hosted = {}): Promise<Run> {
      checkConfig('runtime.resume', live, liveRules);
      const saved = live[HOSTING]?.saved;
      if (store || !saved) return runs.inTurn(id, () => runs.open(id, { loop, live }));
      // With no store, the host's snapshot holds the steps.
      if (!saved.steps) throw noSuchRun(id);
      const { checkpoints, seq } = saved.steps;
      return runs.launch({
        ...(await prepareResume(loop, launcher.guards, checkpoints.map(upgradeCheckpoint), live, store)),
        seq,
      }).run;
    },

    async respond(
      loop: AnyLoop,
      runId: string,
      waitId: string,
      response: WaitResponse,
      live: LiveOptions = {},
    ): Promise<Run> {
      checkConfig('runtime.respond', live, liveRules);
      return needStored().respond(loop, runId, waitId, response, live);
    },

    async fork(loop: AnyLoop, source: string | StoredRun, forkOptions: ForkOptions): Promise<Run> {
      const model = oneOf(...listAllModels(launcher.tiers).map(({ name }) => name));
      checkConfig('runtime.fork', forkOptions, { ...forkRules, model }, ['turn']);
      runs.refuseIfDraining();
      const original = typeof source === 'string' ? await runs.needStore().read(source) : source;
      if (!original) throw noSuchRun(source as string);
      const { id = newRunId(), deps, attachments, signal, ...point } = forkOptions;
      return runs.launch(
        await prepareFork({ loop, original, point, id, live: { deps, attachments, signal } }, launcher, store),
      ).run;
    },
  };

  return {
    ...(untyped as unknown as Pick<Runtime, keyof typeof untyped>),
    shared: stored && Object.assign(stored, { forgetter }),
    threads: createThreads(launcher.threads, removeThread),
    async recover(loops, recoverOptions = {}) {
      const rules = { loops: is.list, deps: is.function, onError: is.function };
      const { recovery } = needStored();
      checkConfig('runtime.recover', { ...recoverOptions, loops }, rules, ['loops']);
      for (const loop of loops) runs.loops.set(loop.name, loop);
      return recovery.recover({
        loops,
        deps: recoverOptions.deps ?? (() => undefined),
        onError: recoverOptions.onError ?? report,
      });
    },
    async drain(drainOptions = {}) {
      checkConfig('runtime.drain', drainOptions, { ms: drainTime });
      await runs.drain(drainOptions.ms ?? DRAIN_MS);
    },
    prune: async (pruneOptions) => prune(runs.needStore(), pruneOptions, forgetter),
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
