import { createRuntime, defineGuard, op } from 'loopchart';
import { shippedLoops } from 'loopchart/loops';
import { scriptedModel } from 'loopchart/testing';
import { describe, expect, test } from 'vitest';
import { ping } from '../../engine/harness.js';
import { attachment, folderWith } from './on-files.js';

const loops = new Set(shippedLoops);
for (const loop of loops) for (const child of loop.config.children ?? []) loops.add(child);

const HAR = JSON.stringify({
  log: { entries: [{ request: { method: 'GET', url: 'http://127.0.0.1/' }, response: { status: 500 } }] },
});

/** What each loop needs to come to its first turn. No test lets it take an action of its own. */
function setUp(name) {
  const dir = folderWith({ 'notes.md': 'Notes.' });
  const options = {
    write_code: { dir, check: 'true' },
    http_fuzztest: { allowOrigin: ['http://127.0.0.1:1'] },
  };
  const file = name === 'http_flow_analyze' ? attachment('a.har', HAR) : attachment('a.txt', 'ERROR disk full');
  return { options: options[name], attachments: name === 'http_fuzztest' ? [] : [file] };
}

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
    const { status } = await runtime.run(loop, 'Forbidden words.', setUp(name)).result;
    expect([checks, status]).toEqual([1, how.startsWith('op.Exit') ? 'completed' : 'failed']);
    expect(model.requests).toEqual([]);
  });

  // `intent` takes no turn, so it can't be steered.
  test.each(name === 'intent' ? [] : Object.keys(refusals))(
    'sends no model a steer that was met with %s',
    async (how) => {
      const model = scriptedModel(() => {
        run.steer('Forbidden words.');
        // The first reply is rejected, so that a retry is made while the steer is still unchecked.
        return model.requests.length % 2 ? 'No action.' : { action: 'ping' };
      });
      let checks = 0;
      const check = ({ kind }) => (kind === 'steer' ? ++checks && refusals[how]() : undefined);
      const runtime = createRuntime({ model, guards: [defineGuard({ name: 'screen', at: 'input', check })] });
      const run = runtime.run(
        loop.with({ actions: [...(loop.config.actions ?? []), ping] }),
        'Look at http://127.0.0.1:1/items',
        setUp(name),
      );
      await run.result;
      expect(checks).toBe(1);
      expect(JSON.stringify(model.requests)).not.toContain('Forbidden');
    },
  );
});
