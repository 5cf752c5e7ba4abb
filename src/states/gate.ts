import type { LoopEvent } from '../../machines/loop/events.js';
import { findProblem, rejectCall } from './verify.js';
import { callAtWork, paramsOf } from './work/call-at-work.js';
import type { StageEnv } from './work/env.js';
import { ChangedParamsError } from './work/params.js';

/** Asks today's `verify` about a call that has waited, with the very params that its handler would get. */
export async function gate(env: StageEnv): Promise<LoopEvent> {
  const { call, action } = callAtWork(env) ?? {};
  try {
    const problem = call && action?.verify && (await findProblem(env, action, await paramsOf(env, call, action)));
    return problem ? rejectCall(problem) : { type: 'gate.passed' };
  } catch (thrown) {
    if (thrown instanceof ChangedParamsError) return rejectCall(`${thrown.message} Call it again.`);
    throw thrown;
  }
}
