import type { JsonObject } from '../../../machines/json.js';
import type { RunWait } from '../../../machines/thread.js';
import { checkConfig, DefinitionError, is, oneOf, type Rule, type Rules } from '../../define/checks.js';
import type { AnyLoop, Awaitable } from '../../define/context.js';
import { loopSpecOf } from '../../define/loop.js';
import type { RunOptions } from '../../run/options.js';
import type { SharedRuns } from '../../run/shared/shared-runs.js';
import type { Threads } from '../../run/threads.js';
import { checkExpose, type ThreadExpose } from '../exposure.js';

const MAX_UPLOAD_BYTES = 20 * 2 ** 20;

export interface User {
  readonly id: string;
}

/** All that the handler uses of a runtime. */
export interface ServingRuntime {
  readonly threads: Threads;
  /** Missing without a store. */
  readonly shared?: SharedRuns;
}

export type ApprovalWait = Extract<RunWait, { kind: 'approval' }>;

/** What one user may ask for at a time. Past either, a new message or steer gets 429. */
export interface Limits {
  /** How many messages and steers may wait in one thread: 20 unless set. */
  readonly queued?: number;
  /** How many of one user's runs may be at work, without those that queue or wait: 100 unless set. */
  readonly running?: number;
}

/** What the app may choose for a new run. `meta.owner` is always the user's id. */
export type ChosenRunOptions = Pick<RunOptions, 'vars' | 'options' | 'memoryScope' | 'model' | 'budget' | 'meta'>;

export interface HandlerOptions<AppUser extends User = User> {
  /** It needs a store, which every instance shares. */
  readonly runtime: ServingRuntime;
  /** The loops that a message may name. The first is the default. */
  readonly loops: readonly AnyLoop[];
  /** Who sent the request. Nothing gives 401. */
  authenticate(request: Request): Awaitable<AppUser | undefined | null>;
  /** The `deps` of a run that this user began. It is called wherever the run starts or goes on. */
  deps?(owner: string): Awaitable<unknown>;
  /** Whether `user` may see and decide an approval in a run of `owner`. Unless given, nobody may. An edit is asked about too, as the wait's `params`. */
  mayApprove?(asked: { user: AppUser; owner: string; wait: ApprovalWait }): Awaitable<boolean>;
  /**
   * A new run's options, or a `Response`, which refuses the message. `memoryScope` is the user's id unless set. `body` is
   * what the page sent beside the message, unchecked. The request's own body has been read.
   */
  runOptions?(asked: {
    user: AppUser;
    loop: string;
    request: Request;
    body: JsonObject;
  }): Awaitable<ChosenRunOptions | Response | undefined>;
  /** What to send besides the answer, its stream, status lines and waits. */
  readonly expose?: ThreadExpose;
  /** What comes before each route in a request's path, such as `/api`. Nothing unless set. */
  readonly basePath?: string;
  /** Other origins whose pages may write, such as `https://app.example.com`. None unless set. CORS headers are the app's. */
  readonly origins?: readonly string[];
  /** The most that a request with files may hold: 20 MiB unless set. */
  readonly maxUploadBytes?: number;
  /** Bounds on what one user may start. An edit, a response and a message that is sent again are never refused. */
  readonly limits?: Limits;
  /** The AI SDK's version in your pages, which its requests don't tell. 7 withdraws a discarded attempt. 6, the default, marks it, and suits both. */
  readonly aiSdk?: 6 | 7;
  /** For a host that freezes a function after its response. It is given a promise for each run until that ends or waits. */
  waitUntil?(work: Promise<void>): void;
  /** Gets each error of which a browser is told only that it happened. `console.error` unless set. */
  onError?(error: unknown): void;
}

export type Settings = Required<Omit<HandlerOptions, 'runtime' | 'limits' | 'waitUntil'>> &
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

export function settingsOf(options: HandlerOptions): Settings {
  checkConfig('createHandler', options, rules, ['runtime', 'loops', 'authenticate']);
  const { runtime, loops, authenticate, expose = {}, basePath = '', origins = [] } = options;
  checkExpose('createHandler', expose);
  const { limits: { queued = 20, running = 100 } = {} } = options;
  checkConfig('The "limits" of createHandler', options.limits ?? {}, { queued: limit, running: limit });
  if (!runtime.shared) throw new DefinitionError('createHandler needs a runtime with a "store".');
  const names = loops.map((loop) => loopSpecOf(loop).name);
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
