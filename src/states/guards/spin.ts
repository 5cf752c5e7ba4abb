import type { SpinSettings } from '../../../machines/guards/spin.js';
import type { LoopEvent } from '../../../machines/loop/events.js';
import * as templates from '../../../prompts/engine.generated.js';
import { render } from '../../define/template/template.js';
import { workDigest } from '../../model/prompt/digest.js';
import { clip } from '../../model/prompt/text.js';
import type { StageEnv } from '../work/env.js';
import { askJudge, fields, MAX_ADVICE_CHARS } from '../work/judge.js';

const JUDGED_TURNS = 8;

const verdict = fields<{ reason?: string; is_spinning: boolean; advice?: string }>({
  reason: 'string?',
  is_spinning: 'boolean',
  advice: 'string?',
});

export async function spin(env: StageEnv): Promise<LoopEvent> {
  const { context, io } = env;
  const { period, action } = context.guards.spin;
  if (period === 0) return judge(env);

  const warnings = context.guards.spin.warnings + 1;
  const stopped = warnings >= (context.run.settings.spin as SpinSettings).maxWarnings || undefined;
  io.emit({ type: 'spin', kind: period === 1 ? 'repeat' : 'cycle', spinning: true, warnings, stopped });
  if (!stopped) return { type: 'spin.warned', advice: render(templates.spinWarning, { period, advice: '' }) };
  const what = period === 1 ? `"${action}"` : `the same ${period} steps`;
  return {
    type: 'spin.confirmed',
    error: { name: 'SpinError', message: `The model kept repeating ${what} with the same result.` },
  };
}

/** The same action with other params or results may well be progress, so a model is asked. */
async function judge(env: StageEnv): Promise<LoopEvent> {
  const { context, io } = env;
  const { action, warnings } = context.guards.spin;
  const { value, skipped } = await askJudge(env, {
    name: 'judge_spin',
    tier: 'speed',
    prompt: render(templates.spinJudge, { action }),
    data: (maxTokens) => workDigest(env, maxTokens / 2, context.history.slice(-JUDGED_TURNS)),
    output: verdict,
  });
  io.emit({
    type: 'spin',
    kind: 'judged',
    spinning: value?.is_spinning ?? false,
    warnings,
    reason: value?.reason,
    ...skipped,
  });
  if (!value?.is_spinning) return { type: 'spin.cleared' };
  const advice = clip(value.advice || value.reason || 'Try another way.', MAX_ADVICE_CHARS);
  return { type: 'spin.warned', advice: render(templates.spinWarning, { period: 0, advice }) };
}
