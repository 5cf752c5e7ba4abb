// An eval's tables.
import type { ReactNode } from 'react';
import { computeMeans, type EvalMark } from '../../../src/testing/eval/report.js';
import type { ListedRun } from '../../protocol.js';
import type { Choice } from '../choice.js';
import { countScored, readMark } from '../eval-marks.js';
import { costOf, count, dayOrTime, duration, plural } from '../format.js';
import type { Tone } from '../tone.js';

type Marked = EvalMark & { readonly run: ListedRun };

/** The earliest first. */
function markedOf(runs: readonly ListedRun[]): Marked[] {
  return runs.toReversed().flatMap((run) => {
    const mark = readMark(run);
    return mark ? { ...mark, run } : [];
  });
}

const distinct = (names: readonly string[]): string[] => [...new Set(names)];

const toneOfScore = (score: number): Tone => (score >= 1 ? 'action' : score > 0 ? 'wait' : 'fault');

export function EvalList({ choice: { runs, subject, choose } }: { choice: Choice }): ReactNode {
  const all = markedOf(runs);
  const latest = [...new Map(all.map((marked) => [marked.id, marked])).values()].reverse();
  const isIncomplete = (id: string): boolean => {
    const { scored, planned } = countScored(all.filter((marked) => marked.id === id));
    return scored < planned;
  };
  if (latest.length === 0) return null;
  return (
    <section className="actors" aria-label="Evals">
      <header>
        <h2>Evals</h2>
      </header>
      <div className="scroll">
        {latest.map(({ id, run }) => (
          <button
            type="button"
            key={id}
            className="machine"
            aria-current={id === subject.eval || undefined}
            onClick={() => choose({ eval: id })}
          >
            <b>{run.loop}</b>
            {isIncomplete(id) && <span className="tag">incomplete</span>}
            <span className="spacer" />
            <time className="faint">{dayOrTime(run.startedAt)}</time>
          </button>
        ))}
      </div>
    </section>
  );
}

export function EvalView({ choice: { runs, choose }, id }: { choice: Choice; id: string }): ReactNode {
  const all = markedOf(runs).filter((marked) => marked.id === id);
  const variants = distinct(all.map(({ variant }) => variant));
  const scorers = distinct(all.flatMap(({ row }) => Object.keys(row?.scores ?? {})));
  const { scored: done, planned } = countScored(all);
  const score = (value = 0, isPartial = false): ReactNode => (
    <span className="pill" data-tone={isPartial ? 'plain' : toneOfScore(value)}>
      {value.toFixed(2)}
    </span>
  );
  return (
    <main className="sheet scroll evals">
      <h1>
        Eval of {all[0]?.run.loop ?? id} <span className="faint">{plural(all.length, 'run')}</span>
      </h1>
      {done < planned && (
        <p className="callout" data-tone="wait" role="status">
          This eval is incomplete: {done} of {plural(planned, 'run')} have been scored. The means leave out the rest.
        </p>
      )}
      <table aria-label="Means">
        <thead>
          <tr>
            {['Variant', ...scorers, 'Tokens', 'Cost', 'Time'].map((name, index) => (
              <th key={index}>{name}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {variants.map((variant) => {
            const scored = all.filter((marked) => marked.variant === variant && marked.row);
            const { scores, usage, ms } = computeMeans(scored.flatMap(({ row }) => row ?? []));
            const due = all[0]?.planned?.runs ?? all.filter((marked) => marked.variant === variant).length;
            const worstAt = (name: string): Marked | undefined =>
              scored.toSorted((a, b) => (a.row?.scores[name] ?? 0) - (b.row?.scores[name] ?? 0))[0];
            return (
              <tr key={variant}>
                <th>
                  {variant}
                  {scored.length < due && (
                    <>
                      {' '}
                      <span className="tag">{`${scored.length} of ${due}`}</span>
                    </>
                  )}
                </th>
                {scorers.map((name) => (
                  <td key={name}>
                    <button
                      type="button"
                      className="option"
                      title="Open the run that scored lowest"
                      onClick={() => choose({ run: worstAt(name)?.run.id })}
                      disabled={scored.length === 0}
                    >
                      {scored.length === 0 ? '–' : score(scores[name], scored.length < due)}
                    </button>
                  </td>
                ))}
                <td>{count(usage.input + usage.output)}</td>
                <td>{costOf(usage) || '–'}</td>
                <td>{duration(ms)}</td>
              </tr>
            );
          })}
        </tbody>
      </table>
      <table aria-label="Cases">
        <thead>
          <tr>
            <th>Case</th>
            {variants.map((variant) => (
              <th key={variant}>
                {variant} <span className="faint">{scorers.join(' · ')}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {distinct(all.map((marked) => marked.case)).map((name) => (
            <tr key={name}>
              <th>{name}</th>
              {variants.map((variant) => (
                <td key={variant}>
                  {all
                    .filter((marked) => marked.case === name && marked.variant === variant)
                    .map(({ run, row }) => (
                      <button
                        type="button"
                        key={run.id}
                        className="option"
                        title={row?.error ?? 'Open this run'}
                        onClick={() => choose({ run: run.id })}
                      >
                        {row
                          ? scorers.map((scorer) => <span key={scorer}>{score(row.scores[scorer])}</span>)
                          : 'not scored yet'}
                        {row?.error && <span className="gist">{row.error}</span>}
                      </button>
                    ))}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </main>
  );
}
