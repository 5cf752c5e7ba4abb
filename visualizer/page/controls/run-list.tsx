import { type ReactNode, useState } from 'react';
import { boot } from '../boot.js';
import type { Choice } from '../choice.js';
import { dayOrTime, plural } from '../format.js';
import { Paged } from '../parts/fold.js';
import { Icon } from '../parts/icon.js';
import { toneOf } from '../tone.js';

const SHOWN_RUNS = 40;
const FILTER_FROM_RUNS = 8;

export function RunList({ choice: { runs, id, isFile, server, choose } }: { choice: Choice }): ReactNode {
  const [filter, setFilter] = useState('');
  if (boot.run) return null;
  const words = filter.toLowerCase().split(/\s+/).filter(Boolean);
  const shown = runs.filter((run) =>
    words.every((word) => `${run.id} ${run.loop} ${run.status} ${run.input}`.toLowerCase().includes(word)),
  );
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
              aria-current={(!isFile && run.id === id) || undefined}
              onClick={() => choose(run.id)}
            >
              <span className="line">
                <i className="dot" data-tone={toneOf(run.status)} />
                <b>{run.loop}</b>
                {run.meta?.forkOf !== undefined && <Icon name="fork" />}
                <time className="faint">{dayOrTime(run.startedAt)}</time>
              </span>
              <span className="input">{run.input}</span>
              <span className="faint">
                {run.status}
                {run.iterations > 0 && ` · ${plural(run.iterations, 'turn')}`}
              </span>
            </button>
          )}
        </Paged>
      </div>
    </section>
  );
}
