import { type Call, lastTurn } from '../../../machines/history.js';
import type { ActionSpec } from '../../define/action.js';
import { mutableCopy } from '../../define/json/copy.js';
import type { StageEnv } from './env.js';

/** The call that the run is handling. There is none before the first turn. */
export function callAtWork({ context, loop }: StageEnv): { call: Call; action: ActionSpec } | undefined {
  const call = lastTurn(context.history).calls[context.call];
  const action = call && loop.actions.get(call.action);
  return call && action && { call, action };
}

/** Exactly the params that were verified and approved; a copy, which the handler may change. */
export async function paramsOf({ context }: StageEnv, call: Call, action: ActionSpec): Promise<unknown> {
  if (context.action?.params !== undefined) return mutableCopy(context.action.params);
  const checked = await action.shape.check(call.args);
  if (!checked.ok) throw new Error(`The params of "${action.name}" are no longer valid: ${checked.problem}`);
  return checked.value;
}
