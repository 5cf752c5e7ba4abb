import type { InspectionEvent } from 'xstate';
import { DUE } from '../machines/loop/guard-group.js';
import { STAGES } from '../machines/loop/position.js';
import { checkConfig, is, type Rules } from '../src/define/checks.js';
import { loopChart } from '../src/run/chart-of.js';
import type { WatchedRun } from '../src/run/options.js';
import type { Watcher } from '../src/run/watcher.js';
import type { Store } from '../src/store/store.js';
import { drawnLoopGraph } from './chart/loop-graph.js';
import { Runs } from './live/runs.js';
import { openBrowser } from './open-browser.js';
import type { Callbacks } from './server/commands.js';
import { serve } from './server/server.js';

export interface VisualizerOptions extends Callbacks {
  /** Its runs are listed beside those that are watched. Without it, only the last 100 that ended are kept. */
  readonly store?: Store;
  /** A free one unless set. */
  readonly port?: number;
  /**
   * Opens the page in the default browser. Unless set, `visualize` does so in a terminal, and `startVisualizer`
   * doesn't.
   */
  readonly open?: boolean;
  /** The breakpoints to start with: states, such as `llm` or `guards.no_cards`, and actions, such as `action.note`. */
  readonly breakOn?: readonly string[];
}

export interface Visualizer {
  /** Whoever has it can read and control the runs. */
  readonly url: string;
  /** For `createRuntime({ watch: [visualizer.watch] })`. */
  readonly watch: (watched: WatchedRun) => Watcher | undefined;
  /**
   * For an app's own `createActor(machine, { inspect: visualizer.inspect })`. The page draws it, with its loops
   * beneath. Machines aren't stored: the last 200 are kept, each with its last 200 events.
   */
  readonly inspect: (event: InspectionEvent) => void;
  /** Stops the server, which until then keeps the process alive. Paused runs go on. */
  close(): Promise<void>;
}

const isBreakpoint = (name: unknown): boolean =>
  /^(action|guards)\../.test(String(name)) ||
  drawnLoopGraph(loopChart).states.some((state) => state.name === name && state.kind === 'atomic' && name !== DUE);

const rules: Rules<VisualizerOptions> = {
  store: is.object,
  port: [(port) => Number.isInteger(port) && Number(port) >= 0 && Number(port) < 2 ** 16, 'a whole number up to 65535'],
  open: is.flag,
  breakOn: [
    (names) => Array.isArray(names) && names.every(isBreakpoint),
    `a list of actions, as "action.<name>", guards, as "guards.<name>", and states (${STAGES.join(', ')})`,
  ],
  fork: is.function,
  respond: is.function,
  resume: is.function,
  models: is.function,
};

/**
 * A visualizer for runtimes that you make yourself, with its `watch`. It prints nothing, and the page can fork, answer
 * and resume stored runs only if you give it a function for each.
 */
export async function startVisualizer(options: VisualizerOptions = {}): Promise<Visualizer> {
  checkConfig('startVisualizer', options, rules);
  const { store, port = 0, open = false, breakOn = [], ...callbacks } = options;
  const runs = new Runs(store, breakOn);
  const server = await serve(runs, callbacks, port);
  if (open) openBrowser(server.url);
  return {
    url: server.url,
    watch: runs.watch,
    inspect: runs.inspect,
    close() {
      runs.close();
      return server.close();
    },
  };
}
