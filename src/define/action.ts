import type { FlowEvent, FlowState } from '../../machines/flow.js';
import type { Json, JsonObject } from '../../machines/json.js';
import { checkConfig, DefinitionError, either, is, type Rules } from './checks.js';
import type { ActionCtx, AnyLoop, Awaitable, Joined, StreamTarget } from './context.js';
import { op, type ReturnedOp, type Sends } from './op.js';
import { asOneObject } from './schema/one-object.js';
import { propertiesOf, type Schema, type Shape, shapeOf } from './schema/schema.js';
import type { AsJson, Named, ParamsOf } from './typing/flow-types.js';
import type { Uninferred } from './typing/op-types.js';

export interface Tag {
  /** The param that the block fills. */
  readonly param: string;
  /** Streams the block to this node as it is written. */
  readonly nodeId?: string;
  /** The stream's media type, such as `text/markdown`. */
  readonly contentType?: string;
}

interface CommonConfig<Params, Vars, Deps, Options, Flow, Name> {
  /** Up to 64 letters, digits, `_` and `-`. An action that is named like a built-in one replaces it. */
  readonly name: Name;
  /** Tells the model what it does, and when to choose it. */
  readonly description: string;
  /**
   * The schema of an object, or of a union of objects; no params unless set. What JSON Schema can't express is still
   * checked. The model writes a `date()` in ISO form, which is UTC if it has no zone, and a `bigint()` as a string.
   */
  readonly params?: Schema<Params>;
  /** Returns or throws a message to make the model try again. It should have no side effect, since a replay runs it. */
  // biome-ignore lint/suspicious/noConfusingVoidType: a verifier that only throws has no return statement
  readonly verify?: (ctx: ActionCtx<Params, Vars, Deps, Options, Flow>) => Awaitable<string | undefined | void>;
  /** Params to stream as they arrive, each to a node: `{ page: 'preview' }`. */
  readonly stream?: Readonly<Record<string, StreamTarget>>;
  /** Lets the model write a long param as a block of text that needs no escaping: `{ PAGE: { param: 'page' } }`. */
  readonly tags?: Readonly<Record<string, Tag>>;
  /** Whether a person must approve the call first. An object means yes, and is shown beside the params. */
  readonly approval?:
    | boolean
    | ((params: Params, ctx: ActionCtx<Params, Vars, Deps, Options, Flow>) => Awaitable<boolean | JsonObject>);
  /**
   * Params that the object from `approval` already shows in a better form, such as code that it shows as a diff. They
   * are left out of that approval, and of nothing else.
   */
  readonly shownByApproval?: readonly string[];
  /**
   * Lets an approver change the params, with `{ approved: true, params }`. They are checked as the model's were, and the
   * model is told what ran.
   */
  readonly editable?: boolean;
  /** Safe to run again after a crash. */
  readonly idempotent?: boolean;
  /** May run at the same time as its neighbours of this kind in one reply. They all see the same vars. */
  readonly parallel?: boolean;
  /** Polling: repeating it is never a spin. */
  readonly repeatable?: boolean;
  /** Kept out of the prompt until an op's `load` names it. In a thread, each run must load it again. */
  readonly onDemand?: boolean;
  /**
   * Aborts `ctx.signal` after this long; no limit unless set. Unless the action is idempotent, the model is told that
   * the outcome is unknown, not that it failed.
   */
  readonly timeoutMs?: number;
  /** Params, or text, to show the model. */
  readonly example?: JsonObject | string;
}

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
   * Does the work, and returns an op. If it throws, the model is told the error and the run goes on. Returning anything
   * but a valid op ends the run with `hook_error`.
   */
  readonly handle: (ctx: ActionCtx<Params, Vars, Deps, Options, Flow>) => Awaitable<ReturnedOp<Vars, Output, Sent>>;
  /** Gets the results of the children that `handle` spawned, in place of the loop's `join`. */
  readonly join?: (
    ctx: ActionCtx<Params, Vars, Deps, Options, Flow> & Joined,
  ) => Awaitable<ReturnedOp<Vars, Output, Sent>>;
}

export interface ToolConfig<
  Params = JsonObject,
  Vars = object,
  Deps = unknown,
  Options = object,
  Flow = FlowState | undefined,
  Name = string,
> extends CommonConfig<Params, Vars, Deps, Options, Flow, Name> {
  readonly client?: false;
  /** What it returns is the feedback. */
  readonly execute: (params: Params, ctx: ActionCtx<Params, Vars, Deps, Options, Flow>) => unknown;
}

/** A tool that runs in the page of the user who began the run. The run waits for its result, or for `timeoutMs`. */
export interface ClientToolConfig<
  Params = JsonObject,
  Vars = object,
  Deps = unknown,
  Options = object,
  Flow = FlowState | undefined,
  Name = string,
> extends CommonConfig<Params, Vars, Deps, Options, Flow, Name> {
  readonly client: true;
  /** The schema that the page's result has to fit. Any JSON is taken unless set. */
  readonly result?: Schema;
  /** Turns the checked result into what the model is told. The thread's message still shows the result itself. */
  readonly toFeedback?: (result: Json, ctx: ActionCtx<Params, Vars, Deps, Options, Flow>) => unknown;
  readonly execute?: undefined;
}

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

/** Fits any loop that has at least these vars, deps and options. */
export interface Action<
  Vars = object,
  Deps = unknown,
  Options = object,
  Output = unknown,
  Flow = FlowState | undefined,
  Sent = FlowEvent,
  Calls = object,
> extends Sends<Sent> {
  /** Holds the action's name and params for `FlowEvents`. No value has this key. */
  readonly '~calls'?: Calls;
  /** Not for calling. The signature lets an inline action take its types from the loop around it. */
  (this: never, needs: { vars: Vars; deps: Deps; options: Options; output: Output; flow: Flow }): void;
  readonly name: string;
  readonly description: string;
  /** The params' JSON Schema. */
  readonly schema: JsonObject;
  /** A copy under another name. */
  with<Name extends string>(
    changes: ActionChanges & { readonly name: Name },
  ): Action<Vars, Deps, Options, Output, Flow, Sent, NoInfer<Named<Name, ParamsOf<Calls>>>>;
  /** A changed copy. */
  with(changes: ActionChanges): this;
}

export type AnyAction = Action<never, never, never, never, never>;

export type Target = { readonly nodeId: string; readonly contentType?: string; readonly isReasoning?: true };

/** An action as the engine uses it. */
export interface ActionSpec extends ActionConfig<unknown> {
  readonly shape: Shape;
  /** By param, whether it arrives as a field or as a block. */
  readonly targets: ReadonlyMap<string, Target>;
  /** Set on a tool that runs in a page. The `handle` state opens its wait, and calls no handler. */
  readonly client?: { readonly result?: Shape; readonly toFeedback?: ClientToolConfig<unknown>['toFeedback'] };
  /** The loop that this action spawns. */
  readonly child?: AnyLoop;
  /** Puts fields that a model laid out in another likely way where they belong. */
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

/** Something that the model can choose to do. Its handler returns an op, which says what happens next. */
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

/** The short form of an action: the model is told what `execute` returns, and takes another turn. */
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
  const client = { result: result && shapeOf(result, `${owner}'s result`), toFeedback };
  return createAction({ ...common, idempotent: true, handle: () => op.Continue() }, { client });
}

export function createAction(
  config: ActionConfig<unknown>,
  inner: Partial<Pick<ActionSpec, 'shape' | 'child' | 'arrange' | 'client'>> = {},
): Action {
  const owner = `Action "${config.name}"`;
  checkConfig(owner, config, rules, ['name', 'description', 'handle']);
  const shape = inner.shape ?? asOneObject(shapeOf(config.params ?? noParams, `${owner}'s params`));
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

  const targets = targetsOf(config.stream);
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

export function targetsOf(stream: Readonly<Record<string, StreamTarget>> = {}): Map<string, Target> {
  return new Map(
    Object.entries(stream).map(([field, target]) => [field, typeof target === 'string' ? { nodeId: target } : target]),
  );
}

export function actionSpecOf(action: AnyAction, owner: string): ActionSpec {
  const spec = specs.get(action);
  if (!spec)
    throw new DefinitionError(
      `${owner} lists something that is not an action. Use defineAction, defineTool or loop.asAction().`,
    );
  return spec;
}
