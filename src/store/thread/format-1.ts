// Format 1 kept a thread as one value, which a run joined when it ended.
import { noUsage, type RunResult } from '../../../machines/outcome.js';
import type { Exchange, NewEntry } from '../../../machines/thread.js';
import { maskSecrets } from '../../define/secrets/secrets.js';
import { isEnded, readCheckpoints, readStanding } from '../steps.js';
import type { RunSummary, Step } from '../store.js';
import { EntryRecorder } from './entry-recorder.js';

export type OldThread = {
  readonly exchanges: readonly (Exchange & { readonly runId: string })[];
  /** Each loop's last result. */
  readonly results: readonly RunResult[];
};

export function convertOldThread({ exchanges, results }: OldThread, runs: ReadonlyMap<string, RunSummary>): NewEntry[] {
  const rootOf = (id: string): string => (runs.has(id) || !/\.\d+$/.test(id) ? id : rootOf(id.replace(/\.\d+$/, '')));
  const resultEntries = (result: RunResult): NewEntry[] => {
    const runId = rootOf(result.runId);
    const at = runs.get(runId)?.updatedAt ?? 0;
    return [
      { kind: 'turn', by: result.runId, loop: result.loop, iteration: 0, nonce: '', runId, at },
      { kind: 'result', result, runId, at },
    ];
  };
  const ids = new Set(exchanges.map(({ runId }) => runId));
  return [
    ...results.filter(({ runId }) => !ids.has(rootOf(runId))).flatMap(resultEntries),
    ...exchanges.flatMap(({ runId, input, answer }): NewEntry[] => {
      const { loop = '', status = 'completed', reason = 'exit', startedAt = 0, updatedAt = 0 } = runs.get(runId) ?? {};
      const own = results.filter((result) => rootOf(result.runId) === runId);
      const entries: NewEntry[] = [
        { kind: 'message', id: runId, text: input, runId, at: startedAt },
        ...own.flatMap(resultEntries),
      ];
      if (own.some((result) => result.runId === runId)) return entries;
      // This result has no turns, so it doesn't count as the loop's last result.
      const result = { runId, loop, reason, answer, vars: {}, iterations: 0, usage: noUsage };
      const ending = isEnded(status) ? status : 'completed';
      return [...entries, { kind: 'result', result: { ...result, status: ending }, runId, at: updatedAt }];
    }),
  ];
}

/**
 * Rebuilds the entries of a run that its format 1 thread lacks, because the run hasn't ended, was cancelled as it
 * waited, or is older than the 50 that were kept. Its loop's `redact` isn't at hand, so its input is taken as the model
 * saw it.
 */
export function convertOldRun(steps: readonly Step[]): NewEntry[] | undefined {
  const root = readStanding(steps)[0]?.context;
  if (root?.outcome && !root.opening && root.spawned === 0) return undefined;
  const recorder = new EntryRecorder((text) =>
    maskSecrets(text === root?.run.input ? (root.opening?.query ?? text) : text),
  );
  return [...readCheckpoints(steps)].flatMap((checkpoint, index) =>
    recorder.checkpoint(checkpoint, steps[index]?.at ?? 0),
  );
}
