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

export interface LoopTypes {
  vars?: object;
  deps?: unknown;
  options?: object;
  output?: unknown;
  /**
   * The type of the flow's machine. If that is built from these actions, with `FlowEvents`, give its parts instead, since
   * neither could be inferred before the other.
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

export interface LoopSetup<Vars, Deps, Options, Output, Flow extends FlowTypes<unknown, unknown> = FlowTypes> {
  defineAction<Params = JsonObject, Name extends string = string>(
    config: ActionConfig<Params, Vars, Deps, Options, Output, Flow['state'], Flow['sent'], Name>,
  ): Action<Vars, Deps, Options, Output, Flow['state'], Flow['sent'], NoInfer<Named<Name, AsJson<Params>>>>;
  defineTool<Params = JsonObject, Name extends string = string>(
    config:
      | ToolConfig<Params, Vars, Deps, Options, Flow['state'], Name>
      | ClientToolConfig<Params, Vars, Deps, Options, Flow['state'], Name>,
  ): Action<Vars, Deps, Options, unknown, Flow['state'], FlowEvent, NoInfer<Named<Name, AsJson<Params>>>>;
  defineGuard<At extends GuardPoint = 'turn', State = undefined>(
    config: GuardConfig<At, State, Vars, Deps, Options, Output, Flow['state'], Flow['sent']>,
  ): Guard<Vars, Deps, Options, Output, Flow['state'], Flow['sent']>;
  defineLoop<Machine extends FlowMachine | undefined = FlowMachine | undefined, Needs extends string = string>(
    config: LoopConfig<Vars, Deps, Options, Output, LoopFlow<Flow, Machine>> &
      InferredFrom<Machine, Needs> &
      NoInfer<FittingFlow<Flow, LoopFlow<Flow, Machine>>>,
  ): Loop<Vars, Deps, Options, Output, LoopFlow<Flow, Machine>> & NoInfer<Needing<Needs>>;
}

type Given<Types, Key extends keyof LoopTypes, Default> = Types extends Record<Key, infer Type> ? Type : Default;

/** The `define…` functions with a loop's types fixed, for a loop that spans several files. */
export function setupLoop<Types extends LoopTypes>(): LoopSetup<
  Given<Types, 'vars', object>,
  Given<Types, 'deps', unknown>,
  Given<Types, 'options', object>,
  Given<Types, 'output', unknown>,
  FlowTypesOf<Given<Types, 'flow', undefined>>
> {
  return { defineAction, defineTool, defineGuard, defineLoop } as never;
}
