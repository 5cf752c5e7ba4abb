import type { FlowEvent } from '../../machines/flow.js';
import type { Json } from '../../machines/json.js';
import type { ReflectionLevel } from '../../machines/loop/context.js';
import type { Failure } from '../../machines/outcome.js';
import type { AnyLoop } from './context.js';
import { failureOf } from './json/failure.js';
import type { ModelFile } from './model.js';

type AnyVars = Record<string, unknown>;

/** What every op can carry. */
export interface Extras<Vars> {
  /**
   * A shallow patch. It is applied with the op, so a step that throws changes nothing. `undefined` removes a key, and a
   * value that JSON can't hold, such as a `Map` or a `Date`, is refused.
   */
  readonly vars?: Partial<Vars>;
  /** `{ name: data }` entries for the run's lasting record. The model sees up to 4,000 characters of each. */
  readonly timeline?: Readonly<Record<string, unknown>> | readonly Readonly<Record<string, unknown>>[];
  /** What the model is told of this step: text or JSON. */
  readonly feedback?: unknown;
  /** Events for the loop's flow. It takes them in this step, after the action's own event. */
  readonly send?: FlowEvent | readonly FlowEvent[];
  /** The `result` of the call's part in a thread's message, if that isn't the feedback. No model sees it. Up to 1 MB of JSON. */
  readonly shown?: unknown;
  /**
   * Pictures or PDFs that the model is shown with the feedback, of up to 20 MiB each. Forge calls and judges don't see
   * them. With no store, and on Temporal, they are in the run's context, so keep them small there.
   */
  readonly files?: readonly ModelFile[];
}

export interface ContinueExtras<Vars> extends Extras<Vars> {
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

export interface ExitExtras<Vars, Output> extends Extras<Vars> {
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

export type ContinueOp<Vars = AnyVars> = { readonly type: 'op.Continue' } & ContinueExtras<Vars>;
export type ExitOp<Vars = AnyVars, Output = unknown> = { readonly type: 'op.Exit' } & ExitExtras<Vars, Output>;
export type FailExtras<Vars> = ExitExtras<Vars, never> & {
  /** The answer tells of internals, so `serveRun` keeps it from browsers. */
  readonly diagnostic?: boolean;
};
export type FailOp<Vars = AnyVars> = { readonly type: 'op.Fail'; readonly error: Failure } & FailExtras<Vars>;
export type SpawnOp<Vars = AnyVars> = {
  readonly type: 'op.Spawn';
  readonly children: readonly ChildRequest[];
} & Extras<Vars>;
export type WaitOp<Vars = AnyVars> = { readonly type: 'op.Wait' } & WaitRequest & Extras<Vars>;

export type Op<Vars = AnyVars, Output = unknown> =
  ContinueOp<Vars> | ExitOp<Vars, Output> | FailOp<Vars> | SpawnOp<Vars> | WaitOp<Vars>;

/** Ops are plain values. Each takes its types from where it is returned, so a misspelt var is a type error. */
export const op = {
  /** Goes on to the next turn. */
  Continue: <Vars = AnyVars>(extras?: ContinueExtras<NoInfer<Vars>>): ContinueOp<Vars> => ({
    type: 'op.Continue',
    ...objectOnly(extras, 'Continue({ feedback })'),
  }),

  /** Ends well. */
  Exit: <Vars = AnyVars, Output = unknown>(
    extras?: ExitExtras<NoInfer<Vars>, NoInfer<Output>>,
  ): ExitOp<Vars, Output> => ({
    type: 'op.Exit',
    ...objectOnly(extras, 'Exit({ answer })'),
  }),

  /** Ends badly. */
  Fail: <Vars = AnyVars>(error: unknown, extras?: FailExtras<NoInfer<Vars>>): FailOp<Vars> => ({
    type: 'op.Fail',
    error: failureOf(error),
    ...extras,
  }),

  /** Starts children side by side; `join` gets their results. */
  Spawn: <Vars = AnyVars>(
    children: ChildRequest | readonly ChildRequest[],
    extras?: Extras<NoInfer<Vars>>,
  ): SpawnOp<Vars> => ({
    type: 'op.Spawn',
    children: [children].flat(),
    ...extras,
  }),

  /** Parks the loop until someone responds, or the time is up. */
  Wait: <Vars = AnyVars>(
    request: WaitRequest & Extras<NoInfer<Vars>>,
    extras?: Extras<NoInfer<Vars>>,
  ): WaitOp<Vars> => ({
    type: 'op.Wait',
    ...objectOnly(request, 'Wait({ question })'),
    ...extras,
  }),
};

function objectOnly<T>(extras: T, usage: string): T {
  if (extras !== undefined && typeof extras !== 'object')
    throw new TypeError(`This op takes an object, as in op.${usage}.`);
  return extras;
}
