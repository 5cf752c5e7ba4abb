import type { FlowState } from '../../../machines/flow.js';
import type { JsonObject } from '../../../machines/json.js';
import { is, type Rule, type Rules } from '../../define/checks.js';
import type { AnyLoop, Awaitable } from '../../define/context.js';
import { type RunOptions, type RuntimeOptions, runRules, runtimeRules } from '../../run/options.js';
import type { OpenWait } from '../../run/session/waits.js';
import type { WaitResponse } from '../../states/work/perform.js';

/** Where a path stands. */
export interface Situation<Vars = object, Deps = unknown> {
  readonly deps: Deps;
  /** Those of the root run that worked last. */
  readonly vars: Readonly<Vars>;
  /** Undefined if the loop has no flow. */
  readonly flow: FlowState | undefined;
}

export interface ExploreProgress {
  /** How many paths have been played. */
  readonly paths: number;
  /** How many more are known of. Each may lead to others. */
  readonly queued: number;
  /** The length of the paths that are being played. All shorter ones are done. */
  readonly moves: number;
}

export interface ExploreOptions<Vars = object, Deps = unknown, Options = object>
  extends Pick<RunOptions<NoInfer<Vars>, unknown, NoInfer<Options>>, 'vars' | 'options'>,
    Pick<RuntimeOptions, 'guards'> {
  readonly loop: AnyLoop<Vars, unknown, Options, unknown>;
  /** By action, the params that the model may call it with. Children's actions go here too. One that needs no params needs no entry. */
  readonly calls?: Readonly<Record<string, readonly JsonObject[]>>;
  /** Makes fresh deps for each path. If they have a `Symbol.dispose` or `Symbol.asyncDispose`, it is called afterwards. */
  readonly deps?: () => Awaitable<Deps>;
  /** Gives true for what must never happen. It is asked after every step, and mustn't change anything. */
  readonly never: (situation: Situation<NoInfer<Vars>, NoInfer<Deps>>) => Awaitable<boolean>;
  /** The most calls that the model makes in a path, refused ones included; 6 unless set. */
  readonly depth?: number;
  /** The user's first message; empty unless set. */
  readonly input?: string;
  /** The user may send each of these once, in order: as the answer to a question, or as a new message in the thread. */
  readonly messages?: readonly string[];
  /** Whether the process may die once in a path, before or after any handler's work. */
  readonly crashes?: boolean;
  /**
   * Gives, as JSON, all that matters of the deps. Paths that reach the same vars, flow, waits and key are then followed
   * once. Whatever else your code or `never` depends on has to be in it.
   */
  readonly key?: (situation: Situation<NoInfer<Vars>, NoInfer<Deps>>) => unknown;
  /** By name, the replies that the model may give to a forge call of yours. The call may always fail, too. */
  readonly forge?: Readonly<Record<string, readonly JsonObject[]>>;
  /** More responses to try for a wait, such as the results of a job or a client tool. */
  readonly responses?: (wait: OpenWait) => readonly WaitResponse[] | undefined;
  /** Past this many paths, `explore` rejects; 20,000 unless set. */
  readonly maxPaths?: number;
  /** Is called after each path. Unless it is set, a terminal shows the progress. */
  readonly onProgress?: (progress: ExploreProgress) => void;
  /** Makes `explore` reject before its next path. */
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
