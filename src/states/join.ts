import type { LoopContext } from '../../machines/loop/context.js';
import type { LoopEvent } from '../../machines/loop/events.js';
import type { RunResult } from '../../machines/outcome.js';
import * as templates from '../../prompts/engine.generated.js';
import type { Joined } from '../define/context.js';
import { frozenCopy } from '../define/json/copy.js';
import { op } from '../define/op.js';
import { render } from '../define/template/template.js';
import { acceptOp } from './work/accept-op.js';
import { callAtWork, paramsOf } from './work/call-at-work.js';
import type { StageEnv } from './work/env.js';
import { hookContext, lastAction } from './work/hook-context.js';

export async function join(env: StageEnv): Promise<LoopEvent> {
  const children = endedChildren(env.context);
  const child = ((loop) => {
    const name = typeof loop === 'string' ? loop : loop.name;
    const result = children.find((candidate) => candidate.loop === name);
    if (!result) throw new Error(`No child "${name}" was spawned by this op.Spawn.`);
    return result;
  }) as Joined['child'];
  const ctx = { ...hookContext(env), last: lastAction(env.context, 1), children, child };

  const atWork = callAtWork(env);
  const returned = atWork?.action.join
    ? await atWork.action.join({ ...ctx, params: await paramsOf(env, atWork.call, atWork.action) })
    : await env.loop.config.join?.(ctx);
  return acceptOp(returned ?? op.Continue({ feedback: render(templates.children, { children }) }), '"join"', env);
}

export function endedChildren({ children }: LoopContext): RunResult[] {
  return children.flatMap((child) => ('result' in child ? frozenCopy<RunResult>(child.result, 'child') : []));
}
