import type { LoopContext } from '../../machines/loop/context.js';
import type { LoopEvent } from '../../machines/loop/events.js';
import type { RunResult } from '../../machines/outcome.js';
import * as templates from '../../prompts/engine.generated.js';
import type { Joined } from '../define/context.js';
import { own } from '../define/json/copy.js';
import { op } from '../define/op.js';
import { render } from '../define/template/template.js';
import { acceptOp } from './work/accept-op.js';
import { callAtWork, paramsOf } from './work/call-at-work.js';
import type { Scene } from './work/env.js';
import { hookContext, lastAction } from './work/hook-context.js';

export async function join(scene: Scene): Promise<LoopEvent> {
  const children = endedChildren(scene.context);
  const child = ((loop) => {
    const name = typeof loop === 'string' ? loop : loop.name;
    const result = children.find((candidate) => candidate.loop === name);
    if (!result) throw new Error(`No child "${name}" was spawned by this op.Spawn.`);
    return result;
  }) as Joined['child'];
  const ctx = { ...hookContext(scene), last: lastAction(scene.context, 1), children, child };

  const atWork = callAtWork(scene);
  const returned = atWork?.action.join
    ? await atWork.action.join({ ...ctx, params: await paramsOf(scene, atWork.call, atWork.action) })
    : await scene.loop.config.join?.(ctx);
  return acceptOp(returned ?? op.Continue({ feedback: render(templates.children, { children }) }), '"join"', scene);
}

export function endedChildren({ children }: LoopContext): RunResult[] {
  return children.flatMap((child) => ('result' in child ? own<RunResult>(child.result, 'child') : []));
}
