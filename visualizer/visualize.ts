import type { AnyLoop } from '../src/define/context.js';
import { allModelsOf, tiersOf } from '../src/model/tiers.js';
import type { RuntimeOptions } from '../src/run/options.js';
import { createRuntime, type Runtime } from '../src/run/runtime.js';
import type { StoredRun } from '../src/store/store.js';
import { startVisualizer, type Visualizer, type VisualizerOptions } from './start.js';

export interface VisualizeOptions extends RuntimeOptions, Pick<VisualizerOptions, 'port' | 'open' | 'breakOn'> {
  /** Lets the page fork, answer and resume the stored runs of these loops that another process ran. They get no `deps`. */
  readonly loops?: readonly AnyLoop[];
}

/** `createRuntime`, with a visualizer that shows all its runs. It prints the URL, and opens it when run in a terminal. */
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
    models: () => [...new Set(allModelsOf(tiersOf(rest)).map(({ name }) => name))],
  });
  console.error(`loopchart visualizer: ${visualizer.url}`);
  return { ...runtime, visualizer };
}
