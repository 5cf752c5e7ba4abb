import type { Perception } from '../../../machines/guards/state.js';
import type { LoopEvent } from '../../../machines/loop/events.js';
import * as templates from '../../../prompts/engine.generated.js';
import { render } from '../../define/template/template.js';
import { workDigest } from '../../model/prompt/digest.js';
import { clip, paragraphs } from '../../model/prompt/text.js';
import type { StageEnv } from '../work/env.js';
import { askJudge, fields, MAX_ADVICE_CHARS } from '../work/judge.js';

const TURNS_SEEN = 6;
const MAX_TERMS = 12;
const MAX_TERM_CHARS = 80;

const output = fields<Perception>({ topics: 'strings', keywords: 'strings', summary: 'string', confidence: 'number' });

export async function perception(env: StageEnv): Promise<LoopEvent> {
  const { context, io } = env;
  const { latest } = context.guards.perception;
  const { value, skipped } = await askJudge(env, {
    name: 'perceive',
    tier: 'speed',
    prompt: render(templates.perception, {}),
    data: (maxTokens) =>
      paragraphs(
        workDigest(env, maxTokens / 2, context.history.slice(-TURNS_SEEN)),
        latest !== null && `Earlier topics: ${latest.topics.join(', ')}`,
      ),
    output,
  });
  const perceived = value && bounded(value);
  const changed = perceived !== undefined && (latest === null || topicsOf(perceived) !== topicsOf(latest));
  io.emit({ type: 'perception', changed, ...perceived, ...skipped });
  return { type: 'perception.done', perception: perceived, changed };
}

function bounded({ topics, keywords, summary, confidence }: Perception): Perception {
  const terms = (list: readonly string[]): string[] =>
    list.slice(0, MAX_TERMS).map((term) => clip(term, MAX_TERM_CHARS));
  return {
    topics: terms(topics),
    keywords: terms(keywords),
    summary: clip(summary, MAX_ADVICE_CHARS),
    confidence: Math.min(1, Math.max(0, confidence)),
  };
}

function topicsOf({ topics }: Perception): string {
  return topics
    .map((topic) => topic.trim().toLowerCase())
    .sort()
    .join('\n');
}
