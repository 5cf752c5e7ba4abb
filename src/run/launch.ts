// Puts a session, a worker and the watchers together for one root run.
import { platform } from '#platform';
import type { RunStart } from '../../machines/loop/context.js';
import type { AnyLoop } from '../define/context.js';
import { loopSpecOf } from '../define/loop.js';
import { type Tiers, tiersOf } from '../model/tiers.js';
import type { ArtifactSink, Resources } from '../states/work/env.js';
import { createWorker } from '../states/worker.js';
import type { Checkpoint } from '../store/steps.js';
import type { Journal } from './journal.js';
import { contain, containWatcher, inspectorOf } from './observers.js';
import type { LiveOptions, RuntimeOptions } from './options.js';
import { type Run, SessionRun } from './run.js';
import { Session } from './session/session.js';
import type { Conversations } from './thread-turn.js';

export interface Launch {
  readonly loop: AnyLoop;
  readonly root: RunStart;
  readonly live: LiveOptions;
  readonly journal?: Journal;
  readonly checkpoints?: readonly Checkpoint[];
  readonly seq?: number;
  /** The message of the thread that this run's takes the place of. */
  readonly replace?: string;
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
  readonly #conversations: Conversations;

  constructor(options: RuntimeOptions, conversations: Conversations) {
    this.tiers = tiersOf(options);
    this.#options = options;
    this.#conversations = conversations;
  }

  launch({ loop, root, live, journal, checkpoints, seq, replace, ended }: Launch): Launched {
    const { store, artifacts, memory, inspect, debug, watch = [] } = this.#options;
    const { id: runId, thread } = root.run;
    const joined =
      ended || thread === undefined
        ? undefined
        : this.#conversations.join({ thread, runId, loop, live, journal, checkpoints, replace });
    const resources: Resources = {
      root: loopSpecOf(loop),
      tiers: this.tiers,
      deps: live.deps,
      attachments: live.attachments ?? [],
      durable: store !== undefined,
      artifacts: artifactSinkOf(artifacts),
      memory,
      thread: joined?.turn,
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
    if (joined) watchers.push(...joined.watchers(run));
    else if (journal) watchers.push(journal);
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
