import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { exportRun } from 'loopchart';
import { expect, test } from 'vitest';
import { loopWith, noting, play } from '../engine/harness.js';
import { bytesIn, open, scratch } from './stores.js';

const forge = { verify_goal: { met: false }, judge_spin: { is_spinning: false } };

async function sizeOf(config, turns) {
  const folder = scratch();
  const store = open(join(folder, 'runs.db'));
  // Hashes, so that the replies don't pack unfairly well.
  const script = Array.from({ length: turns }, (_, turn) =>
    noting(createHash('sha256').update(`${turn}`).digest('hex')),
  );
  const { result } = await play(loopWith({ maxIterations: 300, ...config }), [...script, { answer: 'Done.' }], {
    script: { forge },
    runtime: { store },
    run: { id: 'r' },
  });
  expect(result.vars.facts).toHaveLength(turns);
  const json = exportRun(store.read('r')).length;
  store.close();
  return { json, file: bytesIn(folder).length };
}

test.each([
  ['appends to its vars', {}],
  ['also shows them in every prompt', { reactive: 'Turn {{ iteration }}. Facts: {{ vars.facts }}. Go on.' }],
  ['has the default guards', { spin: true, verification: true, reflection: true }],
])('a loop that %s stores at most 12 times as much in 200 turns as in 20', async (_, config) => {
  const [short, long] = [await sizeOf(config, 20), await sizeOf(config, 200)];
  expect(long.json / short.json).toBeLessThanOrEqual(12);
  expect(long.file / short.file).toBeLessThanOrEqual(12);
  expect(long.file).toBeLessThan(700_000);
});
