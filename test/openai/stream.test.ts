import { getEventListeners, once } from 'node:events';
import { createServer } from 'node:http';
import { openaiModel } from 'loopchart/openai';
import OpenAI from 'openai';
import { describe, expect, it, onTestFinished } from 'vitest';
import { ask, requestWith } from '../testing/ask.js';
import { chunk, done, say, serve, stop } from './serve.js';

const data = (event) => `data: ${JSON.stringify(event)}`;
const whole = { choices: [{ message: { content: 'hé🙂' }, finish_reason: 'stop' }] };

describe.each([undefined, 1, 7])('in packets of %s bytes', (packetBytes) => {
  const play = async (wire) => ask((await serve([wire], {}, { packetBytes })).model);

  it.each(
    Object.entries({
      'CRLF and a BOM': { events: [`\uFEFF${data(say('hé🙂'))}\r\n\r\n`, `${data(stop)}\r\n\r\n`] },
      'no [DONE]': { events: [say('hé🙂'), stop] },
      'no last blank line': { events: [say('hé🙂'), 'data:[DONE]'] },
      'a reset after the finish reason': { events: [say('hé🙂'), stop], end: 'reset' },
      'pings of every kind': {
        events: ['event: ping\ndata: {}\n\n', 'data: ping\n\n', say('hé🙂'), 'data: null\n\n', done],
      },
      'nulls everywhere': {
        events: [{ choices: null, usage: null, error: null }, chunk({ content: 'hé🙂', tool_calls: null }, ''), done],
      },
      'thinking parts': {
        events: [
          say([{ type: 'thinking', thinking: [{ type: 'text', text: 'hm' }] }]),
          say(['hé', { text: '🙂' }]),
          done,
        ],
      },
      'the message repeated at the end': { events: [say('hé🙂'), whole, done] },
      'noise after [DONE]': { events: [say('hé🙂'), done, say('more'), 'data: {\n\n'] },
      'a wrong content type': { headers: { 'content-type': 'application/json' }, events: [say('hé🙂'), done] },
      'no streaming at all': { body: whole },
    }),
  )('reads a reply with %s', async (_, wire) => {
    expect(await play(wire)).toMatchObject({ text: 'hé🙂', finish: 'stop' });
  });

  it.each(
    Object.entries({
      'an empty body': { events: [] },
      'comments alone': { events: [': working\n\n'] },
      'half of the first event': { events: ['data: {"choi'] },
      'half of the first field': { events: ['dat'] },
      'a broken event in the middle': { events: [say('a'), 'data: {"choices":[\n\n', say('c'), stop, done] },
      'text after the finish reason': { events: [say('a'), stop, say('b')] },
      'an error event': { events: [say('a'), 'event: error\ndata: boom\n\n', done] },
      'an error field': { events: [say('a'), 'error: {"message":"boom"}\n\n', done] },
      'an error in the choice': {
        events: [{ choices: [{ error: { message: 'boom' }, finish_reason: 'stop' }] }, done],
      },
      'an overloaded backend': { events: [say('a'), chunk({}, 'insufficient_system_resource'), done] },
    }),
  )('takes %s for a passing failure', async (_, wire) => {
    await expect(play(wire)).rejects.toMatchObject({ name: 'ModelError', kind: 'transient' });
  });
});

it.each(['length', 'model_length', 'MAX_TOKENS'])('reports %s as a cut-off', async (reason) => {
  const { model } = await serve([{ events: [chunk({ content: 'a' }, reason), stop, done] }]);
  expect((await ask(model)).finish).toBe('length');
});

it('gives reasoning once, apart from the text', async () => {
  const { model } = await serve([{ events: [chunk({ reasoning: 'hm', reasoning_content: 'hm' }), say('a'), done] }]);
  expect(await ask(model)).toMatchObject({ reasoning: 'hm', text: 'a', echo: undefined });
});

const counts = { prompt_tokens: 40, completion_tokens: 9 };
it.each([
  [{ usage: { ...counts, prompt_tokens_details: { cached_tokens: 32 } } }, { input: 40, output: 9, cached: 32 }],
  [{ usage: { ...counts, prompt_cache_hit_tokens: 32 } }, { input: 40, output: 9, cached: 32 }],
  [{ usage: { ...counts, total_tokens: 60 } }, { input: 40, output: 20, cached: 0 }],
  [{ x_groq: { usage: counts } }, { input: 40, output: 9, cached: 0 }],
  [{ choices: [{ usage: counts }] }, { input: 40, output: 9, cached: 0 }],
  [{ usage: { prompt_tokens: 0, completion_tokens: 0 } }, undefined],
])('reads the usage in %j', async (event, usage) => {
  const { model } = await serve([{ events: [say('a'), stop, event, done] }]);
  expect((await ask(model)).usage).toEqual(usage);
});

it('refuses an event of unbounded size', async () => {
  const { model } = await serve([{ events: [`data: ${'x'.repeat(17 * 2 ** 20)}`], end: 'hang' }]);
  await expect(ask(model)).rejects.toMatchObject({ kind: 'fatal', message: expect.stringContaining('is longer than') });
});

it('refuses a response without end, even one that yields no delta', async () => {
  const padding = new TextEncoder().encode(`data: ${'x'.repeat(2 ** 20)}\n\n`);
  const fetch = async () => new Response(new ReadableStream({ pull: (controller) => controller.enqueue(padding) }));
  const client = new OpenAI({ baseURL: 'http://127.0.0.1/v1', apiKey: 'none', fetch });
  await expect(ask(openaiModel({ model: 'm', client }))).rejects.toThrow('The response is longer than 268435456');
});

describe('deadlines', () => {
  /** Sends `first`, then `repeated` every 20 ms, `times` times, then ends. */
  async function trickle(first, repeated, times = Number.POSITIVE_INFINITY) {
    const server = createServer((_, response) => {
      let sent = 0;
      response.write(first);
      const timer = setInterval(() => (sent++ < times ? response.write(repeated) : response.end(done)), 20);
      response.on('close', () => clearInterval(timer));
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close().closeAllConnections());
    return `http://127.0.0.1:${server.address().port}`;
  }

  it('ends a wait for the headers', async () => {
    const { model, server } = await serve([() => new Promise<string>(() => {})], { idleTimeoutMs: 500 });
    await expect(ask(model)).rejects.toMatchObject({
      kind: 'transient',
      message: expect.stringContaining('firstToken'),
    });
    await server.requests[0]?.closed;
  });

  it.each([': alive\n\n', `${data(say(''))}\n\n`, `${data({ choices: [] })}\n\n`])(
    'are not put off by %j',
    async (ping) => {
      const early = openaiModel({ model: 'm', baseURL: await trickle(ping, ping), firstTokenTimeoutMs: 100 });
      await expect(ask(early)).rejects.toThrow('100 ms (firstTokenTimeoutMs)');
      const baseURL = await trickle(`${data(say('a'))}\n\n`, ping);
      const late = openaiModel({
        model: 'm',
        baseURL,
        firstTokenTimeoutMs: Number.POSITIVE_INFINITY,
        idleTimeoutMs: 100,
      });
      await expect(ask(late)).rejects.toThrow('100 ms (idleTimeoutMs)');
    },
  );

  it('are put off by reasoning', async () => {
    const baseURL = await trickle('\n', `${data(chunk({ reasoning: 'x' }))}\n\n`, 80);
    expect((await ask(openaiModel({ model: 'm', baseURL, idleTimeoutMs: 1000 }))).reasoning).toHaveLength(80);
  });

  it.each([[[stop]], [[stop, done]]])('keep a finished reply whose socket stays open', async (ending) => {
    const { model, server } = await serve([{ events: [say('a'), ...ending], end: 'hang' }]);
    expect((await ask(model)).text).toBe('a');
    await server.requests[0].closed;
  });
});

describe('resources', () => {
  const hanging = { events: [say('a')], end: 'hang' } as const;

  it('closes the request on abort, and rejects with the reason', async () => {
    const { model, server } = await serve([hanging]);
    const controller = new AbortController();
    const reason = new Error('stop');
    const request = requestWith({ signal: controller.signal });
    await expect(model.generate(request, () => controller.abort(reason))).rejects.toBe(reason);
    await server.requests[0].closed;
    await expect(model.generate(request, () => {})).rejects.toBe(reason);
    expect(server.requests).toHaveLength(1);
  });

  it('closes the request when onDelta throws', async () => {
    const { model, server } = await serve([hanging]);
    const error = new Error('too long');
    const refuse = () => {
      throw error;
    };
    await expect(model.generate(requestWith(), refuse)).rejects.toBe(error);
    await server.requests[0].closed;
  });

  it('keeps no connection to a server that has said it is llama.cpp, which would drop it', async () => {
    const { model, server } = await serve(() => ({ headers: { server: 'llama.cpp' }, events: [say('a'), done] }));
    for (let count = 0; count < 3; count++) await ask(model);
    expect(server.requests.map(({ headers }) => headers.connection)).toEqual(['keep-alive', 'close', 'close']);
  });

  it('reuses connections, and leaves no listener', async () => {
    const { model, server } = await serve(() => (server.requests.length % 5 ? 'a' : { status: 503 }));
    const { signal } = new AbortController();
    for (let count = 0; count < 30; count++) await ask(model, { signal }).catch(() => {});
    expect(server.requests).toHaveLength(30);
    expect(server.connections).toBeLessThanOrEqual(3);
    expect(getEventListeners(signal, 'abort')).toEqual([]);
  });
});
