import type { LoopEvent, OpEvent } from '../../machines/loop/events.js';
import { failOutcome, isLimit, type Outcome, withEnding } from '../../machines/outcome.js';
import { withoutUndefined } from '../define/json/copy.js';
import { listEndedChildren } from './join.js';
import { acceptOp } from './work/accept-op.js';
import type { Deferred, StageEnv } from './work/env.js';
import { attempt } from './work/final-deadline.js';
import { HookChain } from './work/hook-chain.js';
import { buildHookContext } from './work/hook-context.js';

type EndingOp = Extract<OpEvent, { type: 'op.Exit' | 'op.Fail' }>;

/** The loop's `finalize` hooks. One that throws doesn't stop the rest. */
export async function finalize(env: StageEnv): Promise<LoopEvent> {
  const stopped = env.context.outcome as Outcome;
  const chain = new HookChain(env.context);
  const deferred: Deferred[] = [];
  let outcome = stopped;

  for (const hook of env.loop.finalize) {
    const now = { ...env, context: chain.context };
    let op: OpEvent | undefined;
    outcome = await attempt(outcome, env, async () => {
      const returned = await hook({
        ...buildHookContext(now),
        outcome,
        children: listEndedChildren(env.context.children),
        defer: (callback) => void deferred.push(callback),
      });
      if (returned !== undefined && !env.io.signal.aborted)
        op = await acceptOp(returned, '"finalize"', now, ['op.Continue', 'op.Exit', 'op.Fail']);
    });
    if (op) chain.add(op);
    if (op && op.type !== 'op.Continue') outcome = applyFinalOp(outcome, op as EndingOp, stopped);
  }
  if (deferred.length > 0) env.deferred.set(env.context.run.id, deferred);
  return { type: 'finalize.done', ...chain.changes, outcome, deferred: deferred.length > 0 };
}

/**
 * Applies the op of a `finalize` hook. `op.Exit` completes a run that a limit stopped, since a limit only means "not
 * finished". Any other failure stays.
 */
function applyFinalOp(outcome: Outcome, op: EndingOp, stopped: Outcome): Outcome {
  const answered = withEnding(outcome, op);
  if (op.type === 'op.Fail') return outcome.status === 'completed' ? failOutcome(answered, 'fail', op.error) : answered;
  if (!isLimit(outcome.reason)) return answered;
  return withoutUndefined({
    ...answered,
    status: 'completed',
    error: outcome.error === stopped.error ? undefined : outcome.error,
  });
}
