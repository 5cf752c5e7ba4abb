import type { ReactNode } from 'react';
import type { RunSummary } from '../../../src/store/store.js';
import type { Choice } from '../choice.js';
import { nameEvalRun, readMark } from '../eval-marks.js';
import { dayOrTime } from '../format.js';
import { Paged } from '../parts/fold.js';
import { Icon } from '../parts/icon.js';
import { Menu } from './menu.js';

const SHOWN_RUNS = 12;

/** Where a fork came from. `run` is missing if the original is no longer there. */
export function originOf(
  { meta }: RunSummary,
  runs: readonly RunSummary[],
): { turn: number; run?: RunSummary } | undefined {
  if (!meta?.forkOf) return undefined;
  const { runId, turn } = meta.forkOf as { runId: string; turn: number };
  // A child's id starts with its root's.
  const run = runs.find(({ id }) => id === runId) ?? runs.find(({ id }) => String(runId).startsWith(`${id}.`));
  return { turn: Number(turn), run };
}

export function CompareMenu({ choice: { runs, choose }, summary }: { choice: Choice; summary: RunSummary }): ReactNode {
  const original = originOf(summary, runs)?.run;
  const mark = readMark(summary);
  function rankOf(run: RunSummary): number {
    const other = readMark(run);
    if (run === original) return 0;
    if (mark && other?.id === mark.id && other.case === mark.case) return other.variant === mark.variant ? 2 : 1;
    return run.loop !== summary.loop ? 5 : run.input === summary.input ? 3 : 4;
  }
  const others = runs.filter(({ id }) => id !== summary.id).sort((a, b) => rankOf(a) - rankOf(b));
  if (others.length === 0) return null;
  const face = (
    <>
      <Icon name="compare" />
      Compare
    </>
  );
  return (
    <Menu id="compare" label="Compare" face={face}>
      <h2>Side by side with</h2>
      <Paged items={others} size={SHOWN_RUNS}>
        {(run) => (
          <button
            type="button"
            key={run.id}
            className="option"
            title={run.id}
            popoverTarget="compare"
            onClick={() => choose({ run: summary.id, against: run.id })}
          >
            <b>{run === original ? 'The original' : run.loop}</b>
            <span className="gist">{nameEvalRun(run) ?? run.input}</span>
            <time>{dayOrTime(run.startedAt)}</time>
          </button>
        )}
      </Paged>
    </Menu>
  );
}
