import type { ReactNode } from 'react';
import type { Choice } from '../choice.js';
import { Logo } from '../parts/icon.js';

const EXAMPLE = `import { visualize } from 'loopchart/visualizer';

const runtime = await visualize({ model });
runtime.run(loop, 'some text');`;

/** What the page says while it has no run to show. */
export function Vacant({ choice: { server, subject } }: { choice: Choice }): ReactNode {
  const id = subject.run ?? subject.machine;
  const isGone = subject.machine && server.machines?.every((machine) => machine.id !== id);
  const problem = isGone
    ? 'This process has no such machine.'
    : id === undefined
      ? server.stored?.error
      : server.problem;
  return (
    <main className="notice">
      {problem ? (
        <div role="alert">
          <h1>{id === undefined ? "The store can't be read" : `This ${isGone ? 'machine' : 'run'} can't be shown`}</h1>
          <p className="callout" data-tone="fault">
            {problem}
          </p>
        </div>
      ) : id !== undefined || !server.stored ? (
        <p className="loading">Loading…</p>
      ) : (
        <div>
          <Logo />
          <h1>No runs yet</h1>
          <p>A run shows up here as soon as it starts. Start one from the command line:</p>
          <pre>loopchart run log_analyze --file app.log --view</pre>
          <p>or from your own program:</p>
          <pre>{EXAMPLE}</pre>
          <p>You can also drop an exported run on this page.</p>
        </div>
      )}
    </main>
  );
}
