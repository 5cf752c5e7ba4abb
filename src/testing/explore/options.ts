import type { FlowState } from '../../../machines/flow.js';
import type { JsonObject } from '../../../machines/json.js';
import { is, type Rule, type Rules } from '../../define/checks.js';
import type { AnyLoop, Awaitable } from '../../define/context.js';
import { type RunOptions, type RuntimeOptions, runRules, runtimeRules } from '../../run/options.js';
import type { OpenWait } from '../../run/session/waits.js';
import type { WaitResponse } from '../../states/work/perform.js';

/** The state of one path at one moment, as `never` and `key` see it. */
export interface Situation<Vars = object, Deps = unknown> {
  /** The deps of this path, with whatever your handlers have done to them. */
  readonly deps: Deps;
  /** The vars of the root run that worked last. */
  readonly vars: Readonly<Vars>;
  /** The state of the loop's flow. It is undefined if the loop has no flow. */
  readonly flow: FlowState | undefined;
}

/** Says how far an exploration has come. */
export interface ExploreProgress {
  /** How many paths have been played. */
  readonly paths: number;
  /** How many paths are waiting to be played. Each may lead to more. */
  readonly queued: number;
  /** The length of the paths that are being played. All shorter ones are done. */
  readonly moves: number;
}

/**
 * Options for `explore`. Besides the moves that they list, each approval is both granted and denied, and an `editable`
 * one is also changed to each of its action's listed params.
 */
export interface ExploreOptions<Vars = object, Deps = unknown, Options = object>
  extends Pick<RunOptions<NoInfer<Vars>, unknown, NoInfer<Options>>, 'vars' | 'options'>,
    Pick<RuntimeOptions, 'guards'> {
  /** The loop to explore. Its handlers, hooks and guards really run. */
  readonly loop: AnyLoop<Vars, unknown, Options, unknown>;
  /**
   * The params that the model may call each action with, by the action's name. Children's actions go here too. An
   * action that needs no params is always tried. One that needs some and has none here is named in `report.untried`.
   */
  readonly calls?: Readonly<Record<string, readonly JsonObject[]>>;
  /**
   * Creates the deps for one path. It must return fresh fakes each time. If they have a `Symbol.dispose` or
   * `Symbol.asyncDispose` method, it is called when the path ends.
   */
  readonly deps?: () => Awaitable<Deps>;
  /**
   * Returns true for a situation that must never happen. It is called after every step, and mustn't change anything.
   */
  readonly never: (situation: Situation<NoInfer<Vars>, NoInfer<Deps>>) => Awaitable<boolean>;
  /**
   * The most calls that the model makes in one path, refused ones included. The number of paths multiplies with it.
   * Defaults to 6.
   */
  readonly depth?: number;
  /** The user's first message. Defaults to an empty string. */
  readonly input?: string;
  /**
   * What the user may say later, each once and in this order. A message answers a question if one is open. Otherwise it
   * starts a new run in the thread, even while an approval waits. Defaults to none.
   */
  readonly messages?: readonly string[];
  /** Whether the process may die once in each path, just before or after any handler's work. Defaults to false. */
  readonly crashes?: boolean;
  /**
   * Returns all that matters of the deps, as plain JSON. Paths that reach the same vars, flow, waits and key are then
   * followed only once, which allows a greater depth. Anything else that your code or `never` depends on must be in the
   * key. Without it, no paths are merged.
   */
  readonly key?: (situation: Situation<NoInfer<Vars>, NoInfer<Deps>>) => unknown;
  /**
   * The replies that the model may give to each of your forge calls, by the call's name. A failure of the call is
   * always tried too. `explore` rejects if your loop makes a forge call that isn't listed.
   */
  readonly forge?: Readonly<Record<string, readonly JsonObject[]>>;
  /** Returns more responses to try for a wait, such as the results of a job or a client tool. */
  readonly responses?: (wait: OpenWait) => readonly WaitResponse[] | undefined;
  /** How many paths to play before `explore` gives up and rejects. Defaults to 20,000. */
  readonly maxPaths?: number;
  /** Is called after each path. Defaults to showing the progress on one line, if stderr is a terminal. */
  readonly onProgress?: (progress: ExploreProgress) => void;
  /** Stops the exploration, which then rejects before its next path. */
  readonly signal?: AbortSignal;
}

/** The options, with their defaults filled in. */
export type Setup = ExploreOptions & Required<Pick<ExploreOptions, 'depth' | 'messages' | 'maxPaths'>>;

/** An exploration couldn't be finished, so it says nothing of the loop. */
export class ExploreError extends Error {
  override readonly name = 'ExploreError';
}

const listsByName: Rule = [
  (value) =>
    is.object[0](value) &&
    Object.values(value as object).every((list) => Array.isArray(list) && list.every(is.object[0])),
  'an object with a list of objects for each name',
];

export const exploreRules: Rules<ExploreOptions> = {
  loop: is.object,
  calls: listsByName,
  deps: [is.function[0], 'a function that makes fresh deps'],
  never: is.function,
  depth: is.count,
  input: is.text,
  messages: [is.names[0], 'a list of strings'],
  crashes: is.flag,
  key: is.function,
  forge: listsByName,
  responses: is.function,
  maxPaths: is.count,
  onProgress: is.function,
  signal: is.object,
  vars: runRules.vars,
  options: runRules.options,
  guards: runtimeRules.guards,
};
