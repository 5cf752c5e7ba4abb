// A loop that hands the floor to another at once. Only the answer that the root's listener gets counts as text.
import { ANSWER_NODE, defineLoop, op } from '../../../dist/node/index.js';
import { input } from '../work.mjs';
import { noGuards, setUp } from './loopchart.mjs';

export function create({ onText, ...setting }) {
  const { runtime, loop } = setUp(setting);
  const front = defineLoop({
    name: 'front',
    instruction: 'Hand over.',
    children: [loop],
    init: () => op.Spawn({ loop, input, handoff: true }),
    ...noGuards,
  });
  return async () => {
    const run = runtime.run(front, input);
    run.events$.subscribe(
      ({ type, nodeId, depth, text }) =>
        type === 'stream.delta' && nodeId === ANSWER_NODE && depth === 0 && onText(text),
    );
    const { answer, error } = await run.result;
    return error?.message ?? answer;
  };
}
