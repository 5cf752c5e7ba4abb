import type { Child } from '../../machines/loop/context.js';
import type { LoopEvent } from '../../machines/loop/events.js';
import type { RunResult } from '../../machines/outcome.js';
import * as templates from '../../prompts/engine.generated.js';
import type { Joined } from '../define/context.js';
import { frozenCopy } from '../define/json/copy.js';
import { type Op, op } from '../define/op.js';
import { render } from '../define/template/template.js';
import { acceptOp } from './work/accept-op.js';
import { findCallAtWork, loadParams } from './work/call-at-work.js';
import type { StageEnv } from './work/env.js';
import { buildHookContext, findLastAction } from './work/hook-context.js';

export async function join(env: StageEnv): Promise<LoopEvent> {
  const ended = env.context.children.filter(({ call }) => call === env.context.call);
  const children = listEndedChildren(ended);
  const child = ((loop) => {
    const name = typeof loop === 'string' ? loop : loop.name;
    const result = children.find((candidate) => candidate.loop === name);
    if (!result) throw new Error(`No child "${name}" was spawned by this op.Spawn.`);
    return result;
  }) as Joined['child'];
  const ctx = { ...buildHookContext(env), last: findLastAction(env.context, 1), children, child };

  const atWork = findCallAtWork(env);
  const returned = atWork?.action.join
    ? await atWork.action.join({ ...ctx, params: await loadParams(env, atWork.call, atWork.action) })
    : await env.loop.config.join?.(ctx);
  return acceptOp(returned ?? buildDefaultOp(ended, children), '"join"', env);
}

/**
 * Returns the op to use when no `join` gives one. The parent ends as its handoff did, or else the model is told the
 * children's answers.
 */
function buildDefaultOp([first]: readonly Child[], children: readonly RunResult[]): Op {
  if (!first || !('handoff' in first)) return op.Continue({ feedback: render(templates.children, { children }) });
  const { loop, status, answer, output, note, error, diagnostic } = first.result;
  if (status === 'completed') return op.Exit({ answer, output, note });
  return op.Fail(error ?? `"${loop}" was ${status}.`, { answer, note, diagnostic });
}

export function listEndedChildren(children: readonly Child[]): RunResult[] {
  return children.flatMap((child) => ('result' in child ? frozenCopy<RunResult>(child.result, 'child') : []));
}
