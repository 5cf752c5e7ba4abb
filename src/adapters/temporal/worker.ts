import { createRequire } from 'node:module';
import { byName, is, type Rules } from '../../define/checks.js';
import type { AnyLoop, Attachment, Awaitable } from '../../define/context.js';
import { guardSpecsOf } from '../../define/guard.js';
import { loopSpecOf } from '../../define/loop.js';
import { tiersOf } from '../../model/tiers.js';
import { artifactSinkOf } from '../../run/launch.js';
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

export interface LoopWorkerOptions<Loops extends SomeLoop = SomeLoop>
  extends Pick<RuntimeOptions, 'model' | 'models' | 'artifacts' | 'memory' | 'guards' | 'store'> {
  /**
   * The loops that clients may start. Every worker on a task queue needs all of them. Their children are found through
   * them.
   */
  readonly loops: readonly Loops[];
  /**
   * Called before every stage of a run and of its children, so open connections outside it. If it throws, the stage is
   * tried again.
   */
  readonly deps?: (run: RootRun) => Awaitable<NoInfer<DepsOf<Loops>>>;
  /** Called before every stage, as `deps` is. */
  readonly attachments?: (run: RootRun) => Awaitable<readonly Attachment[]>;
}

/** Options for `Worker.create` of `@temporalio/worker`. */
export interface LoopWorker {
  readonly workflowsPath: string;
  readonly activities: object;
  readonly maxHeartbeatThrottleInterval: number;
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
 * What `Worker.create` needs to run these loops, with a heartbeat a second and 20 seconds to shut down. Any worker may
 * do any stage, so `artifacts` and `memory` need storage that all of them share.
 */
export function loopWorker<Loops extends SomeLoop>(options: LoopWorkerOptions<Loops>): LoopWorker {
  checkOptions('loopWorker', options, rules, ['loops']);
  checkOptions('The "models" of loopWorker', options.models ?? {}, { speed: model, quality: model });
  if (options.store) checkStore(options.store);
  const runs = new WorkerRuns({
    ...options,
    loops: byName(options.loops.map(loopSpecOf), 'loopWorker', 'loop'),
    tiers: tiersOf(options),
    artifacts: artifactSinkOf(options.artifacts),
    guards: guardSpecsOf(options.guards, 'loopWorker'),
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
