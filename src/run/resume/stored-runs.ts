// Going on with stored runs: resume, respond and fork.

import { startingContext } from '../../../machines/loop/context.js';
import type { AnyLoop } from '../../define/context.js';
import { loopSpecOf } from '../../define/loop.js';
import type { WaitResponse } from '../../states/work/perform.js';
import type { Checkpoint } from '../../store/steps.js';
import { isEnded, nextSeqOf, standingOf } from '../../store/steps.js';
import { claimRun, noSuchRun, readLatest, type Store, type StoredRun, StoreError } from '../../store/store.js';
import { upgraded } from '../../store/upgrade.js';
import { HOSTING, type Hosted } from '../hosting.js';
import { Journal } from '../journal.js';
import { cancelOnAbort, type Launch, type Launched, type Launcher } from '../launch.js';
import type { LiveOptions } from '../options.js';
import { type Answer, checkOpening } from '../readiness.js';
import type { Run } from '../run.js';
import type { Session } from '../session/session.js';
import { noSuchWait } from '../session/waits.js';
import { checkSameLoop, MismatchError } from './compatible.js';
import { FollowedRun, type RunSource } from './followed-run.js';
import { type ForkPoint, forkAt } from './fork.js';
import { launchFrom, namingAttachments } from './stored-launch.js';

/** Past this many waiting runs, the oldest give up their sessions. They are in the store, so they can still be answered. */
const MAX_IDLE = 1_000;

type Here = Launched & { readonly run: FollowedRun; readonly journal: Journal };

export class StoredRuns {
  readonly #store: Store | undefined;
  readonly #launcher: Launcher;
  readonly #live = new Map<string, Here>();
  readonly #idle = new Set<FollowedRun>();
  /** Openings of one run go one at a time, so that two answers at once both arrive. */
  readonly #opening = new Map<string, Promise<unknown>>();

  constructor(store: Store | undefined, launcher: Launcher) {
    this.#store = store;
    this.#launcher = launcher;
  }

  /** With `handle`, the run goes on under one that a caller already has. */
  launch(launch: Launch, handle?: FollowedRun): Launched {
    const store = this.#store;
    if (!store) return this.#launcher.launch(launch);
    const { loop, root, journal = new Journal(store) } = launch;
    const live = { ...launch.live, signal: undefined };
    const run =
      handle ?? new FollowedRun(this.#sourceOf(store, loop, live), startingContext(root), loopSpecOf(loop).redact);
    const adopt = (session: Session): Run => run.adopt(session, journal);
    const here = this.#launcher.launch({ ...launch, journal, root: namingAttachments(launch), adopt }) as Here;
    if (!this.#live.has(run.id)) this.#live.set(run.id, here);
    here.session.publisher.watchers.push({
      end: () => {
        live.deps = here.resources.deps;
        if (this.#live.get(run.id) === here) this.#live.delete(run.id);
      },
    });
    return here;
  }

  async resume(loop: AnyLoop, id: string, live: LiveOptions & Hosted): Promise<Run> {
    const saved = live[HOSTING]?.saved;
    if (saved && !this.#store) {
      if (!saved.steps) throw noSuchRun(id);
      const { checkpoints, seq } = saved.steps;
      return this.launch({
        ...(await launchFrom(loop, this.#launcher.guards, checkpoints.map(upgraded), live, this.#store)),
        seq,
      }).run;
    }
    return this.#inTurn(id, async () => {
      await this.#letGoIfParked(id);
      return this.#open(loop, id, live);
    });
  }

  async respond(loop: AnyLoop, runId: string, waitId: string, response: WaitResponse, live: LiveOptions): Promise<Run> {
    const id = await this.#rootIdOf(runId);
    const { run, stored } = await this.#inTurn(id, async () => {
      const here = this.#live.get(id);
      if (here) checkSameLoop(loopSpecOf(loop), here.run.actor.getSnapshot().context);
      if (here && (await here.journal.reclaim(id))) return this.#respondHere(here, waitId, response, live);
      await here?.run.letGo();
      const opened = await this.#open(loop, id, live, { waitId, response });
      return { run: opened as FollowedRun, stored: opened.respond(waitId, response) };
    });
    // The answer's own signal may have cancelled the run first, which its result will tell.
    await run.holdEventsDuring(stored.catch((thrown) => (live.signal?.aborted ? undefined : Promise.reject(thrown))));
    return run;
  }

  async fork(
    loop: AnyLoop,
    source: string | StoredRun,
    point: ForkPoint<object>,
    id: string,
    live: LiveOptions,
  ): Promise<Run> {
    const stored = typeof source === 'string' ? await this.#read(source) : source;
    const launch = await launchFrom(loop, this.#launcher.guards, forkAt(stored, point, id), live, this.#store);
    if (!this.#store) return this.launch(launch).run;
    // The whole tree is stored first. A child with no step would start again from its beginning after a crash.
    const journal = new Journal(this.#store);
    try {
      await Promise.all(
        launch.checkpoints.map((checkpoint) => journal.checkpoint({ ...checkpoint, cause: 'run.restored' })),
      );
    } catch (thrown) {
      await journal.end().catch(() => {});
      throw thrown;
    }
    return this.launch({ ...launch, journal }).run;
  }

  async #respondHere(
    { run, session, journal, resources }: Here,
    waitId: string,
    response: WaitResponse,
    { deps, signal }: LiveOptions,
  ): Promise<{ run: FollowedRun; stored: Promise<void> }> {
    const earlier = resources.deps;
    try {
      resources.deps = deps === undefined ? earlier : deps;
      const stored = run.respond(waitId, response);
      cancelOnAbort(run, session, signal, { untilParked: true });
      return { run, stored };
    } catch (thrown) {
      resources.deps = earlier;
      if (session.isParked) await journal.release();
      throw thrown;
    }
  }

  async #open(loop: AnyLoop, id: string, live: LiveOptions, answer?: Answer, handle?: FollowedRun): Promise<Run> {
    const store = this.#needStore();
    const lease = await claimRun(store, id);
    try {
      await handle?.refresh(true);
      const stored = await readLatest(store, id);
      if (!stored) throw noSuchRun(id);
      const standing = standingOf(stored.steps);
      const { context } = standing[0] as Checkpoint;
      checkSameLoop(loopSpecOf(loop), context);
      const seq = nextSeqOf(stored.steps);
      if (!isEnded(stored.summary.status)) {
        if (stored.summary.temporal)
          throw new MismatchError(`The run "${id}" is Temporal's. Reach it through createTemporalRuntime.`);
        const { guards, tiers } = this.#launcher;
        const launch = await launchFrom(loop, guards, standing, live, store);
        checkOpening({ root: loopSpecOf(loop), guards, tiers, deps: live.deps }, launch.checkpoints, answer);
        return this.launch({ ...launch, seq, journal: new Journal(store, { stored, standing, lease }) }, handle).run;
      }
      if (answer) throw noSuchWait(answer.waitId);
      await lease.release();
      await handle?.refresh(true);
      return (
        handle ?? this.#launcher.launch({ loop, root: context, checkpoints: standing, live, seq, ended: true }).run
      );
    } catch (thrown) {
      await lease.release();
      throw thrown;
    }
  }

  /** Made apart from `launch`, so that it holds on to no session. */
  #sourceOf(store: Store, loop: AnyLoop, live: LiveOptions): RunSource {
    const reopen = async (run: FollowedRun): Promise<void> => {
      await this.#letGoIfParked(run.id);
      await this.#open(loop, run.id, live, undefined, run);
    };
    return {
      store,
      reopen: (run) => this.#inTurn(run.id, () => reopen(run)),
      idle: (run, isIdle) => this.#noteIdle(run, isIdle),
    };
  }

  async #letGoIfParked(id: string): Promise<void> {
    const here = this.#live.get(id);
    if (here?.session.isParked) await here.run.letGo();
  }

  #noteIdle(run: FollowedRun, isIdle: boolean): void {
    if (!isIdle) return void this.#idle.delete(run);
    const [oldest] = this.#idle.add(run);
    if (!oldest || this.#idle.size <= MAX_IDLE) return;
    this.#idle.delete(oldest);
    oldest.evict();
  }

  /** A wait's event carries the id of the child that waits, which starts with its root's. */
  async #rootIdOf(runId: string): Promise<string> {
    const parentId = runId.replace(/\.\d+$/, '');
    if (parentId === runId || this.#live.has(runId) || (await this.#needStore().readSummary(runId))) return runId;
    return this.#rootIdOf(parentId);
  }

  async #read(id: string): Promise<StoredRun> {
    const stored = await this.#needStore().read(id);
    if (!stored) throw noSuchRun(id);
    return stored;
  }

  #needStore(): Store {
    if (!this.#store) throw new StoreError('This needs stored runs. Give createRuntime a "store".');
    return this.#store;
  }

  #inTurn<Opened>(id: string, open: () => Promise<Opened>): Promise<Opened> {
    const opened = (this.#opening.get(id) ?? Promise.resolve()).then(open);
    const done: Promise<unknown> = opened
      .catch(() => {})
      .then(() => this.#opening.get(id) === done && this.#opening.delete(id));
    this.#opening.set(id, done);
    return opened;
  }
}
