// Puts a session, a worker and the watchers together for one root run.
import { platform } from '#platform';
import type { RunStart } from '../../machines/loop/context.js';
import type { AnyLoop } from '../define/context.js';
import { loopSpecOf } from '../define/loop.js';
import { type Tiers, tiersOf } from '../model/tiers.js';
import type { ArtifactSink, Resources } from '../states/work/env.js';
import { createWorker } from '../states/worker.js';
import { memoryStore } from '../store/memory-store.js';
import type { Checkpoint } from '../store/steps.js';
import type { Store } from '../store/store.js';
import type { Journal } from './journal.js';
import { contain, containWatcher, inspectorOf } from './observers.js';
import type { LiveOptions, RuntimeOptions } from './options.js';
import { type Run, SessionRun } from './run.js';
import { Session } from './session/session.js';
import { ThreadTurn } from './thread-turn.js';

const MAX_THREADS_IN_MEMORY = 1_000;

export interface Launch {
  readonly loop: AnyLoop;
  readonly root: RunStart;
  readonly live: LiveOptions;
  readonly journal?: Journal;
  readonly checkpoints?: readonly Checkpoint[];
  readonly seq?: number;
  /** The run is over, and is only being shown again. */
  readonly ended?: boolean;
}

export interface Launched {
  readonly run: Run;
  readonly session: Session;
  readonly journal: Journal | undefined;
  readonly resources: Resources;
}

export function artifactSinkOf(artifacts: RuntimeOptions['artifacts']): ArtifactSink | undefined {
  return typeof artifacts === 'string'
    ? ({ runId, name, content }) => platform.saveArtifact(artifacts, runId, name, content)
    : artifacts;
}

export class Launcher {
  readonly tiers: Tiers;
  readonly #options: RuntimeOptions;
  readonly #threads: Store;

  constructor(options: RuntimeOptions) {
    this.tiers = tiersOf(options);
    this.#options = options;
    this.#threads = options.store ?? memoryStore({ maxThreads: MAX_THREADS_IN_MEMORY });
  }

  launch({ loop, root, live, journal, checkpoints, seq, ended }: Launch): Launched {
    const { store, artifacts, memory, inspect, debug, watch = [] } = this.#options;
    const threadId = ended ? undefined : root.run.thread;
    // A stored run that waits is owned by no process, so it can't hold its thread either.
    const thread = threadId === undefined ? undefined : new ThreadTurn(this.#threads, threadId, store !== undefined);
    const resources: Resources = {
      root: loopSpecOf(loop),
      tiers: this.tiers,
      deps: live.deps,
      attachments: live.attachments ?? [],
      durable: store !== undefined,
      artifacts: artifactSinkOf(artifacts),
      memory,
      thread,
    };
    const session = new Session({
      root,
      checkpoints,
      seq,
      perform: createWorker(resources),
      inspect: inspectorOf(inspect),
    });
    const run = new SessionRun(session);

    const { watchers } = session.publisher;
    if (journal) watchers.push(journal);
    if (thread) watchers.push(thread);
    for (const watcher of [
      platform.debugWatcher(debug),
      ...watch.map((make) => contain(() => make({ run, loop, options: live }))),
    ]) {
      if (watcher) watchers.push(containWatcher(watcher));
    }
    const { signal } = live;
    if (signal) {
      if (signal.aborted) run.cancel();
      signal.addEventListener('abort', run.cancel);
      watchers.push({ end: () => signal.removeEventListener('abort', run.cancel) });
    }
    // After this tick, so that the caller can subscribe first.
    setTimeout(() => session.start());
    return { run, session, journal, resources };
  }
}
