import { argsOf, type Call, lastTurn } from '../../../machines/history.js';
import type { ActionSpec } from '../../define/action.js';
import type { StageEnv } from './env.js';
import { ChangedParamsError, restoreParams } from './params.js';

/** The call that the run is handling. There is none before the first turn. */
export function findCallAtWork({ context, loop }: StageEnv): { call: Call; action: ActionSpec } | undefined {
  const call = lastTurn(context.history).calls[context.call];
  const action = call && loop.actions.get(call.action);
  return call && action && { call, action };
}

/** Returns exactly the params that were verified and approved, as a copy that the handler may change. */
export function loadParams({ context }: StageEnv, call: Call, action: ActionSpec): Promise<unknown> {
  return restoreParams(context.action ?? {}, async () => {
    const checked = await action.shape.check(argsOf(call));
    if (!checked.ok) throw new ChangedParamsError(`Its params are no longer valid: ${checked.problem}`);
    return checked.value;
  });
}
