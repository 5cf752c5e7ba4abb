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

/** Options for `startVisualizer`. */
export interface VisualizerOptions extends Callbacks {
  /**
   * A store whose runs the page lists beside those that it watches. Without one, only the last 100 runs that ended are
   * kept.
   */
  readonly store?: Store;
  /**
   * The port to listen on, at 127.0.0.1 only. Defaults to a free one. To reach a remote machine, forward the same port,
   * as in `ssh -L 4000:127.0.0.1:4000 host`.
   */
  readonly port?: number;
  /**
   * Whether to open the page in the default browser. Defaults to true for `visualize` in a terminal, and otherwise to
   * false.
   */
  readonly open?: boolean;
  /**
   * The breakpoints to start with: states such as `llm`, guards such as `guards.no_cards`, and actions such as
   * `action.refund`. With `['init']`, a run pauses before its `init` hook. A pause doesn't count against a time budget.
   */
  readonly breakOn?: readonly string[];
}

/**
 * The running server of the visualizer's page. It refuses a request with a foreign `Host` or `Origin`, so a reverse
 * proxy must send the server's own.
 */
export interface Visualizer {
  /** The page's URL. Whoever has it can read and control the runs, approvals included, so treat it as a password. */
  readonly url: string;
  /** Shows a runtime's runs in the page. Pass it as `createRuntime({ watch: [visualizer.watch] })`. */
  readonly watch: (watched: WatchedRun) => Watcher | undefined;
  /**
   * Shows your own XState machine in the page, with the loops that it runs. Pass it as
   * `createActor(machine, { inspect: visualizer.inspect })`. Machines aren't stored: the last 200 are kept, each with
   * its last 200 events.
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
 * Starts a visualizer for runtimes that you create yourself, and give its `watch`. It prints nothing. The page can fork
 * runs, and answer or resume stored ones, only if you pass `fork`, `respond` and `resume`. `visualize` does all this
 * for you.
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
