import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { brotliCompressSync, gzipSync } from 'node:zlib';
import { openaiModel } from 'loopchart/openai';
import { type Dispatcher, getGlobalDispatcher, MockAgent, ProxyAgent, setGlobalDispatcher } from 'undici';
import { expect, onTestFinished, test, vi } from 'vitest';
import { done, say, stop } from './serve.js';

const stream = `${[say('café'), stop].map((event) => `data: ${JSON.stringify(event)}\n\n`).join('')}${done}`;

async function listen(listener: RequestListener) {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

async function textOf(model: ReturnType<typeof openaiModel>) {
  let text = '';
  const messages = [{ role: 'user', content: 'hi' }];
  const request = { messages, purpose: { kind: 'turn' }, signal: new AbortController().signal };
  await model.generate(request as never, (delta) => {
    if (delta.type === 'text') text += delta.text;
  });
  return text;
}

const modelAt = (origin: string) => openaiModel({ model: 'm', baseURL: `${origin}/v1`, apiKey: 'key' });

function dispatchWith(dispatcher: Dispatcher) {
  const before = getGlobalDispatcher();
  setGlobalDispatcher(dispatcher);
  onTestFinished(() => setGlobalDispatcher(before));
}

test("goes through a proxy that is set as undici's global dispatcher", async () => {
  const origin = await listen((_, response) => response.writeHead(500).end());
  const asked: unknown[] = [];
  const uri = await listen((request, response) => {
    asked.push(request.url);
    response.end(stream);
  });
  const model = modelAt(origin);
  dispatchWith(new ProxyAgent({ uri, proxyTunnel: false }));
  expect(await textOf(model)).toBe('café');
  expect(asked).toEqual([`${origin}/v1/chat/completions`]);
});

test("is answered by undici's MockAgent", async () => {
  const origin = await listen((_, response) => response.writeHead(500).end());
  const agent = new MockAgent();
  agent.disableNetConnect();
  agent
    .get(origin)
    .intercept({ path: '/v1/chat/completions', method: 'POST', headers: { authorization: 'Bearer key' } })
    .reply(200, stream);
  dispatchWith(agent);
  expect(await textOf(modelAt(origin))).toBe('café');
});

test('uses a replaced fetch for as long as it is in place', async () => {
  const model = modelAt(await listen((_, response) => response.end(stream)));
  expect(await textOf(model)).toBe('café');
  vi.stubGlobal('fetch', async () => new Response(stream.replace('café', 'tea')));
  try {
    expect(await textOf(model)).toBe('tea');
  } finally {
    vi.unstubAllGlobals();
  }
  expect(await textOf(model)).toBe('café');
});

test("leaves the SDK out exactly when fetch is Node's own", async ({ task }) => {
  let agent: string | undefined;
  const origin = await listen((request, response) => {
    agent = request.headers['user-agent'];
    response.end(stream);
  });
  await textOf(modelAt(origin));
  expect(agent).toMatch(task.file.projectName === 'fetch' ? /\/JS \d/ : /^loopchart$/);
});

test.for([
  ['gzip', gzipSync(stream)],
  ['br', brotliCompressSync(stream)],
  ['identity', Buffer.from(`\uFEFF${stream}`)],
] as const)('reads a body in %s, a byte at a time', async ([encoding, bytes]) => {
  const origin = await listen(async (_, response) => {
    response.writeHead(200, { 'Content-Encoding': encoding });
    for (const byte of bytes)
      await new Promise((resolve) => response.write(Buffer.of(byte), () => setImmediate(resolve)));
    response.end();
  });
  expect(await textOf(modelAt(origin))).toBe('café');
});
