import type { FlowEvent } from '../../machines/flow.js';
import type { Json } from '../../machines/json.js';
import type { ReflectionLevel } from '../../machines/loop/context.js';
import type { Failure } from '../../machines/outcome.js';
import type { AnyLoop } from './context.js';
import { failureOf } from './json/failure.js';
import type { ModelFile } from './model.js';
import type { Fitting, FittingRequests, IfUntyped, Infer, NoSchema, Uninferred, Written } from './typing/op-types.js';

type AnyVars = Record<string, unknown>;

/** What every op can carry. */
export interface Extras<Vars, Sent = FlowEvent, Patch = never, Send = never> {
  /**
   * A shallow patch. It is applied with the op, so a step that throws changes nothing. `undefined` removes a key, and a
   * value that JSON can't hold, such as a `Map` or a `Date`, is refused.
   */
  readonly vars?: Partial<Vars> | Infer<Patch>;
  /** `{ name: data }` entries for the run's lasting record. The model sees up to 4,000 characters of each. */
  readonly timeline?: Readonly<Record<string, unknown>> | readonly Readonly<Record<string, unknown>>[];
  /** What the model is told of this step: text or JSON. */
  readonly feedback?: unknown;
  /** Events for the loop's flow. It takes them in this step, after the action's own event. */
  readonly send?: Sent | readonly Sent[] | Infer<Send>;
  /** The `result` of the call's part in a thread's message, if that isn't the feedback. No model sees it. Up to 1 MB of JSON. */
  readonly shown?: unknown;
  /**
   * Pictures or PDFs that the model is shown with the feedback, of up to 20 MiB each. Forge calls and judges don't see
   * them. With no store, and on Temporal, they are in the run's context, so keep them small there.
   */
  readonly files?: readonly ModelFile[];
}

export interface ContinueExtras<Vars, Sent = FlowEvent, Patch = never, Send = never>
  extends Extras<Vars, Sent, Patch, Send> {
  /** The only actions that the next turn accepts. Where a handler and a hook disagree, the later wins. */
  readonly only?: readonly string[];
  /** Actions that the next turn refuses. A handler's and a hook's lists add up. */
  readonly without?: readonly string[];
  /** On-demand actions to offer from now on. */
  readonly load?: readonly string[];
  /**
   * Asks the `reflection` guard for advice: `standard` on the speed tier, `deep` and `critical` on the quality tier.
   */
  readonly reflect?: ReflectionLevel;
  /** Has the goal verified before the next turn. */
  readonly verify?: boolean;
}

export interface ExitExtras<Vars, Output, Sent = FlowEvent, Patch = never, Send = never>
  extends Extras<Vars, Sent, Patch, Send> {
  /** The text for the user. */
  readonly answer?: string;
  /** The typed result. */
  readonly output?: Output;
  /** Why the loop ends. */
  readonly note?: string;
}

export interface ChildRequest {
  /** One of the loop's `children`, or its name. A loop may also name itself, or a loop above it. */
  readonly loop: AnyLoop | string;
  readonly input: string;
  /** A patch on the child's starting vars. */
  readonly vars?: object;
  /** Values for the child's `options`. It inherits `deps`, the attachments and the thread by itself. */
  readonly options?: object;
  /**
   * Gives the floor to this child, which must be the only one. Its answer streams as the parent's own, and the parent
   * ends with its result unless a `join` returns an op.
   */
  readonly handoff?: boolean;
}

export interface WaitRequest {
  /** What to ask a person. Their `{ text }` becomes the feedback. */
  readonly question?: string;
  /**
   * Describes a background job. Whoever runs it answers the wait. The handler's `ctx.signal` aborts if the wait is
   * cancelled or times out.
   */
  readonly job?: Json;
  /** After this long, the model is told that no answer came. No deadline unless set. */
  readonly timeoutMs?: number;
}

/** No value has this method. It keeps what was made for one flow out of another, while what is untyped fits all. */
export interface Sends<Sent> {
  '~sends'?(event: Sent): void;
}

export type ContinueOp<Vars = AnyVars, Sent = FlowEvent> = { readonly type: 'op.Continue' } & ContinueExtras<Vars> &
  Sends<Sent>;
export type ExitOp<Vars = AnyVars, Output = unknown, Sent = FlowEvent> = { readonly type: 'op.Exit' } & ExitExtras<
  Vars,
  Output
> &
  Sends<Sent>;
export type FailExtras<Vars, Sent = FlowEvent, Patch = never, Send = never> = ExitExtras<
  Vars,
  never,
  Sent,
  Patch,
  Send
> & {
  /** The answer tells of internals, so `serveRun` keeps it from browsers. */
  readonly diagnostic?: boolean;
};
export type FailOp<Vars = AnyVars, Sent = FlowEvent> = {
  readonly type: 'op.Fail';
  readonly error: Failure;
} & FailExtras<Vars> &
  Sends<Sent>;
export type SpawnOp<Vars = AnyVars, Sent = FlowEvent> = {
  readonly type: 'op.Spawn';
  readonly children: readonly ChildRequest[];
} & Extras<Vars> &
  Sends<Sent>;
export type WaitOp<Vars = AnyVars, Sent = FlowEvent> = { readonly type: 'op.Wait' } & WaitRequest &
  Extras<Vars> &
  Sends<Sent>;

export type Op<Vars = AnyVars, Output = unknown, Sent = FlowEvent> =
  ContinueOp<Vars, Sent> | ExitOp<Vars, Output, Sent> | FailOp<Vars, Sent> | SpawnOp<Vars, Sent> | WaitOp<Vars, Sent>;

/** What a handler, `init` or `join` may return. */
export type ReturnedOp<Vars, Output, Sent> = Op<Vars, Output, Sent> & Fitting<Vars, Output, Sent>;

/** What may be returned where the loop can neither spawn nor wait. */
export type Verdict<Vars, Output, Sent> = (ContinueOp<Vars, Sent> | ExitOp<Vars, Output, Sent> | FailOp<Vars, Sent>) &
  Fitting<Vars, Output, Sent>;

type Sendable<Vars, Sent> = Uninferred<Sent | IfUntyped<Vars, FlowEvent>>;

/** Where nothing gives the output a type, the compiler infers `undefined` for it. */
type OutputFor<Vars, Output, Given> =
  Uninferred<Output> | ([Output] extends [undefined] ? IfUntyped<Vars, Given, NoSchema> : never);

type Ops = {
  /** Goes on to the next turn. */
  Continue: <Vars = AnyVars, Sent = FlowEvent, const Patch = never, const Send = never>(
    extras?: ContinueExtras<NoInfer<Vars>, Sendable<Vars, Sent>, Patch, Send>,
  ) => ContinueOp<Vars, Sent> & NoInfer<Written<Vars, Patch, Send>>;

  /** Ends well. */
  Exit: <
    Vars = AnyVars,
    Output = unknown,
    Sent = FlowEvent,
    const Patch = never,
    const Send = never,
    const Given = never,
  >(
    extras?: ExitExtras<NoInfer<Vars>, OutputFor<Vars, Output, Given>, Sendable<Vars, Sent>, Patch, Send>,
  ) => ExitOp<Vars, Output, Sent> & NoInfer<Written<Vars, Patch, Send, [Output] extends [undefined] ? Given : never>>;

  /** Ends badly. */
  Fail: <Vars = AnyVars, Sent = FlowEvent, const Patch = never, const Send = never>(
    error: unknown,
    extras?: FailExtras<NoInfer<Vars>, Sendable<Vars, Sent>, Patch, Send>,
  ) => FailOp<Vars, Sent> & NoInfer<Written<Vars, Patch, Send>>;

  /** Starts children side by side; `join` gets their results. */
  Spawn: <
    Vars = AnyVars,
    Sent = FlowEvent,
    const Patch = never,
    const Send = never,
    Requests extends ChildRequest | readonly [] | readonly ChildRequest[] = ChildRequest | readonly ChildRequest[],
  >(
    children: Infer<Requests> | NoInfer<FittingRequests<Requests, keyof ChildRequest>>,
    extras?: Extras<NoInfer<Vars>, Sendable<Vars, Sent>, Patch, Send>,
  ) => SpawnOp<Vars, Sent> & NoInfer<Written<Vars, Patch, Send>>;

  /** Parks the loop until someone responds, or the time is up. */
  Wait: <Vars = AnyVars, Sent = FlowEvent, const Patch = never, const Send = never>(
    request: WaitRequest & Extras<NoInfer<Vars>, Sendable<Vars, Sent>, Patch, Send>,
    extras?: Extras<NoInfer<Vars>, Sendable<Vars, Sent>, Patch, Send>,
  ) => WaitOp<Vars, Sent> & NoInfer<Written<Vars, Patch, Send>>;
};

/** Ops are plain values. Each takes its types from where it is returned, so a misspelt var is a type error. */
export const op = {
  Continue: (extras?: ContinueExtras<AnyVars>): ContinueOp => ({
    type: 'op.Continue',
    ...objectOnly(extras, 'Continue({ feedback })'),
  }),
  Exit: (extras?: ExitExtras<AnyVars, unknown>): ExitOp => ({
    type: 'op.Exit',
    ...objectOnly(extras, 'Exit({ answer })'),
  }),
  Fail: (error: unknown, extras?: FailExtras<AnyVars>): FailOp => ({
    type: 'op.Fail',
    error: failureOf(error),
    ...extras,
  }),
  Spawn: (children: ChildRequest | readonly ChildRequest[], extras?: Extras<AnyVars>): SpawnOp => ({
    type: 'op.Spawn',
    children: [children].flat(),
    ...extras,
  }),
  Wait: (request: WaitRequest & Extras<AnyVars>, extras?: Extras<AnyVars>): WaitOp => ({
    type: 'op.Wait',
    ...objectOnly(request, 'Wait({ question })'),
    ...extras,
  }),
} as unknown as Ops;

function objectOnly<T>(extras: T, usage: string): T {
  if (extras !== undefined && typeof extras !== 'object')
    throw new TypeError(`This op takes an object, as in op.${usage}.`);
  return extras;
}
