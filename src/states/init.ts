import type { LoopEvent } from '../../machines/loop/events.js';
import type { Failure } from '../../machines/outcome.js';
import * as templates from '../../prompts/engine.generated.js';
import { render } from '../define/template/template.js';
import { clip } from '../model/prompt/text.js';
import { acceptOp } from './work/accept-op.js';
import type { StageEnv } from './work/env.js';
import { buildHookContext } from './work/hook-context.js';
import { askJudge, buildFlatSchema } from './work/judge.js';

const explanation = buildFlatSchema<{ explanation: string }>({ explanation: 'string' });

export async function init(env: StageEnv): Promise<LoopEvent> {
  const returned = await env.loop.config.init?.(buildHookContext(env));
  if (returned === undefined) return { type: 'init.done' };
  const op = await acceptOp(returned, '"init"', env);
  return op.type === 'op.Fail' && op.answer === undefined
    ? { ...op, answer: await explain(op.error, env), diagnostic: true }
    : op;
}

async function explain(error: Failure, env: StageEnv): Promise<string> {
  const { value } = await askJudge(env, {
    name: 'explain_failure',
    tier: 'speed',
    prompt: render(templates.explainFailure, {}),
    data: () => ({
      request: clip(env.screen.redact(env.context.run.input), 2_000),
      error: clip(error.message, 2_000),
    }),
    output: explanation,
  });
  return value?.explanation.trim() || error.message;
}
