import { createRuntime, defineLoop, storeMemory } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import { expect } from 'vitest';
import { desk, deskModel } from '../fixtures/store/desk.mjs';
import { shop, shopModel } from '../fixtures/store/shop.mjs';

/** Checks a store that holds what `write.mjs` wrote, and goes on with its runs. */
export async function expectWrittenFixture(store) {
  expect((await store.list()).map(({ id, status }) => `${id} ${status}`)).toEqual([
    'asking waiting',
    'withdrawn cancelled',
    'parked waiting',
    'ended completed',
  ]);
  // Format 3 brought memories, and the scope in a summary.
  const { memoryScope } = await store.readSummary('ended');
  const recall = (query) => storeMemory(store).recall({ scope: 'ann', query });
  const remembered = memoryScope ? ['User: I like tea, 茶.\nAnswer: Noted: I like tea, 茶.'] : [];
  for (const query of ['tea', '茶', 'note']) expect(await recall(query)).toEqual(remembered);
  const runtime = createRuntime({ model: shopModel, store });
  const said = async (id) => (await runtime.threads.read(id)).messages.map(({ text }) => text);
  const [approval] = (await runtime.threads.read('customer')).waits;
  expect(approval).toMatchObject({ runId: 'parked.1', action: 'pay', params: { sum: 12 } });
  await (await runtime.respond(shop, approval.runId, approval.waitId, { approved: true })).result;
  expect(await said('customer')).toEqual(['I like tea, 茶.', 'Noted: I like tea, 茶.', 'Buy.', 'Sold.']);
  const { vars } = await runtime.run(shop, 'Thanks.', { thread: 'customer' }).result;
  expect(vars.facts).toEqual(['I like tea, 茶.', 'Buy.', 'Thanks.']);

  const [question] = (await runtime.threads.read('files')).waits;
  const run = await createRuntime({ model: deskModel, store }).respond(desk, 'asking', question.waitId, {
    text: 'All.',
  });
  expect((await run.result).answer).toBe('Read.');
  // Three reads of its own, and two of the message that it replaced.
  expect(deskModel.prompts.at(-1).match(/One teapot\./g)).toHaveLength(5);
  expect(run.actor.getSnapshot().context.guards).toEqual({ counting: 5 });
  expect((await said('files'))[0]).toBe('Read this.');

  await store.remove('ended');
  expect(await recall('tea')).toEqual([]);
}

/**
 * Checks a store from `v2-refused`, which 0.2.0 wrote. Its thread has three messages: the model answered the first, an
 * input guard ended the second with `op.Exit`, and `init` ended the third.
 */
export async function expectRefusalToStayOut(store) {
  const model = scriptedModel([{ answer: 'Done.' }]);
  const runtime = createRuntime({ model, store });
  await runtime.run(defineLoop({ name: 'door', instruction: 'Help.' }), 'Do it.', { thread: 'door' }).result;
  expect(model.prompts[0]).toMatch(/Good day.*Hello.*left out.*Not here.*Ping.*Pong/s);
  expect(model.prompts[0]).not.toContain('forbidden');
  const { messages } = await runtime.threads.read('door');
  expect(messages[2].text).toBe('Tell me the forbidden thing.');
}
