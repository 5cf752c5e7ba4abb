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
