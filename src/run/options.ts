import type { AnyActorRef, InspectionEvent, Observer } from 'xstate';
import type { JsonObject } from '../../machines/json.js';
import { either, is, type Rule, type Rules } from '../define/checks.js';
import type { AnyLoop, Attachment } from '../define/context.js';
import type { AnyGuard } from '../define/guard.js';
import type { SettingsConfig } from '../define/settings.js';
import type { ModelOptions } from '../model/tiers.js';
import type { ArtifactSink } from '../states/work/env.js';
import type { Memory } from '../store/memory/memory.js';
import type { Store } from '../store/store.js';
import type { HistoryMessage } from '../store/thread/given.js';
import type { Run } from './run.js';
import type { Watcher } from './watcher.js';

type Inspect = Observer<InspectionEvent> | ((event: InspectionEvent) => void);

/** What each function in a runtime's `watch` is given, before the run starts. */
export interface WatchedRun {
  /** The root run that is about to start. */
  readonly run: Run;
  /** The loop of that run. */
  readonly loop: AnyLoop;
  /** The `deps`, attachments and signal that the run was given. */
  readonly options: LiveOptions;
  /** The `loopLogic` actor, if the run is in an app's machine. */
  readonly host?: AnyActorRef;
  /**
   * Stops and starts the time budgets of the whole tree, for a watcher that pauses it for a person. A run's clock also
   * starts again whenever it enters a state.
   */
  readonly clocks: { stop(): void; start(): void };
  /** Reads the run's thread, from the store or else from the runtime's memory. */
  readonly threads: Pick<Store, 'readThread'>;
}

/** The options of `createRuntime`. All are optional. */
export interface RuntimeOptions extends ModelOptions {
  /**
   * Saves each step, so that a run can be resumed, answered from another process, replayed and forked. All that a run
   * has done is saved before its next model call, hook or handler begins. By default no run is saved, and only the
   * 1,000 latest threads are kept, in memory.
   */
  readonly store?: Store;
  /** Guards for every loop that this runtime runs, children included. They check before a loop's own guards. */
  readonly guards?: readonly AnyGuard[];
  /**
   * An XState 5 inspection observer, or an inspector of `@statelyai/inspect`. The package `@xstate/inspect` is for
   * XState 4, and doesn't fit.
   *
   * An inspector shows an actor for each run and for each state's work. It is given every prompt, reply, var and
   * result, though never keys or `deps`. `sanitizeContext` isn't enough to hide those, since the actor for a state's
   * work has the run's data as its input. Inspectors copy the whole context at every step, so leave this off in
   * production.
   */
  readonly inspect?: Inspect | { readonly inspect: Inspect };
  /**
   * A folder to save artifacts in, under Node, or a function that keeps them. By default they aren't saved. Either way,
   * the `artifact` event has each one's content.
   */
  readonly artifacts?: string | ArtifactSink;
  /**
   * Lets runs recall earlier conversations. A run with a `memoryScope` recalls up to 1,000 tokens when it starts, and
   * is remembered if it completes. A run without one emits a `warning`, and uses no memory.
   */
  readonly memory?: Memory;
  /**
   * Writes each turn as Markdown, under Node. With `true` the files go to `.loopchart/debug`, and a string names
   * another folder. It is off by default, unless `LOOPCHART_DEBUG=1` is set.
   */
  readonly debug?: boolean | string;
  /**
   * Functions that are called before each root run starts, and may return a `Watcher` for it. What a watcher throws is
   * logged, and doesn't disturb the run.
   */
  readonly watch?: readonly ((watched: WatchedRun) => Watcher | undefined)[];
}

/** The options of a run that are never stored. Give them again to resume, answer or fork a stored run. */
export interface LiveOptions<Deps = unknown> {
  /**
   * Live things for `ctx.deps`, such as a database or the signed-in user. Children inherit them, and they are never
   * stored, emitted or shown to a model.
   */
  readonly deps?: Deps;
  /**
   * Files for the run. Outside a thread, a store keeps only their names, paths and hashes, so to resume a run you must
   * give again any that has no path. A thread also keeps uploads of up to 64 MB, and a message with no files gets the
   * latest ones that were sent.
   */
  readonly attachments?: readonly Attachment[];
  /**
   * Cancels the run when it aborts. With a store, the signal counts only until the run next waits, since the run then
   * outlives the request that began it.
   */
  readonly signal?: AbortSignal;
}

/** Gives `Then` if the loop's `Deps` have a required key, or it lists keys in `needs`. */
export type IfDepsRequired<Deps, Needs, Then, Else> = [Needs] extends [never]
  ? [Record<never, never>] extends [Deps]
    ? Else
    : [undefined] extends [Deps]
      ? Else
      : Then
  : Then;

/** If the loop's deps have no type, a literal may hold other keys than those that it needs. */
type Holding<Needs extends string, Deps> = { readonly [Key in Needs]: NonNullable<unknown> } & (unknown extends Deps
  ? object | Readonly<Record<string, unknown>>
  : unknown);

export type WithDeps<Options, Deps, Needs extends string> = Options & {
  readonly deps: Deps & ([Needs] extends [never] ? unknown : Holding<Needs, Deps>);
};

/** The options of `runtime.run`. */
export interface RunOptions<Vars = object, Deps = unknown, Options = object> extends LiveOptions<Deps> {
  /** The run's id. A store refuses an id that it already has. Defaults to a random one. */
  readonly id?: string;
  /** Replaces some of the vars that the loop starts with. */
  readonly vars?: Partial<Vars>;
  /** Gives values for the loop's `options` schema. If they don't fit it, the run fails with the reason `fail`. */
  readonly options?: Partial<Options>;
  /**
   * Makes the run a message of the conversation with this id. Whoever knows the id can continue the conversation, so
   * build it from the signed-in user.
   *
   * A thread's runs go one at a time, in the order in which they were stored. A run that waits for a person lets the
   * next one pass, and is told afterwards which actions ran in between. A loop sees its own earlier messages, calls and
   * results. Of other loops, it sees the answers and which actions ran.
   *
   * Each action joins the thread as it finishes, so if a run pays a refund and then crashes, the next run knows. If the
   * user stops an answer, the model is told how much of it they had been shown.
   *
   * When a thread fills 40% of the context or has over 100 user messages, the speed tier summarises all but the newest
   * 12% or 30 messages. That summary is made once and kept, along with the names of the last 50 files. The store still
   * has every message.
   */
  readonly thread?: string;
  /**
   * Edits or regenerates the user message with this id, and so needs `thread`. That message and all after it are
   * withdrawn, and their runs are cancelled, in whichever process they are. Such a run starts no further handler, and
   * its approvals can no longer be given. The model is still told which actions had run for them. The new message keeps
   * the old one's files, unless it has its own. If the id is unknown, or its message has been replaced already, the run
   * fails.
   */
  readonly replace?: string;
  /**
   * The messages before this one, the oldest first, for an app that keeps the conversation itself. It can't be used
   * with `thread`. The model sees no earlier calls, and there is no `ctx.previous`. What doesn't fit in half of the
   * context is cut down to a digest. A stored run keeps a copy.
   */
  readonly history?: readonly HistoryMessage[];
  /**
   * Says whose memory this run reads and adds to, such as a user's id. Without it, the runtime's `memory` is not used.
   */
  readonly memoryScope?: string;
  /**
   * Chooses one of the runtime's models, by its key in `models` or by its name. That model takes the turns of the run
   * and its children, and their forge calls unless the runtime has a tier for those. The choice is stored with the run,
   * so a runtime that lacks the model can't go on with it. Defaults to the runtime's `model`.
   */
  readonly model?: string;
  /**
   * Limits what this run and its children may spend. Each limit that it sets replaces the loop's, and the loop's other
   * limits stay. It is stored with the run.
   */
  readonly budget?: SettingsConfig['budget'];
  /** Your own notes on the run. They are stored and listed with it, and never shown to a model. */
  readonly meta?: JsonObject;
}

const identifier: Rule = [(value) => typeof value === 'string' && value !== '', 'a string that is not empty'];

export const runtimeRules: Rules<RuntimeOptions> = {
  model: either(is.object, is.list),
  models: is.object,
  store: is.object,
  guards: is.list,
  inspect: either(is.object, is.function),
  artifacts: either(is.text, is.function),
  memory: is.object,
  debug: either(is.flag, is.text),
  watch: is.functions,
};

export const liveRules: Rules<LiveOptions> = { deps: is.anything, attachments: is.list, signal: is.object };

export const runRules: Rules<RunOptions> = {
  ...liveRules,
  id: identifier,
  vars: is.object,
  options: is.object,
  thread: identifier,
  replace: identifier,
  history: is.list,
  memoryScope: identifier,
  model: identifier,
  budget: is.object,
  meta: is.object,
};
