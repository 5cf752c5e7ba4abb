import type { AnyLoop } from '../../define/context.js';
import type { Store, StoredRun } from '../../store/store.js';
import { Journal } from '../journal.js';
import type { Launch, Launcher } from '../launch.js';
import type { LiveOptions } from '../options.js';
import { type ForkPoint, forkAt } from './fork.js';
import { launchFrom } from './stored-launch.js';

interface ForkRequest {
  readonly loop: AnyLoop;
  readonly original: StoredRun;
  readonly point: ForkPoint<object>;
  /** The fork's own. */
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
  const launch = await launchFrom(loop, guards, forkAt({ ...original, earlier }, point, id), live, store);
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
