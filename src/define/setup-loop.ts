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
import { defineLoop, type Loop, type LoopConfig } from './loop.js';

export interface LoopTypes {
  vars?: object;
  deps?: unknown;
  options?: object;
  output?: unknown;
}

export interface LoopSetup<Vars, Deps, Options, Output> {
  defineAction<Params = JsonObject>(
    config: ActionConfig<Params, Vars, Deps, Options, Output>,
  ): Action<Vars, Deps, Options, Output>;
  defineTool<Params = JsonObject>(
    config: ToolConfig<Params, Vars, Deps, Options> | ClientToolConfig<Params, Vars, Deps, Options>,
  ): Action<Vars, Deps, Options>;
  defineGuard<At extends GuardPoint = 'turn', State = undefined>(
    config: GuardConfig<At, State, Vars, Deps, Options, Output>,
  ): Guard<Vars, Deps, Options, Output>;
  defineLoop(config: LoopConfig<Vars, Deps, Options, Output>): Loop<Vars, Deps, Options, Output>;
}

type Given<Types, Key extends keyof LoopTypes, Default> = Types extends Record<Key, infer Type> ? Type : Default;

/** The `define…` functions with a loop's types fixed, for a loop that spans several files. */
export function setupLoop<Types extends LoopTypes>(): LoopSetup<
  Given<Types, 'vars', object>,
  Given<Types, 'deps', unknown>,
  Given<Types, 'options', object>,
  Given<Types, 'output', unknown>
> {
  return { defineAction, defineTool, defineGuard, defineLoop } as never;
}
