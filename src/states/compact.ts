import type { LoopEvent } from '../../machines/loop/events.js';
import * as templates from '../../prompts/engine.generated.js';
import type { Model } from '../define/model.js';
import { render } from '../define/template/template.js';
import { historyParts, promptTargetOf } from '../model/prompt/build.js';
import { stepsDigest, summaryOf, timelineDigest, workDigest } from '../model/prompt/digest.js';
import { paragraphs } from '../model/prompt/text.js';
import { clipToTokens } from '../model/prompt/tokens.js';
import { promptLimitOf } from './prompt.js';
import { type StageEnv, turnModelOf, windowOf } from './work/env.js';
import { askJudge, fields } from './work/judge.js';

/** Each summary breaks the provider's prefix cache, so it takes most of the history at once. */
const KEPT_SHARE = 0.3;
const MAX_SUMMARY_TOKENS = 2_000;

const output = fields<{ summary: string }>({ summary: 'string' });

export async function compact(env: StageEnv): Promise<LoopEvent> {
  const { context, io } = env;
  const turns = turnsToSummarize(env);
  const leaving = context.history.slice(1, turns + 1);
  const room = Math.min(MAX_SUMMARY_TOKENS, windowOf(env) / 12);

  const { value, skipped } = await askJudge(env, {
    name: 'summarize_history',
    tier: 'speed',
    prompt: render(templates.summarizeHistory, { words: Math.round(room / 2) }),
    data: (maxTokens) => workDigest(env, maxTokens, leaving),
    maxDataTokens: windowOf(env) * 0.6,
    output,
  });
  const plainDigest = (): string =>
    paragraphs(clipToTokens(summaryOf(context) ?? '', room / 2), stepsDigest(leaving, room / 2));
  const text = clipToTokens(value?.summary.trim() || plainDigest(), room);
  io.emit({ type: 'compaction', turns, summary: text, ...skipped });

  const until = leaving.at(-1)?.iteration ?? 0;
  const timeline = context.timeline.filter(({ iteration }) => iteration > 0 && iteration <= until);
  return {
    type: 'history.compacted',
    turns,
    summary: { kind: 'summary', text, timeline: timelineDigest(timeline, room) },
  };
}

/** At least one, and the last only when it is alone. */
function turnsToSummarize(env: StageEnv): number {
  const { context, loop } = env;
  const sizes = historyParts(context, promptTargetOf(loop, context, turnModelOf(env) as Model)).map(
    (part) => part.tokens,
  );
  const total = sizes.reduce((sum, tokens) => sum + tokens, 0);
  let left = Math.min(total, promptLimitOf(windowOf(env))) * KEPT_SHARE;
  const newestThatGoes = sizes.findLastIndex((tokens) => {
    left -= tokens;
    return left < 0;
  });
  return Math.max(1, Math.min(newestThatGoes + 1, sizes.length - 1));
}
