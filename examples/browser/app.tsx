import { createRuntime } from 'loopchart';
import { logAnalyze } from 'loopchart/loops';
import { useLoop } from 'loopchart/react';
import type { ReactElement } from 'react';
import { DropZone } from './drop-zone.js';
import { Report } from './report.js';

const SEVERITIES = ['high', 'medium', 'low'] as const;

// With no model, the loop decides by its own rules.
const runtime = createRuntime();

export function App(): ReactElement {
  const { start, cancel, status, statusText, state, iteration, vars, answer, error } = useLoop(
    (files: readonly File[]) =>
      runtime.run(logAnalyze, 'What went wrong in this log?', {
        attachments: files.map((file) => ({ name: file.name, open: () => file.stream() })),
      }),
  );
  const isRunning = status === 'running';

  return (
    <main>
      <header>
        <p className="brand">loopchart</p>
        <h1>What went wrong in this log?</h1>
        <p>An agent loop looks for attacks, brute force, error bursts and crashes. The file never leaves this page.</p>
      </header>

      <DropZone onFiles={start} />

      {status !== 'idle' && (
        <div className="progress">
          <span className={`badge ${status}`} role="status">
            {status}
          </span>
          <span className="subject">{vars?.digest?.name ?? statusText}</span>
          <span className="step">{isRunning ? `${state ?? 'start'} · turn ${iteration}` : `Turns: ${iteration}`}</span>
          {isRunning && (
            <button type="button" onClick={cancel}>
              Cancel
            </button>
          )}
        </div>
      )}
      {error && <p role="alert">{error.message}</p>}

      {vars?.digest && (
        <dl className="figures">
          <div>
            <dt>Lines</dt>
            <dd>{vars.digest.lines.toLocaleString()}</dd>
          </div>
          {SEVERITIES.map((severity) => (
            <div key={severity} className={severity}>
              <dt>{severity}</dt>
              <dd>{vars.anomalies.filter((anomaly) => anomaly.severity === severity).length}</dd>
            </div>
          ))}
        </dl>
      )}

      {/* A failed run's answer would only repeat its error. */}
      {answer && !error && <Report markdown={answer} />}
    </main>
  );
}
