import { type ReactNode, useState } from 'react';
import { boot } from '../boot.js';
import type { Choice } from '../choice.js';
import { nameEvalRun } from '../eval-marks.js';
import { dayOrTime, plural, statusOf } from '../format.js';
import { Paged } from '../parts/fold.js';
import { Icon } from '../parts/icon.js';
import { useQuery } from '../server.js';
import { toneOf } from '../tone.js';

const SHOWN_RUNS = 40;
const FILTER_FROM_RUNS = 2;

export function RunList({ choice: { runs, subject, server, choose } }: { choice: Choice }): ReactNode {
  const [filter, setFilter] = useState('');
  const found = useQuery('search', filter.trim() || undefined, `${runs.length} ${runs[0] && statusOf(runs[0])}`).value;
  if (boot.run) return null;
  const ids = found && new Set(found);
  const shown = ids ? runs.filter(({ id }) => ids.has(id)) : runs;
  return (
    <section className="runs" aria-label="Runs">
      <header>
        <h2>Runs</h2>
        <span className="faint">{runs.length || ''}</span>
      </header>
      {(runs.length >= FILTER_FROM_RUNS || filter) && (
        <input
          type="search"
          aria-label="Filter the runs"
          placeholder="Filter"
          value={filter}
          onChange={({ target }) => setFilter(target.value)}
        />
      )}
      <div className="scroll">
        {server.stored?.error && runs.length > 0 && (
          <p className="callout" data-tone="fault">
            The store can't be read: {server.stored.error}
          </p>
        )}
        {shown.length === 0 && server.stored && <p className="none">{filter ? 'No run matches.' : 'None yet.'}</p>}
        <Paged items={shown} size={SHOWN_RUNS}>
          {(run) => (
            <button
              type="button"
              key={run.id}
              className="run"
              title={run.id}
              aria-current={run.id === subject.run || undefined}
              onClick={() => choose({ run: run.id })}
            >
              <span className="line">
                <i className="dot" data-tone={toneOf(statusOf(run))} />
                <b>{run.loop}</b>
                {run.meta?.forkOf !== undefined && <Icon name="fork" />}
                <time className="faint">{dayOrTime(run.startedAt)}</time>
              </span>
              <span className="input">{nameEvalRun(run) ?? run.input}</span>
              <span className="faint">
                {statusOf(run)}
                {run.iterations > 0 && ` · ${plural(run.iterations, 'turn')}`}
              </span>
            </button>
          )}
        </Paged>
      </div>
    </section>
  );
}
