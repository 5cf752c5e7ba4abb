// A provider that has refused an exchange would refuse every later request that held it, so its content is left out. If
// the exchange's first request was refused, its attachments aren't handed on to later messages either.
import type { EntryOf, ThreadEntry } from '../../../../machines/thread.js';

const LEFT_OUT = "(This message is left out, because the model's provider refused it or what came of it.)";
/**
 * Once this many messages in a row are refused at their first request, an exchange before them is taken to be the
 * cause.
 */
const STREAK_THAT_REACHES_BACK = 3;

type Ending = EntryOf<'result'>;

/**
 * Returns the entries without the text, params and results that a provider refused. The names of the actions that ran
 * stay.
 */
export function omitRefused(entries: readonly ThreadEntry[]): readonly ThreadEntry[] {
  const endings = entries.filter(
    (entry): entry is Ending => entry.kind === 'result' && entry.result.status !== 'waiting',
  );
  if (!endings.some(({ result }) => result.reason === 'refused')) return entries;
  const runs = findRefusedRuns(endings);
  return entries.flatMap((entry): ThreadEntry[] => {
    if (entry.kind === 'turn' && (runs.has(entry.runId) || runs.has(entry.by))) {
      const { kind, by, loop, iteration, nonce, calls, runId, at, position } = entry;
      return [
        {
          kind,
          by,
          loop,
          iteration,
          nonce,
          calls: calls?.map(({ args: _, editedArgs: _edited, ...call }) => call),
          runId,
          at,
          position,
        },
      ];
    }
    if (!runs.has(entry.runId)) return [entry];
    if (entry.kind === 'message') return entry.id === entry.runId ? [{ ...entry, text: LEFT_OUT }] : [];
    return [
      entry.kind === 'result'
        ? { ...entry, result: { ...entry.result, answer: undefined, output: undefined, shown: undefined } }
        : entry,
    ];
  });
}

/** The ids of the roots whose exchange ended with the refusal of a first request, before any result had been added. */
export function findRefusedAtOnce(entries: readonly ThreadEntry[]): Set<string> {
  const endings = entries.filter((entry) => entry.kind === 'result');
  const roots = new Set(endings.filter(wasRefusedAtOnce).map(({ runId }) => runId));
  for (const ending of endings) if (wentOn(ending)) roots.delete(ending.result.runId);
  return roots;
}

function wasRefusedAtOnce({ result }: Ending): boolean {
  return result.reason === 'refused' && result.iterations <= 1;
}

/**
 * Whether the run completed after taking turns. If a root did so although its child was refused, the user's message was
 * not the cause.
 */
function wentOn({ result }: Ending): boolean {
  return result.status === 'completed' && result.iterations > 0;
}

/** The ids of the runs to leave out. A root's id stands for its whole exchange. */
function findRefusedRuns(endings: readonly Ending[]): Set<string> {
  const refused = endings.filter(({ result }) => result.reason === 'refused');
  const runs = new Set(refused.map(({ result }) => result.runId));
  const taken: Ending[] = [];
  let streak = 0;
  for (const root of endings.filter(({ runId, result }) => result.runId === runId)) {
    const inTree = refused.filter(({ runId }) => runId === root.runId);
    if (inTree.length === 0 || wentOn(root)) {
      taken.push(root);
      streak = 0;
      continue;
    }
    runs.add(root.runId);
    streak = inTree.some(wasRefusedAtOnce) ? streak + 1 : 0;
    // A run that was stopped leaves results that no provider has seen yet, so those are suspected first.
    const followsStop = streak === 1 && taken.at(-1)?.result.status !== 'completed';
    const suspects =
      streak >= STREAK_THAT_REACHES_BACK ? 2 ** (streak - STREAK_THAT_REACHES_BACK) : Number(followsStop);
    for (const suspect of taken.splice(Math.max(0, taken.length - suspects))) runs.add(suspect.runId);
  }
  return runs;
}
