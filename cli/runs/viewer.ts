// The visualizer, with the means to fork, answer and resume the runs that it shows.
import { existsSync } from 'node:fs';
import type { Run, StoredRun } from 'loopchart';
import { startVisualizer, type Visualizer } from 'loopchart/visualizer';
import type { BuildFlags, ViewFlags } from '../flags.js';
import { forgetModules } from '../loops/load-module.js';
import { shellCommand } from '../terminal/text.js';
import type { Archive } from './archive.js';
import { type BuildConfig, buildConfigOf } from './build-config.js';
import { withEnvironment } from './models.js';
import { recall } from './recall.js';
import { type Setup, setUp } from './setup.js';

type AnyRun = Run<object, unknown>;

export interface Viewer extends Visualizer {
  /** Lets the page fork a run that the command itself started. */
  adopt(run: AnyRun, setup: Setup): void;
}

/** `overrides` apply to the stored runs that the page forks or answers. */
export async function startViewer(
  archive: Archive | undefined,
  { port, open }: ViewFlags,
  overrides: BuildFlags = {},
): Promise<Viewer> {
  const configs = new Map<string, BuildConfig>();
  /** The runs that the page has started, each until its tools' servers have stopped too. */
  const launched = new Map<AnyRun, Promise<void>>();
  const live = new Set<AnyRun>();

  function adopt(run: AnyRun, setup: Setup): void {
    configs.set(run.id, setup.config);
    live.add(run);
    void run.result.then(() => live.delete(run));
  }

  /** A process has one working folder. A run that only waits is in the store, and can be taken up again in its own. */
  async function leaveFolderFor({ cwd }: BuildConfig): Promise<void> {
    if (!cwd || cwd === process.cwd() || !existsSync(cwd)) return;
    const isWaiting = async (run: AnyRun): Promise<boolean> =>
      launched.has(run) && (await archive?.open().then((store) => store.readSummary(run.id)))?.status === 'waiting';
    for (const run of live) {
      if (!(await isWaiting(run)))
        throw new Error(
          `That run belongs in ${cwd}, and the run ${run.id} is at work in ${process.cwd()}. Let it end first.`,
        );
      run.detach();
      await run.result;
    }
  }

  /** The page can't add a flag, so the advice becomes the whole command. */
  function adviseRestart(thrown: Error): never {
    const command = shellCommand(['loopchart', 'view', ...(archive ? ['--store', archive.path] : [])]);
    throw new Error(
      thrown.message.replace('If you trust it, add:', () => `If you trust it, start the viewer again with: ${command}`),
    );
  }

  /** With the loop's module as it is now. */
  async function launch(stored: StoredRun, start: (setup: Setup) => Promise<AnyRun>): Promise<{ id: string }> {
    const config = configs.get(stored.summary.id) ?? (await recall(stored, overrides).catch(adviseRestart));
    await leaveFolderFor(config);
    forgetModules();
    const setup = await setUp(config, archive, [visualizer.watch]);
    const run = await start(setup).catch((thrown) => setup.close().then(() => Promise.reject(thrown)));
    adopt(run, setup);
    launched.set(
      run,
      run.result.then(setup.close).then(() => void launched.delete(run)),
    );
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
    resume: (stored) => launch(stored, ({ runtime, loop }) => runtime.resume(loop, stored.summary.id)),
    models({ summary }) {
      const config = configs.get(summary.id) ?? { ...buildConfigOf(summary).config, ...overrides };
      const { model, speedModel, qualityModel } = withEnvironment(config);
      return [...new Set([model, speedModel, qualityModel].flatMap((name) => name ?? []))];
    },
  });

  return {
    ...visualizer,
    adopt,
    async close(): Promise<void> {
      // The runs are stopped first, because closing the visualizer lets paused runs go on. With a store, a run that is
      // still at work can be resumed later.
      for (const run of live) (archive ? run.detach : run.cancel)();
      await visualizer.close();
      await Promise.all([...[...live].map((run) => run.result), ...launched.values()]);
    },
  };
}
