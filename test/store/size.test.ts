import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { exportRun, op, parseRun } from 'loopchart';
import { expect, test } from 'vitest';
import { readStanding } from '../../src/store/steps.js';
import { action, loopWith, noting, play } from '../engine/harness.js';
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

test('a var keyed by numeric ids, or with its newest key first, is stored in no more room than one with text keys', async () => {
  async function exported(add) {
    const store = open();
    const see = action('see', ({ vars, iteration }) =>
      op.Continue({ vars: { seen: add(vars.seen, (iteration * 7_919) % 1_009) } }),
    );
    const script = [...Array(100).fill({ action: 'see' }), { answer: 'Done.' }];
    const loop = loopWith({ maxIterations: 300, vars: { seen: {} }, actions: [see] });
    const { result } = await play(loop, script, { runtime: { store }, run: { id: 'r' } });
    const text = exportRun(store.read('r'));
    const [{ context }] = readStanding(parseRun(text).steps);
    expect(Object.entries(context.vars.seen)).toEqual(Object.entries(result.vars.seen));
    return text.length;
  }
  const value = 'x'.repeat(100);
  const plain = await exported((seen, id) => ({ ...seen, [`n${id}`]: value }));
  expect((await exported((seen, id) => ({ ...seen, [id]: value }))) / plain).toBeLessThan(1.05);
  expect((await exported((seen, id) => ({ [`n${id}`]: value, ...seen }))) / plain).toBeLessThan(1.05);
});
