// What an eval gives. The visualizer reads the same from the marks on its runs.
import { addUsage, noUsage, type Usage } from '../../../machines/outcome.js';

export type Measures = {
  /** `true` counts as 1. */
  readonly scores: Readonly<Record<string, number>>;
  readonly usage: Usage;
  readonly ms: number;
  /** Why the run, or a scorer, got a 0. */
  readonly error?: string;
};

export type EvalRow = Measures & { readonly case: string; readonly variant: string; readonly runId: string };

/** Means over a variant's runs. `errors` counts those with an `error`. */
export type VariantMeans = Omit<Measures, 'error'> & { readonly runs: number; readonly errors: number };

export type EvalReport = {
  readonly id: string;
  readonly rows: readonly EvalRow[];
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

export function meansOf(rows: readonly Measures[]): VariantMeans {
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
