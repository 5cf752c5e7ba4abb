// A user's message reaches later prompts only if its input guards have passed it. The thread itself still shows it.
import type { ThreadEntry } from '../../../machines/thread.js';
import { isEnding } from './messages.js';

const LEFT_OUT = '(This message is left out, because it was not accepted.)';

/** Gives the entries without the verdicts, and without the words and files of the messages that didn't pass. */
export function omitUnchecked(entries: readonly ThreadEntry[]): ThreadEntry[] {
  const verdicts = new Map<string, boolean>();
  for (const entry of entries) {
    const key = entry.kind === 'verdict' && `${entry.number} ${entry.runId}`;
    // Several runs of a tree may check one steer, and each can refuse it.
    if (key) verdicts.set(key, entry.passed && verdicts.get(key) !== false);
  }
  // Format 2 stored no verdicts. There, a run that a guard failed before its `init` counts as a refused message.
  const begun = new Set(entries.flatMap((entry) => (entry.kind === 'turn' ? entry.runId : [])));
  for (const { runId, result } of entries.filter(isEnding))
    if (result.reason === 'guard' && !begun.has(runId) && !verdicts.has(`0 ${runId}`))
      verdicts.set(`0 ${runId}`, false);
  return entries.flatMap((entry): ThreadEntry[] => {
    if (entry.kind !== 'message') return entry.kind === 'verdict' ? [] : [entry];
    const { isUnchecked, ...message } = entry;
    const { id, runId, at, position } = message;
    const number = id === runId ? 0 : id.slice(id.lastIndexOf(':') + 1);
    if (verdicts.get(`${number} ${runId}`) ?? !isUnchecked) return [isUnchecked ? message : entry];
    return id === runId ? [{ kind: 'message', id, text: LEFT_OUT, runId, at, position }] : [];
  });
}
