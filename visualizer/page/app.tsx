import { type ReactNode, useEffect, useState } from 'react';
import { toFailure } from '../../src/define/json/failure.js';
import type { Command, CommandResult } from '../protocol.js';
import { useChoice } from './choice.js';
import { Header } from './controls/header.js';
import { RunList } from './controls/run-list.js';
import { Boundary } from './parts/boundary.js';
import { Icon, IconButton } from './parts/icon.js';
import { type Link, sendCommand } from './server.js';
import { CompareView } from './views/compare.js';
import { EvalList, EvalView } from './views/evals.js';
import { MachineList, MachineView } from './views/machine.js';
import { RunView } from './views/run.js';
import { ThreadView } from './views/thread.js';
import { Vacant } from './views/vacant.js';

const LINK_TROUBLE: Partial<Record<Link, string>> = {
  lost: 'The connection is lost. Trying again… What is shown can still be read and saved.',
  refused: 'The visualizer was started again, with a new token. Open the URL that it printed.',
};

export function App(): ReactNode {
  const choice = useChoice();
  const { server, replay, summary, subject, newer } = choice;
  const viewKey = JSON.stringify([choice.isFile, summary?.id, subject]);
  /** An error belongs to the view in which it happened. */
  const [failure, setFailure] = useState<{ viewKey: string; message?: string }>();
  if (failure && failure.viewKey !== viewKey) setFailure(undefined);
  const error = failure?.message;
  const setError = (message: string | undefined): void => setFailure({ viewKey, message });
  const [actorSlot, setActorSlot] = useState<HTMLElement | null>(null);
  const trouble = LINK_TROUBLE[server.link];

  async function send(command: Command): Promise<CommandResult> {
    const result = await sendCommand(command);
    setError(result.error);
    return result;
  }

  async function open(file: File | undefined): Promise<void> {
    setError(undefined);
    if (file) await choice.open(file).catch((thrown) => setError(`${file.name}: ${toFailure(thrown).message}`));
  }

  useEffect(() => {
    document.title = summary ? `${summary.loop} · loopchart` : 'loopchart';
  }, [summary]);

  const run = replay && summary && replay.frames.length > 0 ? { replay, summary } : undefined;

  function content(): ReactNode {
    if (run && subject.against) return <CompareView choice={choice} run={run} against={subject.against} send={send} />;
    if (run) return <RunView choice={choice} {...run} send={send} actorSlot={actorSlot} />;
    if (server.machine && server.machine.id === subject.machine)
      return <MachineView choice={choice} machine={server.machine} />;
    if (subject.thread) return <ThreadView choice={choice} thread={subject.thread} />;
    return subject.eval ? <EvalView choice={choice} id={subject.eval} /> : <Vacant choice={choice} />;
  }

  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: the Open button does the same as a drop
    <div
      className="app"
      onDragOver={(event) => event.dataTransfer.types.includes('Files') && event.preventDefault()}
      onDrop={(event) => {
        if (event.dataTransfer.files.length > 0) event.preventDefault();
        void open(event.dataTransfer.files[0]);
      }}
    >
      <Header choice={choice} send={send} open={open} fail={setError} />
      {trouble && (
        <p className="banner" data-tone="wait" role="status">
          {trouble}
        </p>
      )}
      <div className={run && !subject.against ? 'workspace' : 'workspace wide'}>
        {/* The lists outlast the views, and come before a run's actors, so that choosing a run never moves them. */}
        <nav className="sidebar">
          <MachineList choice={choice} />
          <EvalList choice={choice} />
          <RunList choice={choice} />
          <div className="slot" ref={setActorSlot} />
        </nav>
        <Boundary key={viewKey}>{content()}</Boundary>
      </div>
      {newer && (
        <div className="offer" data-tone="model" role="status">
          <span className="gist">
            A newer run: <b>{newer.loop}</b> {newer.input}
          </span>
          <button type="button" onClick={() => choice.choose({ run: newer.id })}>
            Show it
          </button>
          <IconButton name="close" label="Stay here" onClick={() => choice.choose(subject)} />
        </div>
      )}
      {error && (
        <div className="toast" data-tone="fault" role="alert">
          <span>{error}</span>
          <button type="button" className="quiet" aria-label="Dismiss" onClick={() => setError(undefined)}>
            <Icon name="close" />
          </button>
        </div>
      )}
    </div>
  );
}
