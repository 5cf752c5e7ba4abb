import type { AnyLoop } from '../src/define/context.js';
import { buildTiers, listAllModels } from '../src/model/tiers.js';
import type { RuntimeOptions } from '../src/run/options.js';
import { createRuntime, type Runtime } from '../src/run/runtime.js';
import type { StoredRun } from '../src/store/store.js';
import { startVisualizer, type Visualizer, type VisualizerOptions } from './start.js';

/** Options for `visualize`: those of a runtime, and a few for the page. */
export interface VisualizeOptions extends RuntimeOptions, Pick<VisualizerOptions, 'port' | 'open' | 'breakOn'> {
  /**
   * The loops whose stored runs the page may fork, answer and resume, even if another process ran them. Such runs get
   * no `deps`.
   */
  readonly loops?: readonly AnyLoop[];
}

/**
 * Creates a runtime as `createRuntime` does, with a debugger in your browser that shows all its runs. It prints the
 * page's URL, and opens the page when it is run in a terminal. The process stays alive until you call
 * `runtime.visualizer.close()`.
 *
 * - The page loads nothing from outside, and shows HTML and images in a model's text as their source.
 * - A run doesn't store its thread's earlier messages again. The page reads them from the thread, checks them against a
 *   hash, and says so if they have been erased or masked since.
 * - In a tree of runs, the page draws the flow of the run in view, or else the one that changed last. It draws from the
 *   `flow.outline` event, so stored runs, exports and saved pages need no loop at hand. Where several ways lead between
 *   two states, it marks the shortest.
 * - With a store, the page can resume an interrupted run. Give `loops` for the runs of other processes.
 * - In a fork, the page marks the calls that got their recorded results, and warns if one overwrites a var that you
 *   edited.
 * - If a state of your own machine runs a loop, clicking that state opens the run.
 * - "Save as a case" passes the whole file through the loop's `redact`, if this process ran the run. Otherwise the file
 *   is masked as an export is, and leaves out the earlier messages that other loops took.
 *
 * @example
 * ```ts
 * import type { AnyLoop, Model } from 'loopchart';
 * import { visualize } from 'loopchart/visualizer';
 *
 * declare const model: Model;
 * declare const support: AnyLoop;
 *
 * const runtime = await visualize({ model, breakOn: ['action.refund'] });
 * await runtime.run(support, 'Refund my order.').result;
 * ```
 */
export async function visualize(options: VisualizeOptions = {}): Promise<Runtime & { visualizer: Visualizer }> {
  const { port, open = Boolean(process.stderr.isTTY), breakOn, loops = [], watch = [], ...rest } = options;
  // The runtime comes first, so that a bad option leaves no server behind.
  const runtime: Runtime = createRuntime({ ...rest, watch: [...watch, (watched) => visualizer.watch(watched)] });

  function loopOf({ summary }: StoredRun): AnyLoop {
    const loop = loops.find(({ name }) => name === summary.loop);
    if (!loop) throw new Error(`This process doesn't know the loop "${summary.loop}". Add it to visualize({ loops }).`);
    return loop;
  }

  const visualizer: Visualizer = await startVisualizer({
    store: rest.store,
    port,
    open,
    breakOn,
    fork: (stored, point, origin) => {
      const { loop, ...live } = origin ?? { loop: loopOf(stored) };
      return runtime.fork(loop, stored, { ...point, ...live });
    },
    respond: (stored, waitId, response) => runtime.respond(loopOf(stored), stored.summary.id, waitId, response),
    resume: (stored) => runtime.resume(loopOf(stored), stored.summary.id),
    models: () => [...new Set(listAllModels(buildTiers(rest)).map(({ name }) => name))],
  });
  console.error(`loopchart visualizer: ${visualizer.url}`);
  return { ...runtime, visualizer };
}
