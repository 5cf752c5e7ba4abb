import { createRuntime, memoryStore, replay } from 'loopchart';
import { openaiModel } from 'loopchart/openai';
import { startTestServer } from 'loopchart/testing';
import * as v from 'valibot';
import { expect, onTestFinished, test } from 'vitest';
import { loopWith, noting, play } from '../engine/harness.js';

const COPIED = '<|RESULT_{{nonce}}|>\nRecorded.\n<|RESULT_END_{{nonce}}|>';
const done = { answer: 'Done.' };

async function serve(turns, options = {}, store = undefined) {
  const server = await startTestServer(turns, options);
  onTestFinished(server.close);
  const runtime = createRuntime({ model: openaiModel({ model: 'm', baseURL: server.baseURL }), store });
  return { runtime, server, schemas: () => server.requests.map(({ body }) => 'response_format' in body) };
}

test.each(['No.', { text: 'Well, well', finish: 'length' }, '{"@action":"note"}', '{"@action":"sing"}'])(
  'after %j, only the retry is held to a schema',
  async (bad) => {
    const { runtime, schemas } = await serve([bad, noting('a'), '{"@action":"note","text":"b', done]);
    const { vars, answer } = await runtime.run(loopWith(), 'Go.').result;
    expect([vars.facts, answer, schemas()]).toEqual([['a'], 'Done.', [false, true, false, false]]);
  },
);

test('a model that copies the markers is asked as under `schema` from then on, and its run replays', async () => {
  const store = memoryStore();
  const { runtime, schemas, server } = await serve([noting('a'), COPIED, noting('b'), done], {}, store);
  const { vars, answer } = await runtime.run(loopWith(), 'Go.', { id: 'r' }).result;
  expect([vars.facts, answer, schemas()]).toEqual([['a', 'b'], 'Done.', [false, false, true, true]]);
  const told = server.requests.map(({ body }) => JSON.stringify(body.messages).includes('FINAL_ANSWER'));
  expect(told).toEqual([true, true, false, false]);
  expect((await replay(loopWith(), store.read('r'))).text).toContain('replays the same');
});

test('a reply with no JSON gets the cue again, and no word that could be taken for a rejection of the call before', async () => {
  const { model } = await play(loopWith(), [noting('a'), 'No.', done]);
  expect(model.prompts[2]).toMatch(/RESULT_END_\w+\|>\n\nRespond in JSON format, starting with: \{"@action":$/);
});

test("a reply that starts with one of the prompt's sections is cut off there", async () => {
  const events = [{ choices: [{ delta: { content: '<|RESULT_{{nonce}}|>\n' } }] }];
  const { runtime } = await serve([{ events, end: 'hang' }, done]);
  expect((await runtime.run(loopWith(), 'Go.').result).answer).toBe('Done.');
});

test('the retry of a forge call is held to its schema', async () => {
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
