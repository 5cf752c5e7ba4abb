// The page's line to the server.
import { useEffect, useState } from 'react';
import { toFailure } from '../../src/define/json/failure.js';
import type { Command, CommandResult, Queries, Update } from '../protocol.js';
import { boot } from './boot.js';
import { Replay } from './replay/replay.js';

const RECONNECT_MS = 1_000;

/** `refused` means that something answers at the address, but not to this token. */
export type Link = 'connecting' | 'open' | 'lost' | 'refused';

export type ServerState = Omit<Update, 'steps' | 'pending'> & {
  readonly link: Link;
  /** The run that `replay`, `control` and `problem` are of. */
  readonly runId?: string;
  readonly replay?: Replay;
};

function urlOf(path: string, query: Record<string, string> = {}): string {
  return `${path}?${new URLSearchParams({ token: new URLSearchParams(location.search).get('token') ?? '', ...query })}`;
}

export async function sendCommand(command: Command): Promise<CommandResult> {
  const response = await fetch(urlOf('commands'), { method: 'POST', body: JSON.stringify(command) }).catch(() => {});
  if (!response) return { error: 'The visualizer cannot be reached.' };
  if (response.headers.get('content-type') !== 'application/json') return { error: await response.text() };
  return response.json();
}

export async function ask<Name extends keyof Queries>(name: Name, q: string): Promise<Queries[Name]> {
  const response = await fetch(urlOf(name, { q }));
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** Asks again whenever `version` changes, and keeps the last answer until the next has come. */
export function useQuery<Name extends keyof Queries>(
  name: Name,
  q: string | undefined,
  version: unknown = 0,
): { value?: Queries[Name]; error?: string } {
  const [answer, setAnswer] = useState<{ value?: Queries[Name]; error?: string }>({});
  useEffect(() => {
    if (q === undefined) return;
    let isCurrent = true;
    ask(name, q).then(
      (value) => isCurrent && setAnswer({ value }),
      (thrown) => isCurrent && setAnswer({ error: toFailure(thrown).message }),
    );
    return () => {
      isCurrent = false;
    };
  }, [name, q, version]);
  return q === undefined ? {} : answer;
}

export function useServer(runId: string | undefined, machineId: string | undefined): ServerState {
  const [state, setState] = useState<ServerState>({ link: boot.run ? 'open' : 'connecting' });
  useEffect(() => {
    if (boot.run) return;
    let source: EventSource;
    let retry: ReturnType<typeof setTimeout>;
    let replay: Replay | undefined;

    function receive({ steps, pending, ...parts }: Update): void {
      try {
        if (steps) replay = (steps.from > 0 && replay ? replay : new Replay()).append(steps.items);
      } catch (thrown) {
        replay = undefined;
        parts.problem = `Its steps can't be read: ${toFailure(thrown).message}`;
      }
      if (pending && replay) replay.pending = [...replay.pending, ...pending];
      const current = { link: 'open', runId, replay } as const;
      setState((old) => ({ ...old, ...(old.runId !== runId && { control: null }), ...parts, ...current }));
    }

    function connect(): void {
      source = new EventSource(
        urlOf('events', { ...(runId && { run: runId }), ...(machineId && { machine: machineId }) }),
      );
      source.onmessage = ({ data }) => receive(JSON.parse(data));
      source.onerror = () => {
        const link = source.readyState === EventSource.CLOSED ? 'refused' : 'lost';
        source.close();
        setState((old) => ({ ...old, link }));
        retry = setTimeout(connect, RECONNECT_MS);
      };
    }

    connect();
    return () => {
      clearTimeout(retry);
      source.close();
    };
  }, [runId, machineId]);
  return state.runId === runId ? state : { ...state, replay: undefined, control: null, problem: null };
}
