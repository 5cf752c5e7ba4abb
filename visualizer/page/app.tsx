import { type ReactNode, useEffect, useState } from 'react';
import { failureOf } from '../../src/define/json/failure.js';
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
  const [error, setError] = useState<string>();
  const [filter, setFilter] = useState('');
  const trouble = LINK_TROUBLE[server.link];

  async function send(command: Command): Promise<CommandResult> {
    const result = await sendCommand(command);
    setError(result.error);
    return result;
  }

  async function open(file: File | undefined): Promise<void> {
    setError(undefined);
    if (file) await choice.open(file).catch((thrown) => setError(`${file.name}: ${failureOf(thrown).message}`));
  }

  useEffect(() => {
    document.title = summary ? `${summary.loop} · loopchart` : 'loopchart';
  }, [summary]);

  const lists = (
    <>
      <MachineList choice={choice} />
      <EvalList choice={choice} />
      <RunList choice={choice} filter={filter} setFilter={setFilter} />
    </>
  );

  function content(): ReactNode {
    const isReady = replay && summary && replay.frames.length > 0;
    if (isReady && !subject.against)
      return <RunView choice={choice} replay={replay} summary={summary} send={send} lists={lists} />;
    return (
      <div className="workspace wide">
        <nav className="sidebar">{lists}</nav>
        {isReady && subject.against ? (
          <CompareView choice={choice} run={{ summary, replay }} against={subject.against} />
        ) : server.machine && server.machine.id === subject.machine ? (
          <MachineView choice={choice} machine={server.machine} />
        ) : subject.thread ? (
          <ThreadView choice={choice} thread={subject.thread} />
        ) : subject.eval ? (
          <EvalView choice={choice} id={subject.eval} />
        ) : (
          <Vacant choice={choice} />
        )}
      </div>
    );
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
      <Header choice={choice} send={send} open={open} />
      {trouble && (
        <p className="banner" data-tone="wait" role="status">
          {trouble}
        </p>
      )}
      <Boundary key={JSON.stringify([choice.isFile, summary?.id, subject])}>{content()}</Boundary>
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
