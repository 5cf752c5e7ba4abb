import type { FlowEvent, FlowState } from '../../machines/flow.js';
import type { Json, JsonObject } from '../../machines/json.js';
import { checkConfig, DefinitionError, either, is, type Rules } from './checks.js';
import type { ActionCtx, AnyLoop, Awaitable, Joined, StreamTarget } from './context.js';
import { op, type ReturnedOp, type Sends } from './op.js';
import { asOneObject } from './schema/one-object.js';
import { compileShape, propertiesOf, type Schema, type Shape } from './schema/schema.js';
import type { AsJson, Named, ParamsOf } from './typing/flow-types.js';
import type { Uninferred } from './typing/op-types.js';

/** Describes a block of text in which the model may write one param, outside the JSON of its reply. */
export interface Tag {
  /** The name of the param that the block fills. */
  readonly param: string;
  /** Streams the block to this node as it is written. */
  readonly nodeId?: string;
  /** The stream's media type, such as `text/markdown`. */
  readonly contentType?: string;
}

interface CommonConfig<Params, Vars, Deps, Options, Flow, Name> {
  /**
   * The name by which the model calls the action. It may have up to 64 letters, digits, `_` and `-`. An action that is
   * named like a built-in one replaces it.
   */
  readonly name: Name;
  /** Tells the model what the action does, and when to choose it. */
  readonly description: string;
  /**
   * The schema of the params, which must describe an object or a union of objects. Defaults to no params.
   *
   * Rules that JSON Schema can't express are hidden from the model, but still checked. The model writes a `date()` in
   * ISO form, which is read as UTC if it has no zone, and a `bigint()` as a string.
   */
  readonly params?: Schema<Params>;
  /**
   * Checks a call before its guards, its approval and its handler. To reject the call, return or throw a message, which
   * the model is told. Return nothing to accept it.
   *
   * A call that has waited, for an approval or across a restart, is checked again just before its handler starts. A
   * replay runs this function too, so it should have no side effect.
   */
  // biome-ignore lint/suspicious/noConfusingVoidType: a verifier that only throws has no return statement
  readonly verify?: (ctx: ActionCtx<Params, Vars, Deps, Options, Flow>) => Awaitable<string | undefined | void>;
  /**
   * Streams params while the model writes them. Each key is a param, and its value is the `nodeId` of the stream's
   * events, as in `{ page: 'preview' }`.
   */
  readonly stream?: Readonly<Record<string, StreamTarget>>;
  /**
   * Lets the model write a long param as a block of text that needs no escaping, under the `text` protocol. Each key is
   * the block's tag, in capitals, as in `{ PAGE: { param: 'page' } }`.
   */
  readonly tags?: Readonly<Record<string, Tag>>;
  /**
   * Makes the run wait until a person has approved the call. A function decides for each call. It may return an object,
   * which also means yes, and whose fields the approver is shown beside the params. Defaults to false.
   *
   * After an approval, `verify` and the guards are asked again, and the handler gets exactly the params that were
   * approved. After a denial, the model is told the reason and goes on. An approval has no deadline, and covers one
   * start of the handler.
   */
  readonly approval?:
    | boolean
    | ((params: Params, ctx: ActionCtx<Params, Vars, Deps, Options, Flow>) => Awaitable<boolean | JsonObject>);
  /**
   * Lists the params that the object from `approval` already shows in a better form, such as code that it shows as a
   * diff. The approver isn't shown these params, but the handler still gets them.
   */
  readonly shownByApproval?: readonly string[];
  /**
   * Lets an approver change the params, by answering `{ approved: true, params }`. Params that don't fit the schema are
   * refused, and the wait stays open. Those that fit meet `verify` and the guards, and the model is told what ran.
   * Defaults to false, which refuses any change.
   */
  readonly editable?: boolean;
  /**
   * Declares that the handler is safe to run twice. If a crash cuts it off, it then runs again with the same
   * `ctx.stepId`, which suits an idempotency key. Otherwise it isn't repeated, and the model is told that the outcome
   * is unknown. No handler is started again after five crashes. Defaults to false.
   */
  readonly idempotent?: boolean;
  /**
   * Lets a call run at the same time as the `parallel` calls next to it in one reply, once each has passed its own
   * `verify`, guards and approval. Defaults to false, so that calls run one after another.
   *
   * Such calls all see the same vars. If two change the same var, the later change is left out and the model is told,
   * so this suits actions that only read. Calls that a flow names always run one at a time.
   */
  readonly parallel?: boolean;
  /** Tells the `spin` guard that repeating this action is normal, as when it polls. Defaults to false. */
  readonly repeatable?: boolean;
  /**
   * Keeps the action out of the prompt until an op names it in `load` or `only`. It then stays for the rest of the run.
   * In a thread, each run must load it again. Defaults to false.
   */
  readonly onDemand?: boolean;
  /**
   * Stops waiting for the handler after this many milliseconds, and aborts `ctx.signal`. The model is told that the
   * outcome is unknown or, if the action is `idempotent`, that it failed. For a client tool, this is how long the page
   * has to give its result. Defaults to no limit.
   */
  readonly timeoutMs?: number;
  /** Shows the model an example of a call, either as params or as text. */
  readonly example?: JsonObject | string;
}

/** The options of `defineAction`. `name`, `description` and `handle` are required. */
export interface ActionConfig<
  Params = JsonObject,
  Vars = object,
  Deps = unknown,
  Options = object,
  Output = unknown,
  Flow = FlowState | undefined,
  Sent = FlowEvent,
  Name = string,
> extends CommonConfig<Params, Vars, Deps, Options, Flow, Name> {
  /**
   * Does the work, and returns an op that says what happens next. If it throws, the model is told the error and the run
   * goes on. If it returns anything but a valid op, the run fails with `hook_error`.
   */
  readonly handle: (ctx: ActionCtx<Params, Vars, Deps, Options, Flow>) => Awaitable<ReturnedOp<Vars, Output, Sent>>;
  /** Runs when the children that `handle` spawned have ended, in place of the loop's `join`. */
  readonly join?: (
    ctx: ActionCtx<Params, Vars, Deps, Options, Flow> & Joined,
  ) => Awaitable<ReturnedOp<Vars, Output, Sent>>;
}

/** The options of `defineTool`, for a tool that runs where the loop does. */
export interface ToolConfig<
  Params = JsonObject,
  Vars = object,
  Deps = unknown,
  Options = object,
  Flow = FlowState | undefined,
  Name = string,
> extends CommonConfig<Params, Vars, Deps, Options, Flow, Name> {
  /** Leave this out. With `client: true`, the tool runs in the user's page instead: see `ClientToolConfig`. */
  readonly client?: false;
  /** Does the work. The model is told what it returns, or the error that it throws, and takes another turn. */
  readonly execute: (params: Params, ctx: ActionCtx<Params, Vars, Deps, Options, Flow>) => unknown;
}

/**
 * The options of `defineTool`, for a tool that runs in the page of the user who began the run. A call opens a wait of
 * the kind `client`, which the page answers with `{ result }` or `{ error }`. The result passes `redact` and the
 * `input` guards, since a user can send anything.
 */
export interface ClientToolConfig<
  Params = JsonObject,
  Vars = object,
  Deps = unknown,
  Options = object,
  Flow = FlowState | undefined,
  Name = string,
> extends CommonConfig<Params, Vars, Deps, Options, Flow, Name> {
  /** Marks the tool as one that runs in the user's page. */
  readonly client: true;
  /**
   * The schema of the page's result. A result that doesn't fit is refused, and the wait stays open. Defaults to any
   * JSON.
   */
  readonly result?: Schema;
  /** Turns the checked result into what the model is told. The thread's message still shows the result itself. */
  readonly toFeedback?: (result: Json, ctx: ActionCtx<Params, Vars, Deps, Options, Flow>) => unknown;
  /** A client tool has no `execute`. Give that function to the page. */
  readonly execute?: undefined;
}

/** The options that `action.with` and `loop.asAction` can change. */
export type ActionChanges = Partial<
  Pick<
    ActionConfig,
    | 'name'
    | 'description'
    | 'approval'
    | 'editable'
    | 'idempotent'
    | 'parallel'
    | 'repeatable'
    | 'onDemand'
    | 'timeoutMs'
    | 'example'
  >
>;

/**
 * Something that the model can choose to do, as `defineAction` and `defineTool` return it. It fits any loop that has at
 * least the vars, deps and options that it uses.
 */
export interface Action<
  Vars = object,
  Deps = unknown,
  Options = object,
  Output = unknown,
  Flow = FlowState | undefined,
  Sent = FlowEvent,
  Calls = object,
> extends Sends<Sent> {
  /** Holds the action's name and params for `FlowEvents`. This key exists only in types. */
  readonly '~calls'?: Calls;
  /** An action can't be called. This signature lets an inline action take its types from the loop around it. */
  (this: never, needs: { vars: Vars; deps: Deps; options: Options; output: Output; flow: Flow }): void;
  /** The name by which the model calls the action. */
  readonly name: string;
  /** What the model is told about the action. */
  readonly description: string;
  /** The JSON Schema of the params. */
  readonly schema: JsonObject;
  /** Returns a copy of the action under another name, with any other changes. */
  with<Name extends string>(
    changes: ActionChanges & { readonly name: Name },
  ): Action<Vars, Deps, Options, Output, Flow, Sent, NoInfer<Named<Name, ParamsOf<Calls>>>>;
  /** Returns a copy of the action with some options changed, as in `action.with({ editable: true })`. */
  with(changes: ActionChanges): this;
}

export type AnyAction = Action<never, never, never, never, never>;

export type StreamDestination = { readonly nodeId: string; readonly contentType?: string; readonly isReasoning?: true };

/** An action's definition, checked and compiled into the form that the engine uses. */
export interface ActionSpec extends ActionConfig<unknown> {
  readonly shape: Shape;
  /** Says where each streamed param goes, whether the model writes it as a field or as a block. */
  readonly targets: ReadonlyMap<string, StreamDestination>;
  /** Set on a tool that runs in a page. The `handle` state opens its wait, and calls no handler. */
  readonly client?: { readonly result?: Shape; readonly toFeedback?: ClientToolConfig<unknown>['toFeedback'] };
  /** The loop that this action spawns. */
  readonly child?: AnyLoop;
  /** Moves fields to where the schema wants them, if the model has laid them out in another common way. */
  readonly arrange?: (fields: JsonObject) => JsonObject;
}

const rules: Rules<ActionConfig> = {
  name: is.name,
  description: is.text,
  params: is.anything,
  verify: is.function,
  handle: is.function,
  join: is.function,
  stream: is.object,
  tags: is.object,
  approval: either(is.flag, is.function),
  shownByApproval: is.names,
  editable: is.flag,
  idempotent: is.flag,
  parallel: is.flag,
  repeatable: is.flag,
  onDemand: is.flag,
  timeoutMs: is.duration,
  example: either(is.object, is.text),
};

const noParams: Schema = { type: 'object', properties: {} };

const specs = new WeakMap<object, ActionSpec>();

/**
 * Defines something that the model can choose to do. Its handler returns an op, which says what happens next. Throws a
 * `DefinitionError` if an option is wrong.
 *
 * @example
 * ```ts
 * import { defineAction, op } from 'loopchart';
 * import * as v from 'valibot';
 *
 * const escalate = defineAction({
 *   name: 'escalate',
 *   description: 'Pass the case to a member of staff.',
 *   params: v.object({ why: v.string() }),
 *   handle: ({ params }) => op.Exit({ answer: 'A colleague will write to you.', note: params.why }),
 * });
 * ```
 */
export function defineAction<
  Params = JsonObject,
  Vars = object,
  Deps = unknown,
  Options = object,
  Output = unknown,
  Flow = FlowState | undefined,
  Sent = FlowEvent,
  Name extends string = string,
>(
  config: ActionConfig<
    Params,
    NoInfer<Vars>,
    NoInfer<Deps>,
    NoInfer<Options>,
    NoInfer<Output>,
    NoInfer<Flow>,
    Uninferred<Sent>,
    Name
  >,
): Action<Vars, Deps, Options, Output, Flow, Sent, NoInfer<Named<Name, AsJson<Params>>>> {
  return createAction(config as unknown as ActionConfig<unknown>) as never;
}

/**
 * Defines an action in its short form: the model is told what `execute` returns, and takes another turn. Throws a
 * `DefinitionError` if an option is wrong.
 *
 * @example
 * ```ts
 * import { defineTool } from 'loopchart';
 * import * as v from 'valibot';
 *
 * const pay = defineTool({
 *   name: 'pay',
 *   description: 'Pay a bill.',
 *   params: v.object({ cents: v.number() }),
 *   approval: ({ cents }) => cents > 5_000,
 *   execute: ({ cents }) => `Paid ${cents} cents.`,
 * });
 * ```
 */
export function defineTool<
  Params = JsonObject,
  Vars = object,
  Deps = unknown,
  Options = object,
  Flow = FlowState | undefined,
  Name extends string = string,
>(
  config:
    | ToolConfig<Params, NoInfer<Vars>, NoInfer<Deps>, NoInfer<Options>, NoInfer<Flow>, Name>
    | ClientToolConfig<Params, NoInfer<Vars>, NoInfer<Deps>, NoInfer<Options>, NoInfer<Flow>, Name>,
): Action<Vars, Deps, Options, unknown, Flow, FlowEvent, NoInfer<Named<Name, AsJson<Params>>>> {
  if (config.client) return createClientTool(config as ClientToolConfig<unknown>) as never;
  const { execute, client: _client, ...common } = config;
  if (typeof (execute as unknown) !== 'function')
    throw new DefinitionError(`Tool "${config.name}" needs "execute", a function, or "client: true".`);
  return defineAction<Params, Vars, Deps, Options, unknown, Flow, FlowEvent, Name>({
    ...common,
    handle: async (ctx) => op.Continue({ feedback: await execute(ctx.params, ctx) }),
  });
}

function createClientTool({
  client: _client,
  result,
  toFeedback,
  execute,
  ...common
}: ClientToolConfig<unknown>): Action {
  const owner = `Tool "${common.name}"`;
  if (execute) throw new DefinitionError(`${owner} runs in a page, so it takes no "execute". Give that to the page.`);
  const client = { result: result && compileShape(result, `${owner}'s result`), toFeedback };
  return createAction({ ...common, idempotent: true, handle: () => op.Continue() }, { client });
}

export function createAction(
  config: ActionConfig<unknown>,
  inner: Partial<Pick<ActionSpec, 'shape' | 'child' | 'arrange' | 'client'>> = {},
): Action {
  const owner = `Action "${config.name}"`;
  checkConfig(owner, config, rules, ['name', 'description', 'handle']);
  const shape = inner.shape ?? asOneObject(compileShape(config.params ?? noParams, `${owner}'s params`));
  if (!shape) throw new DefinitionError(`${owner}: "params" must describe an object, as v.object({ … }) does.`);

  const tags = Object.entries(config.tags ?? {});
  const badTag = tags.find(([tag]) => !/^[A-Z][A-Z0-9_]*$/.test(tag) || tag.endsWith('_END'));
  if (badTag)
    throw new DefinitionError(
      `${owner}: write the tag "${badTag[0]}" in capitals, digits and _, and not ending in _END.`,
    );
  const params = Object.keys(propertiesOf(shape.json));
  const stray = [...Object.keys(config.stream ?? {}), ...tags.map(([, tag]) => tag.param)].find(
    (param) => !params.includes(param),
  );
  if (stray !== undefined)
    throw new DefinitionError(`${owner} streams or tags "${stray}", which is not a param. Add it to "params".`);

  const targets = buildTargets(config.stream);
  for (const [, { param, nodeId, contentType }] of tags) if (nodeId) targets.set(param, { nodeId, contentType });

  const action = Object.freeze({
    name: config.name,
    description: config.description,
    schema: shape.json,
    with: (changes: object) => createAction({ ...config, ...changes }, inner),
  });
  specs.set(action, { ...config, ...inner, shape, targets });
  return action as Action;
}

export function buildTargets(stream: Readonly<Record<string, StreamTarget>> = {}): Map<string, StreamDestination> {
  return new Map(
    Object.entries(stream).map(([field, target]) => [field, typeof target === 'string' ? { nodeId: target } : target]),
  );
}

export function getActionSpec(action: AnyAction, owner: string): ActionSpec {
  const spec = specs.get(action);
  if (!spec)
    throw new DefinitionError(
      `${owner} lists something that is not an action. Use defineAction, defineTool or loop.asAction().`,
    );
  return spec;
}
