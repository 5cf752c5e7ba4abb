// The built-in `spin` guard. An exact repeat needs no model to judge it, and can end the run. A model is asked only
// about a streak of one action that brings nothing new, and its opinion only advises.
import { isJsonObject, type Json } from '../../../machines/json.js';
import * as templates from '../../../prompts/engine.generated.js';
import { defineGuard, type Guard, type GuardCtx, type GuardView } from '../../define/guard.js';
import { type ContinueOp, type FailOp, op } from '../../define/op.js';
import type { GuardOptions } from '../../define/settings.js';
import { render } from '../../define/template/template.js';
import { clip } from '../../model/prompt/text.js';
import { buildFlatSchema, MAX_ADVICE_CHARS } from '../work/judge.js';

type Watch = {
  /** Fingerprints of the latest turns. */
  readonly recent: readonly number[];
  /** The length of the cycle that those turns repeat, or 0. */
  readonly period: number;
  readonly warnings: number;
  readonly warnedAt: number;
  readonly action: string;
  /** Fingerprints of the results and vars that the latest turns of `action` in a row have brought. */
  readonly brought?: readonly number[];
  /**
   * How many turns in a row have used `action` since one brought something new, counting that one. It restarts when the
   * guard checks.
   */
  readonly streak: number;
  /** How many times the judge's gap has doubled. */
  readonly doublings: number;
  /** The fingerprint of the loop's `workLeft`, if it has any. */
  readonly workLeft?: number;
};

const PERIODS = [1, 2, 3, 4];
const JUDGED_TURNS = 8;
const REMEMBERED_RESULTS = 8;

const noSpin: Watch = { recent: [], period: 0, warnings: 0, warnedAt: 0, action: '', streak: 0, doublings: 0 };

const verdict = buildFlatSchema<{ reason?: string; is_spinning: boolean; advice?: string }>({
  reason: 'string?',
  is_spinning: 'boolean',
  advice: 'string?',
});

export function defineSpinGuard({
  threshold,
  maxWarnings,
  judge: hasJudge = true,
}: NonNullable<GuardOptions['spin']>): Guard {
  return defineGuard({
    name: 'spin',
    advisory: true,
    reason: 'spin',
    state: noSpin,
    track: (ctx) => watchTurn(ctx, threshold),
    // A warned model gets as many turns to change course as it took to earn the warning.
    when: ({ state: { period, warnings, warnedAt, streak, doublings }, iteration }) =>
      period > 0
        ? warnings === 0 || iteration - warnedAt >= period * threshold
        : hasJudge && streak >= threshold * 2 ** doublings,
    check: (ctx) => (ctx.state.period > 0 ? warn(ctx, maxWarnings) : judge(ctx)),
  });
}

function warn(ctx: GuardCtx<'turn', Watch>, maxWarnings: number): ContinueOp<object> | FailOp<object> {
  const { period, action } = ctx.state;
  const warnings = ctx.state.warnings + 1;
  const stopped = warnings >= maxWarnings || undefined;
  ctx.report({ type: 'spin', kind: period === 1 ? 'repeat' : 'cycle', spinning: true, warnings, stopped });
  ctx.setState({ ...ctx.state, warnings, warnedAt: ctx.iteration, streak: 0 });
  if (!stopped) return buildWarning(ctx, period, '');
  const what = period === 1 ? `"${action}"` : `the same ${period} steps`;
  return op.Fail({ name: 'SpinError', message: `The model kept repeating ${what} with the same result.` });
}

/** Asks a model about a streak. Calls with different params may be progress, even when their results are not new. */
async function judge(ctx: GuardCtx<'turn', Watch>): Promise<ContinueOp<object> | undefined> {
  const { action, warnings, doublings } = ctx.state;
  const { value, skipped } = await ctx.judge({
    name: 'judge_spin',
    tier: 'speed',
    prompt: render(templates.spinJudge, { action }),
    data: (maxTokens) => ctx.digest(maxTokens / 2, JUDGED_TURNS),
    output: verdict,
  });
  const spinning = value?.is_spinning ?? false;
  ctx.report({ type: 'spin', kind: 'judged', spinning, warnings, reason: value?.reason, ...skipped });
  ctx.setState({ ...ctx.state, streak: 0, doublings: spinning ? doublings : doublings + 1 });
  if (!spinning) return undefined;
  return buildWarning(ctx, 0, clip(value?.advice || value?.reason || 'Try another way.', MAX_ADVICE_CHARS));
}

function buildWarning({ requested }: GuardView<'turn', Watch>, period: number, advice: string): ContinueOp<object> {
  const feedback = render(templates.spinWarning, { period, advice });
  return op.Continue({ feedback, reflect: requested.reflect ?? 'standard' });
}

function watchTurn({ state, calls, vars, workLeft }: GuardView<'turn', Watch>, threshold: number): Watch {
  if (calls.length === 0) return state;
  if (calls.at(-1)?.repeatable) return { ...noSpin, doublings: state.doublings };
  const action = calls.map((call) => call.action).join();
  const turn = [action, calls.map((call) => call.params), calls.flatMap((call) => call.feedback)];
  const recent = [...state.recent, fingerprint(turn, 0x811c9dc5)].slice(-PERIODS.length * threshold);
  const period = PERIODS.find((length) => repeats(recent, length, threshold)) ?? 0;
  const left = workLeft();
  const work = left === undefined && state.workLeft === undefined ? {} : { workLeft: fingerprint(left ?? '', 0) };
  // Several calls of one action in a reply mean that the model is working through a list.
  const isBatch = calls.length > 1 && calls.every((call) => call.action === calls[0]?.action);
  const earlier = action === state.action ? (state.brought ?? []) : [];
  const result = fingerprint([calls.flatMap((call) => call.feedback), vars as Json], 0);
  const streak = !isBatch && earlier.includes(result) && work.workLeft === state.workLeft ? state.streak + 1 : 1;
  const brought = [...earlier.filter((print) => print !== result), result].slice(-REMEMBERED_RESULTS);
  return { ...state, ...work, brought, recent, period, action, streak, warnings: period > 0 ? state.warnings : 0 };
}

function repeats(recent: readonly number[], period: number, times: number): boolean {
  const start = recent.length - period * times;
  return start >= 0 && recent.every((print, index) => index < start + period || print === recent[index - period]);
}

/** Hashes a JSON value with FNV-1a. The order of an object's keys doesn't matter. */
function fingerprint(value: Json | undefined, initial: number): number {
  if (Array.isArray(value)) return value.reduce((hash, item) => fingerprint(item, hash), initial + value.length);
  if (isJsonObject(value)) {
    const keys = Object.keys(value).sort();
    return keys.reduce((hash, key) => fingerprint(value[key], fingerprint(key, hash)), initial);
  }
  const text = String(value);
  let hash = initial ^ text.length;
  for (let index = 0; index < text.length; index++) hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
  return hash;
}
