import { addSecrets } from '../../../machines/loop/words.js';
import type { AnyLoop } from '../../define/context.js';
import { readStanding } from '../../store/steps.js';
import type { Store, StoredRun } from '../../store/store.js';
import { Journal } from '../journal.js';
import type { Launch, Launcher } from '../launch.js';
import type { LiveOptions } from '../options.js';
import { type ForkPoint, forkAt } from './fork.js';
import { prepareResume } from './stored-launch.js';

interface ForkRequest {
  readonly loop: AnyLoop;
  readonly original: StoredRun;
  readonly point: ForkPoint<object>;
  /** The id of the new run. */
  readonly id: string;
  readonly live: LiveOptions;
}

export async function prepareFork(
  { loop, original, point, id, live }: ForkRequest,
  { guards, threads }: Launcher,
  store: Store | undefined,
): Promise<Launch> {
  // A run that was recorded outside the store, as by the visualizer, lacks its part of the thread.
  const { thread, earlier: span } = original.summary;
  const earlier =
    original.earlier ?? (thread !== undefined && span ? await threads.readThread(thread, span) : undefined);
  const taken = await findTakenSecrets(original, threads);
  const standing = forkAt({ ...original, earlier }, point, id).map(({ context, ...checkpoint }) => ({
    ...checkpoint,
    context: { ...context, ...addSecrets(context, taken) },
  }));
  const launch = await prepareResume(loop, guards, standing, live, store);
  if (!store) return launch;

  // The whole tree is stored first. A child with no step would start again from its beginning after a crash.
  const journal = new Journal(store);
  try {
    await Promise.all(
      launch.checkpoints.map((checkpoint) => journal.checkpoint({ ...checkpoint, cause: 'run.restored' })),
    );
  } catch (thrown) {
    await journal.end().catch(() => {});
    throw thrown;
  }
  return { ...launch, journal };
}

/**
 * Lists the secrets that `redact` has removed from the original and from its thread. The fork needs them all, since it
 * has no thread to read and a handler may repeat a secret that the user gave only after the forked turn.
 */
async function findTakenSecrets({ summary, steps }: StoredRun, threads: Launcher['threads']): Promise<string[]> {
  const kept = summary.thread === undefined ? [] : await threads.readThread(summary.thread, { kind: 'secrets' });
  const own = summary.masked ? [] : readStanding(steps).flatMap(({ context }) => context.secrets ?? []);
  return [...kept.flatMap((entry) => (entry.kind === 'secrets' ? entry.values : [])), ...own];
}
