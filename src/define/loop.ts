import type { AnyStateMachine } from 'xstate';
import type { FlowEvent, FlowState } from '../../machines/flow.js';
import { type JsonObject, kindOf } from '../../machines/json.js';
import type { Settings } from '../../machines/loop/context.js';
import {
  type Action,
  type ActionChanges,
  type ActionConfig,
  type ActionSpec,
  actionSpecOf,
  createAction,
} from './action.js';
import { builtInActions } from './built-in-actions.js';
import { byName, checkConfig, DefinitionError, either, is, oneOf, type Rules } from './checks.js';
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
import { type Guard, type GuardSpec, guardSpecsOf } from './guard.js';
import { frozenCopy } from './json/copy.js';
import type { Model } from './model.js';
import { op, type ReturnedOp, type Verdict } from './op.js';
import { propertiesOf, type Schema, type Shape, shapeOf } from './schema/schema.js';
import { type SettingsConfig, settingsOf, settingsRules } from './settings.js';
import { type Renderer, rendererOf, type Template } from './template/template.js';
import type { FlowMachine, FlowTypes, FlowTypesOf, Named } from './typing/flow-types.js';

// biome-ignore lint/suspicious/noConfusingVoidType: a hook with nothing to say needs no return statement
type Hook<Ctx, Result> = (ctx: Ctx) => Awaitable<Result | undefined | void>;

export type InitHook<
  Vars = object,
  Deps = unknown,
  Options = object,
  Output = unknown,
  Flow = FlowState | undefined,
  Sent = FlowEvent,
> = Hook<LoopCtx<Vars, Deps, Options, Flow>, ReturnedOp<Vars, Output, Sent>>;
export type JoinHook<
  Vars = object,
  Deps = unknown,
  Options = object,
  Output = unknown,
  Flow = FlowState | undefined,
  Sent = FlowEvent,
> = Hook<JoinCtx<Vars, Deps, Options, Flow>, ReturnedOp<Vars, Output, Sent>>;
export type PostIterationHook<
  Vars = object,
  Deps = unknown,
  Options = object,
  Output = unknown,
  Flow = FlowState | undefined,
  Sent = FlowEvent,
> = Hook<PostIterationCtx<Vars, Deps, Options, Output, Flow>, Verdict<Vars, Output, Sent>>;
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
  /** What the loop is for, and how to go about it. It is rendered once, after `init`, into the system message. */
  readonly instruction: Template<TemplateScope<Vars, Options, Flow>>;
  /** Worked examples for the system message. Rendered once, with `instruction`. */
  readonly examples?: Template<TemplateScope<Vars, Options, Flow>>;
  /** What the model is shown in place of the input, as when the input is a whole document. Rendered once. */
  readonly query?: Template<TemplateScope<Vars, Options, Flow>>;
  /**
   * Rendered every turn, at the end of the prompt. Put what changes here, so that a provider's cache of the rest holds.
   */
  readonly reactive?: Template<TemplateScope<Vars, Options, Flow>>;
  /**
   * What the model can choose, besides `directly_answer` and `finish`. An action with one of those names replaces it.
   */
  readonly actions?: readonly Action<Vars, Deps, Options, Output, Flow, Sent, Calls>[];
  /** Each is a state of this loop's chart. They check in this order, after the runtime's. */
  readonly guards?: readonly Guard<Vars, Deps, Options, Output, Flow, Sent>[];
  /**
   * What must still be done, where the vars tell. While it gives a text, `verification` reports that in place of a
   * judge's verdict. A turn that changes the text is progress, so `spin` asks no judge about it.
   */
  readonly workLeft?: (vars: Vars) => string | undefined;
  /**
   * Runs before the first turn, and may return any op. `op.Exit` ends the run with no model call. After `op.Fail`, the
   * answer explains the cause and suggests a fix.
   */
  readonly init?: InitHook<Vars, Deps, Options, Output, Flow, Sent>;
  /**
   * Runs when all children of an `op.Spawn` have ended, unless the spawning action has its own `join`. With neither,
   * the model is told the children's answers.
   */
  readonly join?: JoinHook<Vars, Deps, Options, Output, Flow, Sent>;
  /**
   * Runs after every handled action, the last included. `op.Continue` adds a patch, and never undoes an exit. `op.Exit`
   * and `op.Fail` end the loop.
   */
  readonly postIteration?: OneOrMore<PostIterationHook<Vars, Deps, Options, Output, Flow, Sent>>;
  /**
   * Runs however the run ends, and in children before their parent. If a crash cuts it off, it runs again with the same
   * `ctx.stepId`. A fork runs it only with `finalizeInForks`, or with `effects: 'live'`.
   *
   * `op.Exit` forgives `max_iterations`, `budget` and `spin`: the status becomes `completed`, and `reason` stays. Any
   * other failure takes the answer and stays failed. `op.Fail` forgives nothing, and fails a run that had completed. If
   * a hook throws, the status and the answer stand, `error` is set, and the other hooks run.
   */
  readonly finalize?: OneOrMore<FinalizeHook<Vars, Deps, Options, Output, Flow, Sent>>;
  /**
   * Set this if `finalize` and the work that it defers are safe to run again in a fork, as when they only write the
   * answer. It vouches for these hooks alone: a copy of the loop with another `finalize` hook has to set it again.
   */
  readonly finalizeInForks?: boolean;
}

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
  /** Up to 64 letters, digits, `_` and `-`. */
  readonly name: string;
  /** A name for people, which may be given by language: `{ en: '…', zh: '…' }`. */
  readonly title?: Localized;
  /** What it does, for lists, for routing and for `asAction`. It may be given by language. */
  readonly description?: Localized;
  /** When to route a task here, with examples. */
  readonly usage?: string;
  /** Keeps it out of lists and routing. */
  readonly hidden?: boolean;
  /** The state that each run starts with, as plain JSON; `{}` unless set. The model sees it only through templates. */
  readonly vars?: Vars;
  /** A schema of settings, which the CLI turns into flags. */
  readonly options?: Schema<Options>;
  /** A schema that `directly_answer` must fill, for `result.output`. A loop that has one has no `finish`. */
  readonly output?: Schema<Output>;
  /**
   * A pure XState machine that decides what the model may do. An action that it names, as `action.<name>`, runs only
   * when the machine can take that event. In a thread, the flow lasts from message to message.
   */
  readonly flow?: FlowMachine;
  /** The loops that `op.Spawn` may start. A loop in `actions`, by `asAction`, needn't be listed. */
  readonly children?: readonly AnyLoop[];
  /** The keys of `deps` that it can't do without. A process that lacks one can't start it, resume it or answer it. */
  readonly needs?: readonly (unknown extends Deps ? string : keyof NoInfer<Deps> & string)[];
  /**
   * Takes secrets out of all that a user says, before a model, the thread, memory or an export gets it. Its children's
   * inputs pass it too. Hooks, templates and the store get the input whole.
   */
  readonly redact?: (input: string) => string;
  /**
   * Whether the model is shown attached files. Texts are shown unless this is `false`, which also holds for the loop's
   * children. Unless it is set, pictures and PDFs aren't shown in a loop with `redact`, which can't see into them.
   */
  readonly showAttachments?: boolean;
  /** The tier that takes this loop's turns, in place of the runtime's `model`. */
  readonly tier?: Tier;
  /** A rule-based model that takes the turns when the runtime has no model. */
  readonly offlineModel?: Model;
}

export interface Loop<
  Vars = object,
  Deps = unknown,
  Options = object,
  Output = unknown,
  Flow extends FlowTypes<unknown, unknown> = FlowTypes,
> extends AnyLoop<Vars, Deps, Options, Output, Flow> {
  /** What the loop was defined with. */
  readonly config: LoopConfig<Vars, Deps, Options, Output>;
  /** The JSON Schema of its `options`. */
  readonly optionsSchema: JsonObject | undefined;
  /** A changed copy. */
  with<Machine extends FlowMachine | undefined = never>(
    changes: Partial<LoopConfig<Vars, Deps, Options, Output, ChangedFlow<Flow, Machine>>> & { readonly flow?: Machine },
  ): Loop<Vars, Deps, Options, Output, ChangedFlow<Flow, Machine>>;
  /** An action by which a parent's model hands this loop a task, with those of the parent's options that it declares. */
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

/** Makes the keys that a loop `needs` a required part of the deps that it is run with. No value has this key. */
export type Needing<Needs extends string> = string extends Needs ? unknown : { readonly '~needs'?: Needs };

/** The parts of a loop's definition from which the compiler infers more than `LoopConfig` holds. */
export type InferredFrom<Machine, Needs> = { readonly flow?: Machine; readonly needs?: readonly Needs[] };

/** A loop as the engine uses it. */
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
 * Defines an agent, which a runtime can run any number of times. A bad definition throws a `DefinitionError` at once.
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
  const spec = compile(config);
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
    asAction: (changes?: ActionChanges) => delegation(loop, changes),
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

export function isLoop(value: unknown): value is Loop {
  return specs.has(value as object);
}

export function loopSpecOf(loop: AnyLoop<unknown, unknown, unknown>): LoopSpec {
  const spec = specs.get(loop);
  if (!spec) throw new DefinitionError('This is not a loop. Pass what defineLoop returned.');
  return spec;
}

/** The text in this language, else in English, else in the first language given. */
export function localize(text: Localized | undefined, language = 'en'): string {
  if (typeof text !== 'object') return text ?? '';
  return text[language] ?? text[language.replace(/[-_].*/, '')] ?? text.en ?? Object.values(text)[0] ?? '';
}

function compile(config: LoopConfig): LoopSpec {
  const owner = `Loop "${config.name}"`;
  checkConfig(owner, config, rules, ['name', 'instruction']);
  const actions = byName(
    (config.actions ?? []).map((action) => actionSpecOf(action, owner)),
    owner,
    'action',
  );
  for (const action of builtInActions(config.output && shapeOf(config.output, `${owner}'s output`))) {
    if (!actions.has(action.name)) actions.set(action.name, actionSpecOf(action, owner));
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
    settings: settingsOf(config, owner),
    vars,
    varKinds: Object.fromEntries(Object.entries(vars).map(([key, value]) => [key, kindOf(value)])),
    options: config.options && shapeOf(config.options, `${owner}'s options`),
    instruction: rendererOf(config.instruction, `${owner}'s instruction`),
    examples: rendererOf(config.examples ?? '', `${owner}'s examples`),
    query: config.query ? rendererOf(config.query, `${owner}'s query`) : undefined,
    reactive: rendererOf(config.reactive ?? '', `${owner}'s reactive`),
    workLeft: config.workLeft,
    redact: config.redact ?? ((input) => input),
    actions,
    standing: [...actions.values()].filter((action) => !action.onDemand),
    guards: [...byName(guardSpecsOf(config.guards, owner), owner, 'guard').values()],
    children: byName([...children].map(loopSpecOf), owner, 'child'),
    flow,
    hasFlows: flow !== undefined || [...children].some((child) => loopSpecOf(child).hasFlows),
    postIteration: [config.postIteration ?? []].flat(),
    finalize: [config.finalize ?? []].flat(),
  };
}

const delegationParams: Schema = {
  type: 'object',
  properties: { input: { type: 'string', description: 'The task, with all that is needed to do it.' } },
  required: ['input'],
};

function delegation(child: AnyLoop, changes: object = {}): Action {
  const declared = propertiesOf(loopSpecOf(child).options?.json ?? {});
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
