import type { LoopEvent } from '../../machines/loop/events.js';
import { type Outcome, withEnding } from '../../machines/outcome.js';
import * as templates from '../../prompts/engine.generated.js';
import { render } from '../define/template/template.js';
import { digestSteps, digestTimeline, digestWork } from '../model/prompt/digest.js';
import type { StageEnv } from './work/env.js';
import { askJudge, buildFlatSchema } from './work/judge.js';

const DIGEST_TOKENS = 600;

const output = buildFlatSchema<{ summary: string }>({ summary: 'string' });

/** A run that stopped at a limit with no answer gets one that says it is incomplete. */
export async function summary(env: StageEnv): Promise<LoopEvent> {
  const { timeline, history } = env.context;
  const outcome = env.context.outcome as Outcome;
  const text = outcome.reason === 'budget' ? '' : await summarize(env);
  const answer = render(templates.incomplete, {
    why: outcome.error?.message ?? '',
    summary: text,
    timeline: digestTimeline(timeline, DIGEST_TOKENS),
    steps: digestSteps(history, DIGEST_TOKENS),
  });
  return { type: 'summary.done', outcome: withEnding(outcome, text ? { answer } : { answer, diagnostic: true }) };
}

async function summarize(env: StageEnv): Promise<string> {
  const { value } = await askJudge(env, {
    name: 'summarize_run',
    tier: 'quality',
    prompt: render(templates.summarizeRun, {}),
    data: (maxTokens) => digestWork(env, maxTokens),
    output,
  });
  return value?.summary.trim() ?? '';
}
