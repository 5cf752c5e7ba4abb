import { clearResults, type History } from '../../machines/history.js';
import type { LoopEvent } from '../../machines/loop/events.js';
import * as templates from '../../prompts/engine.generated.js';
import { isBuiltInRecall } from '../define/built-in-actions.js';
import type { Model } from '../define/model.js';
import { RECALL_ACTION } from '../define/reserved-names.js';
import { render } from '../define/template/template.js';
import { buildHistoryParts, buildPromptTarget } from '../model/prompt/build.js';
import { digestSteps, digestTimeline, digestWork, findSummary } from '../model/prompt/digest.js';
import { joinParagraphs } from '../model/prompt/text.js';
import { clipToTokens } from '../model/prompt/tokens.js';
import { computePromptLimit } from './prompt.js';
import { computeCompactAt, computeWindow, getTurnModel, type StageEnv } from './work/env.js';
import { askJudge, buildFlatSchema } from './work/judge.js';

/**
 * The share of the history that stays as it is. Each change breaks the provider's prefix cache, so most of the history
 * is shortened at once.
 */
const KEPT_SHARE = { cleared: 0.1, summarized: 0.3 };
const MAX_SUMMARY_TOKENS = 2_000;
/** If clearing leaves more of the history than this, the next change would come too soon to be worth it. */
const MAX_SHARE_AFTER_CLEARING = 0.6;
/** Cleared results stay in the run's context, so past this many tokens the turns are summarised instead. */
const MAX_CLEARED_TOKENS = 1_000_000;

const output = buildFlatSchema<{ summary: string }>({ summary: 'string' });

export async function compact(env: StageEnv): Promise<LoopEvent> {
  const turns = countTurnsToShorten(env, KEPT_SHARE.cleared);
  if (!isBuiltInRecall(env.loop.actions.get(RECALL_ACTION)) || !isClearingEnough(env, turns)) return summarize(env);
  env.io.emit({ type: 'compaction', turns, summary: '', cleared: true });
  return { type: 'history.compacted', turns, load: [RECALL_ACTION] };
}

async function summarize(env: StageEnv): Promise<LoopEvent> {
  const { context, io } = env;
  const turns = countTurnsToShorten(env, KEPT_SHARE.summarized);
  const leaving = context.history.slice(1, turns + 1);
  const room = Math.min(MAX_SUMMARY_TOKENS, computeWindow(env) / 12, computeCompactAt(env) / 8);

  const { value, skipped } = await askJudge(env, {
    name: 'summarize_history',
    tier: 'speed',
    prompt: render(templates.summarizeHistory, { words: Math.round(room / 2) }),
    data: (maxTokens) => digestWork(env, maxTokens, leaving),
    maxDataTokens: Math.min(computeWindow(env), computeCompactAt(env)) * 0.6,
    output,
  });
  const plainDigest = (): string =>
    joinParagraphs(clipToTokens(findSummary(context) ?? '', room / 2), digestSteps(leaving, room / 2));
  const text = clipToTokens(value?.summary.trim() || plainDigest(), room);
  io.emit({ type: 'compaction', turns, summary: text, ...skipped });

  const until = leaving.at(-1)?.iteration ?? 0;
  const timeline = context.timeline.filter(({ iteration }) => iteration > 0 && iteration <= until);
  return {
    type: 'history.compacted',
    turns,
    summary: { kind: 'summary', text, timeline: digestTimeline(timeline, room) },
  };
}

/**
 * Whether clearing old results frees enough, so that no summary is needed. The last turn doesn't count, since the model
 * hasn't seen its result yet.
 */
function isClearingEnough(env: StageEnv, turns: number): boolean {
  const seen = env.context.history.slice(0, -1);
  const [before, after] = [seen, clearResults(seen, turns)].map((history) => sum(measureTurns(env, history)));
  const whole = sum(
    measureTurns(
      env,
      seen.map(({ cleared: _, ...turn }) => turn),
    ),
  );
  return (after as number) < (before as number) * MAX_SHARE_AFTER_CLEARING && whole <= MAX_CLEARED_TOKENS;
}

function measureTurns(env: StageEnv, history: History): number[] {
  const target = buildPromptTarget(env.loop, env.context, getTurnModel(env) as Model);
  return buildHistoryParts({ history }, target).map((part) => part.tokens);
}

function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

/**
 * Returns how many of the oldest turns to shorten. That is at least one, and includes the last turn only if there is no
 * other.
 */
function countTurnsToShorten(env: StageEnv, keptShare: number): number {
  const sizes = measureTurns(env, env.context.history);
  let left = Math.min(sum(sizes), computePromptLimit(computeWindow(env))) * keptShare;
  const newestThatGoes = sizes.findLastIndex((tokens) => {
    left -= tokens;
    return left < 0;
  });
  return Math.max(1, Math.min(newestThatGoes + 1, sizes.length - 1));
}
