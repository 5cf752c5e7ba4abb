import { DEFAULT_LIMITS } from '../../machines/attempts.js';
import { checkConfig, DefinitionError, is, MAX_TIMER_MS, oneOf, type Rule } from '../define/checks.js';
import type { AnyLoop, Forge } from '../define/context.js';
import { frozenCopy } from '../define/json/copy.js';
import { loopSpecOf } from '../define/loop.js';
import type { FlowTypes } from '../define/typing/flow-types.js';
import { forge } from '../model/forge/forge.js';
import { allModelsOf, whyUnknown } from '../model/tiers.js';
import type { WaitResponse } from '../states/work/perform.js';
import { newRunId, randomId, runStartOf } from '../states/work/run-start.js';
import { createForgetter } from '../store/memory/forgetter.js';
import { checkStore, noSuchRun, type RunSummary, type StoredRun } from '../store/store.js';
import { withHistory } from '../store/thread/given.js';
import { upgraded } from '../store/upgrade.js';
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
import { launchFrom } from './resume/stored-launch.js';
import type { Run } from './run.js';
import type { RecoverOptions, Reopening, SharedRuns } from './shared/shared-runs.js';
import { createThreads, removeStoredThread, type Threads } from './threads.js';

const DRAIN_MS = 30_000;

export interface ForkOptions<Vars = object, Deps = unknown> extends ForkPoint<Vars>, LiveOptions<Deps> {
  /** The new run's id. */
  readonly id?: string;
}

type LiveArguments<Deps, Needs extends string> = IfDepsRequired<
  Deps,
  Needs,
  [options: WithDeps<LiveOptions<Deps>, Deps, Needs>],
  [options?: LiveOptions<Deps>]
>;

export interface Runtime {
  /** Gives the run at once, and starts it after the current tick. */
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
   * Goes on with a stored run, and announces its open waits again. For one that has ended, it gives the stored result.
   * A var that the loop has gained starts at its default. Rejects with a `MismatchError` if the loop lacks something that the run still needs.
   */
  resume<Vars, Deps, Output, Flow extends FlowTypes<unknown, unknown> = FlowTypes, Needs extends string = never>(
    loop: AnyLoop<Vars, Deps, unknown, Output, Flow> & { readonly '~needs'?: Needs },
    id: string,
    ...rest: LiveArguments<NoInfer<Deps>, NoInfer<Needs>>
  ): Promise<Run<Vars, Output, Flow['state'], Flow['sent']>>;
  /**
   * Answers a stored run's wait, from any process. `loop` is the root's, and `runId` the root's or the waiting child's.
   * Resolves once the answer is committed. A second, unknown or late answer rejects with a `RespondError`. If another
   * process is at work on the run, that one takes the answer, and the run that this gives follows the store.
   */
  respond<Vars, Deps, Output, Flow extends FlowTypes<unknown, unknown> = FlowTypes, Needs extends string = never>(
    loop: AnyLoop<Vars, Deps, unknown, Output, Flow> & { readonly '~needs'?: Needs },
    runId: string,
    waitId: string,
    response: WaitResponse,
    ...rest: LiveArguments<NoInfer<Deps>, NoInfer<Needs>>
  ): Promise<Run<Vars, Output, Flow['state'], Flow['sent']>>;
  /**
   * Starts a new run from a past turn of another, which stays as it is, as do its thread and its memory. The fork's
   * `meta.forkOf` names the original. With a stored run as `source`, the runtime needs no store.
   */
  fork<Vars, Deps, Output, Flow extends FlowTypes<unknown, unknown> = FlowTypes, Needs extends string = never>(
    loop: AnyLoop<Vars, Deps, unknown, Output, Flow> & { readonly '~needs'?: Needs },
    source: string | StoredRun,
    options: NoInfer<
      IfDepsRequired<Deps, Needs, WithDeps<ForkOptions<Vars, Deps>, Deps, Needs>, ForkOptions<Vars, Deps>>
    >,
  ): Promise<Run<Vars, Output, Flow['state'], Flow['sent']>>;
  /**
   * Goes on with every stored run of these loops whose owner has died, or whose deadline has passed, and gives them. A run
   * whose `deps` are slow holds up no other: it goes on when they come, and is left out of the list.
   */
  recover(loops: readonly AnyLoop[], options?: RecoverOptions): Promise<Run[]>;
  /**
   * Prepares this process to exit. It takes no new work, lets handlers and model calls finish for up to `ms` (30,000 unless
   * set), and lets go of each run at its next step. Those runs give the reason `detached`, and another process's
   * `recover` goes on with them. From then on, starting or resuming a run throws a `StoreError` with the code `draining`.
   */
  drain(options?: { readonly ms?: number }): Promise<void>;
  /** Erases the ended runs outside threads, and the threads with no unended run, that were last touched before that time. Memory forgets them too. */
  prune(options: PruneOptions): Promise<Pruned>;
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

const drainTime: Rule = [(ms) => typeof ms === 'number' && ms >= 0 && ms <= MAX_TIMER_MS, 'milliseconds, from 0'];

function report(error: unknown, { id }: RunSummary): void {
  console.error(`loopchart: the run "${id}" could not be recovered.`, error);
}

/** What runs loops. With no `model`, a loop takes turns only if it has an `offlineModel`. */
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

  /** Cancels a run, wherever it is. Outside a handler, only the loops that this runtime has run are known. */
  async function end(id: string, deps: unknown, reopening?: Reopening): Promise<void> {
    if (stored) return stored.end(id, reopening ?? { loops: [], deps: () => deps, onError: report });
    const run = runs.get(id)?.run;
    run?.cancel();
    await run?.result;
  }

  /** Called for each session that is launched. */
  function meetNeighbours({ root: { run }, live: { deps }, checkpoints, reopening }: Launch): Neighbours {
    forgetter?.track(run);
    // An edit that is restored only to be cancelled never reaches the runs that it withdrew. One that goes on reports
    // a failure of the store itself.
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
    const unknown = whyUnknown(launcher.tiers, rest.model);
    if (unknown) throw new DefinitionError(unknown);
    const spec = loopSpecOf(loop);
    const bare = runStartOf(spec, {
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
    // Those that have no step in the store yet are known only here.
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
      return runs.launch({ ...(await launchFrom(loop, launcher.guards, checkpoints.map(upgraded), live, store)), seq })
        .run;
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
      const model = oneOf(...allModelsOf(launcher.tiers).map(({ name }) => name));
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
