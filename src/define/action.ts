import type { JsonObject } from '../../machines/json.js';
import { checkConfig, DefinitionError, either, is, type Rules } from './checks.js';
import type { ActionCtx, AnyLoop, Awaitable, Joined, StreamTarget } from './context.js';
import { type Op, op } from './op.js';
import { asOneObject } from './schema/one-object.js';
import { propertiesOf, type Schema, type Shape, shapeOf } from './schema/schema.js';

export const THOUGHT_FIELD = 'human_readable_thought';

export interface Tag {
  /** The param that the block fills. */
  readonly param: string;
  readonly nodeId?: string;
  readonly contentType?: string;
}

interface CommonConfig<Params, Vars, Deps, Options> {
  readonly name: string;
  readonly description: string;
  readonly params?: Schema<Params>;
  /** Returns or throws a message to make the model try again. */
  // biome-ignore lint/suspicious/noConfusingVoidType: a verifier that only throws has no return statement
  readonly verify?: (ctx: ActionCtx<Params, Vars, Deps, Options>) => Awaitable<string | undefined | void>;
  /** Params to stream as they arrive. */
  readonly stream?: Readonly<Record<string, StreamTarget>>;
  readonly tags?: Readonly<Record<string, Tag>>;
  /** Whether a person must approve the call first. An object means yes, and is shown beside the params. */
  readonly approval?:
    | boolean
    | ((params: Params, ctx: ActionCtx<Params, Vars, Deps, Options>) => Awaitable<boolean | JsonObject>);
  /** Safe to run again after a crash. */
  readonly idempotent?: boolean;
  /** May run at the same time as its neighbours of this kind in one reply. They all see the same vars. */
  readonly parallel?: boolean;
  /** Polling: repeating it is never a spin. */
  readonly repeatable?: boolean;
  /** Kept out of the prompt until an op loads it. */
  readonly onDemand?: boolean;
  readonly timeoutMs?: number;
  /** Params, or text, to show the model. */
  readonly example?: JsonObject | string;
}

export interface ActionConfig<Params = JsonObject, Vars = object, Deps = unknown, Options = object, Output = unknown>
  extends CommonConfig<Params, Vars, Deps, Options> {
  readonly handle: (ctx: ActionCtx<Params, Vars, Deps, Options>) => Awaitable<Op<Vars, Output>>;
  readonly join?: (ctx: ActionCtx<Params, Vars, Deps, Options> & Joined) => Awaitable<Op<Vars, Output>>;
}

export interface ToolConfig<Params = JsonObject, Vars = object, Deps = unknown, Options = object>
  extends CommonConfig<Params, Vars, Deps, Options> {
  /** What it returns is the feedback. */
  readonly execute: (params: Params, ctx: ActionCtx<Params, Vars, Deps, Options>) => unknown;
}

export type ActionChanges = Partial<
  Pick<
    ActionConfig,
    | 'name'
    | 'description'
    | 'approval'
    | 'idempotent'
    | 'parallel'
    | 'repeatable'
    | 'onDemand'
    | 'timeoutMs'
    | 'example'
  >
>;

/** Fits any loop that has at least these vars, deps and options. */
export interface Action<Vars = object, Deps = unknown, Options = object, Output = unknown> {
  /** Not for calling. The signature lets an inline action take its types from the loop around it. */
  (this: never, needs: { vars: Vars; deps: Deps; options: Options; output: Output }): void;
  readonly name: string;
  readonly description: string;
  /** The params' JSON Schema. */
  readonly schema: JsonObject;
  /** A changed copy. */
  with(changes: ActionChanges): this;
}

export type AnyAction = Action<never, never, never, never>;

export type Target = { readonly nodeId: string; readonly contentType?: string };

/** An action as the engine uses it. */
export interface ActionSpec extends ActionConfig<unknown> {
  readonly shape: Shape;
  /** By param, whether it arrives as a field or as a block. */
  readonly targets: ReadonlyMap<string, Target>;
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
  idempotent: is.flag,
  parallel: is.flag,
  repeatable: is.flag,
  onDemand: is.flag,
  timeoutMs: is.duration,
  example: either(is.object, is.text),
};

const noParams: Schema = { type: 'object', properties: {} };

const specs = new WeakMap<object, ActionSpec>();

export function defineAction<Params = JsonObject, Vars = object, Deps = unknown, Options = object, Output = unknown>(
  config: ActionConfig<Params, NoInfer<Vars>, NoInfer<Deps>, NoInfer<Options>, NoInfer<Output>>,
): Action<Vars, Deps, Options, Output> {
  return createAction(config as unknown as ActionConfig<unknown>) as Action<Vars, Deps, Options, Output>;
}

export function defineTool<Params = JsonObject, Vars = object, Deps = unknown, Options = object>(
  config: ToolConfig<Params, NoInfer<Vars>, NoInfer<Deps>, NoInfer<Options>>,
): Action<Vars, Deps, Options> {
  const { execute, ...common } = config;
  if (typeof execute !== 'function') throw new DefinitionError(`Tool "${config.name}" needs "execute", a function.`);
  return defineAction<Params, Vars, Deps, Options>({
    ...common,
    handle: async (ctx) => op.Continue({ feedback: await execute(ctx.params, ctx) }),
  });
}

export function createAction(
  config: ActionConfig<unknown>,
  inner: Partial<Pick<ActionSpec, 'shape' | 'child' | 'arrange'>> = {},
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
