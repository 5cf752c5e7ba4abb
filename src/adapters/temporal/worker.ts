import { createRequire } from 'node:module';
import { indexByName, is, type Rules } from '../../define/checks.js';
import type { AnyLoop, Attachment, Awaitable } from '../../define/context.js';
import { getGuardSpecs } from '../../define/guard.js';
import { getLoopSpec } from '../../define/loop.js';
import { buildTiers } from '../../model/tiers.js';
import { toArtifactSink } from '../../run/launch.js';
import { type RuntimeOptions, runtimeRules } from '../../run/options.js';
import { checkStore } from '../../store/store.js';
import { createActivities, currentClient, HEARTBEAT_MS } from './activities.js';
import type { RootRun } from './protocol.js';
import { checkOptions } from './refusals.js';
import { WorkerRuns } from './worker-runs.js';

const SHUTDOWN_GRACE_MS = 20_000;

type SomeLoop = AnyLoop<unknown, unknown, unknown>;

/** The deps that serve all of these loops. */
type DepsOf<Loops> = (Loops extends AnyLoop<unknown, infer Deps, unknown> ? (deps: Deps) => void : never) extends (
  deps: infer All,
) => void
  ? All
  : never;

/** Options for `loopWorker`. Workers have the models and the `deps`, so no key enters a workflow's history. */
export interface LoopWorkerOptions<Loops extends SomeLoop = SomeLoop>
  extends Pick<RuntimeOptions, 'model' | 'models' | 'artifacts' | 'memory' | 'guards' | 'store'> {
  /**
   * The loops that clients may start. Every worker on a task queue needs all of them. Their children needn't be listed.
   */
  readonly loops: readonly Loops[];
  /**
   * Returns the `deps` for a run. It is called before every activity of the run and of its children, so open
   * connections outside it. If it throws, the activity is tried again.
   */
  readonly deps?: (run: RootRun) => Awaitable<NoInfer<DepsOf<Loops>>>;
  /**
   * Returns the attachments for a run. Like `deps`, it is called before every activity. If it returns none, the run
   * gets those that its thread keeps.
   */
  readonly attachments?: (run: RootRun) => Awaitable<readonly Attachment[]>;
}

/** Options to spread into `Worker.create` from `@temporalio/worker`. */
export interface LoopWorker {
  /**
   * The path of loopchart's workflow module. If you have workflows of your own, keep your own path, and add
   * `export * from 'loopchart/temporal/workflow'` to their module.
   */
  readonly workflowsPath: string;
  /** The activities that do the runs' work. Merge them with any of your own. */
  readonly activities: object;
  /** Makes the worker send a heartbeat every second, so that a cancel reaches a handler quickly. */
  readonly maxHeartbeatThrottleInterval: number;
  /** Gives running handlers 20 seconds to finish when the worker shuts down. */
  readonly shutdownGraceTime: number;
}

const { model, models, artifacts, memory, guards, store } = runtimeRules;
const rules: Rules<LoopWorkerOptions> = {
  loops: is.list,
  model,
  models,
  artifacts,
  memory,
  guards,
  store,
  deps: is.function,
  attachments: is.function,
};

/**
 * Returns the options that `Worker.create` needs to run these loops. Any worker may do any step, so `artifacts` and
 * `memory` need storage that all workers share.
 *
 * When a worker dies, another repeats its activity, for six attempts in all. A worker that is only cut off may still be
 * at work then, so a hook or an `idempotent` handler may run in both. Use `ctx.stepId` as an idempotency key.
 */
export function loopWorker<Loops extends SomeLoop>(options: LoopWorkerOptions<Loops>): LoopWorker {
  checkOptions('loopWorker', options, rules, ['loops']);
  checkOptions('The "models" of loopWorker', options.models ?? {}, { speed: model, quality: model });
  if (options.store) checkStore(options.store);
  const runs = new WorkerRuns({
    ...options,
    loops: indexByName(options.loops.map(getLoopSpec), 'loopWorker', 'loop'),
    tiers: buildTiers(options),
    artifacts: toArtifactSink(options.artifacts),
    guards: getGuardSpecs(options.guards, 'loopWorker'),
    client: currentClient,
  });
  return {
    workflowsPath: createRequire(import.meta.url).resolve('loopchart/temporal/workflow'),
    activities: createActivities(runs),
    // By default the SDK sends so few heartbeats that a cancel would take most of the timeout to arrive.
    maxHeartbeatThrottleInterval: HEARTBEAT_MS,
    // By default a shutdown aborts every handler at once, which leaves their outcomes unknown.
    shutdownGraceTime: SHUTDOWN_GRACE_MS,
  };
}
