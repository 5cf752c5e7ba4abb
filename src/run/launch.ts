// Puts a session, a worker and the watchers together for one root run.

import pLimit from 'p-limit';
import { platform } from '#platform';
import { createContext, type LoopContext, type RunStart } from '../../machines/loop/context.js';
import { onAbort } from '../define/abort.js';
import type { AnyLoop } from '../define/context.js';
import { type GuardSpec, getGuardSpecs } from '../define/guard.js';
import { toFailure } from '../define/json/failure.js';
import { getLoopSpec, type LoopSpec } from '../define/loop.js';
import { assembleMessages } from '../model/prompt/earlier/within-room.js';
import { findWording } from '../model/prompt/target.js';
import { buildTiers, chooseTiers, type Tiers } from '../model/tiers.js';
import { isBrief } from '../states/work/brief.js';
import { type ArtifactSink, type Resources, resolveLineage } from '../states/work/env.js';
import { Screen } from '../states/work/screen.js';
import { createWorker } from '../states/worker.js';
import { commitWith } from '../store/additions.js';
import { type Claims, MemoryClaims } from '../store/claims.js';
import type { Checkpoint } from '../store/steps.js';
import { type RunSummary, StoreError } from '../store/store.js';
import { MemoryThreads } from '../store/thread/memory-threads.js';
import { ThreadLines } from '../store/thread/thread-lines.js';
import { type EntrySink, ThreadLink } from '../store/thread/thread-link.js';
import type { ThreadStore } from '../store/thread/view.js';
import { buildThreadView } from '../store/thread/view.js';
import { HOSTING, type Hosted, hostWatchers } from './hosting.js';
import type { Journal } from './journal.js';
import { contain, containWatcher, inspectBelow, toInspector } from './observers.js';
import type { LiveOptions, RuntimeOptions } from './options.js';
import { checkAnswer } from './readiness.js';
import { type Run, SessionRun } from './run.js';
import { Session } from './session/session.js';
import type { Reopening } from './shared/shared-runs.js';
import { ThreadSeat } from './thread-seat.js';
import type { Watcher } from './watcher.js';

export interface Launch {
  readonly loop: AnyLoop;
  readonly root: RunStart;
  readonly live: LiveOptions & Hosted;
  readonly journal?: Journal;
  readonly checkpoints?: readonly Checkpoint[];
  readonly seq?: number;
  /** Gives the session to the handle of a stored run, which outlives its sessions. */
  readonly adopt?: (session: Session) => Run;
  /** The id of the thread's message that this run's message replaces. */
  readonly replace?: string;
  /** Set for the runs of `createHandler`. It has what this process needs to go on with the other runs of the thread. */
  readonly reopening?: Reopening;
  /** The run is over, and is only being shown again. */
  readonly ended?: boolean;
}

export interface Launched {
  readonly run: Run;
  readonly session: Session;
  readonly journal: Journal | undefined;
  readonly resources: Resources;
}

/** How a run reaches the other runs of its thread, in whichever process they are. */
export interface Neighbours {
  /** Cancels a run, and resolves once it has ended. */
  end(id: string): Promise<void>;
  /** Whether a run that is ahead in the thread's queue will go on, so that it is worth waiting for. */
  willGoOn(ahead: RunSummary): Promise<boolean>;
}

const MAX_THREADS_IN_MEMORY = 1_000;

export function toArtifactSink(artifacts: RuntimeOptions['artifacts']): ArtifactSink | undefined {
  return typeof artifacts === 'string'
    ? ({ runId, name, content }) => platform.saveArtifact(artifacts, runId, name, content)
    : artifacts;
}

/**
 * Cancels the run when the signal aborts. With `untilParked`, the signal stops counting once the run parks, since a
 * stored run then outlives the request that began it.
 */
export function cancelOnAbort(
  run: Run,
  { publisher }: Session,
  signal: AbortSignal | undefined,
  { untilParked }: { untilParked: boolean },
): void {
  if (!signal) return;
  const stop = onAbort(signal, run.cancel);
  publisher.watchers.push({ end: stop, parked: untilParked ? stop : undefined });
}

export class Launcher {
  readonly tiers: Tiers;
  readonly guards: readonly GuardSpec[];
  readonly threads: ThreadStore;
  readonly #options: RuntimeOptions;
  readonly #claims: Claims;
  readonly #lines: ThreadLines;

  constructor(options: RuntimeOptions) {
    this.tiers = buildTiers(options);
    this.guards = getGuardSpecs(options.guards, 'createRuntime');
    this.#options = options;
    this.threads = options.store ?? new MemoryThreads(MAX_THREADS_IN_MEMORY);
    const claims = options.store ?? { claim: new MemoryClaims().claim, list: () => [] };
    this.#claims = claims;
    this.#lines = new ThreadLines(claims);
  }

  launch(launch: Launch, neighbours: Neighbours): Launched {
    const { loop, root, live: given, adopt, journal, checkpoints, seq, ended } = launch;
    const { [HOSTING]: hosting, ...live } = given;
    const { store, artifacts, memory, inspect, debug, watch = [] } = this.#options;
    const { thread } = root.run;
    const joined =
      ended || thread === undefined ? undefined : this.#joinThread(thread, launch, neighbours, () => session);
    const { earlier } = createContext(root).background;
    const resources: Resources = {
      root: getLoopSpec(loop),
      tiers: chooseTiers(this.tiers, root.run.model),
      guards: this.guards,
      deps: live.deps,
      meta: root.run.meta,
      attachments: live.attachments ?? [],
      durable: store !== undefined,
      recorded: root.run.recorded,
      skipsFinalize: root.run.skipsFinalize,
      artifacts: toArtifactSink(artifacts),
      blobs: {
        // A file's bytes are committed with the step that refers to them, which is before any request needs them.
        keep: journal && ((hash, bytes) => journal.add(() => ({ blobs: [{ hash, bytes }] }))),
        read: (hash) => (joined?.turn.store ?? store)?.readBlob(hash),
      },
      memory,
      thread: joined?.turn,
      conversation: joined?.turn ?? (earlier && { view: buildThreadView(earlier) }),
    };
    const screenOf = (context: LoopContext): Screen =>
      new Screen(context, resolveLineage(resources.root, context), resources);
    const inspector = toInspector(inspect);
    const hostInspection = hosting && inspector && inspectBelow(hosting.actor, inspector);
    const session: Session = new Session({
      root,
      checkpoints,
      seq,
      perform: createWorker(resources),
      later: platform.later,
      inspect: inspector,
      host: hosting?.actor,
      mask: (text, context) => screenOf(context).mask(text),
      checkAnswer: (contexts, response) => checkAnswer(resources, contexts, response),
    });
    const run = adopt?.(session) ?? new SessionRun(session, resources.root, this.threads);

    if (journal) journal.isBrief = (checkpoint) => isBrief(resources, checkpoint);
    const { watchers } = session.publisher;
    if (joined) watchers.push(...joined.watchers);
    else if (journal) watchers.push(journal);
    for (const watcher of [
      platform.debugWatcher(debug, (context) =>
        assembleMessages(
          context,
          findWording(resolveLineage(resources.root, context).at(-1) as LoopSpec),
          screenOf(context).conversation,
        ),
      ),
      ...[...watch, ...((hosting && hostWatchers.get(hosting.actor.system)) ?? [])].map((make) =>
        contain(() =>
          make({ run, loop, options: live, host: hosting?.actor, clocks: session.clocks, threads: this.threads }),
        ),
      ),
    ]) {
      if (watcher) watchers.push(containWatcher(watcher));
    }
    if (hosting) watchers.push(hosting.attach(session, store !== undefined), { end: hostInspection?.unsubscribe });
    cancelOnAbort(run, session, live.signal, { untilParked: store !== undefined });
    // The run starts after this tick, so that the caller can subscribe first.
    platform.later(() => session.start());
    return { run, session, journal, resources };
  }

  /**
   * Makes the watchers that tie a run to its thread. Their order matters: a step's entries are made before the journal
   * commits it, and the run queues for the thread after that.
   */
  #joinThread(
    thread: string,
    launch: Launch,
    neighbours: Neighbours,
    sessionOf: () => Session,
  ): { turn: ThreadLink; watchers: Watcher[] } {
    const { loop, root, live, journal, checkpoints: standing, replace, reopening } = launch;
    const runId = root.run.id;
    const sink = journal ?? createMemorySink(this.threads as MemoryThreads, runId, thread);
    const end = (id: string): Promise<void> =>
      neighbours.end(id).catch((thrown: unknown) => {
        // The edit is already stored, so it must not fail because this process is draining or has lost its store. This
        // process lets go, and another goes on with it.
        if (thrown instanceof StoreError)
          sessionOf().abandon(thrown.code === 'draining' ? 'detached' : 'store_error', toFailure(thrown));
        throw thrown;
      });
    const turn = new ThreadLink({
      ...{ store: this.threads, claims: this.#claims, thread, runId, sink, replace, standing, end },
      attachments: live.attachments ?? [],
      storesNoRefusal: reopening !== undefined,
      redact: (text, context) => resolveLineage(getLoopSpec(loop), context).at(-1)?.redact(text) ?? text,
    });
    const committed = (): Promise<void> => sink.commit();
    const cancel = (): void => sessionOf().cancel();
    const seat = new ThreadSeat({
      lines: this.#lines,
      turn,
      willGoOn: neighbours.willGoOn,
      committed,
      cancel,
      isBrief: (checkpoint) => journal?.isBrief?.(checkpoint) ?? false,
    });
    return { turn, watchers: [turn, journal ?? { checkpoint: committed }, seat] };
  }
}

function createMemorySink(threads: MemoryThreads, runId: string, thread: string): EntrySink {
  const inTurn = pLimit(1);
  let last = Promise.resolve();
  return {
    add(make) {
      last = inTurn(() => commitWith([make], (additions) => threads.add(runId, thread, additions)));
    },
    commit: () => last,
  };
}
