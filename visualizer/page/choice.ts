// Which run the page shows.
import { useEffect, useMemo, useState } from 'react';
import { parseRun } from '../../src/store/export.js';
import type { RunSummary, StoredRun } from '../../src/store/store.js';
import { boot } from './boot.js';
import { Replay } from './replay/replay.js';
import { type ServerState, useServer } from './server.js';

/** A browser can't hold much more than this in one string. */
const MAX_FILE_MB = 500;

/** A run that came from a file, of which the server knows nothing. */
type Opened = { readonly summary: RunSummary; readonly replay: Replay };

export type Choice = {
  readonly server: ServerState;
  readonly runs: readonly RunSummary[];
  readonly id?: string;
  readonly summary?: RunSummary;
  readonly replay?: Replay;
  readonly isFile: boolean;
  choose(id: string): void;
  open(file: File): Promise<void>;
};

const opened = ({ summary, steps }: StoredRun): Opened => ({ summary, replay: new Replay().append(steps) });

const idInUrl = (): string | undefined => new URLSearchParams(location.hash.slice(1)).get('run') ?? undefined;

export function useChoice(): Choice {
  const [file, setFile] = useState(() => boot.run && opened(boot.run));
  const [chosen, setChosen] = useState(idInUrl);
  const [latest, setLatest] = useState<string>();
  const id = chosen ?? latest;
  const server = useServer(file ? undefined : id);

  const { live, stored } = server;
  const runs = useMemo(() => {
    const byId = new Map([...(stored?.runs ?? []), ...(live ?? [])].map((run) => [run.id, run]));
    return [...byId.values()].sort((a, b) => b.startedAt - a.startedAt);
  }, [live, stored]);

  // Until a run is chosen, the page moves on to the newest whenever the one that it shows has stopped.
  const newest = runs[0]?.id;
  if (latest !== newest && !server.control && (latest === undefined || server.replay || server.problem))
    setLatest(newest);

  useEffect(() => {
    const follow = (): void => setChosen(idInUrl());
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, []);

  return {
    server,
    runs,
    ...(file ?? { id, summary: runs.find((run) => run.id === id), replay: server.replay }),
    isFile: file !== undefined,
    choose(next) {
      if (!boot.run) location.hash = String(new URLSearchParams({ run: next }));
      setChosen(next);
      setFile(undefined);
    },
    async open(source) {
      if (source.size > MAX_FILE_MB * 2 ** 20) throw new RangeError(`It is larger than ${MAX_FILE_MB} MB.`);
      setFile(opened(parseRun(await source.text())));
    },
  };
}
