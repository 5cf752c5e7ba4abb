import type { LoopEvent } from '../../machines/loop/events.js';
import type { Outcome } from '../../machines/outcome.js';
import type { StageEnv } from './work/env.js';
import { attempt } from './work/final-deadline.js';

/** Calls what the `finalize` hooks gave to `defer`, now that the outcome is final. */
export async function deferred(env: StageEnv): Promise<LoopEvent> {
  const { id } = env.context.run;
  let outcome = env.context.outcome as Outcome;
  for (const callback of env.deferred.get(id) ?? []) outcome = await attempt(outcome, env, () => callback(outcome));
  env.deferred.delete(id);
  return { type: 'deferred.done', outcome };
}
