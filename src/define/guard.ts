import type { FlowEvent, FlowState } from '../../machines/flow.js';
import type { Json, JsonObject } from '../../machines/json.js';
import type { GuardPoint, GuardRef, GuardRequests } from '../../machines/loop/context.js';
import { STAGES } from '../../machines/loop/position.js';
import type { Failure, Outcome } from '../../machines/outcome.js';
import { checkConfig, DefinitionError, is, type Rules } from './checks.js';
import type { Awaitable, ForgeRequest, LoopCtx, Tier } from './context.js';
import type { GuardReport } from './events.js';
import { frozenCopy } from './json/copy.js';
import type { Sends, Verdict } from './op.js';
import type { Uninferred } from './typing/op-types.js';

/** What a guard is given to check, for each value of its `at`. */
interface AtPoint<Output> {
  /**
   * The guard checks `ctx.input`, and `kind` says what that text is:
   *
   * - `message`: the run's input, whole, before `init`.
   * - `steer`: a steer, before the next prompt.
   * - `reply`: the answer to a question, or the reason for a denial.
   * - `result`: what a page gave for a client tool, as text or JSON.
   * - `attachment`: a file's name and the text that the model would be shown, before `init`.
   *
   * All but a `message` have passed `redact`.
   */
  input: { readonly at: 'input'; readonly kind: 'message' | 'steer' | 'reply' | 'result' | 'attachment' };
  /** The guard checks a call that has passed `verify`, before any approval. `action` is the name of its action. */
  action: { readonly at: 'action'; readonly action: string; readonly params: JsonObject };
  /**
   * The guard checks something that the user is about to read, and `kind` says what that is. An `answer` comes with the
   * run's `output` and `outcome`.
   */
  answer: {
    readonly at: 'answer';
    /** The text to check. It is empty when the run has only an `output`. */
    readonly answer: string;
    /** Whether `op.Continue` can get another text from the model. It can't when no turn is left, for example. */
    readonly maySendBack: boolean;
  } & (
    | { readonly kind: 'answer'; readonly output: Output | undefined; readonly outcome: Outcome<Output> }
    /** The text is the `question` of an `op.Wait`, or a `remark` that the model wrote before a call. */
    | { readonly kind: 'question' | 'remark'; readonly output?: undefined; readonly outcome?: undefined }
  );
  /** The guard checks between turns. */
  turn: {
    readonly at: 'turn';
    /** The calls of the turn that has just ended. */
    readonly calls: readonly {
      readonly action: string;
      readonly params: JsonObject;
      readonly feedback: readonly Json[];
      readonly repeatable: boolean;
    }[];
  };
}

/**
 * What a guard's `when` and `track` are given: the run's `ctx`, and whatever is being checked. Test `ctx.at` and
 * `ctx.kind` to learn what that is. `GuardConfig.at` lists the fields.
 */
export type GuardView<
  At extends GuardPoint = GuardPoint,
  State = undefined,
  Vars = object,
  Deps = unknown,
  Options = object,
  Output = unknown,
  Flow = FlowState | undefined,
> = LoopCtx<Vars, Deps, Options, Flow> &
  AtPoint<Output>[At] & {
    /** The guard's own state, which starts as its `state` option. */
    readonly state: State;
    /** What this turn's ops have asked for with `reflect` and `verify`. */
    readonly requested: GuardRequests;
    /** Returns what the loop's `workLeft` says of the current vars. */
    workLeft(): string | undefined;
  };

/** The request that a guard passes to `ctx.judge`. */
export interface JudgeRequest<Value> extends Pick<ForgeRequest<Value>, 'name' | 'prompt' | 'output'> {
  /** Which of the runtime's tiers to ask. */
  readonly tier: Tier;
  /** Returns the material to judge. It is given the number of tokens that there is room for. */
  readonly data: (maxTokens: number) => unknown;
  /**
   * The most tokens that `data` is offered, which is never more than half of the model's context. Defaults to 4,000.
   */
  readonly maxDataTokens?: number;
}

/** What `ctx.judge` resolves to. */
export type Opinion<Value> = {
  /** The model's checked reply. It is missing if the call failed. */
  readonly value?: Value;
  /** Set if the call failed. Spread it into a report to say that the check was skipped, and why. */
  readonly skipped?: { readonly skipped: true; readonly error: Failure };
};

/** The methods that only a guard's `check` has. */
export interface GuardTools<State> {
  /** Replaces the guard's `state`, whatever its verdict. */
  setState(state: State): void;
  /** Emits an event of the guard's own, whose `type` starts with `guard.`. */
  report(event: GuardReport): void;
  /**
   * Returns a short account of the goal and the work so far, for a judge to read. With `turns`, it covers only that
   * many of the latest turns.
   */
  digest(maxTokens: number, turns?: number): string;
  /**
   * Makes a forge call that the run can do without. Each model gets one attempt, and a failure is returned instead of
   * thrown.
   */
  judge<Value>(request: JudgeRequest<Value>): Promise<Opinion<Value>>;
}

/** What a guard's `check` is given: all that `when` gets, and methods to keep state, report and ask a model. */
export type GuardCtx<
  At extends GuardPoint = GuardPoint,
  State = undefined,
  Vars = object,
  Deps = unknown,
  Options = object,
  Output = unknown,
  Flow = FlowState | undefined,
> = GuardView<At, State, Vars, Deps, Options, Output, Flow> & GuardTools<State>;

/** The options of `defineGuard`. `name` and `check` are required. */
export interface GuardConfig<
  At extends GuardPoint = 'turn',
  State = undefined,
  Vars = object,
  Deps = unknown,
  Options = object,
  Output = unknown,
  Flow = FlowState | undefined,
  Sent = FlowEvent,
> {
  /**
   * Names the guard's state in the chart, which a breakpoint calls `guards.<name>`. It may have up to 64 letters,
   * digits, `_` and `-`, and can't be the name of one of the chart's own states, such as `verify`.
   */
  readonly name: string;
  /**
   * Says where in a run the guard checks, as one point or a list. Defaults to `turn`.
   *
   * - `input` checks all that the user says, as `ctx.input`. `ctx.kind` is `message`, `steer`, `reply`, `result` or
   *   `attachment`. A `message` and an `attachment` are checked before `init`. An `attachment` is the file's name and
   *   the text that the model would be shown. A `result` is what a page gave for a client tool, as text or JSON. A
   *   `reply` is the answer to a question, or the reason for a denial. The message is whole, and the others have passed
   *   `redact`. Text on which a guard ends the run reaches no later prompt and no memory. Nor does text that the guards
   *   never saw, as when the run was cancelled first. The user still sees their own message in the thread.
   * - `action` checks `ctx.action` and `ctx.params`, after `verify` and before any approval. A call that has waited is
   *   checked again just before its handler, with the `state` that the guard had before that call.
   * - `answer` checks all that the user is to read, as `ctx.answer`. `ctx.kind` is `answer`, `question`, or `remark`
   *   for what the model wrote before a call. For an `answer`, the guard also gets `ctx.output` and `ctx.outcome`.
   *   Until an answer has passed, it is in no stream, wait, result, thread or memory, whether the model or your code
   *   wrote it. Text of all three kinds arrives whole once it has passed, instead of streaming. A model's reasoning is
   *   not checked.
   * - `turn` checks `ctx.calls`, once the calls of a turn are done.
   *
   * In a child, an ancestor's guard sees its own loop's vars and can't change them. If it ends the run, that is the
   * child's.
   */
  readonly at?: At | readonly At[];
  /**
   * The first value of `ctx.state`, which is JSON that the guard keeps through the run. `ctx.setState` and `track`
   * replace it.
   */
  readonly state?: State;
  /**
   * Makes the guard one that the run can do without. It is skipped if it throws, the answer streams without waiting for
   * it, and it sees no question or remark. A stored run may be resumed without it. Defaults to false.
   */
  readonly advisory?: boolean;
  /**
   * The `reason` of a run that this guard fails. It can't be `exit`, `cancelled`, `store_error` or `detached`.
   * Defaults to `guard`.
   */
  readonly reason?: string;
  /**
   * Returns the next `state`. It is called each time the run reaches the guard's point, before `when`, and must have no
   * side effect.
   */
  readonly track?: (ctx: GuardView<At, NoInfer<State>, Vars, Deps, Options, Output, Flow>) => NoInfer<State>;
  /**
   * Decides whether `check` runs this time. It should be cheap, and must have no side effect. By default the guard
   * always checks.
   */
  readonly when?: (ctx: GuardView<At, NoInfer<State>, Vars, Deps, Options, Output, Flow>) => Awaitable<boolean>;
  /**
   * Returns nothing to pass, or an op. What the op means depends on what is being checked:
   *
   * - For the user's input, `op.Continue` goes on, and `op.Exit` ends the run.
   * - For an action, `op.Continue` skips the call and tells the model its `feedback`. `op.Exit` ends the run, and the
   *   action doesn't run.
   * - For an answer, `op.Continue` sends it back to the model, and `op.Exit` replaces it. If no turn is left to write
   *   another, a rejected answer is withheld and the run fails.
   * - For a question, `op.Continue` sends it back, although a job goes on without its question. For a remark,
   *   `op.Continue` drops it, and the call still runs. `op.Exit` replaces either text, and the run goes on.
   * - Between turns, `op.Continue` gives the model its `feedback` as advice, and `op.Exit` ends the run.
   *
   * `op.Fail` ends the run with the guard's `reason`, and a throw ends it with `hook_error`. Either way, what was being
   * checked doesn't go ahead.
   */
  readonly check: (
    ctx: GuardCtx<At, NoInfer<State>, Vars, Deps, Options, Output, Flow>,
    // biome-ignore lint/suspicious/noConfusingVoidType: a guard that passes needs no return statement
  ) => Awaitable<Verdict<Vars, Output, Sent> | undefined | void>;
  /** Returns a line to add to the end of each prompt, or undefined to add none. */
  readonly reminder?: (state: NoInfer<State>) => string | undefined;
}

/** A check, as `defineGuard` returns it. It fits any loop that has at least the vars, deps and options that it uses. */
export interface Guard<
  Vars = object,
  Deps = unknown,
  Options = object,
  Output = unknown,
  Flow = FlowState | undefined,
  Sent = FlowEvent,
> extends Sends<Sent> {
  /** A guard can't be called. This signature lets an inline guard take its types from the loop around it. */
  (this: never, needs: { vars: Vars; deps: Deps; options: Options; output: Output; flow: Flow }): void;
  /** The name of the guard's state in the chart. */
  readonly name: string;
  /** The points at which the guard checks. */
  readonly at: readonly GuardPoint[];
}

/** A guard, whatever it needs of a loop. */
export type AnyGuard = Pick<Guard, 'name' | 'at'>;

/** A guard's definition, checked and compiled into the form that the engine uses. */
export interface GuardSpec extends GuardConfig<GuardPoint, Json | undefined> {
  readonly at: readonly GuardPoint[];
  readonly ref: GuardRef;
}

const POINTS: readonly unknown[] = ['input', 'action', 'answer', 'turn'];
/** A guard can't fail a run with these reasons, because they say that the run is fine or can be resumed. */
const NO_FAILURE: readonly unknown[] = ['exit', 'cancelled', 'store_error', 'detached'];
/**
 * The names that no guard may take. `gate` is allowed because stored runs may have a guard of that name, and the
 * `point` on a guard's steps tells them from the chart's own.
 */
const CHARTS_OWN: readonly string[] = [
  ...STAGES.filter((stage) => stage !== 'gate'),
  'completed',
  'failed',
  'cancelled',
];

const rules: Rules<GuardConfig> = {
  name: is.name,
  at: [
    (value) => [value].flat().length > 0 && [value].flat().every((point) => POINTS.includes(point)),
    '"input", "action", "answer" or "turn", or a list of them',
  ],
  state: is.anything,
  advisory: is.flag,
  reason: [(value) => is.name[0](value) && !NO_FAILURE.includes(value), `a name other than ${NO_FAILURE.join(', ')}`],
  track: is.function,
  when: is.function,
  check: is.function,
  reminder: is.function,
};

const specs = new WeakMap<object, GuardSpec>();

/**
 * Defines a check on what the user says, on an action, on what the user would read, or between turns. List it in the
 * `guards` of a loop or of a runtime. Throws a `DefinitionError` if an option is wrong.
 *
 * @example
 * ```ts
 * import { defineGuard, op } from 'loopchart';
 *
 * const noCards = defineGuard({
 *   name: 'no_cards',
 *   at: 'answer',
 *   check: ({ answer }) => (/\d{16}/.test(answer) ? op.Continue({ feedback: 'Leave the card out.' }) : undefined),
 * });
 * ```
 */
export function defineGuard<
  At extends GuardPoint = 'turn',
  State = undefined,
  Vars = object,
  Deps = unknown,
  Options = object,
  Output = unknown,
  Flow = FlowState | undefined,
  Sent = FlowEvent,
>(
  config: GuardConfig<
    At,
    State,
    NoInfer<Vars>,
    NoInfer<Deps>,
    NoInfer<Options>,
    NoInfer<Output>,
    NoInfer<Flow>,
    Uninferred<Sent>
  >,
): Guard<Vars, Deps, Options, Output, Flow, Sent> {
  const { name, advisory, state } = config;
  const owner = `Guard "${name}"`;
  checkConfig(owner, config, rules, ['name', 'check']);
  if (CHARTS_OWN.includes(name) || name in Object.prototype)
    throw new DefinitionError(`${owner}: the chart uses that name itself. Choose another.`);
  const at = [config.at ?? 'turn'].flat() as GuardPoint[];
  const guard = Object.freeze({ name, at });
  specs.set(guard, {
    ...(config as unknown as GuardSpec),
    at,
    state: state === undefined ? undefined : frozenCopy(state, 'state'),
    ref: { name, at, ...(advisory && { advisory }) },
  });
  return guard as unknown as Guard<Vars, Deps, Options, Output, Flow, Sent>;
}

export function getGuardSpecs(guards: readonly AnyGuard[] = [], owner: string): GuardSpec[] {
  return guards.map((guard) => {
    const spec = specs.get(guard);
    if (!spec) throw new DefinitionError(`${owner} lists something that is not a guard. Use defineGuard.`);
    return spec;
  });
}
