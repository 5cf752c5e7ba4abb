import type { AnyStateMachine } from 'xstate';
import type { FlowEvent, FlowState } from '../../machines/flow.js';
import { type JsonObject, nameJsonType } from '../../machines/json.js';
import type { Settings } from '../../machines/loop/context.js';
import {
  type Action,
  type ActionChanges,
  type ActionConfig,
  type ActionSpec,
  createAction,
  getActionSpec,
} from './action.js';
import { listBuiltInActions } from './built-in-actions.js';
import { checkConfig, DefinitionError, either, indexByName, is, oneOf, type Rules } from './checks.js';
import type {
  AnyLoop,
  Awaitable,
  FinalizeCtx,
  JoinCtx,
  Localized,
  LoopCtx,
  PostIterationCtx,
  TemplateScope,
  Tier,
} from './context.js';
import { FlowSpec } from './flow/flow.js';
import { type Guard, type GuardSpec, getGuardSpecs } from './guard.js';
import { frozenCopy } from './json/copy.js';
import type { Model } from './model.js';
import { op, type ReturnedOp, type Verdict } from './op.js';
import { compileShape, propertiesOf, type Schema, type Shape } from './schema/schema.js';
import { resolveLoopSettings, type SettingsConfig, settingsRules } from './settings.js';
import { createRenderer, type Renderer, type Template } from './template/template.js';
import type { FlowMachine, FlowTypes, FlowTypesOf, Named } from './typing/flow-types.js';

// biome-ignore lint/suspicious/noConfusingVoidType: a hook with nothing to say needs no return statement
type Hook<Ctx, Result> = (ctx: Ctx) => Awaitable<Result | undefined | void>;

/** The type of a loop's `init` hook, for a hook that is written apart from its loop. */
export type InitHook<
  Vars = object,
  Deps = unknown,
  Options = object,
  Output = unknown,
  Flow = FlowState | undefined,
  Sent = FlowEvent,
> = Hook<LoopCtx<Vars, Deps, Options, Flow>, ReturnedOp<Vars, Output, Sent>>;
/** The type of a loop's `join` hook, for a hook that is written apart from its loop. */
export type JoinHook<
  Vars = object,
  Deps = unknown,
  Options = object,
  Output = unknown,
  Flow = FlowState | undefined,
  Sent = FlowEvent,
> = Hook<JoinCtx<Vars, Deps, Options, Flow>, ReturnedOp<Vars, Output, Sent>>;
/** The type of a loop's `postIteration` hook, for a hook that is written apart from its loop. */
export type PostIterationHook<
  Vars = object,
  Deps = unknown,
  Options = object,
  Output = unknown,
  Flow = FlowState | undefined,
  Sent = FlowEvent,
> = Hook<PostIterationCtx<Vars, Deps, Options, Output, Flow>, Verdict<Vars, Output, Sent>>;
/** The type of a loop's `finalize` hook, for a hook that is written apart from its loop. */
export type FinalizeHook<
  Vars = object,
  Deps = unknown,
  Options = object,
  Output = unknown,
  Flow = FlowState | undefined,
  Sent = FlowEvent,
> = Hook<FinalizeCtx<Vars, Deps, Options, Output, Flow>, Verdict<Vars, Output, Sent>>;

type OneOrMore<T> = T | readonly T[];

interface Behaviour<Vars, Deps, Options, Output, Flow, Sent, Calls> {
  /**
   * Tells the model what the loop is for and how to go about it. This template is rendered once, after `init`, into the
   * system message. Put anything that changes during a run in `reactive` instead.
   */
  readonly instruction: Template<TemplateScope<Vars, Options, Flow>>;
  /** Adds worked examples to the system message. This template is rendered once, with `instruction`. */
  readonly examples?: Template<TemplateScope<Vars, Options, Flow>>;
  /**
   * Replaces the input in the prompt, for example when the input is a whole document. This template is rendered once.
   * Defaults to the input after `redact`. To show the model a secret on purpose, write `({ input }) => input`.
   */
  readonly query?: Template<TemplateScope<Vars, Options, Flow>>;
  /**
   * Adds text to the end of the prompt. This template is rendered in every turn. Put whatever changes here, because
   * providers cache the start of a prompt and charge less for it while it stays the same.
   */
  readonly reactive?: Template<TemplateScope<Vars, Options, Flow>>;
  /**
   * Lists what the model can choose to do. Every loop also has two actions that end it: `directly_answer`, and `finish`
   * for when there is nothing to say. An action of yours with one of those names replaces the built-in one.
   *
   * Each action is described in every prompt unless it is `onDemand`. For more than about a dozen, see
   * `withCapabilities` in `loopchart/loops`.
   */
  readonly actions?: readonly Action<Vars, Deps, Options, Output, Flow, Sent, Calls>[];
  /**
   * Lists the loop's guards, each of which becomes a state of its chart. They check in this order, after the runtime's
   * guards and before the built-in ones. The `input` and `answer` guards also check the steers, replies, questions and
   * remarks that pass between the user and this loop's children.
   */
  readonly guards?: readonly Guard<Vars, Deps, Options, Output, Flow, Sent>[];
  /**
   * Returns what still has to be done, if the vars show that, or undefined. While it returns a text, the `verification`
   * guard passes that text on instead of asking a model. A turn that changes the text counts as progress, so the `spin`
   * guard asks no model about that turn.
   */
  readonly workLeft?: (vars: Vars) => string | undefined;
  /**
   * Runs before the first turn, and may return any op or nothing. `op.Exit` ends the run with no model call. After an
   * `op.Fail` that has no `answer`, the speed tier writes one, which explains the cause and suggests a fix. If the hook
   * throws, the run fails with `hook_error`.
   */
  readonly init?: InitHook<Vars, Deps, Options, Output, Flow, Sent>;
  /**
   * Runs when all the children of an `op.Spawn` have ended, unless the action that spawned them has a `join` of its
   * own. A failed child fails its parent only if this hook says so.
   *
   * If there is no hook, or it returns nothing, the model is told the children's answers. After a handoff, the run ends
   * with the child's result instead.
   */
  readonly join?: JoinHook<Vars, Deps, Options, Output, Flow, Sent>;
  /**
   * Runs after each action that was handled, including the one that ends the run. Use it to collect results, or to stop
   * when there are enough. `op.Exit` and `op.Fail` end the run. `op.Continue` applies its changes, but never undoes an
   * exit. A list of hooks runs in order, and each sees the changes of those before it.
   */
  readonly postIteration?: OneOrMore<PostIterationHook<Vars, Deps, Options, Output, Flow, Sent>>;
  /**
   * Runs however the run ends, including after a limit, an error or a cancel. A child's hooks run before its parent's.
   * Use it to save work, or to give a last answer.
   *
   * If the run was stopped by `max_iterations`, `budget` or `spin`, then `op.Exit` makes its status `completed`, and
   * its `reason` stays. After any other failure, the run takes the answer and stays `failed`. `op.Fail` fails a run
   * that had completed. If a hook throws, the status and the answer stand, `error` is set, and the other hooks still
   * run.
   *
   * All the hooks and the work that they defer are one step. If a crash cuts that step off, they all run again with the
   * same `ctx.stepId`.
   *
   * The hooks don't run in a fork, unless the loop sets `finalizeInForks` or the fork has `effects: 'live'`. Nor do
   * they run when a stored run is cancelled by a process that doesn't know its loop.
   */
  readonly finalize?: OneOrMore<FinalizeHook<Vars, Deps, Options, Output, Flow, Sent>>;
  /**
   * Lets `finalize`, and the work that it defers, run in a fork. Set this if they are safe to repeat, as when they only
   * write the answer. Each child goes by its own loop's setting. A copy of the loop that adds another `finalize` hook
   * loses the setting, and has to set it again. Defaults to false.
   */
  readonly finalizeInForks?: boolean;
}

/** The options of `defineLoop`. Only `name` and `instruction` are required. */
export interface LoopConfig<
  Vars = object,
  Deps = unknown,
  Options = object,
  Output = unknown,
  Flow extends FlowTypes<unknown, unknown> = FlowTypes,
> extends SettingsConfig,
    Behaviour<
      NoInfer<Vars>,
      NoInfer<Deps>,
      NoInfer<Options>,
      NoInfer<Output>,
      NoInfer<Flow['state']>,
      Flow['sent'],
      NoInfer<Flow['calls']>
    > {
  /** Identifies the loop in events, stored runs and threads. It may have up to 64 letters, digits, `_` and `-`. */
  readonly name: string;
  /** Names the loop for people. It may be given by language, as in `{ en: '…', zh: '…' }`. */
  readonly title?: Localized;
  /** Says what the loop does. Lists, routing and `asAction` show it. It may be given by language. */
  readonly description?: Localized;
  /** Tells a router or a parent's model when to choose this loop, ideally with examples. */
  readonly usage?: string;
  /** Keeps the loop out of lists and routing. Defaults to false. */
  readonly hidden?: boolean;
  /**
   * The state that each run starts with, as plain JSON. Only an op changes it, and the model sees it only through
   * templates. In a thread each run starts afresh, but can copy from `ctx.previous`. Defaults to `{}`.
   */
  readonly vars?: Vars;
  /**
   * A schema of the settings that a caller may pass as the run's `options`. Your code reads them from `ctx.options`,
   * and the command line turns them into flags. A run whose options don't fit fails with the reason `fail`.
   */
  readonly options?: Schema<Options>;
  /**
   * A schema of the data that the model must give with `directly_answer`. The checked value is `result.output`. A loop
   * with this schema has no `finish` action.
   */
  readonly output?: Schema<Output>;
  /**
   * Your own XState machine, which decides what the model may do. An action that the machine names, as the event
   * `action.<name>`, runs only when the machine can take that event. `action.*` names all the actions in `actions`.
   * Other actions are always allowed. The machine is asked again just before a handler starts. A refused call counts as
   * a bad reply, and in each turn the model is told the `description` of each active state and which actions are
   * closed. Under the `schema` protocol, the model can't even write a closed action as long as any action is open,
   * which helps a small model.
   *
   * The machine takes these events:
   *
   * - `{ type: 'action.<name>', params, vars }`, when the handler has returned any op but `op.Fail`, or when its
   *   outcome is unknown. A denial or a throw doesn't move the flow.
   * - `{ type: 'user.message', text }`, when the user's message, steer or answer has passed `redact` and the `input`
   *   guards.
   * - Whatever an op's `send`, `run.send` or `runtime.threads.send` gives it.
   *
   * It takes them in the order in which they were stored. An event that comes during a handler is put after that
   * handler's own event if it would have closed the action, so a call that ran is always counted. A child's flow gets
   * the user's own words, never the input that its parent's model wrote.
   *
   * The machine may have history and final states, but it has to be pure. If it invokes or spawns an actor, has a timer
   * or any action but `assign` and `raise`, or names an action that the loop lacks, `defineLoop` throws a
   * `DefinitionError`. If one of its guards or an `assign` throws, the event is dropped with a `warning`, and a call is
   * refused.
   *
   * In a thread, each loop has one flow. It lasts from message to message, and neither an edit nor the removal of a run
   * rewinds it. Children of one loop share that loop's flow, and the calls that it names go one at a time. Outside a
   * thread, each root run has a flow of its own, and a fork gets a copy.
   *
   * If a thread is in a state that you have since removed, a run under way can't be resumed, and a new message gets a
   * `warning` and finds the flow's actions closed. To rename a state, keep the old one with `always: 'newName'`.
   */
  readonly flow?: FlowMachine;
  /** Lists the loops that `op.Spawn` may start. A loop that is in `actions`, through `asAction`, needn't be listed. */
  readonly children?: readonly AnyLoop[];
  /**
   * Lists the keys of `deps` that the loop can't do without. If one is missing, a new run fails at once, and an attempt
   * to resume a stored run or to answer its wait is refused.
   */
  readonly needs?: readonly (unknown extends Deps ? string : keyof NoInfer<Deps> & string)[];
  /**
   * Takes secrets out of all that a user says: the input, steers, answers, reasons for a denial and attached texts.
   * What it removes reaches no model, thread, memory or export. `maskSecrets` is a ready-made function for this.
   *
   * If a result, an error or a later message repeats a removed value, the model reads `[masked]` there too. That holds
   * for what `maskSecrets` finds, and for any other removed value of 8 characters or more. The function also covers the
   * inputs of the loop's children, and the earlier messages of its thread.
   *
   * A removed value is also masked in rendered templates and in forge calls. A thread keeps such values apart from its
   * messages, to mask them in every later run, and erases them with the run that brought them.
   *
   * Hooks, handlers and templates get the input whole, and the store keeps it whole for a resume.
   */
  readonly redact?: (input: string) => string;
  /**
   * Decides whether the model is shown attached files. By default it is shown texts, and also pictures and PDFs unless
   * the loop has `redact`, which can't see into those. With `true` it is shown them despite `redact`, and the run names
   * each in a `warning` event. With `false`, neither this loop nor its children show the content of any file.
   */
  readonly showAttachments?: boolean;
  /** Gives this loop's turns to one of the runtime's tiers. Defaults to the run's own model. */
  readonly tier?: Tier;
  /** A model that follows rules in code, and takes the turns when the runtime has no model. */
  readonly offlineModel?: Model;
}

/** The definition of an agent, as `defineLoop` returns it. It holds no state, so any number of runs can share it. */
export interface Loop<
  Vars = object,
  Deps = unknown,
  Options = object,
  Output = unknown,
  Flow extends FlowTypes<unknown, unknown> = FlowTypes,
> extends AnyLoop<Vars, Deps, Options, Output, Flow> {
  /** The options that the loop was defined with. */
  readonly config: LoopConfig<Vars, Deps, Options, Output>;
  /** The JSON Schema of the loop's `options`, or undefined if it has none. */
  readonly optionsSchema: JsonObject | undefined;
  /** Returns a copy of the loop in which the given options replace the loop's own. */
  with<
    Machine extends FlowMachine | undefined = never,
    Own extends string = string,
    const Needs extends readonly string[] = readonly Own[],
  >(
    this: { readonly name: string; readonly '~needs'?: Own },
    changes: Partial<LoopConfig<Vars, Deps, Options, Output, ChangedFlow<Flow, Machine>>> & {
      readonly flow?: Machine;
      readonly needs?: Needs;
    },
  ): Loop<Vars, Deps, Options, Output, ChangedFlow<Flow, Machine>> & NoInfer<Needing<Needs[number]>>;
  /**
   * Returns an action with which another loop's model can hand this loop a task. That model writes the child's input,
   * and is told the child's answer. The child gets each of the parent's options that it declares too.
   *
   * @example
   * ```ts
   * import { defineLoop } from 'loopchart';
   *
   * const translate = defineLoop({
   *   name: 'translate',
   *   description: 'Translates a text into French.',
   *   instruction: 'Translate the text into French.',
   * });
   * const editor = defineLoop({ name: 'editor', instruction: 'Help the author.', actions: [translate.asAction()] });
   * ```
   */
  asAction<Name extends string = string>(
    changes?: ActionChanges & { readonly name?: Name },
  ): Action<
    object,
    unknown,
    object,
    unknown,
    FlowState | undefined,
    FlowEvent,
    NoInfer<Named<Name, { input: string }>>
  >;
}

type ChangedFlow<Flow, Machine> = [Machine] extends [never] ? Flow : FlowTypesOf<Machine>;

/** Makes the keys in a loop's `needs` a required part of its deps. The key `~needs` exists only in types. */
export type Needing<Needs extends string> = string extends Needs
  ? unknown
  : [Needs] extends [never]
    ? unknown
    : { readonly '~needs'?: Needs };

/** The parts of a loop's definition from which the compiler infers more than `LoopConfig` holds. */
export type InferredFrom<Machine, Needs> = { readonly flow?: Machine; readonly needs?: readonly Needs[] };

/** A loop's definition, checked and compiled into the form that the engine uses. */
export interface LoopSpec {
  readonly name: string;
  readonly config: LoopConfig;
  readonly settings: Settings;
  readonly vars: JsonObject;
  readonly varKinds: Readonly<Record<string, string | null>>;
  readonly options: Shape | undefined;
  readonly instruction: Renderer<TemplateScope>;
  readonly examples: Renderer<TemplateScope>;
  readonly query: Renderer<TemplateScope> | undefined;
  readonly reactive: Renderer<TemplateScope>;
  readonly redact: (input: string) => string;
  readonly actions: ReadonlyMap<string, ActionSpec>;
  /** The actions that are offered without being loaded. */
  readonly standing: readonly ActionSpec[];
  readonly guards: readonly GuardSpec[];
  readonly workLeft: ((vars: never) => string | undefined) | undefined;
  readonly children: ReadonlyMap<string, LoopSpec>;
  readonly flow: FlowSpec | undefined;
  /** Whether this loop, or one that it may start, has a flow. */
  readonly hasFlows: boolean;
  readonly postIteration: readonly PostIterationHook[];
  readonly finalize: readonly FinalizeHook[];
}

const rules: Rules<LoopConfig> = {
  name: is.name,
  title: either(is.text, is.object),
  description: either(is.text, is.object),
  usage: is.text,
  hidden: is.flag,
  instruction: is.anything,
  examples: is.anything,
  query: is.anything,
  redact: is.function,
  showAttachments: is.flag,
  reactive: is.anything,
  vars: is.object,
  options: is.anything,
  output: is.anything,
  actions: is.list,
  guards: is.list,
  workLeft: is.function,
  flow: [(value) => typeof Object(value).resolveState === 'function', "a machine from XState's createMachine"],
  children: is.list,
  needs: is.names,
  tier: oneOf('speed', 'quality'),
  offlineModel: is.object,
  init: is.function,
  join: is.function,
  postIteration: is.functions,
  finalize: is.functions,
  finalizeInForks: is.flag,
  ...settingsRules,
};

const specs = new WeakMap<object, LoopSpec>();

/**
 * Defines an agent, which a runtime can run any number of times. Throws a `DefinitionError` if an option is wrong.
 *
 * @example
 * ```ts
 * import { defineLoop, op } from 'loopchart';
 *
 * const greeter = defineLoop({
 *   name: 'greeter',
 *   instruction: 'Help the user. Today is {{ vars.today }}.',
 *   vars: { today: '' },
 *   init: () => op.Continue({ vars: { today: new Date().toDateString() } }),
 * });
 * ```
 */
export function defineLoop<
  Vars extends object = object,
  Deps = unknown,
  Options = object,
  Output = unknown,
  Machine extends FlowMachine | undefined = FlowMachine | undefined,
  Needs extends string = string,
>(
  config: LoopConfig<Vars, Deps, Options, Output, FlowTypesOf<Machine>> & InferredFrom<Machine, Needs>,
): Loop<Vars, Deps, Options, Output, FlowTypesOf<Machine>> & NoInfer<Needing<Needs>> {
  return createLoop(config as unknown as LoopConfig) as never;
}

function createLoop(config: LoopConfig): Loop {
  const spec = compileLoop(config);
  const { name, title, description, usage, hidden = false } = config;
  const loop: Loop = Object.freeze({
    name,
    title,
    description,
    usage,
    hidden,
    config: hideFinalizeInForks(config),
    optionsSchema: spec.options?.json,
    with: (changes: Partial<LoopConfig>) =>
      createLoop({ ...config, ...(addsFinalizeHook(spec, changes) && { finalizeInForks: false }), ...changes }),
    asAction: (changes?: ActionChanges) => createDelegation(loop, changes),
  }) as Loop;
  specs.set(loop, spec);
  return loop;
}

function addsFinalizeHook(spec: LoopSpec, { finalize = [] }: { readonly finalize?: unknown }): boolean {
  return [finalize].flat().some((hook) => !spec.finalize.includes(hook as FinalizeHook));
}

/** Keeps `{ ...loop.config, finalize }` from copying `finalizeInForks`, which was set for other hooks. */
function hideFinalizeInForks<Config extends { readonly finalizeInForks?: boolean }>(config: Config): Config {
  if (!config.finalizeInForks) return config;
  return Object.defineProperty({ ...config }, 'finalizeInForks', { enumerable: false });
}

/** Returns true if the value is a loop that `defineLoop` or `loop.with` made. */
export function isLoop(value: unknown): value is Loop {
  return specs.has(value as object);
}

export function getLoopSpec(loop: AnyLoop<unknown, unknown, unknown>): LoopSpec {
  const spec = specs.get(loop);
  if (!spec) throw new DefinitionError('This is not a loop. Pass what defineLoop returned.');
  return spec;
}

/**
 * Picks the text for a language, such as `zh` or `zh-CN`. Falls back to English, and then to the first language given.
 */
export function localize(text: Localized | undefined, language = 'en'): string {
  if (typeof text !== 'object') return text ?? '';
  return text[language] ?? text[language.replace(/[-_].*/, '')] ?? text.en ?? Object.values(text)[0] ?? '';
}

function compileLoop(config: LoopConfig): LoopSpec {
  const owner = `Loop "${config.name}"`;
  checkConfig(owner, config, rules, ['name', 'instruction']);
  const actions = indexByName(
    (config.actions ?? []).map((action) => getActionSpec(action, owner)),
    owner,
    'action',
  );
  for (const action of listBuiltInActions(config.output && compileShape(config.output, `${owner}'s output`))) {
    if (!actions.has(action.name)) actions.set(action.name, getActionSpec(action, owner));
  }
  const children = new Set([
    ...(config.children ?? []),
    ...[...actions.values()].flatMap((action) => action.child ?? []),
  ]);
  const vars = frozenCopy<JsonObject>(config.vars ?? {}, 'vars');
  const listed = (config.actions ?? []).map(({ name }) => name);
  const flow =
    config.flow && new FlowSpec(config.flow as AnyStateMachine, `${owner}'s flow`, [...actions.keys()], listed);
  return {
    name: config.name,
    config,
    settings: resolveLoopSettings(config, owner),
    vars,
    varKinds: Object.fromEntries(Object.entries(vars).map(([key, value]) => [key, nameJsonType(value)])),
    options: config.options && compileShape(config.options, `${owner}'s options`),
    instruction: createRenderer(config.instruction, `${owner}'s instruction`),
    examples: createRenderer(config.examples ?? '', `${owner}'s examples`),
    query: config.query ? createRenderer(config.query, `${owner}'s query`) : undefined,
    reactive: createRenderer(config.reactive ?? '', `${owner}'s reactive`),
    workLeft: config.workLeft,
    redact: config.redact ?? ((input) => input),
    actions,
    standing: [...actions.values()].filter((action) => !action.onDemand),
    guards: [...indexByName(getGuardSpecs(config.guards, owner), owner, 'guard').values()],
    children: indexByName([...children].map(getLoopSpec), owner, 'child'),
    flow,
    hasFlows: flow !== undefined || [...children].some((child) => getLoopSpec(child).hasFlows),
    postIteration: [config.postIteration ?? []].flat(),
    finalize: [config.finalize ?? []].flat(),
  };
}

const delegationParams: Schema = {
  type: 'object',
  properties: { input: { type: 'string', description: 'The task, with all that is needed to do it.' } },
  required: ['input'],
};

function createDelegation(child: AnyLoop, changes: object = {}): Action {
  const declared = propertiesOf(getLoopSpec(child).options?.json ?? {});
  const config: ActionConfig<unknown> = {
    name: child.name,
    description:
      [localize(child.description), child.usage].filter(Boolean).join(' ') || `Hand a task to ${child.name}.`,
    params: delegationParams,
    idempotent: true,
    handle: ({ params, options }) =>
      op.Spawn({
        loop: child,
        input: (params as { input: string }).input,
        options: Object.fromEntries(Object.entries(options).filter(([key]) => Object.hasOwn(declared, key))),
      }),
  };
  return createAction({ ...config, ...changes }, { child });
}
