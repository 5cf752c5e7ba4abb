import type { FlowEvent } from '../../machines/flow.js';
import type { JsonObject } from '../../machines/json.js';
import type { GuardPoint } from '../../machines/loop/context.js';
import {
  type Action,
  type ActionConfig,
  type ClientToolConfig,
  defineAction,
  defineTool,
  type ToolConfig,
} from './action.js';
import { defineGuard, type Guard, type GuardConfig } from './guard.js';
import { defineLoop, type InferredFrom, type Loop, type LoopConfig, type Needing } from './loop.js';
import type { AsJson, FlowMachine, FlowTypes, FlowTypesOf, Named } from './typing/flow-types.js';

/** The types that `setupLoop` fixes. Each is optional. */
export interface LoopTypes {
  /** The type of `ctx.vars`. */
  vars?: object;
  /** The type of `ctx.deps`. */
  deps?: unknown;
  /** The type of `ctx.options`. */
  options?: object;
  /** The type of `result.output`. */
  output?: unknown;
  /**
   * The type of the flow's machine, as in `typeof desk`. If the machine is built from these actions with `FlowEvents`,
   * give `{ events, context }` instead, because neither type could be inferred before the other.
   */
  flow?: FlowMachine | { events?: { type: string }; context?: object; value?: string | object };
}

/** Requires a machine that takes the events and has the state for which the actions were written. */
type FittingFlow<
  Flow extends FlowTypes<unknown, unknown>,
  Found extends FlowTypes<unknown, unknown>,
> = undefined extends Flow['state']
  ? unknown
  : {
      readonly flow: [Found['state']] extends [Flow['state']]
        ? FlowEvent extends Flow['sent']
          ? unknown
          : [Flow['sent']] extends [Found['sent']]
            ? unknown
            : { 'The machine lacks an event that setupLoop was given': Exclude<Flow['sent'], Found['sent']> }
        : { 'The machine lacks the value or context that setupLoop was given': Flow['state'] };
    };

/** An untyped machine says less than `setupLoop` was told, so the loop keeps those types. */
type LoopFlow<Flow extends FlowTypes<unknown, unknown>, Machine> = undefined extends Flow['state']
  ? FlowTypesOf<Machine>
  : FlowEvent extends FlowTypesOf<Machine>['sent']
    ? Flow
    : FlowTypesOf<Machine>;

/** What `setupLoop` returns: the four `define…` functions, with one loop's types fixed. */
export interface LoopSetup<Vars, Deps, Options, Output, Flow extends FlowTypes<unknown, unknown> = FlowTypes> {
  /** Works as `defineAction` does, with the fixed types. */
  defineAction<Params = JsonObject, Name extends string = string>(
    config: ActionConfig<Params, Vars, Deps, Options, Output, Flow['state'], Flow['sent'], Name>,
  ): Action<Vars, Deps, Options, Output, Flow['state'], Flow['sent'], NoInfer<Named<Name, AsJson<Params>>>>;
  /** Works as `defineTool` does, with the fixed types. */
  defineTool<Params = JsonObject, Name extends string = string>(
    config:
      | ToolConfig<Params, Vars, Deps, Options, Flow['state'], Name>
      | ClientToolConfig<Params, Vars, Deps, Options, Flow['state'], Name>,
  ): Action<Vars, Deps, Options, unknown, Flow['state'], FlowEvent, NoInfer<Named<Name, AsJson<Params>>>>;
  /** Works as `defineGuard` does, with the fixed types. */
  defineGuard<At extends GuardPoint = 'turn', State = undefined>(
    config: GuardConfig<At, State, Vars, Deps, Options, Output, Flow['state'], Flow['sent']>,
  ): Guard<Vars, Deps, Options, Output, Flow['state'], Flow['sent']>;
  /** Works as `defineLoop` does, with the fixed types. */
  defineLoop<Machine extends FlowMachine | undefined = FlowMachine | undefined, Needs extends string = string>(
    config: LoopConfig<Vars, Deps, Options, Output, LoopFlow<Flow, Machine>> &
      InferredFrom<Machine, Needs> &
      NoInfer<FittingFlow<Flow, LoopFlow<Flow, Machine>>>,
  ): Loop<Vars, Deps, Options, Output, LoopFlow<Flow, Machine>> & NoInfer<Needing<Needs>>;
}

type Given<Types, Key extends keyof LoopTypes, Default> = Types extends Record<Key, infer Type> ? Type : Default;

/**
 * Returns the `define…` functions with a loop's types fixed, so that each action or guard can live in a file of its
 * own.
 *
 * @example
 * ```ts
 * import { op, setupLoop } from 'loopchart';
 *
 * const { defineAction, defineLoop } = setupLoop<{ vars: { count: number } }>();
 * const add = defineAction({
 *   name: 'add',
 *   description: 'Add one to the count.',
 *   handle: ({ vars }) => op.Continue({ vars: { count: vars.count + 1 } }),
 * });
 * const counter = defineLoop({ name: 'counter', instruction: 'Count.', vars: { count: 0 }, actions: [add] });
 * ```
 */
export function setupLoop<Types extends LoopTypes>(): LoopSetup<
  Given<Types, 'vars', object>,
  Given<Types, 'deps', unknown>,
  Given<Types, 'options', object>,
  Given<Types, 'output', unknown>,
  FlowTypesOf<Given<Types, 'flow', undefined>>
> {
  return { defineAction, defineTool, defineGuard, defineLoop } as never;
}
