import type { LoopContext } from '../../machines/loop/context.js';
import type { RunResult } from '../../machines/outcome.js';
import { clip, textOf } from '../model/prompt/text.js';
import type { Thread } from './store.js';

const MAX_EXCHANGES = 50;
const MAX_MESSAGE_CHARS = 16_000;

/** Recording the same run twice, as after a crash, changes nothing. */
export function withResult({ exchanges, results }: Thread, { run, history }: LoopContext, result: RunResult): Thread {
  const latest = [...results.filter(({ loop }) => loop !== run.loop), result];
  if (run.parentId) return { exchanges, results: latest };
  const steers = history.flatMap((turn) => turn.notes.flatMap((note) => (note.kind === 'steer' ? note.text : [])));
  const answer =
    result.answer ?? (result.output === undefined ? `(No answer: the run ${result.status}.)` : textOf(result.output));
  const exchange = {
    runId: run.id,
    input: clip([run.input, ...steers].join('\n'), MAX_MESSAGE_CHARS),
    answer: clip(answer, MAX_MESSAGE_CHARS),
  };
  return {
    exchanges: [...exchanges.filter(({ runId }) => runId !== run.id), exchange].slice(-MAX_EXCHANGES),
    results: latest,
  };
}

/** The thread without what this run and its descendants left there, or nothing if that was all. */
export function withoutRun({ exchanges, results }: Thread, id: string): Thread | undefined {
  const others = exchanges.filter(({ runId }) => runId !== id);
  const isOfTree = (runId: string): boolean =>
    runId.startsWith(id) && /^(\.\d+)*$/.test(runId.slice(id.length)) && !others.some((other) => other.runId === runId);
  const rest = { exchanges: others, results: results.filter(({ runId }) => !isOfTree(runId)) };
  return rest.exchanges.length + rest.results.length > 0 ? rest : undefined;
}
