import { createRuntime } from 'loopchart';
import { openaiModel } from 'loopchart/openai';
import { startTestServer } from 'loopchart/testing';
import * as v from 'valibot';
import { expect, onTestFinished, test } from 'vitest';
import { loopWith, noting, play } from '../engine/harness.js';

const COPIED = '<|RESULT_{{nonce}}|>\nRecorded.\n<|RESULT_END_{{nonce}}|>';
const done = { answer: 'Done.' };

async function serve(turns, options = {}) {
  const server = await startTestServer(turns, options);
  onTestFinished(server.close);
  const runtime = createRuntime({ model: openaiModel({ model: 'm', baseURL: server.baseURL }) });
  return { runtime, schemas: () => server.requests.map(({ body }) => 'response_format' in body) };
}

test.each([COPIED, { text: COPIED, finish: 'length' }])('after %j, only the retry is held to a schema', async (bad) => {
  const { runtime, schemas } = await serve([bad, noting('a'), '{"@action":"note",}', done]);
  const { vars, answer } = await runtime.run(loopWith(), 'Go.').result;
  expect([vars.facts, answer, schemas()]).toEqual([['a'], 'Done.', [false, true, false, false]]);
});

test('so is the retry of a forge call', async () => {
  const { runtime, schemas } = await serve([], { forge: { age: [COPIED, { years: 3 }] } });
  const output = v.object({ years: v.number() });
  expect(await runtime.forge({ name: 'age', prompt: 'How old?', output })).toEqual({ years: 3 });
  expect(schemas()).toEqual([false, true]);
});

test.each([400, 500])('a server that answers the schema with %i is not sent one again', async (status) => {
  const refusal = { status, headers: { 'retry-after-ms': '1' }, body: { error: { message: 'Not supported.' } } };
  const { runtime, schemas } = await serve([COPIED, refusal, COPIED, done]);
  expect((await runtime.run(loopWith(), 'Go.').result).answer).toBe('Done.');
  expect(schemas()).toEqual([false, true, false, false]);
});

test("the first message ends with the reply's first characters, and keeps them in later requests", async () => {
  const { model } = await play(loopWith(), [noting('a'), done]);
  const [first, second] = model.requests.map(({ messages }) => messages[1].content);
  expect(first).toMatch(/starting with: \{"@action":$/);
  expect(second).toBe(first);
});
