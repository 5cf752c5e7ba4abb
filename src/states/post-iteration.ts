import type { LoopEvent, OpEvent } from '../../machines/loop/events.js';
import { acceptOp } from './work/accept-op.js';
import type { StageEnv } from './work/env.js';
import { HookChain } from './work/hook-chain.js';
import { buildHookContext, findLastAction } from './work/hook-context.js';

export async function postIteration(env: StageEnv): Promise<LoopEvent> {
  const chain = new HookChain(env.context);
  const ops: OpEvent[] = [];
  for (const hook of env.loop.postIteration) {
    const { context } = chain;
    const now = { ...env, context };
    const returned = await hook({
      ...buildHookContext(now),
      last: findLastAction(context, 1),
      outcome: context.outcome ?? undefined,
    });
    env.io.signal.throwIfAborted();
    if (returned === undefined) continue;
    const op = await acceptOp(returned, '"postIteration"', now, ['op.Continue', 'op.Exit', 'op.Fail']);
    ops.push(op);
    chain.add(op);
  }
  if (ops.length === 0) return { type: 'iteration.done' };

  const { outcome } = chain.context;
  const changes = { ...chain.changes, closesCall: true } as const;
  if (!outcome || ops.every((op) => op.type === 'op.Continue')) return { type: 'op.Continue', ...changes };
  const { status: _status, reason: _reason, error, ...ending } = outcome;
  return error ? { type: 'op.Fail', error, ...ending, ...changes } : { type: 'op.Exit', ...ending, ...changes };
}
