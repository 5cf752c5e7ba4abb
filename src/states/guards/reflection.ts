import type { LoopEvent } from '../../../machines/loop/events.js';
import * as templates from '../../../prompts/engine.generated.js';
import { render } from '../../define/template/template.js';
import { workDigest } from '../../model/prompt/digest.js';
import { clip } from '../../model/prompt/text.js';
import type { Scene } from '../work/env.js';
import { consult, fields, MAX_ADVICE_CHARS } from '../work/judge.js';

const TURNS_SEEN = { standard: 4, critical: 6, deep: 20 };

const output = fields<{ advice: string }>({ advice: 'string' });

export async function reflection(scene: Scene): Promise<LoopEvent> {
  const { context, io } = scene;
  const level = context.guards.reflection ?? 'standard';
  const { value, skipped } = await consult(scene, {
    name: 'reflect',
    tier: level === 'standard' ? 'speed' : 'quality',
    prompt: render(templates.reflection, { level }),
    data: (maxTokens) => workDigest(scene, maxTokens, context.history.slice(-TURNS_SEEN[level])),
    output,
  });
  io.emit({ type: 'reflection', level, advice: value?.advice, ...skipped });
  return { type: 'reflection.done', advice: value?.advice && `Advice: ${clip(value.advice, MAX_ADVICE_CHARS)}` };
}
