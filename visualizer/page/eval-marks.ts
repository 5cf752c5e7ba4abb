// An eval is known by the marks that `evaluate` leaves on its runs.
import type { RunSummary } from '../../src/store/store.js';
import type { EvalMark } from '../../src/testing/eval/report.js';

/** A fork has its original's `meta`, and is no part of the eval. */
export function readMark({ meta }: RunSummary): EvalMark | undefined {
  const mark = meta?.forkOf ? undefined : (meta?.eval as EvalMark | undefined);
  return typeof mark?.id === 'string' ? mark : undefined;
}

/** As in `returns · brief · correct 0.50`. Undefined for a run outside an eval. */
export function nameEvalRun(run: RunSummary): string | undefined {
  const mark = readMark(run);
  const scores = Object.entries(mark?.row?.scores ?? {}).map(([name, score]) => `${name} ${score.toFixed(2)}`);
  return mark && [mark.case, mark.variant, scores.join(', ') || 'not scored'].join(' · ');
}

/** How many of these runs of one eval are scored, and how many there were to be. */
export function countScored(marks: readonly EvalMark[]): { scored: number; planned: number } {
  const { runs = marks.length, variants = 1 } = marks[0]?.planned ?? {};
  return { scored: marks.filter(({ row }) => row).length, planned: runs * variants };
}
