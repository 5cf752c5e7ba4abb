import { inspect } from 'node:util';
import { createRuntime, defineLoop } from 'loopchart';
import { openaiModel } from 'loopchart/openai';
import { AzureOpenAI } from 'openai';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { ask, turn } from '../testing/ask.js';
import { done, say, serve, stop } from './serve.js';

afterEach(() => vi.unstubAllEnvs());

it('sends the messages and params, and no vars', async () => {
  const { model, server } = await serve(['ok'], { params: { temperature: 0 } });
  await ask(model, {
    messages: [{ role: 'user', content: 'cut \ud83d' }],
    purpose: { ...turn(), vars: { pin: 1234 } },
  });
  expect(server.requests[0].body).toEqual({
    model: 'm',
    stream: true,
    stream_options: { include_usage: true },
    temperature: 0,
    messages: [{ role: 'user', content: 'cut \ufffd' }],
  });
});

it.each([
  [{ model: '' }, '"model" must be'],
  [{ baseUrl: 'http://127.0.0.1' }, 'unknown option "baseUrl"'],
  [{ baseURL: 'localhost:8080' }, 'must start with http://'],
  [{ baseURL: 'http://me:secret@127.0.0.1' }, "can't hold a password"],
  [{ apiKey: 'two\nlines' }, "a header can't hold"],
  [{ protocol: 'json' }, 'text, tools or schema'],
  [{ idleTimeoutMs: 0 }, 'above 0'],
  [{ params: { stream: false } }, 'can\'t set "stream"'],
])('refuses %j', (options, message) => {
  expect(() => openaiModel({ model: 'm', ...options })).toThrow(message);
});

describe('a key', () => {
  const key = 'k3y+of.a/test=0123456789';

  function stubEnvironment(baseURL) {
    vi.stubEnv('OPENAI_BASE_URL', baseURL);
    vi.stubEnv('OPENAI_API_KEY', `${key}\n`);
    for (const name of ['OPENAI_ADMIN_KEY', 'OPENAI_ORG_ID', 'OPENAI_PROJECT_ID']) vi.stubEnv(name, key);
    vi.stubEnv('OPENAI_CUSTOM_HEADERS', `X-Gateway-Key: ${key}`);
  }

  it("from the environment goes to the environment's server alone", async () => {
    const [own, other] = [await serve(() => 'ok'), await serve(() => 'ok')];
    stubEnvironment(own.server.baseURL);
    await ask(openaiModel({ model: 'm' }));
    await ask(openaiModel({ model: 'm', baseURL: `${own.server.baseURL}/` }));
    await ask(openaiModel({ model: 'm', baseURL: other.server.baseURL }));
    await ask(openaiModel({ model: 'm', baseURL: other.server.baseURL, apiKey: 'its own' }));
    const sent = ({ server }) => server.requests.map(({ headers }) => headers.authorization);
    expect(sent(own)).toEqual([`Bearer ${key}`, `Bearer ${key}`]);
    expect(sent(other)).toEqual([undefined, 'Bearer its own']);
    expect(JSON.stringify(other.server.requests)).not.toContain(key);
  });

  it.each([
    { status: 401, body: { error: { message: `Incorrect key: ${key}` } } },
    { status: 500, body: `${'x'.repeat(580)}${key}` },
    { events: [{ error: `Bearer ${key}` }] },
    { body: { headers: { authorization: key } } },
  ])('is in no error: %#', async (wire) => {
    const { model } = await serve([wire], { apiKey: key });
    const shown = inspect([await ask(model).catch((error) => error), model], { depth: null, showHidden: true });
    expect(shown).toContain('[key]');
    expect(shown).not.toContain(key.slice(0, 8));
  });

  it("of a user's own client follows no redirect, and the client doesn't retry", async () => {
    const other = await serve([]);
    const redirect = { status: 307, headers: { location: `${other.server.baseURL}/chat/completions` } };
    const { server } = await serve(['ok', { status: 503 }, redirect]);
    const client = new AzureOpenAI({ baseURL: server.baseURL, apiKey: key, apiVersion: '2024-10-21' });
    const model = openaiModel({ model: 'deployed', client });
    expect((await ask(model)).text).toBe('ok');
    expect(server.requests[0]).toMatchObject({
      url: '/v1/deployments/deployed/chat/completions?api-version=2024-10-21',
      headers: { 'api-key': key },
    });
    await expect(ask(model)).rejects.toMatchObject({ kind: 'transient' });
    await expect(ask(model)).rejects.toMatchObject({ kind: 'fatal', message: expect.stringContaining('redirect') });
    expect(other.server.requests).toEqual([]);
  });
});

it('reports who answered, and where a failed request went', async () => {
  const named = { id: 'chatcmpl-7', model: 'm-2026-01-01', ...say('{"@action":"finish"}') };
  const { model, server } = await serve([
    { status: 503, headers: { 'retry-after-ms': '1' } },
    { events: [{ id: '', model: '', choices: [] }, named, stop, done] },
  ]);
  const run = createRuntime({ model }).run(defineLoop({ name: 'plain', instruction: 'Go.' }), 'hi');
  const calls = [];
  run.events$.subscribe((event) => event.type === 'model.call' && calls.push(event));
  await run.result;
  const asked = { address: '127.0.0.1', port: Number(new URL(server.baseURL).port) };
  expect(calls).toMatchObject([
    { server: asked, error: { name: 'ModelError' } },
    { server: asked, response: { id: 'chatcmpl-7', model: 'm-2026-01-01' } },
  ]);
});
