// One path, played on the real engine: a store, a process that may die once, and one set of deps.

import { platform } from '#platform';
import { lastTurn } from '../../../machines/history.js';
import type { JsonObject } from '../../../machines/json.js';
import { listRunningCalls } from '../../../machines/loop/batch.js';
import { getGuardSpecs } from '../../define/guard.js';
import { toFailure } from '../../define/json/failure.js';
import { getLoopSpec } from '../../define/loop.js';
import type { Run } from '../../run/run.js';
import { createRuntime, type Runtime } from '../../run/runtime.js';
import type { Watcher } from '../../run/watcher.js';
import { memoryStore } from '../../store/memory-store.js';
import type { Checkpoint } from '../../store/steps.js';
import type { RunSummary, Store } from '../../store/store.js';
import { type CallMove, type Choice, isCall, type Move } from './moves.js';
import { nameAction, Observer } from './observer.js';
import { ExploreError, type Setup, type Situation } from './options.js';
import { type OpenRequest, Puppet } from './puppet.js';
import type { Repertoire } from './repertoire.js';

export const THREAD = 'explore';
const STALL_MS = 30_000;

/**
 * The engine's own forge calls, which are simply failed. It goes on without them, and no answer would let the model do
 * more.
 */
const ADVISERS: readonly string[] = [
  'reflect',
  'judge_spin',
  'perceive',
  'verify_goal',
  'summarize_history',
  'summarize_run',
  'explain_failure',
];

const nextTask = (): Promise<void> => new Promise((resolve) => platform.later(resolve));

export class World {
  readonly store: Store = memoryStore();
  readonly observer: Observer;
  readonly model = new Puppet((request) => this.#meetRequest(request));
  /** The names of the loops' own handlers, in the order in which they have started. */
  readonly handlers: string[] = [];
  /** The forge calls that have been answered since the last move of another kind. */
  forged: Move[] = [];
  /** Whether `never` is asked. The moves that an earlier path has played need no second look. */
  isWatched = false;
  /** Set once `never` has given true. */
  violation: { readonly runId: string; readonly situation: Situation; readonly effects: number } | undefined;
  readonly #setup: Setup;
  readonly #repertoire: Repertoire;
  readonly #deps: unknown;
  readonly #runs = new Map<string, Run<object, unknown>>();
  #process: { readonly runtime: Runtime; isDead: boolean };
  #crash: Choice | undefined;
  /** The id of the run at whose next step the process will die, before that step is stored. */
  #doomed: string | undefined;
  /** How many stages and checks are under way. */
  #busy = 0;
  #wake: (() => void) | undefined;
  #error: Error | undefined;

  constructor(setup: Setup, repertoire: Repertoire, deps: unknown, crash: Choice | undefined) {
    this.#setup = setup;
    this.#repertoire = repertoire;
    this.#deps = deps;
    this.#crash = crash;
    this.observer = new Observer(getLoopSpec(setup.loop), repertoire.loops, getGuardSpecs(setup.guards, 'explore'));
    this.#process = this.#boot();
  }

  get situation(): Situation {
    return { deps: this.#deps, vars: this.observer.vars, flow: this.observer.flow };
  }

  /** The root runs, the earliest first. */
  get summaries(): RunSummary[] {
    return [...this.#runs.keys()].flatMap((id) => (this.store.readSummary(id) as RunSummary | undefined) ?? []);
  }

  /** How many of the latest move's effects came before `never` was true. */
  countToldEffects(): number {
    return this.violation?.effects ?? this.observer.effects.length;
  }

  /** The replies that a forge call may get, besides a failure. */
  listForgeReplies(name: string, runId: string): readonly JsonObject[] | undefined {
    const { forge = {} } = this.#setup;
    if (Object.hasOwn(forge, name)) return forge[name];
    // This verdict sends an exit back, and so gives the model turns that it wouldn't have had.
    return name === 'verify_goal' && this.observer.latest.get(runId)?.point === 'answer' ? [{ met: false }] : undefined;
  }

  /** Plays a move, and resolves when another has to be chosen. False if nothing was waiting for this one. */
  async play({ move, runId = '', response }: Choice, reply: readonly CallMove[] = []): Promise<boolean> {
    const { loop, messages, vars, options } = this.#setup;
    const { runtime } = this.#process;
    const deps = this.#deps;
    this.observer.beginMove();
    this.forged = 'forge' in move ? [...this.forged, move] : [];
    if ('message' in move) {
      const id = `run-${this.#runs.size + 1}`;
      const thread = messages.length > 0 ? THREAD : undefined;
      this.#runs.set(id, runtime.run(loop, move.message, { id, thread, deps, vars, options }));
    } else if (response) {
      const wait = this.observer.latest.get(runId)?.context.wait;
      if (!wait) return false;
      const run = [...this.#runs.values()].find(({ id }) => runId === id || runId.startsWith(`${id}.`)) as Run<
        object,
        unknown
      >;
      await run.respond(wait.waitId, response).catch((thrown: unknown) => {
        if (!this.#process.isDead) throw thrown;
      });
    } else {
      const name = 'forge' in move ? move.forge : undefined;
      const request = [...this.model.open].find(
        ({ purpose, runId: asker }) =>
          asker === runId && (purpose.kind === 'forge' ? purpose.name : undefined) === name,
      );
      if (!request) return false;
      if (isCall(move)) request.call(reply);
      else if ('forge' in move) request.forge(move.reply);
      else request.giveUp();
    }
    await this.#settle();
    if (this.#process.isDead) await this.#restart();
    // A verifier or a hook may have changed the deps and then gone on to wait for a forge call.
    await this.#check();
    if (this.#error) throw this.#error;
    return true;
  }

  /** Lets go of every run, as the end of a process would. */
  async close(): Promise<void> {
    this.#process.isDead = true;
    for (const run of this.#runs.values()) run.detach();
    await Promise.all([...this.#runs.values()].map((run) => run.result));
  }

  #boot(): { readonly runtime: Runtime; isDead: boolean } {
    const append: Store['append'] = (...commit) => {
      if (process.isDead) throw new Error('The process has died.');
      return this.store.append(...commit);
    };
    const watch = ({ run }: { run: Run }): Watcher => ({
      event: (event) => {
        // The step that is never stored has no effects to tell of.
        if (process.isDead || this.#doomed === event.runId) return;
        this.observer.noteEvent(event);
        if (event.type === 'forge' && event.problem && this.listForgeReplies(event.name, event.runId) && event.reply)
          this.#error ??= new ExploreError(`A reply in "forge" doesn't fit the call "${event.name}": ${event.problem}`);
      },
      checkpoint: (checkpoint) => (process.isDead ? undefined : this.#meetStep(run.id, checkpoint)),
      around: (_, work) => this.#count(work()),
    });
    const store = { ...this.store, append };
    const runtime = createRuntime({
      model: this.model,
      store,
      guards: this.#setup.guards,
      debug: false,
      watch: [watch],
    });
    const process = { runtime, isDead: false };
    return process;
  }

  async #restart(): Promise<void> {
    const unended = this.summaries.filter(({ status }) => status === 'running' || status === 'waiting');
    await this.close();
    await this.#check();
    this.observer.noteCrash();
    this.#process = this.#boot();
    for (const { id } of unended)
      this.#runs.set(id, await this.#process.runtime.resume(this.#setup.loop, id, { deps: this.#deps }));
    // A resumed run starts in the next task, and this one comes after it.
    await nextTask();
    await this.#settle();
  }

  /**
   * Handles a run's checkpoint: records it, plays a crash if one is due, and asks `never`. The run waits for the
   * returned promise.
   */
  #meetStep(rootId: string, checkpoint: Checkpoint): Promise<void> | undefined {
    const { id } = checkpoint.context.run;
    if (this.#doomed === id) {
      this.#doomed = undefined;
      // The journal has only queued this step, so the store now refuses it.
      this.#process.isDead = true;
      return undefined;
    }
    this.observer.noteStep(rootId, checkpoint);
    const handler = this.#nameHandler(checkpoint);
    const crash = handler && this.handlers.push(handler) - 1 === this.#crash?.nth ? this.#crash.move : undefined;
    if (crash && 'crash' in crash) {
      this.#crash = undefined;
      if (crash.crash === 'before') return this.#count(nextTask().then(() => this.close()));
      this.#doomed = id;
    }
    return this.isWatched ? this.#count(this.#check()) : undefined;
  }

  #nameHandler({ phase, cause, context }: Checkpoint): string | undefined {
    if (cause === 'flush') return undefined;
    if (phase === 'parallel')
      return listRunningCalls(context)
        .map(({ call }) => lastTurn(context.history).calls[call]?.action)
        .join(' and ');
    const own = phase === 'handle' ? this.#repertoire.loops.get(context.run.loop)?.config.actions : undefined;
    return own?.find(({ name }) => name === nameAction(context))?.name;
  }

  #meetRequest({ purpose, runId, forge }: OpenRequest): void {
    this.#wake?.();
    if (purpose.kind !== 'forge' || this.listForgeReplies(purpose.name, runId)) return;
    forge(undefined);
    if (!ADVISERS.includes(purpose.name))
      this.#error ??= new ExploreError(
        `The loop makes the forge call "${purpose.name}", and what follows depends on its reply. List the replies to try, as in forge: { ${purpose.name}: [{ … }] }.`,
      );
  }

  async #check(): Promise<void> {
    if (!this.isWatched || this.violation || this.#error) return;
    const { situation, observer } = this;
    const {
      rootId,
      effects: { length },
    } = observer;
    try {
      const verdict: unknown = await this.#setup.never(situation);
      if (verdict) this.violation ??= { runId: rootId, situation, effects: length };
    } catch (thrown) {
      this.#error ??= new ExploreError(`"never" threw: ${toFailure(thrown).message}`, { cause: thrown });
    }
  }

  #count<Result>(work: Promise<Result>): Promise<Result> {
    const done = (): void => {
      this.#busy--;
      this.#wake?.();
    };
    this.#busy++;
    work.then(done, done);
    return work;
  }

  /** Resolves once every run has ended, waits, or has asked the model. */
  async #settle(): Promise<void> {
    const stalledAt = Date.now() + STALL_MS;
    // Outside its stages the engine awaits only promises, which have all settled by the next task, and a few short timers.
    for (await nextTask(); !this.#isStill(); await nextTask()) {
      if (Date.now() > stalledAt)
        throw new ExploreError(
          `A handler or a hook hasn't returned in ${STALL_MS / 1_000} seconds. Give it a fake in "deps".`,
        );
      if (this.#busy <= this.model.open.size) continue;
      let timer: ReturnType<typeof setTimeout> | undefined;
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
        timer = setTimeout(resolve, STALL_MS);
      });
      clearTimeout(timer);
    }
  }

  #isStill(): boolean {
    const { size } = this.model.open;
    if (this.#busy > size) return false;
    if (this.#process.isDead) return true;
    if (size > 0) return !this.observer.live.some(({ phase }) => phase === 'retry');
    const { summaries } = this;
    return summaries.length === this.#runs.size && summaries.every(({ status }) => status !== 'running');
  }
}
