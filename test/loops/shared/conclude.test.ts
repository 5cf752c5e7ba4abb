import { createRuntime, defineAction, defineLoop, ModelError, op } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import { describe, expect, it } from 'vitest';
import { conclude } from '../../../loops/shared/conclude.js';

const loop = defineLoop({
  name: 'counter',
  instruction: 'Count.',
  vars: { count: 0 },
  maxIterations: 2,
  actions: [
    defineAction({
      name: 'add',
      description: 'Add one.',
      handle: ({ vars }) => op.Continue({ vars: { count: vars.count + 1 } }),
    }),
  ],
  finalize: conclude({
    artifact: 'count.md',
    forge: ({ vars }) => ({ name: 'write_count', prompt: 'Report the count.', data: vars }),
    plain: ({ vars }) => `Counted ${vars.count}.`,
    complete: (text) => `${text} The end.`,
  }),
});
const add = { action: 'add' };
const outage = new ModelError('fatal', 'The server is gone.');

async function finish(turns, { reply = { answer: 'Written <b>.' }, changes = {} } = {}) {
  const quality = scriptedModel([], { forge: { write_count: reply } });
  const model = scriptedModel(turns.map((turn) => (turn === 'cancel' ? () => run.cancel() ?? add : turn)));
  const run = createRuntime({ model, models: { quality } }).run(loop.with(changes), 'Go.');
  const artifacts = [];
  run.events$.subscribe((event) => event.type === 'artifact' && artifacts.push(event.content));
  const result = await run.result;
  return { ...result, artifacts, calls: quality.requests.length };
}

describe('conclude', () => {
  it.each([
    ['its own answer', [{ answer: 'Mine.' }], {}, 'completed', 0, /^Mine\.$/],
    ['no answer', [{ action: 'finish' }], {}, 'completed', 1, /^Written \\<b>\. The end\.$/],
    ['the limit', [add, add], {}, 'completed', 1, /incomplete.*limit of 2 turns.*Written/s],
    ['the limit, then an outage', [add, add], { reply: outage }, 'completed', 1, /incomplete.*Counted 2\. The end/s],
    ['an outage', [add, outage], {}, 'failed', 0, /incomplete.*server is gone.*Counted 1/s],
    ['a cancel', [add, 'cancel'], {}, 'cancelled', 0, /incomplete.*cancelled.*Counted 1/s],
    ['a spent budget', [add], { changes: { budget: { tokens: 1 } } }, 'completed', 0, /incomplete.*budget.*Counted/s],
  ])('answers and saves once after %s', async (_, turns, options, status, calls, answer) => {
    const result = await finish(turns, options);
    expect(result).toMatchObject({ status, calls, answer: expect.stringMatching(answer), artifacts: [result.answer] });
  });

  it("doesn't blame a model that was never set", async () => {
    const { answer } = await createRuntime({}).run(loop, 'Go.').result;
    expect(answer).toContain('the run failed (No model is set');
  });

  it('leaves an early exit alone', async () => {
    const result = await finish([], { changes: { init: () => op.Exit({ answer: 'No input.' }) } });
    expect(result).toMatchObject({ answer: 'No input.', calls: 0, artifacts: [] });
  });
});
