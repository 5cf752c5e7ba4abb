import { createRuntime, defineAction, defineLoop, memoryStore, op, replay } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import * as v from 'valibot';
import { expect, test } from 'vitest';
import { loopWith, noting, play } from './harness.js';

const price = { input: 3, output: 15, cached: 0.3, cacheWrite: 3.75 };
const usage = { input: 10_000, cached: 6_000, cacheWrite: 3_000, output: 1_000 };
// 1,000 × 3 + 6,000 × 0.3 + 3,000 × 3.75 + 1,000 × 15 millionths
const USD_A_CALL = 0.03105;

function billed(turns, options) {
  const model = scriptedModel(turns, { forge: { judge: () => ({ ok: true }) }, ...options });
  return { ...model, generate: async (...args) => ({ ...(await model.generate(...args)), usage }) };
}

const child = defineLoop({ name: 'child', instruction: 'Help.' });
const delegate = defineAction({
  name: 'delegate',
  description: 'Asks a judge, then a child.',
  async handle({ forge }) {
    await forge({ name: 'judge', prompt: 'Well?', tier: 'speed', output: v.object({ ok: v.boolean() }) });
    return op.Spawn({ loop: child, input: 'Go.' });
  },
});
const parent = defineLoop({ name: 'parent', instruction: 'Lead.', actions: [delegate], children: [child] });
const script = () => [{ action: 'delegate' }, { answer: 'helped' }, { answer: 'led' }];

test('turns, forge calls and children add up, and each request says whose it is', async () => {
  const model = billed(script(), { price });
  const result = await createRuntime({ model }).run(parent, 'x', { id: 'r', meta: { tenant: 'a' } }).result;
  expect(result.usage).toEqual({ input: 40_000, cached: 24_000, cacheWrite: 12_000, output: 4_000, usd: 0.1242 });
  expect(model.requests.map(({ runId, meta }) => `${runId} ${meta.tenant}`)).toEqual(['r a', 'r a', 'r.1 a', 'r a']);
});

test('the cache costs as much as input unless it has a price', async () => {
  const model = billed([{ answer: 'ok' }], { price: { input: 2, output: 10 } });
  expect((await createRuntime({ model }).run(child, 'x').result).usage.usd).toBe(0.03);
});

test('a sum that lacks a price says so, and none is made up', async () => {
  const runtime = createRuntime({ model: billed(script(), { price }), models: { speed: billed([]) } });
  expect((await runtime.run(parent, 'x').result).usage).toMatchObject({ usd: 0.09315, unpriced: true });
  expect((await createRuntime({ model: billed(script()) }).run(parent, 'x').result).usage).not.toHaveProperty('usd');
});

test("a budget in dollars stops a child at its parent's limit, and the run replays", async () => {
  const model = billed(({ purpose }) => (purpose.loop === 'parent' ? { action: 'delegate' } : 'prose'), { price });
  const store = memoryStore();
  const runtime = createRuntime({ model, store });
  const loop = parent.with({ budget: { usd: 3.5 * USD_A_CALL } });
  const result = await runtime.run(loop, 'x').result;
  expect(result).toMatchObject({
    reason: 'budget',
    usage: { usd: 0.1242 },
    error: { message: 'The cost budget is spent.' },
  });
  expect(await replay(loop, store.read(result.runId))).toMatchObject({ ok: true });
});

test('a budget in dollars is refused before any request if a model has no price', async () => {
  const model = billed([noting('a')], { price });
  const runtime = { model, models: { speed: billed([], { name: 'free' }) } };
  const { result } = await play(loopWith({ budget: { usd: 1 } }), [], { runtime });
  expect(result).toMatchObject({
    status: 'failed',
    error: { message: expect.stringContaining('"free" has no "price"') },
  });
  expect(model.requests).toEqual([]);
});

test.each([{ input: 1 }, { input: 1, output: -1 }, { input: 1, output: 1, cache: 1 }, 3])(
  'refuses the price %j',
  (wrong) => {
    expect(() => createRuntime({ model: scriptedModel([], { price: wrong }) })).toThrow('"price" must be');
  },
);
