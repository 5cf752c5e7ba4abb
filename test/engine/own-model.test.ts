import { createRuntime, memoryStore, op, replay } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import { expect, test } from 'vitest';
import { action, loopWith } from './harness.js';

const priced = (name, input, turns = () => ({ answer: name })) =>
  scriptedModel(turns, { name, price: { input, output: input }, forge: { rate: () => ({}) } });

test.each(['big', 'big-2'])(
  'a run that chooses %s asks that model alone, at its price, in children and forge calls too',
  async (model) => {
    const [small, big] = [priced('small-1', 1), priced('big-2', 1_000_000)];
    const child = loopWith({ name: 'child' });
    const init = async ({ forge }) => {
      await forge({ name: 'rate', prompt: 'Rate it.', output: { type: 'object' } });
      return op.Spawn({ loop: child, input: 'Go.' });
    };
    const runtime = createRuntime({ model: small, models: { big } });
    const { usage } = await runtime.run(loopWith({ children: [child], init }), 'Go.', { model }).result;
    expect([small.requests.length, big.requests.length, usage.usd]).toEqual([0, 3, usage.input + usage.output]);
    expect((await runtime.run(child, 'Go.').result).answer).toBe('small-1');
  },
);

test('a model that the runtime lacks is refused, and a budget that is none', () => {
  const runtime = createRuntime({ model: priced('small', 1) });
  expect(() => runtime.run(loopWith(), '', { model: 'constructor' })).toThrow('has no model "constructor"');
  expect(() => runtime.run(loopWith(), '', { budget: { usd: -1 } })).toThrow('dollars, above 0');
});

test('the model and the budget are stored with the run', async () => {
  const store = memoryStore();
  const loop = loopWith({
    budget: { tokens: 1, ms: 60_000 },
    actions: [action('pay', () => op.Continue(), { approval: true })],
  });
  const [small, big] = [priced('small', 1), priced('big', 1, () => ({ action: 'pay' }))];
  const budget = { tokens: 10 ** 6, usd: 0.0005 };
  const run = createRuntime({ store, model: small, models: { big } }).run(loop, 'Pay.', { model: 'big', budget });
  let outcome = await run.settled;
  run.detach();
  const approve = (models) =>
    createRuntime({ store, model: small, models }).respond(loop, run.id, outcome.waits[0].waitId, { approved: true });
  await expect(approve({})).rejects.toThrow('has no model "big"');
  while (outcome.status === 'waiting') outcome = await (await approve({ big })).settled;
  expect([outcome.reason, outcome.error.message, outcome.iterations > 1]).toEqual([
    'budget',
    'The cost budget is spent.',
    true,
  ]);
  expect(small.requests).toEqual([]);
  expect((await replay(loop, store.read(run.id))).difference).toBeUndefined();
});
