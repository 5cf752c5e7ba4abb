import type { LoopEvent } from '../../machines/loop/events.js';
import { findRefusal } from './flow/tell-model.js';
import { findProblem, rejectCall } from './verify.js';
import { findCallAtWork, loadParams } from './work/call-at-work.js';
import type { StageEnv } from './work/env.js';
import { ChangedParamsError } from './work/params.js';

/**
 * Checks a call just before its handler. The flow is asked if it names the action, and `verify` is asked again if the
 * call has waited. Both get the params that the handler would get.
 */
export async function gate(env: StageEnv): Promise<LoopEvent> {
  const { call, action } = findCallAtWork(env) ?? {};
  if (!call || !action) return { type: 'gate.passed' };
  const { isStale, params = call.args } = env.context.action ?? {};
  try {
    const problem =
      findRefusal(env, action.name, params) ??
      (isStale && action.verify && (await findProblem(env, action, await loadParams(env, call, action))));
    if (problem) return rejectCall(problem);
    return env.loop.flow?.named.has(action.name)
      ? { type: 'gate.passed', admission: 'named' }
      : { type: 'gate.passed' };
  } catch (thrown) {
    if (thrown instanceof ChangedParamsError) return rejectCall(`${thrown.message} Call it again.`);
    throw thrown;
  }
}
