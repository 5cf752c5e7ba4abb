import { startTestServer, type TestServer } from 'loopchart/testing';
import OpenAI from 'openai';
import { afterEach, expect, it } from 'vitest';
import { ModelError } from '../../src/model/model-error.js';
import { forge, requestWith } from './ask.js';

let server: TestServer;
afterEach(() => server.close());

// The SDK's own stream helper is strict about the wire format, so it checks the server independently.
const complete = (body = {}) =>
  new OpenAI({ baseURL: server.baseURL, apiKey: 'none', maxRetries: 0 }).chat.completions
    .stream({ model: 'm', messages: requestWith().messages, ...body })
    .finalChatCompletion();

it('answers in the protocol of each request', async () => {
  server = await startTestServer(() => ({ action: 'note', params: { text: 'é🙂' } }), { chunkSize: 3, packetBytes: 5 });
  const tools = [{ type: 'function', function: { name: 'note', parameters: { type: 'object' } } }];
  const response_format = { type: 'json_schema', json_schema: { name: 'reply', schema: { type: 'object' } } };
  expect((await complete()).choices[0].message.content).toBe('{"@action":"note","text":"é🙂"}');
  expect((await complete({ tools })).choices[0].message.tool_calls).toMatchObject([
    { function: { name: 'note', arguments: '{"text":"é🙂"}' } },
  ]);
  expect((await complete({ response_format })).choices[0].message.content).toBe(
    '{"call":{"@action":"note","text":"é🙂"}}',
  );
});

it('tells forge calls from turns, and records both', async () => {
  server = await startTestServer(['nonce {{nonce}}'], { forge: { judge: { ok: true } } });
  const judged = await complete({ messages: forge('judge').messages, stream_options: { include_usage: true } });
  expect(judged.choices[0].message.content).toBe('{"@action":"judge","ok":true}');
  expect(judged.usage.completion_tokens).toBe(8);
  expect((await complete()).choices[0].message.content).toBe('nonce n0nce');
  expect(server.requests.map(({ url, body }) => [url, body.model])).toEqual(
    Array(2).fill(['/v1/chat/completions', 'm']),
  );
  expect([server.prompts.length, server.forgePrompts('judge').length]).toEqual([1, 1]);
  server.assertDone();
});

it('sends raw responses and errors, and refuses an unexpected request', async () => {
  server = await startTestServer([{ status: 418, body: 'teapot' }, new ModelError('transient', 'busy')]);
  await expect(complete()).rejects.toThrow('418 teapot');
  await expect(complete()).rejects.toThrow('503 busy');
  await expect(complete()).rejects.toThrow('400 The script has no reply for turn 3.');
  expect(() => server.assertDone()).toThrow('turn 3');
  expect((await fetch(`${server.baseURL}/models`)).status).toBe(404);
  expect((await fetch(`${server.baseURL}/chat/completions`, { method: 'POST', body: '{' })).status).toBe(400);
});
