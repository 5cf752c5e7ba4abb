import { createRuntime, defineGuard, op } from 'loopchart';
import { shippedLoops } from 'loopchart/loops';
import { scriptedModel } from 'loopchart/testing';
import { describe, expect, test } from 'vitest';

const loops = new Set(shippedLoops);
for (const loop of loops) for (const child of loop.config.children ?? []) loops.add(child);

const options = {
  write_code: { dir: '.', check: 'true' },
  http_fuzztest: { allowOrigin: ['http://127.0.0.1:1'] },
};

const refusals = {
  'op.Fail': () => op.Fail('Not allowed.'),
  'op.Exit with an answer': () => op.Exit({ answer: 'Not allowed.' }),
  'op.Exit with no answer': () => op.Exit(),
  'a throw': () => Promise.reject(new Error('The check is down.')),
};

describe.each([...loops].map((loop) => [loop.name, loop]))('%s', (name, loop) => {
  test.each(Object.keys(refusals))('asks no model after an input guard has ended the run with %s', async (how) => {
    const model = scriptedModel([]);
    let checks = 0;
    const screen = defineGuard({ name: 'screen', at: 'input', check: () => ++checks && refusals[how]() });
    const runtime = createRuntime({ model, guards: [screen] });
    const { status } = await runtime.run(loop, 'Forbidden words.', { options: options[name] }).result;
    expect([checks, status]).toEqual([1, how.startsWith('op.Exit') ? 'completed' : 'failed']);
    expect(model.requests).toEqual([]);
  });
});
