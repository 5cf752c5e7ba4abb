// Runs every case through every variant of a loop, and scores the runs.

import type { RunResult } from '../../../machines/outcome.js';
import { sleep } from '../../define/abort.js';
import { checkConfig, DefinitionError, indexByName, is, type Rules } from '../../define/checks.js';
import type { AnyLoop, Awaitable } from '../../define/context.js';
import type { RunEvent } from '../../define/events.js';
import { toFailure } from '../../define/json/failure.js';
import { pushJoined } from '../../define/text-stream.js';
import type { ModelOptions } from '../../model/tiers.js';
import { type RunOptions, type RuntimeOptions, runRules, runtimeRules } from '../../run/options.js';
import type { Run } from '../../run/run.js';
import { createRuntime, type Runtime } from '../../run/runtime.js';
import type { OpenWait } from '../../run/session/waits.js';
import type { WaitResponse } from '../../states/work/perform.js';
import { randomId } from '../../states/work/run-start.js';
import type { Store } from '../../store/store.js';
import { computeMeans, type EvalMark, type EvalReport, type EvalRow } from './report.js';
import { runScorers, type Scorer } from './score.js';

/**
 * One input to evaluate, with any options for its run, such as `deps`. Cases with the same `thread` are one
 * conversation, in their order. Each variant and each repeat gets a thread of its own.
 */
export interface EvalCase<Vars = object, Deps = unknown, Options = object, Expected = unknown>
  extends RunOptions<Vars, Deps, Options> {
  /** Identifies the case in the report's rows. No two cases may have the same name. */
  readonly name: string;
  /** The text that the run starts with. */
  readonly input: string;
  /** What a good result would be, in any form. The scorers get it, and the loop doesn't. */
  readonly expected?: Expected;
}

/** One version of the loop or its models, to compare with others. What it leaves out comes from the eval's options. */
export interface Variant<Deps = unknown, Options = object> extends ModelOptions {
  /** The loop to run in this variant. Defaults to the eval's `loop`. */
  readonly loop?: AnyLoop<unknown, Deps, Options>;
}

/** Options for `evaluate`. It also takes a runtime's options, such as `model` and `store`. */
export interface EvalOptions<Vars = object, Deps = unknown, Options = object, Output = unknown, Expected = unknown>
  extends RuntimeOptions {
  /** The loop to evaluate. It is required unless every variant has its own. */
  readonly loop?: AnyLoop<Vars, Deps, Options, Output>;
  /** The inputs to run. The runs are real, and so are their handlers, so give the cases `deps` that are safe to use. */
  readonly cases: readonly EvalCase<NoInfer<Vars>, NoInfer<Deps>, NoInfer<Options>, Expected>[];
  /**
   * The functions that score each run, by name. A scorer that throws gives 0, and a run that doesn't complete scores 0
   * on all of them.
   */
  readonly scorers: Readonly<Record<string, Scorer<NoInfer<Vars>, NoInfer<Output>, NoInfer<Expected>>>>;
  /** The versions to compare, by name. Each runs every case. Defaults to one variant, named `default`. */
  readonly variants?: Readonly<Record<string, Variant<NoInfer<Deps>, NoInfer<Options>>>>;
  /** How many times each variant runs each case. Defaults to 1. */
  readonly repeat?: number;
  /** How many runs may go at once. Defaults to 1. */
  readonly concurrency?: number;
  /**
   * Answers a run's waits, such as questions and approvals, in place of a person. If a wait gets no response, its run
   * is cancelled and scores 0.
   */
  readonly respond?: (wait: OpenWait) => Awaitable<WaitResponse | undefined>;
  /** Is called with each run's row once it has been scored, and with how many runs are done. */
  readonly onRow?: (row: EvalRow, progress: { readonly done: number; readonly total: number }) => void;
  /** Stops the eval. The runs at work are cancelled, and `evaluate` rejects. */
  readonly signal?: AbortSignal;
}

const rules: Rules<EvalOptions> = {
  ...runtimeRules,
  loop: is.object,
  cases: [(cases) => Array.isArray(cases) && cases.length > 0, 'a list of one case or more'],
  scorers: [
    (scorers) =>
      is.object[0](scorers) &&
      Object.keys(scorers as object).length > 0 &&
      is.functions[0](Object.values(scorers as object)),
    'an object of one function or more',
  ],
  variants: [
    (variants) => is.object[0](variants) && Object.keys(variants as object).length > 0,
    'an object of one variant or more',
  ],
  repeat: is.count,
  concurrency: is.count,
  respond: is.function,
  onRow: is.function,
  signal: is.object,
};
const caseRules: Rules<EvalCase> = { ...runRules, name: is.text, input: is.text, expected: is.anything };
const variantRules: Rules<Variant> = { loop: is.object, model: runtimeRules.model, models: is.object };

type Trial = {
  readonly variant: string;
  readonly loop: AnyLoop;
  readonly runtime: Runtime;
  readonly example: EvalCase;
  readonly round: number;
};

/**
 * Runs each case under each variant, scores the runs, and returns their rows and each variant's means. With a `store`,
 * each run has its scores in `meta.eval`, and `loopchart view` shows them as a table.
 *
 * @example
 * ```ts
 * import type { AnyLoop, Model } from 'loopchart';
 * import { evaluate } from 'loopchart/testing';
 *
 * declare const loop: AnyLoop, model: Model;
 * const report = await evaluate({
 *   loop,
 *   model,
 *   cases: [{ name: 'returns', input: 'How long can I return it?', expected: '30' }],
 *   scorers: { correct: ({ result, expected }) => result.answer?.includes(expected) ?? false },
 * });
 * console.log(report.variants.default?.scores);
 * ```
 */
export async function evaluate<Vars, Deps, Options, Output, Expected>(
  given: EvalOptions<Vars, Deps, Options, Output, Expected>,
): Promise<EvalReport> {
  checkConfig('evaluate', given, rules, ['cases', 'scorers']);
  const {
    loop,
    cases,
    scorers,
    variants = { default: {} },
    repeat = 1,
    concurrency = 1,
    respond,
    onRow,
    signal,
    ...shared
  } = given as unknown as EvalOptions;
  for (const [index, example] of cases.entries())
    checkConfig(`Case ${index + 1} of evaluate`, Object(example), caseRules, ['name', 'input']);
  indexByName(cases, 'evaluate', 'case');
  const trials = Object.entries<Variant>(variants).flatMap(([variant, changes]) => {
    checkConfig(`The variant "${variant}"`, changes, variantRules);
    const chosen = changes.loop ?? loop;
    if (!chosen) throw new DefinitionError(`evaluate needs "loop", since the variant "${variant}" has none.`);
    const runtime = createRuntime({
      ...shared,
      model: changes.model ?? shared.model,
      models: changes.models ?? shared.models,
    });
    const roundOf = (round: number): Trial[] =>
      cases.map((example) => ({ variant, loop: chosen as AnyLoop, runtime, example, round }));
    return Array.from({ length: repeat }, (_, index) => roundOf(index + 1)).flat();
  });
  const id = randomId(10);
  const judges =
    shared.model || shared.models ? createRuntime({ model: shared.model, models: shared.models }) : undefined;
  const planned = { runs: cases.length * repeat, variants: Object.keys(variants).length };
  let done = 0;

  async function attempt({ variant, loop: chosen, runtime, example, round }: Trial): Promise<EvalRow> {
    const { name, input, expected, ...options } = example;
    const mark: EvalMark = { id, case: name, variant, planned };
    const apart = (key: string | undefined): string | undefined => key && `${key}-${id}-${variant}-${round}`;
    const startedAt = performance.now();
    const run = runtime.run(chosen, input, {
      ...options,
      id: trials.length > cases.length ? apart(options.id) : options.id,
      thread: apart(options.thread),
      meta: { ...options.meta, eval: mark },
      signal: AbortSignal.any([signal, options.signal].flatMap((one) => one ?? [])),
    }) as Run;
    const events: RunEvent[] = [];
    run.events$.subscribe((event) => pushJoined(events, event));
    const { result, error } = await runToEnd(run, respond);
    const ms = performance.now() - startedAt;
    const zeros = Object.fromEntries(Object.keys(scorers).map((scorer) => [scorer, 0]));
    const scored = error
      ? { scores: zeros, error }
      : await runScorers(scorers, { input, result, expected, events, forge: (judges ?? runtime).forge });
    const measures = { ...scored, usage: result.usage, ms };
    // A run that was cut off by the eval's signal or by a store error says nothing about its variant, so its scores
    // aren't stored.
    const counts = result.reason !== 'store_error' && !(signal?.aborted && result.status === 'cancelled');
    if (shared.store && counts) await record(shared.store, run.id, { ...mark, row: measures });
    const row = { case: name, variant, runId: run.id, ...measures };
    onRow?.(row, { done: ++done, total: trials.length });
    return row;
  }

  const rows: EvalRow[] = [];
  const queue = trials.entries();
  // The workers share one iterator, so each trial is taken once.
  const work = async (): Promise<void> => {
    for (const [index, trial] of queue) if (!signal?.aborted) rows[index] = await attempt(trial);
  };
  await Promise.all(Array.from({ length: Math.min(concurrency, trials.length) }, work));
  signal?.throwIfAborted();
  const means = Object.keys(variants).map((name) => [
    name,
    computeMeans(rows.filter(({ variant }) => variant === name)),
  ]);
  return { id, rows, variants: Object.fromEntries(means) };
}

async function runToEnd(run: Run, respond: EvalOptions['respond']): Promise<{ result: RunResult; error?: string }> {
  let unanswered: string | undefined;
  while (!unanswered && (await run.settled).status === 'waiting') {
    const [wait] = run.waits;
    // The wait's deadline has just passed, and its timer needs a turn of the event loop to continue the run.
    if (!wait) await sleep(0);
    try {
      const response = wait && (await respond?.(wait));
      if (wait && response) await run.respond(wait.waitId, response);
      else if (wait) unanswered = `The run waited (${wait.kind}), and "respond" gave no response.`;
    } catch (thrown) {
      unanswered = `"respond" failed: ${toFailure(thrown).message}`;
    }
  }
  if (unanswered) run.cancel();
  const result = await run.result;
  const { status, reason, error } = result;
  return {
    result,
    error:
      unanswered ??
      (status === 'completed'
        ? undefined
        : `The run ${status === 'failed' ? 'failed' : 'was cancelled'} (${reason})${error ? `: ${error.message}` : '.'}`),
  };
}

/** Stores the scores in the run's summary, by appending a last step that changes nothing else. */
async function record(store: Store, runId: string, mark: EvalMark): Promise<void> {
  const stored = await store.read(runId);
  const last = stored?.steps.at(-1);
  if (!stored || !last) return;
  const { summary, steps } = stored;
  const at = Math.max(Date.now(), summary.updatedAt + 1);
  const step = { runId, at, cause: 'flush', phase: last.phase, delta: [], events: [] };
  await store.append(steps.length, step, { ...summary, updatedAt: at, meta: { ...summary.meta, eval: mark } });
}
