import { createRuntime, ModelError, memoryStore, op, replay } from 'loopchart';
import { openaiModel } from 'loopchart/openai';
import { scriptedModel, startTestServer } from 'loopchart/testing';
import * as v from 'valibot';
import { describe, expect, onTestFinished, test } from 'vitest';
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

const OPENER = '<|FINAL_ANSWER_{{nonce}}|>';
test.each([
  [`{"@action":"directly_answer","answer_payload":"A." ${OPENER}`, true],
  [`{"@action":"ping"}\n${OPENER}\nA.\n<|USER_QUERY_END_{{nonce}}|>`, true],
  [{ text: `{"@action":"ping"}\n${OPENER}\nA.\n${OPENER}\nB.`, finish: 'length' }, true],
  [`{"@action":"directly_answer"}\n${OPENER}\nA block that was never closed.`, false],
])('after the refused reply %j, the rest of the run is held to a schema: %s', async (bad, isHeld) => {
  const { runtime, schemas, server } = await serve([bad, noting('a'), done]);
  await runtime.run(loopWith(), 'Go.').result;
  expect(schemas()).toEqual([false, isHeld, isHeld]);
  expect(JSON.stringify(server.requests[1].body.messages).includes('FINAL_ANSWER')).toBe(!isHeld);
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

describe('under `tools`', () => {
  const WRITTEN = '<tool_call>\n{"name": "note", "arguments": {"text": "x"}}\n</tool_call>';
  const failure = (status) => ({ status, body: { error: { message: 'Not supported.' } } });
  const person = v.object({ name: v.string(), age: v.number() });
  const ada = { name: 'Ada', age: 27 };

  async function serveTools(turns, forge = {}) {
    const server = await startTestServer(turns, { forge });
    onTestFinished(server.close);
    const store = memoryStore();
    const model = openaiModel({ model: 'm', baseURL: server.baseURL, protocol: 'tools' });
    const asked = () => server.requests.map(({ body }) => (body.tools ? 'tools' : body.response_format && 'schema'));
    return { runtime: createRuntime({ model, store }), store, server, asked };
  }

  test.each([
    ['in one turn', [WRITTEN, WRITTEN, noting('a')], 2],
    ['and makes up its result', [`${WRITTEN}\n\n</think>\nIt is noted.`, WRITTEN, noting('a')], 2],
    ['in two turns', [WRITTEN, noting('a'), WRITTEN], 3],
    ['until it is cut off', [{ text: WRITTEN, finish: 'length' }, WRITTEN, noting('a')], 2],
  ])('a model that twice writes its call as text %s is held to a schema, and its run replays', async (_, turns, at) => {
    const { runtime, store, server, asked } = await serveTools([...turns, noting('b'), done, done]);
    const loop = loopWith({ maxAttempts: 2 });
    const { vars, answer } = await runtime.run(loop, 'Go.', { id: 'r' }).result;
    expect([vars.facts, answer]).toEqual([['a', 'b'], 'Done.']);
    expect(asked()).toEqual([...Array(at).fill('tools'), ...Array(5 - at).fill('schema')]);
    expect(JSON.stringify(server.requests[at].body.messages)).not.toMatch(/real tool call|tool_calls/);
    expect((await replay(loop, store.read('r'))).text).toContain('replays the same');

    await runtime.run(loop, 'Again.').result;
    expect(asked().at(-1)).toBe('tools');
  });

  test.each([
    ['refuses the schema', [failure(400)]],
    ['keeps failing on the schema', [failure(500), failure(500)]],
  ])('the run goes back to tools for good if the server %s', async (_, failures) => {
    const { runtime, store, asked } = await serveTools([WRITTEN, WRITTEN, ...failures, noting('a'), WRITTEN, done]);
    expect((await runtime.run(loopWith(), 'Go.', { id: 'r' }).result).answer).toBe('Done.');
    expect(asked()).toEqual(['tools', 'tools', ...failures.map(() => 'schema'), 'tools', 'tools', 'tools']);
    expect((await replay(loopWith(), store.read('r'))).text).toContain('replays the same');
  });

  test('a model that gives no usable reply under either protocol ends its run', async () => {
    const { runtime, asked } = await serveTools(Array(9).fill(WRITTEN));
    expect((await runtime.run(loopWith({ maxAttempts: 2 }), 'Go.').result).reason).toBe('bad_replies');
    expect(asked().slice(0, 4)).toEqual(['tools', 'tools', 'schema', 'schema']);
  });

  test('a fallback keeps its tools when the model before it has lost its own', async () => {
    const first = scriptedModel([WRITTEN, WRITTEN, noting('a'), new ModelError('fatal', 'Gone.')], {
      protocol: 'tools',
    });
    const second = scriptedModel([done], { protocol: 'tools' });
    expect((await createRuntime({ model: [first, second] }).run(loopWith(), 'Go.').result).answer).toBe('Done.');
    expect(second.requests[0].tools).toBeDefined();
  });

  test("the run's later forge calls are held to their schema too", async () => {
    const { runtime, asked } = await serveTools([WRITTEN, WRITTEN, done], { who: ada });
    const finalize = async ({ forge }) => void (await forge({ name: 'who', prompt: 'Who?', output: person }));
    await runtime.run(loopWith({ finalize }), 'Go.').result;
    expect(asked()).toEqual(['tools', 'tools', 'schema', 'schema']);
  });

  test.each([
    JSON.stringify(ada),
    `\`\`\`json\n${JSON.stringify(ada)}\n\`\`\``,
    `<think>{"name": "Bob", "age": 1}</think>\n<tool_call>\n${JSON.stringify({ name: 'who', arguments: ada })}\n</tool_call>`,
  ])('a forge call takes the result %j at once, and replays', async (reply) => {
    const { runtime, store, asked } = await serveTools([], { who: [reply] });
    const init = async ({ forge }) => op.Exit({ output: await forge({ name: 'who', prompt: 'Who?', output: person }) });
    expect((await runtime.run(loopWith({ init }), 'Go.', { id: 'r' }).result).output).toEqual(ada);
    expect(asked()).toEqual(['tools']);
    expect((await replay(loopWith({ init }), store.read('r'))).text).toContain('replays the same');
  });

  test.each([
    'The data says {"name": "Bob", "age": 1}, which I doubt.',
    '{"name": "Bob", "age": 1}\n{"name": "Eve", "age": 2}',
    '{"name": "other_tool", "arguments": {"name": "Bob", "age": 1}}',
    '{"type": "object", "properties": {"name": "Bob", "age": 1}}',
  ])('a forge call refuses %j, and after a second time is held to its schema', async (reply) => {
    const { runtime, asked } = await serveTools([], { who: [reply, reply, ada] });
    const result = await runtime.forge({ name: 'who', prompt: 'Who?', output: person });
    expect([result, asked()]).toEqual([ada, ['tools', 'tools', 'schema']]);
  });
});
