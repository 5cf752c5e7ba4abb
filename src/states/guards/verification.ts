import type { LoopEvent } from '../../../machines/loop/events.js';
import * as templates from '../../../prompts/engine.generated.js';
import { render } from '../../define/template/template.js';
import { workDigest } from '../../model/prompt/digest.js';
import { clip, paragraphs, textOf } from '../../model/prompt/text.js';
import { clipToTokens } from '../../model/prompt/tokens.js';
import type { StageEnv } from '../work/env.js';
import { askJudge, fields, MAX_ADVICE_CHARS } from '../work/judge.js';

const verdict = fields<{ reason?: string; met: boolean; next_steps?: string }>({
  reason: 'string?',
  met: 'boolean',
  next_steps: 'string?',
});

export async function verification(env: StageEnv): Promise<LoopEvent> {
  const { context, io } = env;
  const { outcome } = context;
  const onExit = outcome !== null;
  const answer = paragraphs(outcome?.answer, outcome?.output !== undefined && textOf(outcome.output)) || '(none)';
  const { value, skipped } = await askJudge(env, {
    name: 'verify_goal',
    tier: 'quality',
    prompt: render(templates.verificationJudge, { onExit }),
    data: (maxTokens) =>
      paragraphs(workDigest(env, maxTokens * 0.6), onExit && `The answer:\n${clipToTokens(answer, maxTokens * 0.4)}`),
    output: verdict,
  });
  io.emit({
    type: 'verification',
    onExit,
    met: value?.met,
    reason: value?.reason,
    nextSteps: value?.next_steps,
    ...skipped,
  });
  if (!value) return { type: 'verification.done' };
  const { met, reason = '', next_steps = '' } = value;
  const scope = { onExit, met, reason: clip(reason, MAX_ADVICE_CHARS), nextSteps: clip(next_steps, MAX_ADVICE_CHARS) };
  return { type: 'verification.done', missed: !met, advice: render(templates.verificationAdvice, scope) };
}
