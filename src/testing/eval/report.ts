// The results of an eval. The visualizer builds the same table from the `meta.eval` of stored runs.
import { addUsage, noUsage, type Usage } from '../../../machines/outcome.js';

/** What an eval measures of a run. */
export type Measures = {
  /** The scores, by the scorer's name. A scorer's `true` counts as 1, and its `false` as 0. */
  readonly scores: Readonly<Record<string, number>>;
  /** The tokens and dollars that the run used. What its scorers used isn't counted. */
  readonly usage: Usage;
  /** How long the run took, in milliseconds. */
  readonly ms: number;
  /** Says why the run didn't complete, or why a scorer failed. */
  readonly error?: string;
};

/** The measures of one run, with the names of its `case` and its `variant`, and its `runId`. */
export type EvalRow = Measures & { readonly case: string; readonly variant: string; readonly runId: string };

/**
 * The mean of each measure over one variant's runs. `runs` counts those runs, and `errors` counts the ones that have an
 * `error`.
 */
export type VariantMeans = Omit<Measures, 'error'> & { readonly runs: number; readonly errors: number };

/** The outcome of `evaluate`. */
export type EvalReport = {
  /** A random id for this eval, which each of its runs has as `meta.eval.id`. */
  readonly id: string;
  /** One row for each run, ordered by variant, then by repeat, and then by case. */
  readonly rows: readonly EvalRow[];
  /** The means of each variant, by its name. */
  readonly variants: Readonly<Record<string, VariantMeans>>;
};

/** A run's `meta.eval`. `row` is added once it has been scored. */
export type EvalMark = {
  readonly id: string;
  readonly case: string;
  readonly variant: string;
  /** How many runs each variant of the eval is to have, and how many variants there are. Format 2 didn't keep it. */
  readonly planned?: { readonly runs: number; readonly variants: number };
  readonly row?: Measures;
};

export function computeMeans(rows: readonly Measures[]): VariantMeans {
  const mean = (of: (row: Measures) => number): number =>
    rows.reduce((sum, row) => sum + of(row), 0) / (rows.length || 1);
  const total = rows.reduce((sum, { usage }) => addUsage(sum, usage), noUsage);
  const usage = Object.entries(total).map(([key, sum]) => [
    key,
    typeof sum === 'number' ? sum / (rows.length || 1) : sum,
  ]);
  return {
    scores: Object.fromEntries(
      Object.keys(rows[0]?.scores ?? {}).map((name) => [name, mean(({ scores }) => scores[name] ?? 0)]),
    ),
    usage: Object.fromEntries(usage),
    ms: mean(({ ms }) => ms),
    runs: rows.length,
    errors: rows.filter(({ error }) => error !== undefined).length,
  };
}
