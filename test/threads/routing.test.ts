import { createRuntime, defineLoop, ModelError, op } from 'loopchart';
import { defaultLoop } from 'loopchart/loops';
import { scriptedModel } from 'loopchart/testing';
import { expect, test } from 'vitest';

const domain = (name, usage) => defineLoop({ name, usage, instruction: '', init: () => op.Exit({ answer: name }) });
const loop = defaultLoop({
  loops: [domain('billing', 'Invoices, payments and refunds.'), domain('travel', 'Flights, hotels and trains.')],
});

async function answers(runtime, texts) {
  const given = [];
  for (const text of texts) given.push((await runtime.run(loop, text, { thread: 't' }).result).answer);
  return given;
}

test('with no model, a follow-up stays with its loop, and a new subject leaves it', async () => {
  const texts = ['My invoices and payments', 'The second one?', 'The third?', 'Book flights, hotels', 'Cheaper?'];
  expect(await answers(createRuntime(), texts)).toEqual(['billing', 'billing', 'billing', 'travel', 'travel']);
});

test('the router is told to keep a follow-up, which also stays when the router is down', async () => {
  const verdicts = ['billing', undefined, 'travel'];
  let message = 0;
  const route_request = () =>
    verdicts[message] ? { analysis: '', loop: verdicts[message] } : new ModelError('fatal', 'Down.');
  const model = scriptedModel([], { forge: { route_request } });
  const runtime = createRuntime({ model });
  const given = [];
  for (; message < 3; message++) given.push(...(await answers(runtime, ['Hm?'])));
  expect(given).toEqual(['billing', 'billing', 'travel']);
  expect(model.forgePrompts('route_request')[0]).not.toContain('The last message went');
  expect(model.forgePrompts('route_request').at(-1)).toContain('The last message went to billing');
});
