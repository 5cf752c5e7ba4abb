// The live side of a `loopLogic` actor: its run, and what becomes of that run when the actor is stopped.
import type { AnyActorRef, Subscription } from 'xstate';
import type { Phase } from '../../machines/loop/position.js';
import type { RunResult } from '../../machines/outcome.js';
import type { AnyLoop } from '../define/context.js';
import type { RunEvent } from '../define/events.js';
import { keepTrying } from '../define/patience.js';
import { hasCode } from '../store/store.js';
import { HOSTING, type Hosted, type SavedRun } from './hosting.js';
import type { RunOptions } from './options.js';
import type { Run } from './run.js';
import type { Runtime } from './runtime.js';
import type { Session } from './session/session.js';
import type { OpenWait } from './session/waits.js';
import type { Watcher } from './watcher.js';

export type Progress<Vars = object> = {
  readonly state: Phase;
  readonly vars: Vars;
  readonly iteration: number;
  readonly waits: readonly OpenWait[];
};

/** What a run tells its actor. */
export type HostedRunNews =
  | { readonly type: 'loop.progress'; readonly progress: Progress }
  | { readonly type: 'loop.done'; readonly result: RunResult }
  | { readonly type: 'loop.error'; readonly error: unknown };

export class HostedRun {
  /**
   * Set once a snapshot has been taken. The run may go on from that snapshot, so stopping the machine then detaches the
   * run instead of cancelling it.
   */
  wasSaved: boolean;
  #saved: SavedRun;
  #actor: AnyActorRef | undefined;
  #emit: (event: RunEvent) => void = () => {};
  #session: Session | undefined;
  #isStored = false;
  #run: Run | undefined;
  #commands: ((run: Run) => void)[] = [];
  #subscriptions: Subscription[] = [];
  #state: 'new' | 'active' | 'stopping' | 'stopped' = 'new';
  readonly #isRestored: boolean;

  constructor(saved: SavedRun, isRestored: boolean) {
    this.#saved = saved;
    this.#isRestored = isRestored;
    this.wasSaved = isRestored;
  }

  get saved(): SavedRun {
    const session = this.#session;
    const checkpoints = session?.standing ?? [];
    if (!session || checkpoints.length === 0) return this.#saved;
    const saved = { ...this.#saved, hasBegun: checkpoints[0]?.phase !== 'start' };
    return this.#isStored ? saved : { ...saved, steps: { checkpoints, seq: session.publisher.seq } };
  }

  /**
   * Starts or restores the run. React's StrictMode stops an actor and starts it again in one tick, and the run then
   * just goes on.
   */
  start(
    actor: AnyActorRef,
    emit: (event: RunEvent) => void,
    open: () => { runtime: Runtime; loop: AnyLoop; input: string; options: RunOptions },
  ): void {
    const isFirst = this.#state === 'new';
    if (this.#state === 'stopped') return;
    this.#state = 'active';
    this.#actor = actor;
    this.#emit = emit;
    this.#watchForFailure(actor);
    if (!isFirst) return;
    const { runtime, loop, input, options } = open();
    if (!this.#saved.isChosen) this.#saved = { id: options.id ?? this.#saved.id, hasBegun: false, isChosen: true };
    const hosting = { actor, attach: this.#attach, saved: this.#saved };
    const begin = (): Run =>
      runtime.run(loop, input, { ...options, id: this.#saved.id, [HOSTING]: hosting } as RunOptions) as Run;
    if (!this.#isRestored) return void this.#follow(begin());
    const { deps, attachments, signal } = options;
    const live: RunOptions & Hosted = { deps, attachments, signal, [HOSTING]: hosting };
    this.#restore(() => runtime.resume(loop, this.#saved.id, live) as Promise<Run>, begin).catch((error) =>
      this.#tell({ type: 'loop.error', error }),
    );
  }

  /** Passes a command to the run. One that comes while the run is being restored waits until that is done. */
  command(give: (run: Run) => void): void {
    if (this.#run) give(this.#run);
    else this.#commands.push(give);
  }

  /**
   * Cancels or detaches the run when its actor is stopped. A cancel lets `finalize` run, which XState's own stop would
   * not.
   */
  stop(): void {
    if (this.#state !== 'active') return;
    this.#state = 'stopping';
    const root = [...walkAncestors(this.#actor)].at(-1) ?? this.#actor;
    queueMicrotask(() => {
      if (this.#state !== 'stopping') return;
      // Only the root actor's status tells whether the whole machine was stopped, or just this state was left.
      const letsGo = this.wasSaved && ['stopped', 'error'].includes(root?.getSnapshot().status);
      this.#release();
      this.#commands = [];
      this.command((run) => {
        this.#session?.leaveHost();
        if (letsGo) run.detach();
        else run.cancel();
      });
    });
  }

  async #restore(resume: () => Promise<Run>, begin: () => Run): Promise<void> {
    const run = await keepTrying(() =>
      resume().catch((thrown: unknown) => {
        if (hasCode(thrown, 'no_such_run') && !this.#saved.hasBegun) return begin();
        // Another copy of the machine owns the run. This copy tries again until that one waits, ends or dies.
        if (!hasCode(thrown, 'owned') || this.#state === 'stopped') throw thrown;
        return undefined;
      }),
    );
    this.#follow(run as Run);
  }

  readonly #attach = (session: Session, isStored: boolean): Watcher => {
    this.#session = session;
    this.#isStored = isStored;
    const tellProgress = (): void => {
      const [root] = session.live;
      if (!root?.phase) return;
      const { vars, iteration } = root.context;
      this.#tell({
        type: 'loop.progress',
        progress: { state: root.phase, vars, iteration, waits: session.waits.open },
      });
    };
    return {
      checkpoint: tellProgress,
      event: ({ type }) => (type === 'wait' || type === 'wait.end') && tellProgress(),
    };
  };

  #follow(run: Run): void {
    this.#run = run;
    run.events$.subscribe((event) => {
      if (this.#state !== 'active') return;
      // Another process has the run, so no checkpoint tells of its progress.
      if (this.#session?.hasYielded && ['state', 'wait', 'wait.end'].includes(event.type)) {
        const state =
          event.type === 'state' && event.depth === 0 ? event.state : this.#actor?.getSnapshot().context.state;
        const { vars, iteration } = run.actor.getSnapshot().context;
        this.#tell({ type: 'loop.progress', progress: { state, vars, iteration, waits: run.waits } });
      }
      this.#emit(event);
    });
    void run.result.then((result) => {
      this.#tell({ type: 'loop.done', result });
      this.#release();
    });
    for (const give of this.#commands.splice(0)) give(run);
  }

  #tell(news: HostedRunNews): void {
    if (this.#state === 'active') this.#actor?.send(news);
  }

  /** Stops the run if a machine above it throws, since XState doesn't stop the children of such a machine. */
  #watchForFailure(actor: AnyActorRef): void {
    for (const subscription of this.#subscriptions) subscription.unsubscribe();
    this.#subscriptions = [...walkAncestors(actor)].map((ancestor) =>
      ancestor.subscribe({
        error: (thrown: unknown) => {
          this.stop();
          // XState reports a root's error only when nobody listens, and our listening must not hide it.
          const { observers } = ancestor as unknown as { observers: Set<object> };
          if (!ancestor._parent && [...observers].every((observer) => 'isLoopchart' in observer)) throw thrown;
        },
        isLoopchart: true,
      } as object),
    );
  }

  #release(): void {
    this.#state = 'stopped';
    for (const subscription of this.#subscriptions.splice(0)) subscription.unsubscribe();
  }
}

function* walkAncestors(actor: AnyActorRef | undefined): Generator<AnyActorRef> {
  for (let above = actor?._parent; above; above = above._parent) yield above;
}
