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

/** What a watcher is told of a run before it starts. */
export interface WatchedRun {
  readonly run: Run;
  readonly loop: AnyLoop;
  readonly options: LiveOptions;
  /** The `loopLogic` actor, if the run is in an app's machine. */
  readonly host?: AnyActorRef;
  /** The tree's time budgets, for a watcher that holds it for a person. A run's clock also starts with each state. */
  readonly clocks: { stop(): void; start(): void };
  /** Where the run's thread is kept: in the store, or else in the runtime's memory. */
  readonly threads: Pick<Store, 'readThread'>;
}

export interface RuntimeOptions extends ModelOptions {
  /**
   * Saves each step, so that a run can be resumed, answered from another process, replayed and forked. None unless set.
   */
  readonly store?: Store;
  /** For every loop that it runs, children too. They check before a loop's own. */
  readonly guards?: readonly AnyGuard[];
  /** An XState inspection observer, or an inspector of `@statelyai/inspect`. */
  readonly inspect?: Inspect | { readonly inspect: Inspect };
  /** A folder to save artifacts in, or a function that keeps them. They are always in the events too. */
  readonly artifacts?: string | ArtifactSink;
  /** What runs recall and add to. Only a run with a `memoryScope` uses it. */
  readonly memory?: Memory;
  /** Writes each turn as Markdown, under `.loopchart/debug` or the folder named. `LOOPCHART_DEBUG=1` does the same. */
  readonly debug?: boolean | string;
  /** Each is called for every root run. What a watcher throws is reported, and doesn't disturb the run. */
  readonly watch?: readonly ((watched: WatchedRun) => Watcher | undefined)[];
}

/** What is never stored, and so is given again to go on with a run. */
export interface LiveOptions<Deps = unknown> {
  /** Live things for `ctx.deps`, such as a database or the signed-in user. */
  readonly deps?: Deps;
  /** Files for the run. Outside a thread, a store keeps only their names, paths and hashes. */
  readonly attachments?: readonly Attachment[];
  /** Cancels the run. For a stored run, that holds until it next waits. */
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

export interface RunOptions<Vars = object, Deps = unknown, Options = object> extends LiveOptions<Deps> {
  /** A random one unless set. */
  readonly id?: string;
  /** A patch on the loop's starting vars. */
  readonly vars?: Partial<Vars>;
  /** Values for the loop's `options` schema. */
  readonly options?: Partial<Options>;
  /** Runs with the same thread are one conversation, and go one at a time. */
  readonly thread?: string;
  /**
   * To edit or regenerate: the id of a user message in the thread. It and all after it are withdrawn, and their runs
   * cancelled. The new message keeps its files, unless it has its own. An unknown id fails the run.
   */
  readonly replace?: string;
  /**
   * In place of a thread, for an app that keeps the messages itself: those before this one, the oldest first. A stored
   * run keeps a copy. What doesn't fit in half of the context is cut down to a digest.
   */
  readonly history?: readonly HistoryMessage[];
  /** Whose memory this run reads and adds to, such as a user's id. Without it, memory is not used. */
  readonly memoryScope?: string;
  /** One of the runtime's models, by its key in `models` or by its name. It is stored with the run, and children inherit it. */
  readonly model?: string;
  /** Takes the place of the loop's budget, kind by kind. It is stored with the run, and covers its children. */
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
