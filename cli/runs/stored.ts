// What the commands read from a stored run.
import { type OpenWait, parseRun, type RunResult, type StoredRun } from 'loopchart';
import { buildRunResult } from '../../machines/loop/context.js';
import { isEnded, readStanding } from '../../src/store/steps.js';
import { readText } from '../read-text.js';
import type { Archive } from './archive.js';

export interface Source {
  readonly stored: StoredRun;
  readonly imported: boolean;
}

/** An id, or the path of a file that `export` wrote. */
export async function readSource(source: string, archive: Archive): Promise<Source> {
  if (!/[/\\]|\.json$/i.test(source)) return { stored: await archive.read(source), imported: false };
  return { stored: parseRun(await readText(source)), imported: true };
}

export function storedResult({ steps }: StoredRun): RunResult | undefined {
  const [root] = readStanding(steps);
  return root && isEnded(root.phase) ? buildRunResult(root.context) : undefined;
}

export function countCalls({ steps }: StoredRun): number {
  return steps.flatMap(({ events }) => events).filter(({ type }) => type === 'model.call').length;
}

export function openWaits({ steps }: StoredRun): OpenWait[] {
  return readStanding(steps).flatMap(({ phase, context: { wait, run } }) =>
    wait && (phase === 'waiting' || phase === 'approval') ? { ...wait, runId: run.id, loop: run.loop } : [],
  );
}
