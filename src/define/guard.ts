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

/** What a guard is told of the point at which it stands. */
interface AtPoint<Output> {
  /**
   * `ctx.input` is the text to check. A `reply` is the answer to a question or the reason for a denial, a `result` is
   * a client tool's, and an `attachment` is a file's name and the text that the model would be shown.
   */
  input: { readonly at: 'input'; readonly kind: 'message' | 'steer' | 'reply' | 'result' | 'attachment' };
  action: { readonly at: 'action'; readonly action: string; readonly params: JsonObject };
  answer: {
    readonly at: 'answer';
    /** The text to check. `''` when the run has only an `output`. */
    readonly answer: string;
    /** False when `op.Continue` can't get other words from the model, as when no turn is left. */
    readonly maySendBack: boolean;
  } & (
    | { readonly kind: 'answer'; readonly output: Output | undefined; readonly outcome: Outcome<Output> }
    /** A `remark` is what the model wrote before a call. */
    | { readonly kind: 'question' | 'remark'; readonly output?: undefined; readonly outcome?: undefined }
  );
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

/** What `when` and `track` are given. */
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
    readonly state: State;
    /** The `reflect` and `verify` of this turn's ops. */
    readonly requested: GuardRequests;
    /** What the loop's `workLeft` says now. */
    workLeft(): string | undefined;
  };

export interface JudgeRequest<Value> extends Pick<ForgeRequest<Value>, 'name' | 'prompt' | 'output'> {
  readonly tier: Tier;
  /** Is told how many tokens the judge has room for. */
  readonly data: (maxTokens: number) => unknown;
  /** 4,000 unless set, and never above half of the model's context. */
  readonly maxDataTokens?: number;
}

export type Opinion<Value> = {
  readonly value?: Value;
  readonly skipped?: { readonly skipped: true; readonly error: Failure };
};

export interface GuardTools<State> {
  /** Replaces the guard's `state`, whatever its verdict. */
  setState(state: State): void;
  /** Emits an event of the guard's own, whose `type` starts with `guard.`. */
  report(event: GuardReport): void;
  /** The goal and the work on it, in the last `turns` turns or else in all. */
  digest(maxTokens: number, turns?: number): string;
  /** A forge call that the run can do without: each model gets one attempt, and nothing is thrown. */
  judge<Value>(request: JudgeRequest<Value>): Promise<Opinion<Value>>;
}

/** What `check` is given. */
export type GuardCtx<
  At extends GuardPoint = GuardPoint,
  State = undefined,
  Vars = object,
  Deps = unknown,
  Options = object,
  Output = unknown,
  Flow = FlowState | undefined,
> = GuardView<At, State, Vars, Deps, Options, Output, Flow> & GuardTools<State>;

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
  /** The name of its state in the chart. A breakpoint calls it `guards.<name>`. */
  readonly name: string;
  /** On all that the user says, before each action, on all that the user is to read, or (unless set) between turns. */
  readonly at?: At | readonly At[];
  /** JSON that the guard keeps through the run. It is `ctx.state`, which `ctx.setState` and `track` replace. */
  readonly state?: State;
  /** It is skipped if it throws, an answer streams without waiting for it, and it sees no question or remark. A stored run may resume without it. */
  readonly advisory?: boolean;
  /** The `reason` of a run that it fails; `guard` unless set. */
  readonly reason?: string;
  /** Gives the next `state` each time the run reaches the guard's point, before `when`. It has no side effect. */
  readonly track?: (ctx: GuardView<At, NoInfer<State>, Vars, Deps, Options, Output, Flow>) => NoInfer<State>;
  /** A cheap test with no side effect. The guard's state is entered only if it holds. */
  readonly when?: (ctx: GuardView<At, NoInfer<State>, Vars, Deps, Options, Output, Flow>) => Awaitable<boolean>;
  /** Returns nothing to pass, or an op. */
  readonly check: (
    ctx: GuardCtx<At, NoInfer<State>, Vars, Deps, Options, Output, Flow>,
    // biome-ignore lint/suspicious/noConfusingVoidType: a guard that passes needs no return statement
  ) => Awaitable<Verdict<Vars, Output, Sent> | undefined | void>;
  /** A line for the end of every prompt. */
  readonly reminder?: (state: NoInfer<State>) => string | undefined;
}

/** Fits any loop that has at least these vars, deps and options. */
export interface Guard<
  Vars = object,
  Deps = unknown,
  Options = object,
  Output = unknown,
  Flow = FlowState | undefined,
  Sent = FlowEvent,
> extends Sends<Sent> {
  /** Not for calling. The signature lets an inline guard take its types from the loop around it. */
  (this: never, needs: { vars: Vars; deps: Deps; options: Options; output: Output; flow: Flow }): void;
  readonly name: string;
  readonly at: readonly GuardPoint[];
}

/** A guard, whatever it needs of a loop. */
export type AnyGuard = Pick<Guard, 'name' | 'at'>;

/** A guard as the engine uses it. */
export interface GuardSpec extends GuardConfig<GuardPoint, Json | undefined> {
  readonly at: readonly GuardPoint[];
  readonly ref: GuardRef;
}

const POINTS: readonly unknown[] = ['input', 'action', 'answer', 'turn'];
/** These say that the run is fine, or can be resumed. */
const NO_FAILURE: readonly unknown[] = ['exit', 'cancelled', 'store_error', 'detached'];
/** A stored guard may be called `gate`. Its steps have a `point`, which tells them from the chart's own. */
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

/** A check that is a state of the loop's chart. List it in a loop's or a runtime's `guards`. */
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

export function guardSpecsOf(guards: readonly AnyGuard[] = [], owner: string): GuardSpec[] {
  return guards.map((guard) => {
    const spec = specs.get(guard);
    if (!spec) throw new DefinitionError(`${owner} lists something that is not a guard. Use defineGuard.`);
    return spec;
  });
}
