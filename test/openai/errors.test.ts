import { once } from 'node:events';
import { createServer } from 'node:http';
import { openaiModel } from 'loopchart/openai';
import { describe, expect, it, onTestFinished } from 'vitest';
import { ask, forge } from '../testing/ask.js';
import { chunk, done, say, serve, tools } from './serve.js';

const failure = async (wire) => ask((await serve([wire])).model).catch((error) => error);
const http = (status, message, more = {}) => ({ status, body: { error: { message, ...more } } });

it.each([
  ['transient', http(408, 'too slow')],
  ['transient', http(529, 'overloaded')],
  ['transient', { status: 502, body: '<html>Bad gateway</html>' }],
  ['transient', http(429, 'Too many tokens: the input tokens exceed your limit per minute')],
  [
    'transient',
    { status: 429, body: [{ error: { message: 'You exceeded your current quota', status: 'RESOURCE_EXHAUSTED' } }] },
  ],
  ['transient', http(400, 'Failed to call a function', { code: 'tool_use_failed' })],
  ['transient', { body: { error: { message: 'upstream failed', code: 502 } } }],
  ['fatal', http(402, 'Insufficient Balance')],
  ['fatal', http(403, 'not in your region')],
  ['fatal', http(400, 'temperature is out of range')],
  ['fatal', { events: [{ error: { message: 'no credit', code: 'insufficient_quota' } }] }],
  ['fatal', { events: [{ error: { message: 'who are you', code: 401 } }] }],
  ['fatal', { body: '<!doctype html><p>Please try again with JavaScript.' }],
  ['refused', http(400, 'The prompt was filtered', { code: 'content_filter' })],
  ['refused', { events: [chunk({ refusal: 'I will not.' }), done] }],
  ['refused', { events: [say('a'), chunk({}, 'SAFETY'), done] }],
  ['overflow', { status: 413, body: '' }],
  ['overflow', http(400, 'no room', { code: 'context_length_exceeded' })],
  ['overflow', http(400, 'request (9000 tokens) exceeds the available context size (8192 tokens)')],
  ['overflow', http(500, 'Context size has been exceeded.')],
  ['overflow', http(400, 'prompt is too long: 213462 tokens > 200000 maximum')],
  ['overflow', http(400, 'Provider returned error', { metadata: { raw: 'Input is too long for requested model.' } })],
  [
    'overflow',
    { status: 400, body: { object: 'error', message: "This model's maximum context length is 4096 tokens." } },
  ],
  ['overflow', { status: 400, body: [{ error: { message: 'The input token count (1196265) exceeds the maximum' } }] }],
  ['overflow', { status: 400, body: { error: 'the input length exceeds the context length' } }],
  ['overflow', { events: [{ error: { message: 'Your input exceeds the context window of this model' } }] }],
])('is %s: %j', async (kind, wire) => {
  expect(await failure(wire)).toMatchObject({ name: 'ModelError', kind });
});

it.each([
  [http(404, 'no such model'), /^m at 127\.0\.0\.1:\d+: 404: no such model \(Check the model's name and the base URL/],
  [http(401, 'who?', { code: 'invalid_api_key' }), /401 invalid_api_key: who\? \(No key was sent\./],
  [{ status: 422, body: { detail: [{ msg: 'bad field' }] } }, /422: .*bad field/],
  [{ body: { error: 'no such endpoint' } }, /base URL.*no such endpoint/],
  [{ status: 500, body: `\u001b[2Ja\nb${'c'.repeat(5000)}` }, /500: \[2Ja bc{500,600}…$/],
  [{ events: [chunk({ refusal: 'I will ' }), chunk({ refusal: 'not.' }), done] }, /refused: I will not\.$/],
])('names the cause of %#', async (wire, message) => {
  expect((await failure(wire)).message).toMatch(message);
});

it('names a refused connection', async () => {
  const { model, server } = await serve([]);
  await server.close();
  await expect(ask(model)).rejects.toMatchObject({
    kind: 'transient',
    message: expect.stringContaining('ECONNREFUSED'),
  });
});

it('asks again at once when a kept connection has been dropped, but waits when that goes on', async () => {
  const answers = [true, false, false, true, false];
  const server = createServer((request, response) => (answers.shift() ? response.end(done) : request.socket.destroy()));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const model = openaiModel({ model: 'm', baseURL: `http://127.0.0.1:${server.address().port}` });
  const outcomes = [];
  while (answers.length > 0) outcomes.push(await ask(model).catch((error) => error));
  expect(outcomes.map(({ finish, retryAfterMs }) => finish ?? retryAfterMs)).toEqual(['stop', 0, undefined, 'stop', 0]);
});

it('reads Retry-After in all its forms', async () => {
  const wait = async (headers) => (await failure({ status: 429, headers })).retryAfterMs;
  expect(await wait({ 'retry-after': '1.5' })).toBe(1500);
  expect(await wait({ 'retry-after': '2', 'retry-after-ms': '1200' })).toBe(1200);
  expect(await wait({ 'retry-after': new Date(Date.now() + 3_600_000).toUTCString() })).toBeCloseTo(3_600_000, -5);
  expect(await wait({ 'retry-after': 'soon' })).toBeUndefined();
  expect(await wait({})).toBeUndefined();
});

describe('a rejected optional field', () => {
  const schema = { type: 'object', properties: { text: { type: 'string' } } };

  it.each([
    [
      'stream_options',
      { status: 422, body: { detail: [{ loc: ['body', 'stream_options'], msg: 'Extra inputs' }] } },
      {},
    ],
    ['tool_choice', http(400, 'This model does not support this tool_choice'), { ...forge('note'), tools }],
    ['strict', http(400, "Invalid schema for response_format 'reply'"), { schema }],
  ])('is dropped for good: %s', async (field, rejection, request) => {
    const { model, server } = await serve(
      () => rejection,
      {},
      { forge: { note: new Error(rejection.body.error?.message) } },
    );
    await expect(ask(model, request)).rejects.toMatchObject({ kind: 'transient', retryAfterMs: 0 });
    await expect(ask(model, request)).rejects.toMatchObject({ kind: 'fatal' });
    expect(server.requests.map(({ body }) => JSON.stringify(body).includes(`"${field}"`))).toEqual([true, false]);
  });

  it('lets every request that was in flight try again', async () => {
    const { model } = await serve(() => http(400, 'Unrecognized field: stream_options'));
    const errors = await Promise.all([1, 2, 3].map(() => ask(model).catch((error) => error)));
    expect(errors.map(({ retryAfterMs }) => retryAfterMs)).toEqual([0, 0, 0]);
  });

  it("is never one of the user's params", async () => {
    const { model } = await serve([http(400, 'Unsupported parameter: max_tokens')], { params: { max_tokens: 5 } });
    await expect(ask(model)).rejects.toMatchObject({ kind: 'fatal', message: expect.stringContaining('max_tokens') });
  });
});
