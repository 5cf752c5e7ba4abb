import type { FlowEvent } from '../../machines/flow.js';
import type { Json } from '../../machines/json.js';
import type { ReflectionLevel } from '../../machines/loop/context.js';
import type { Failure } from '../../machines/outcome.js';
import type { AnyLoop } from './context.js';
import { toFailure } from './json/failure.js';
import type { ModelFile } from './model.js';
import type { Fitting, FittingRequests, IfUntyped, Infer, NoSchema, Uninferred, Written } from './typing/op-types.js';

type AnyVars = Record<string, unknown>;

/** The fields that every op can carry. */
export interface Extras<Vars, Sent = FlowEvent, Patch = never, Send = never> {
  /**
   * Changes the run's vars. Each key replaces that var whole, and `undefined` removes it. The change is applied with
   * the op, so a step that throws changes nothing. A value that JSON can't hold, such as a `Map` or a `Date`, is
   * refused.
   */
  readonly vars?: Partial<Vars> | Infer<Patch>;
  /**
   * Adds `{ name: data }` entries to the run's timeline, which lasts for the whole run, even when the history is
   * shortened. The model sees up to 4,000 characters of each entry, and forge calls see the latest ones too.
   */
  readonly timeline?: Readonly<Record<string, unknown>> | readonly Readonly<Record<string, unknown>>[];
  /**
   * Tells the model the result of this step, as text or JSON. It stays in the prompt until the history is shortened. A
   * result larger than an eighth of the context is cut with a notice, and kept whole as an artifact.
   */
  readonly feedback?: unknown;
  /**
   * Gives the loop's flow one event or a list. The flow takes them in this step, after the action's own event. If the
   * loop has no flow, the run emits a `warning`.
   */
  readonly send?: Sent | readonly Sent[] | Infer<Send>;
  /**
   * Sets the `result` that a thread's message shows for this call, in place of the feedback. No model sees it. It may
   * be up to 1 MB of JSON, and is ignored outside a thread and in the ops of `postIteration` and `finalize`.
   */
  readonly shown?: unknown;
  /**
   * Shows the model pictures or PDFs with the feedback, of up to 20 MiB each. If a file is too large, or the model
   * doesn't accept its type, the model is told so and the run emits a `warning`. A request holds at most 20 files and
   * 20 MiB, and past that the files of the oldest results are left out.
   *
   * Forge calls and judges don't see these files. With no store, and on Temporal, their bytes are in the run's context,
   * so keep them small there.
   */
  readonly files?: readonly ModelFile[];
}

/**
 * The fields of `op.Continue`. An action name that the loop lacks fails the run with `hook_error`, and so does leaving
 * the next turn no action.
 */
export interface ContinueExtras<Vars, Sent = FlowEvent, Patch = never, Send = never>
  extends Extras<Vars, Sent, Patch, Send> {
  /**
   * Allows only these actions in the next turn, and loads any of them that is `onDemand`. If a handler and a hook
   * disagree, the later op wins.
   */
  readonly only?: readonly string[];
  /** Forbids these actions in the next turn, and in that turn alone. The lists of a handler and a hook add up. */
  readonly without?: readonly string[];
  /** Offers these `onDemand` actions to the model for the rest of the run. */
  readonly load?: readonly string[];
  /**
   * Has the `reflection` guard ask a model for advice before the next turn. `standard` shows the speed tier the last 4
   * turns. `critical` shows the quality tier the last 6, and `deep` the last 20. It does nothing in a loop with
   * `reflection: false`.
   */
  readonly reflect?: ReflectionLevel;
  /**
   * Has the `verification` guard check whether the goal is met before the next turn. This works even in a loop with
   * `verification: false`.
   */
  readonly verify?: boolean;
}

/** The fields of `op.Exit`. */
export interface ExitExtras<Vars, Output, Sent = FlowEvent, Patch = never, Send = never>
  extends Extras<Vars, Sent, Patch, Send> {
  /** The text for the user, which becomes `result.answer`. */
  readonly answer?: string;
  /** The typed result, which becomes `result.output`. */
  readonly output?: Output;
  /** Says why the run ends. It becomes `result.note`, and is no part of the answer. */
  readonly note?: string;
}

/**
 * Describes one child for `op.Spawn`. A child has its own prompt and vars. It shares its parent's `deps`, attachments,
 * thread and budget, and is cancelled with its parent.
 */
export interface ChildRequest {
  /**
   * The loop to run, or its name. It must be one of the parent's `children`, the parent's own loop, or a loop above
   * that.
   */
  readonly loop: AnyLoop | string;
  /** The child's task. */
  readonly input: string;
  /** Replaces some of the vars that the child starts with. */
  readonly vars?: object;
  /** Gives values for the child's `options` schema. The parent's options are not passed on by themselves. */
  readonly options?: object;
  /**
   * Lets this child take over, in which case it must be the only child. Its answer streams as the parent's own, and the
   * parent ends with its result unless a `join` returns an op. Defaults to false.
   */
  readonly handoff?: boolean;
}

/** Says what `op.Wait` waits for. */
export interface WaitRequest {
  /**
   * The question to ask the user. The `{ text }` that they answer with becomes the feedback, once it has passed
   * `redact` and the `input` guards.
   */
  readonly question?: string;
  /**
   * Describes a background job that the handler has started. When the job ends, your code answers the wait with
   * `{ text }` or an op. The handler's `ctx.signal` aborts if the wait is cancelled or times out.
   */
  readonly job?: Json;
  /** Ends the wait after this many milliseconds, and tells the model that no answer came. Defaults to no deadline. */
  readonly timeoutMs?: number;
}

/**
 * Stops an op, action or guard that was typed for one flow from being used with another. An untyped one fits any flow.
 * The method exists only in types.
 */
export interface Sends<Sent> {
  '~sends'?(event: Sent): void;
}

/** The op that `op.Continue` returns. The run takes another turn. */
export type ContinueOp<Vars = AnyVars, Sent = FlowEvent> = { readonly type: 'op.Continue' } & ContinueExtras<Vars> &
  Sends<Sent>;
/** The op that `op.Exit` returns. The run ends as `completed`. */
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
  /** Marks the answer as one that reveals internals, so that `serveRun` keeps it from browsers. Defaults to false. */
  readonly diagnostic?: boolean;
};
/** The op that `op.Fail` returns. The run ends as `failed`. */
export type FailOp<Vars = AnyVars, Sent = FlowEvent> = {
  readonly type: 'op.Fail';
  /** What went wrong, which becomes `result.error`. */
  readonly error: Failure;
} & FailExtras<Vars> &
  Sends<Sent>;
/** The op that `op.Spawn` returns. The run starts children, and waits until they have ended. */
export type SpawnOp<Vars = AnyVars, Sent = FlowEvent> = {
  readonly type: 'op.Spawn';
  /** The children to start. */
  readonly children: readonly ChildRequest[];
} & Extras<Vars> &
  Sends<Sent>;
/** The op that `op.Wait` returns. The run waits for a person or a job. */
export type WaitOp<Vars = AnyVars, Sent = FlowEvent> = { readonly type: 'op.Wait' } & WaitRequest &
  Extras<Vars> &
  Sends<Sent>;

/** What a handler, a hook or a guard returns to say what happens next. Make one with `op`. */
export type Op<Vars = AnyVars, Output = unknown, Sent = FlowEvent> =
  ContinueOp<Vars, Sent> | ExitOp<Vars, Output, Sent> | FailOp<Vars, Sent> | SpawnOp<Vars, Sent> | WaitOp<Vars, Sent>;

/** What a handler, `init` or `join` may return. */
export type ReturnedOp<Vars, Output, Sent> = Op<Vars, Output, Sent> & Fitting<Vars, Output, Sent>;

/** What a guard, `postIteration` or `finalize` may return. They can neither spawn nor wait. */
export type Verdict<Vars, Output, Sent> = (ContinueOp<Vars, Sent> | ExitOp<Vars, Output, Sent> | FailOp<Vars, Sent>) &
  Fitting<Vars, Output, Sent>;

type Sendable<Vars, Sent> = Uninferred<Sent | IfUntyped<Vars, FlowEvent>>;

/** Where nothing gives the output a type, the compiler infers `undefined` for it. */
type OutputFor<Vars, Output, Given> =
  Uninferred<Output> | ([Output] extends [undefined] ? IfUntyped<Vars, Given, NoSchema> : never);

type Ops = {
  /**
   * Goes on to the next turn, after any calls that are left in this reply.
   *
   * @example
   * ```ts
   * import { op } from 'loopchart';
   *
   * // Keeps a draft, and then lets the model do nothing but answer.
   * const next = op.Continue({ vars: { page: '# Hello' }, feedback: 'Saved.', only: ['directly_answer'] });
   * ```
   */
  Continue: <Vars = AnyVars, Sent = FlowEvent, const Patch = never, const Send = never>(
    extras?: ContinueExtras<NoInfer<Vars>, Sendable<Vars, Sent>, Patch, Send>,
  ) => ContinueOp<Vars, Sent> & NoInfer<Written<Vars, Patch, Send>>;

  /**
   * Ends the run as `completed`, with the reason `exit`. Any later calls of the same reply are skipped. In a guard or
   * in `finalize`, it has the meaning that `GuardConfig.check` or `LoopConfig.finalize` describes.
   */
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

  /** Ends the run as `failed`, with the reason `fail`. `error` may be an `Error` or a message. */
  Fail: <Vars = AnyVars, Sent = FlowEvent, const Patch = never, const Send = never>(
    error: unknown,
    extras?: FailExtras<NoInfer<Vars>, Sendable<Vars, Sent>, Patch, Send>,
  ) => FailOp<Vars, Sent> & NoInfer<Written<Vars, Patch, Send>>;

  /**
   * Starts one child or several, which run side by side. When all have ended, `join` gets their results in the same
   * order. A handler, `init` or `join` may return this.
   *
   * @example
   * ```ts
   * import { defineLoop, op } from 'loopchart';
   *
   * const translate = defineLoop({ name: 'translate', instruction: 'Put it into {{ vars.to }}.', vars: { to: '' } });
   * const compare = defineLoop({
   *   name: 'compare',
   *   instruction: 'Compare the translations.',
   *   children: [translate],
   *   init: ({ input }) => op.Spawn(['French', 'German'].map((to) => ({ loop: translate, input, vars: { to } }))),
   * });
   * ```
   */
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

  /**
   * Pauses the run until someone answers with `run.respond` or `runtime.respond`, or until `timeoutMs` has passed. A
   * handler, `init` or `join` may return this.
   *
   * @example
   * ```ts
   * import { defineAction, op } from 'loopchart';
   *
   * const askForAddress = defineAction({
   *   name: 'ask_for_address',
   *   description: 'Ask the customer where to deliver.',
   *   handle: () => op.Wait({ question: 'Where shall we send it?', timeoutMs: 3_600_000 }),
   * });
   * ```
   */
  Wait: <Vars = AnyVars, Sent = FlowEvent, const Patch = never, const Send = never>(
    request: WaitRequest & Extras<NoInfer<Vars>, Sendable<Vars, Sent>, Patch, Send>,
    extras?: Extras<NoInfer<Vars>, Sendable<Vars, Sent>, Patch, Send>,
  ) => WaitOp<Vars, Sent> & NoInfer<Written<Vars, Patch, Send>>;
};

/**
 * Makes the ops that handlers, hooks and guards return to say what happens next. An op is a plain value, and does
 * nothing until it is returned. It takes its types from the place where it is returned, so a misspelt var is a type
 * error.
 *
 * @example
 * ```ts
 * import { defineLoop, op } from 'loopchart';
 *
 * const echo = defineLoop({
 *   name: 'echo',
 *   instruction: 'Repeat what the user says.',
 *   init: ({ input }) => (input === '' ? op.Exit({ answer: 'Say something first.' }) : op.Continue()),
 * });
 * ```
 */
export const op = {
  Continue: (extras?: ContinueExtras<AnyVars>): ContinueOp => ({
    type: 'op.Continue',
    ...requireObject(extras, 'Continue({ feedback })'),
  }),
  Exit: (extras?: ExitExtras<AnyVars, unknown>): ExitOp => ({
    type: 'op.Exit',
    ...requireObject(extras, 'Exit({ answer })'),
  }),
  Fail: (error: unknown, extras?: FailExtras<AnyVars>): FailOp => ({
    type: 'op.Fail',
    error: toFailure(error),
    ...extras,
  }),
  Spawn: (children: ChildRequest | readonly ChildRequest[], extras?: Extras<AnyVars>): SpawnOp => ({
    type: 'op.Spawn',
    children: [children].flat(),
    ...extras,
  }),
  Wait: (request: WaitRequest & Extras<AnyVars>, extras?: Extras<AnyVars>): WaitOp => ({
    type: 'op.Wait',
    ...requireObject(request, 'Wait({ question })'),
    ...extras,
  }),
} as unknown as Ops;

function requireObject<T>(extras: T, usage: string): T {
  if (extras !== undefined && typeof extras !== 'object')
    throw new TypeError(`This op takes an object, as in op.${usage}.`);
  return extras;
}
