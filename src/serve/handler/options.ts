import type { JsonObject } from '../../../machines/json.js';
import type { RunWait } from '../../../machines/thread.js';
import { checkConfig, DefinitionError, is, oneOf, type Rule, type Rules } from '../../define/checks.js';
import type { AnyLoop, Awaitable } from '../../define/context.js';
import { getLoopSpec } from '../../define/loop.js';
import type { RunOptions } from '../../run/options.js';
import type { SharedRuns } from '../../run/shared/shared-runs.js';
import type { Threads } from '../../run/threads.js';
import { checkExpose, type ThreadExpose } from '../exposure.js';

const MAX_UPLOAD_BYTES = 20 * 2 ** 20;

/** A signed-in user, as `authenticate` returns it. Your own type may add fields, such as a role. */
export interface User {
  /** Identifies the owner of the user's threads and runs. It must not be empty. */
  readonly id: string;
}

/** The part of a runtime that the handler uses. `createRuntime` and `createTemporalRuntime` both provide it. */
export interface ServingRuntime {
  /** The conversations in the runtime's store. */
  readonly threads: Threads;
  /** Starts, follows and controls runs in any process. It is undefined if the runtime has no store. */
  readonly shared?: SharedRuns;
}

/** A wait for an approval, with the name of the action and the params that it would run with. */
export type ApprovalWait = Extract<RunWait, { kind: 'approval' }>;

/**
 * Limits on how much work one user can start. Each is a whole number or `Infinity`. Past either limit, a new message or
 * steer gets 429.
 */
export interface Limits {
  /** How many messages and steers may wait in one thread, behind the run that is at work. Defaults to 20. */
  readonly queued?: number;
  /** How many of one user's runs may be at work at once. Runs that queue or wait don't count. Defaults to 100. */
  readonly running?: number;
}

/** The options that `runOptions` may choose for a new run. The handler always sets `meta.owner` to the user's id. */
export type ChosenRunOptions = Pick<RunOptions, 'vars' | 'options' | 'memoryScope' | 'model' | 'budget' | 'meta'>;

/** Options for `createHandler`. `AppUser` is the type that your `authenticate` returns. */
export interface HandlerOptions<AppUser extends User = User> {
  /** The runtime that runs the loops. It needs a store, which all your servers must share. */
  readonly runtime: ServingRuntime;
  /** The loops that a message may choose by name. A new message that names none goes to the first. */
  readonly loops: readonly AnyLoop[];
  /**
   * Returns the user who sent the request. If it returns undefined or null, the response is a 401. A thread's event
   * stream reconnects every five minutes, so its user is checked again that often.
   */
  authenticate(request: Request): Awaitable<AppUser | undefined | null>;
  /**
   * Returns the `deps` for a run, given the id of the user who began it. It is called on whichever server starts or
   * continues the run. After an approval, the run goes on with its owner's deps, never the approver's. On Temporal,
   * runs get their deps from the workers instead.
   */
  deps?(owner: string): Awaitable<unknown>;
  /**
   * Says whether `user` may see and decide this approval, in a run that the user with the id `owner` began. Without
   * this option nobody may, not even the owner. An approver sees nothing else of the run.
   *
   * If the approver edits the params, it is called again with the edited ones as `wait.params`, so a limit on an amount
   * holds for both.
   *
   * Where you can, return false from `user` alone, without reading or destructuring `owner` and `wait`. `GET /waits`
   * then reads only that user's runs. Otherwise it calls this function for every open approval.
   */
  mayApprove?(asked: { user: AppUser; owner: string; wait: ApprovalWait }): Awaitable<boolean>;
  /**
   * Chooses the options of each new message's run, such as its `model`, `budget` or `vars`. To refuse the message,
   * return a `Response`, which the client gets as it is. The run's `memoryScope` defaults to the user's id.
   *
   * It is called for an edit too, but not for a steer, a reply to a wait, or a message that is already stored.
   *
   * - `user` is what `authenticate` returned.
   * - `loop` is the name of the loop that will run.
   * - `request` is the HTTP request. Its body has already been read.
   * - `body` is what the page sent beside the message. It is unchecked, so a user can set it to anything. From
   *   `useThread` and `useChat` it is their `body` option. From AG-UI it is
   *   `{ context, state, tools, forwardedProps }`.
   */
  runOptions?(asked: {
    user: AppUser;
    loop: string;
    request: Request;
    body: JsonObject;
  }): Awaitable<ChosenRunOptions | Response | undefined>;
  /**
   * What a browser may see besides text, questions, approvals, client tools and status lines, which it always gets.
   * Defaults to nothing more.
   */
  readonly expose?: ThreadExpose;
  /** The start of every route's path, such as `/api`. Defaults to no prefix. */
  readonly basePath?: string;
  /**
   * Other origins whose pages may send requests that change something, such as `https://app.example.com`. Such a
   * request from any other origin gets 403. Defaults to none. The handler sets no CORS headers, so your app has to add
   * them.
   */
  readonly origins?: readonly string[];
  /**
   * The most bytes that a new message may have with its files. A larger one gets 413. Defaults to 20 MiB.
   *
   * A message's text alone may have up to 1 MiB. `useChat` and AG-UI post their whole history with its files, so a
   * request of theirs may be ten times this limit.
   */
  readonly maxUploadBytes?: number;
  /**
   * Limits on how much work one user can start. Past one, a new message or steer gets 429. An edit, a reply to a wait
   * and a message that is sent again are never refused.
   *
   * The runs are counted in the store, so requests that reach several servers at the same moment can pass a limit by
   * one for each server.
   */
  readonly limits?: Limits;
  /**
   * The major version of the AI SDK in your `useChat` pages, which their requests don't reveal. Defaults to 6, which
   * works with both versions.
   *
   * It matters when streamed text has to be taken back. With 7, the page removes that text where it can. With 6, the
   * text stays until a reload, and ends with a line which says that it was withdrawn. To hide it at once, leave out
   * each part whose `providerMetadata.loopchart.id` is the `data.id` of a `data-discarded` part.
   */
  readonly aiSdk?: 6 | 7;
  /**
   * Keeps runs going on a host that freezes a function once it has responded. Pass the host's own function for this,
   * such as `after` from `next/server`. It is called with a promise that resolves once the run has ended or waits.
   *
   * The host's limit on a function's time still applies. A run that is cut off goes on when a client next asks for it.
   */
  waitUntil?(work: Promise<void>): void;
  /**
   * Is called with each unexpected error in the handler, whose details no browser gets. Defaults to logging it with
   * `console.error`.
   */
  onError?(error: unknown): void;
}

export type HandlerSettings = Required<Omit<HandlerOptions, 'runtime' | 'limits' | 'waitUntil'>> &
  Pick<HandlerOptions, 'waitUntil'> & {
    readonly limits: Required<Limits>;
    readonly threads: Threads;
    readonly runs: SharedRuns;
  };

const limit: Rule = [
  (value) => value === Number.POSITIVE_INFINITY || (Number.isInteger(value) && Number(value) >= 0),
  'a whole number from 0',
];

const rules: Rules<HandlerOptions> = {
  runtime: [(value) => Object(value).threads !== undefined, 'a runtime'],
  loops: is.list,
  authenticate: is.function,
  deps: is.function,
  mayApprove: is.function,
  runOptions: is.function,
  expose: is.object,
  basePath: [(value) => typeof value === 'string' && /^(\/|$)/.test(value), 'a path that starts with /'],
  origins: is.names,
  maxUploadBytes: is.count,
  limits: is.object,
  aiSdk: oneOf(6, 7),
  waitUntil: is.function,
  onError: is.function,
};

export function resolveSettings(options: HandlerOptions): HandlerSettings {
  checkConfig('createHandler', options, rules, ['runtime', 'loops', 'authenticate']);
  const { runtime, loops, authenticate, expose = {}, basePath = '', origins = [] } = options;
  checkExpose('createHandler', expose);
  const { limits: { queued = 20, running = 100 } = {} } = options;
  checkConfig('The "limits" of createHandler', options.limits ?? {}, { queued: limit, running: limit });
  if (!runtime.shared) throw new DefinitionError('createHandler needs a runtime with a "store".');
  const names = loops.map((loop) => getLoopSpec(loop).name);
  if (names.length === 0 || new Set(names).size < names.length)
    throw new DefinitionError('createHandler needs one or more "loops", each with a name of its own.');
  return {
    ...{ threads: runtime.threads, runs: runtime.shared, loops, authenticate, expose },
    deps: options.deps ?? (() => undefined),
    mayApprove: options.mayApprove ?? (() => false),
    runOptions: options.runOptions ?? (() => ({})),
    basePath: basePath.replace(/\/$/, ''),
    origins: origins.map((origin) => new URL(origin).origin),
    maxUploadBytes: options.maxUploadBytes ?? MAX_UPLOAD_BYTES,
    limits: { queued, running },
    waitUntil: options.waitUntil,
    aiSdk: options.aiSdk ?? 6,
    onError: options.onError ?? ((error) => console.error('loopchart: a request failed.', error)),
  };
}
