import type { RunResult } from '../../../machines/outcome.js';
import * as templates from '../../../prompts/engine.generated.js';
import { checkConfig, is } from '../../define/checks.js';
import type { Awaitable, Forge } from '../../define/context.js';
import type { RunEvent } from '../../define/events.js';
import { toFailure } from '../../define/json/failure.js';
import { render } from '../../define/template/template.js';
import type { Models } from '../../model/tiers.js';
import { runtimeRules } from '../../run/options.js';
import { createRuntime } from '../../run/runtime.js';
import type { Measures } from './report.js';

/** What a scorer is given about a run that has completed. */
export interface Scored<Vars = object, Output = unknown, Expected = unknown> {
  /** The text that the run started with. */
  readonly input: string;
  /** The run's result, with its answer, output and vars. */
  readonly result: RunResult<Vars, Output>;
  /** The `expected` value of the run's case. */
  readonly expected: Expected;
  /** The events of the run and all its children. */
  readonly events: readonly RunEvent[];
  /**
   * Makes a forge call to the eval's own `model`, so that every variant meets the same judge. If the eval has no model,
   * it asks the variant's.
   */
  readonly forge: Forge;
}

/** Scores one run, with a number or a boolean. `true` counts as 1, and `false` as 0. */
export type Scorer<Vars = object, Output = unknown, Expected = unknown> = (
  scored: Scored<Vars, Output, Expected>,
) => Awaitable<number | boolean>;

/** Options for `judge`. */
export interface JudgeOptions {
  /** Describes a good answer, in plain words. */
  readonly rubric: string;
  /** The model that judges. Defaults to the eval's `model`. */
  readonly model?: Models;
}

const verdict = {
  type: 'object',
  properties: { reason: { type: 'string' }, score: { type: 'number', minimum: 0, maximum: 1 } },
  required: ['reason', 'score'],
};

/**
 * Creates a scorer that asks a model how well the answer meets a rubric, from 0 to 1. The model sees the input, the
 * actions, the answer, the output and `expected`. Its tokens are not counted in the row's `usage`.
 *
 * @example
 * ```ts
 * import { judge } from 'loopchart/testing';
 *
 * export const scorers = { polite: judge({ rubric: 'The answer is polite, and promises nothing.' }) };
 * ```
 */
export function judge(options: JudgeOptions): Scorer<unknown, unknown> {
  checkConfig('judge', options, { rubric: is.text, model: runtimeRules.model }, ['rubric']);
  const { rubric, model } = options;
  const judgeForge = model && createRuntime({ model }).forge;
  return async ({ input, result: { answer, output }, expected, events, forge }) => {
    const actions = events.flatMap((event) =>
      event.type === 'action' ? { name: event.name, params: event.params } : [],
    );
    const { score } = await (judgeForge ?? forge)<{ score: number }>({
      name: 'judge',
      prompt: render(templates.evalJudge, { rubric }),
      data: { request: input, actions, answer, output, expected },
      output: verdict,
    });
    return score;
  };
}

/** A scorer that throws, or gives something else than a score, gives 0 and doesn't keep the others from theirs. */
export async function runScorers(
  scorers: Readonly<Record<string, Scorer>>,
  scored: Scored,
): Promise<Pick<Measures, 'scores' | 'error'>> {
  const scores: [string, number][] = [];
  const errors: string[] = [];
  for (const [name, scorer] of Object.entries(scorers)) {
    try {
      const score = await scorer(scored);
      if (typeof score !== 'boolean' && !Number.isFinite(score))
        throw new TypeError(`It gave ${String(score)}, not a number or a boolean.`);
      scores.push([name, Number(score)]);
    } catch (thrown) {
      scores.push([name, 0]);
      errors.push(`The scorer "${name}" failed: ${toFailure(thrown).message}`);
    }
  }
  return { scores: Object.fromEntries(scores), ...(errors.length > 0 && { error: errors.join(' ') }) };
}
