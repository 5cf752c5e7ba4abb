// What the page shows. It changes only when the reader chooses, since a click meant for one run must not land on another.
import { useEffect, useMemo, useState } from 'react';
import { parseRun } from '../../src/store/export.js';
import type { StoredRun } from '../../src/store/store.js';
import type { ListedRun } from '../protocol.js';
import { boot } from './boot.js';
import { Replay } from './replay/replay.js';
import { type ServerState, useServer } from './server.js';

/** A browser can't hold much more than this in one string. */
const MAX_FILE_MB = 100;

/** It is kept in the URL's hash. `against` is the run that `run` is compared with. `turn` opens `run` at that turn of its `actor`. */
export type Subject = Partial<Record<'run' | 'against' | 'actor' | 'turn' | 'machine' | 'thread' | 'eval', string>>;

/** A run that came from a file, of which the server knows nothing. */
type Opened = { readonly summary: ListedRun; readonly replay: Replay; readonly earlier: StoredRun['earlier'] };

export type Choice = {
  readonly server: ServerState;
  readonly runs: readonly ListedRun[];
  readonly subject: Subject;
  readonly summary?: ListedRun;
  readonly replay?: Replay;
  /** A file's part of its thread. */
  readonly earlier?: StoredRun['earlier'];
  readonly isFile: boolean;
  /** The latest run, if it began after this one was chosen. */
  readonly newer?: ListedRun;
  choose(subject: Subject): void;
  open(file: File): Promise<void>;
};

const opened = ({ summary, steps, earlier }: StoredRun): Opened => ({
  summary,
  earlier,
  replay: new Replay().append(steps),
});

const subjectInUrl = (): Subject => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export function useChoice(): Choice {
  const [file, setFile] = useState(() => boot.run && opened(boot.run));
  const [chosen, setChosen] = useState(subjectInUrl);
  const [first, setFirst] = useState<Subject>();
  /** The latest run when the reader last chose. */
  const [known, setKnown] = useState<ListedRun>();
  const subject = file ? {} : Object.keys(chosen).length > 0 ? chosen : (first ?? {});
  const server = useServer(subject.run, subject.machine);

  const { live, stored, machines } = server;
  const runs = useMemo(() => {
    const byId = new Map<string, ListedRun>([...(stored?.runs ?? []), ...(live ?? [])].map((run) => [run.id, run]));
    return [...byId.values()].sort((a, b) => b.startedAt - a.startedAt);
  }, [live, stored]);

  const [newest] = runs;
  const machine = machines?.findLast(({ depth }) => depth === 0);
  if (!first && stored && (machine || newest)) {
    setFirst(machine ? { machine: machine.id } : { run: newest?.id });
    setKnown(newest);
  }

  useEffect(() => {
    function follow(): void {
      setChosen(subjectInUrl());
      setFile(boot.run && opened(boot.run));
    }
    addEventListener('popstate', follow);
    return () => removeEventListener('popstate', follow);
  }, []);

  const isNewer =
    subject.run !== undefined &&
    newest &&
    newest.id !== subject.run &&
    newest.id !== known?.id &&
    newest.startedAt >= (known?.startedAt ?? 0);
  return {
    server,
    runs,
    subject,
    ...(file ?? { summary: runs.find(({ id }) => id === subject.run), replay: server.replay }),
    isFile: file !== undefined,
    newer: isNewer ? newest : undefined,
    choose(next) {
      if (!boot.run) location.hash = String(new URLSearchParams(next));
      setChosen(next);
      setKnown(newest);
      setFile(undefined);
    },
    async open(source) {
      if (source.size > MAX_FILE_MB * 2 ** 20) throw new RangeError(`It is larger than ${MAX_FILE_MB} MB.`);
      setFile(opened(parseRun(await source.text())));
      // So that Back leads to what was shown before.
      if (!file) history.pushState(null, '');
    },
  };
}
