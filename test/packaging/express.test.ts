import { once } from 'node:events';
import { gzipSync } from 'node:zlib';
import express from 'express';
import { nodeListener } from 'loopchart/node';
import { expect, onTestFinished, test } from 'vitest';
import { instances } from '../serve/instances.js';

const MESSAGE = '{"text":"Grüße."}';

async function serve(middleware, options = {}) {
  const { a } = instances(() => ({ answer: 'Done.' }), { handler: options });
  const server = express().use(middleware).all('/api/*path', nodeListener(a.handle)).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}/api/threads/t`;
  const user = { 'x-user': 'ann' };
  return {
    post: (body, headers = {}) =>
      fetch(`${url}/messages`, {
        method: 'POST',
        headers: { ...user, 'content-type': 'application/json', ...headers },
        body,
      }),
    thread: async () => (await fetch(url, { headers: user })).json(),
  };
}

test.each([
  ['json', express.json(), MESSAGE, {}],
  ['json, compressed', express.json(), gzipSync(MESSAGE), { 'content-encoding': 'gzip' }],
  ['raw', express.raw({ type: '*/*' }), MESSAGE, {}],
  ['text', express.text({ type: '*/*' }), MESSAGE, {}],
  ['urlencoded, which leaves it unread', express.urlencoded(), MESSAGE, {}],
])('a message arrives behind the body parser %s', async (_, middleware, body, headers) => {
  const { post, thread } = await serve(middleware);
  expect((await post(body, headers)).status).toBe(202);
  expect((await thread()).messages[0].text).toBe('Grüße.');
});

test('the limit on uploads holds for a body that was already read', async () => {
  const { post } = await serve(express.json({ limit: '9mb' }), { maxUploadBytes: 2 ** 20 });
  expect((await post(JSON.stringify({ text: 'a'.repeat(2 ** 21) }))).status).toBe(413);
});

test('a body that middleware has used up gets an error that says so', async () => {
  const { post } = await serve((request, _, next) => request.resume().on('end', next));
  const response = await post(MESSAGE);
  expect([response.status, (await response.json()).message]).toEqual([500, expect.stringContaining('before it')]);
});
