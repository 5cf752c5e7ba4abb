import type { LoopEvent } from '../../../machines/loop/events.js';
import * as templates from '../../../prompts/engine.generated.js';
import { render } from '../../define/template/template.js';
import { workDigest } from '../../model/prompt/digest.js';
import { clip } from '../../model/prompt/text.js';
import type { StageEnv } from '../work/env.js';
import { askJudge, fields, MAX_ADVICE_CHARS } from '../work/judge.js';

const TURNS_SEEN = { standard: 4, critical: 6, deep: 20 };

const output = fields<{ advice: string }>({ advice: 'string' });

export async function reflection(env: StageEnv): Promise<LoopEvent> {
  const { context, io } = env;
  const level = context.guards.reflection ?? 'standard';
  const { value, skipped } = await askJudge(env, {
    name: 'reflect',
    tier: level === 'standard' ? 'speed' : 'quality',
    prompt: render(templates.reflection, { level }),
    data: (maxTokens) => workDigest(env, maxTokens, context.history.slice(-TURNS_SEEN[level])),
    output,
  });
  io.emit({ type: 'reflection', level, advice: value?.advice, ...skipped });
  return { type: 'reflection.done', advice: value?.advice && `Advice: ${clip(value.advice, MAX_ADVICE_CHARS)}` };
}
