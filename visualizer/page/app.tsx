import { type ReactNode, useEffect, useState } from 'react';
import { failureOf } from '../../src/define/json/failure.js';
import type { Command, CommandResult } from '../protocol.js';
import { useChoice } from './choice.js';
import { Header } from './controls/header.js';
import { RunList } from './controls/run-list.js';
import { Boundary } from './parts/boundary.js';
import { Icon } from './parts/icon.js';
import { RunView } from './run-view.js';
import { type Link, sendCommand } from './server.js';
import { Vacant } from './vacant.js';

const LINK_TROUBLE: Partial<Record<Link, string>> = {
  lost: 'The connection is lost. Trying again… What is shown can still be read and saved.',
  refused: 'The visualizer was started again, with a new token. Open the URL that it printed.',
};

export function App(): ReactNode {
  const choice = useChoice();
  const { server, replay, summary } = choice;
  const [error, setError] = useState<string>();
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

  const runList = <RunList choice={choice} />;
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
      <Boundary key={`${choice.isFile} ${summary?.id}`}>
        {replay && summary && replay.frames.length > 0 ? (
          <RunView choice={choice} replay={replay} summary={summary} send={send} runList={runList} />
        ) : (
          <Vacant choice={choice} runList={runList} />
        )}
      </Boundary>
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
