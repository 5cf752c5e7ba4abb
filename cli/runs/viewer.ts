// The visualizer, with the means to fork and answer the runs that it shows.
import type { Run, StoredRun } from 'loopchart';
import { startVisualizer, type Visualizer } from 'loopchart/visualizer';
import type { BuildFlags, ViewFlags } from '../flags.js';
import type { Archive } from './archive.js';
import { type BuildConfig, enterFolder } from './build-config.js';
import { recall } from './recall.js';
import { type Setup, setUp } from './setup.js';

export interface Viewer extends Visualizer {
  /** Lets the page fork a run that the command itself started. */
  adopt(run: Run<object, unknown>, setup: Setup): void;
}

/** `overrides` apply to the stored runs that the page forks or answers. */
export async function startViewer(
  archive: Archive | undefined,
  { port, open }: ViewFlags,
  overrides: BuildFlags = {},
): Promise<Viewer> {
  const setups = new Map<string, Setup>();
  const owned: Setup[] = [];
  const live = new Set<Run<object, unknown>>();

  function adopt(run: Run<object, unknown>, setup: Setup): void {
    setups.set(run.id, setup);
    live.add(run);
    void run.result.then(() => live.delete(run));
  }

  function enter(config: BuildConfig): void {
    if (live.size > 0 && config.cwd && config.cwd !== process.cwd())
      throw new Error(
        `That run belongs in ${config.cwd}, and one from another folder is still going. Let it end first.`,
      );
    enterFolder(config);
  }

  async function launch(
    stored: StoredRun,
    start: (setup: Setup) => Promise<Run<object, unknown>>,
  ): Promise<{ id: string }> {
    let setup = setups.get(stored.summary.id);
    const config = setup?.config ?? recall(stored, overrides);
    enter(config);
    if (!setup) {
      setup = await setUp(config, archive, [visualizer.watch]);
      owned.push(setup);
      setups.set(stored.summary.id, setup);
    }
    const run = await start(setup);
    adopt(run, setup);
    setup.announce(run.id);
    return { id: run.id };
  }

  const visualizer: Visualizer = await startVisualizer({
    store: await archive?.open(),
    port,
    open,
    fork: (stored, point, origin) =>
      launch(stored, ({ runtime, loop, meta }) =>
        runtime.fork(loop, stored, { ...point, attachments: origin?.attachments, meta: meta() }),
      ),
    respond: (stored, waitId, response) =>
      launch(stored, ({ runtime, loop }) => runtime.respond(loop, stored.summary.id, waitId, response)),
  });

  return {
    ...visualizer,
    adopt,
    async close(): Promise<void> {
      await visualizer.close();
      // A stored run that only waits can be answered another day.
      for (const run of live) (archive && run.waits.length > 0 ? run.detach : run.cancel)();
      await Promise.all([...live].map((run) => run.result));
      await Promise.all(owned.map((setup) => setup.close()));
    },
  };
}
