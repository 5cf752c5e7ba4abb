import { inspect } from 'node:util';
import { createRuntime, defineAction, defineLoop, op } from 'loopchart';
import { aiSdkModel } from 'loopchart/ai-sdk';
import * as v from 'valibot';
import { describe, expect, it } from 'vitest';
import { ask, forge, requestWith } from '../testing/ask.js';
import { chunksOf, providers, serve, wires } from './wires.js';

const noted = [];
const note = defineAction({
  name: 'note',
  description: 'Notes a fact.',
  params: v.object({ text: v.string(), span: v.optional(v.tuple([v.number(), v.number()])) }),
  handle: ({ params }) => {
    noted.push(params.text);
    return op.Continue({ feedback: `Noted ${params.text}.` });
  },
});
const notes = defineLoop({ name: 'notes', instruction: 'Take notes.', actions: [note] });
const noting = (...texts) => ({
  thinking: 'Let me see.',
  text: 'Noting.',
  calls: texts.map((text) => ({ id: `call_${text}`, name: 'note', args: { text } })),
});
const tools = [{ name: 'note', description: 'Notes.', parameters: { type: 'object' } }];
const picture = { name: 'dot.png', mediaType: 'image/png', base64: 'iVBORw0KGgoAAAAN' };

async function play(model, loop = notes) {
  noted.length = 0;
  return createRuntime({ model }).run(loop, 'Oslo has trams.').result;
}

it('runs the interface that its folder is for', () => {
  expect(wires.anthropic.connect('http://127.0.0.1:1').specificationVersion).toBe(process.env.AI_SDK_INTERFACE ?? 'v3');
});

describe.each(providers)('%s', (provider) => {
  const wire = wires[provider];
  const failure = async (step, request = {}, options = {}) =>
    ask((await serve(provider, [step], options)).model, request).catch((error) => error);

  it('streams reasoning, text and calls, and counts the tokens', async () => {
    const { model, port } = await serve(provider, [noting('a', 'b')]);
    const reply = await ask(model, { tools });
    expect(reply).toMatchObject({
      reasoning: 'Let me see.',
      text: 'Noting.',
      calls: [
        { name: 'note', arguments: '{"text":"a"}' },
        { name: 'note', arguments: '{"text":"b"}' },
      ],
      finish: 'stop',
      usage: { input: 1000, cached: 600, output: 50 },
      server: { address: '127.0.0.1', port },
    });
    expect(reply.deltas.filter(({ type }) => type === 'text')).toHaveLength(2);
    expect(reply.usage.cacheWrite).toBe({ anthropic: 300, bedrock: 300 }[provider]);
  });

  it('runs a loop, and sends the signature back in its place', async () => {
    const { model, requests } = await serve(provider, [noting('a', 'b'), { text: 'Done.' }]);
    expect(await play(model)).toMatchObject({ status: 'completed', answer: 'Done.' });
    expect(noted).toEqual(['a', 'b']);
    const { body } = requests[1];
    const sent = {
      anthropic: () =>
        expect(body.messages[1].content).toMatchObject([
          { type: 'thinking', thinking: 'Let me see.', signature: 'SIGNED' },
          { type: 'redacted_thinking', data: 'REDACTED' },
          { type: 'text', text: 'Noting.' },
          { type: 'tool_use', id: 'call_a', input: { text: 'a' } },
          { type: 'tool_use', id: 'call_b' },
        ]),
      google: () =>
        expect(body.contents[1].parts.slice(-2)).toMatchObject([
          { functionCall: { name: 'note', args: { text: 'a' } }, thoughtSignature: 'SIGNED' },
          { functionCall: { args: { text: 'b' } } },
        ]),
      bedrock: () =>
        expect(body.messages[1].content).toMatchObject([
          { reasoningContent: { reasoningText: { text: 'Let me see.', signature: 'SIGNED' } } },
          { text: 'Noting.' },
          { toolUse: { toolUseId: 'call_a', input: { text: 'a' } } },
          { toolUse: { toolUseId: 'call_b' } },
        ]),
      openai: () => {
        expect(body).toMatchObject({ store: false, include: ['reasoning.encrypted_content'] });
        expect(body.tools.every(({ strict }) => strict === false)).toBe(true);
        expect(body.input.slice(2, 6)).toMatchObject([
          { type: 'reasoning', encrypted_content: 'SIGNED' },
          { role: 'assistant' },
          { type: 'function_call', call_id: 'call_a' },
          { type: 'function_call', call_id: 'call_b' },
        ]);
      },
    };
    sent[provider]();
    expect(JSON.stringify(body)).toMatch(/Noted a\..*Noted b\./);
    expect(JSON.stringify(body)).not.toContain('prefixItems');
  });

  it.each(['text', 'schema'])('runs a loop under %s', async (protocol) => {
    const wrap = (call) => ({ text: JSON.stringify(protocol === 'schema' ? { call } : call) });
    const script = [wrap({ '@action': 'note', text: 'a' }), wrap({ '@action': 'finish' })];
    const { model, requests } = await serve(provider, script, { protocol });
    expect((await play(model)).status).toBe('completed');
    expect([noted, requests.length]).toEqual([['a'], 2]);
  });

  it('forces the tool of a forge call, unless the server objects', async () => {
    const objection = {
      status: 400,
      body: wire.error('Thinking may not be enabled when tool_choice forces tool use.', 400),
    };
    const { model, requests } = await serve(provider, [objection, noting('a')]);
    await expect(ask(model, { ...forge('note'), tools })).rejects.toMatchObject({ kind: 'transient', retryAfterMs: 0 });
    await ask(model, { ...forge('note'), tools });
    const forced = /"type":"any"|"mode":"ANY"|"any":\{\}|"tool_choice":"required"/;
    expect(requests.map(({ body }) => forced.test(JSON.stringify(body)))).toEqual([true, false]);
  });

  it("shows a user's picture and a result's, as pictures", async () => {
    const { model, requests } = await serve(provider, [{ text: 'A dot.' }]);
    const messages = [
      { role: 'user', content: 'Look.', files: [picture] },
      { role: 'assistant', content: '', calls: [{ id: 'c1', name: 'note', arguments: '{}' }] },
      { role: 'tool', callId: 'c1', content: 'A shot.', files: [{ ...picture, base64: 'iVBORw0KGgoBBBBN' }] },
    ];
    await ask(model, { messages, tools });
    const asPicture = {
      anthropic: (data) => `"media_type":"image/png","data":"${data}"`,
      google: (data) => `"inlineData":{"mimeType":"image/png","data":"${data}"`,
      bedrock: (data) => `"format":"png","source":{"bytes":"${data}"`,
      openai: (data) => `"image_url":"data:image/png;base64,${data}"`,
    }[provider];
    for (const data of ['iVBORw0KGgoAAAAN', 'iVBORw0KGgoBBBBN']) {
      expect(JSON.stringify(requests[0].body)).toContain(asPicture(data));
    }
  });

  it.each([
    [401, 'Who are you?', { kind: 'fatal' }],
    [404, 'No such model.', { kind: 'fatal' }],
    [400, 'Your credit balance is too low.', { kind: 'fatal' }],
    [400, wire.tooLong, { kind: 'overflow' }],
    [429, 'Slow down.', { kind: 'transient', retryAfterMs: 7000 }],
    [529, 'Overloaded.', { kind: 'transient' }],
  ])('classifies %i: %s', async (status, message, facts) => {
    const headers = status === 429 ? { 'retry-after': '7' } : {};
    const error = await failure({ status, headers, body: wire.error(message, status) });
    expect(error).toMatchObject({ name: 'ModelError', ...facts, message: expect.stringContaining(message) });
    expect(inspect(error, { depth: null })).not.toContain('USER_QUERY');
  });

  it('tells a refusal from a reply that was cut off', async () => {
    expect(await failure({ text: 'I', finish: 'refused' })).toMatchObject({ kind: 'refused' });
    expect(await failure({ text: 'I', finish: 'length' })).toMatchObject({ finish: 'length' });
  });

  it('names a refused connection', async () => {
    const { model, close } = await serve(provider, []);
    close();
    await expect(ask(model)).rejects.toMatchObject({
      kind: 'transient',
      message: expect.stringContaining('ECONNREFUSED'),
    });
  });

  describe('a stream that breaks after a whole call', () => {
    const whole = chunksOf(provider, noting('lost'));
    const begun = whole.slice(0, ['anthropic', 'bedrock'].includes(provider) ? -2 : -1);

    it.each([
      ['closes', { chunks: begun }],
      ['is reset', { chunks: begun, end: 'reset' }],
      ['stops inside an event', { chunks: [...begun, whole[begun.length].slice(0, 45)] }],
      ['reports an error', { chunks: [...begun, wire.overloaded] }],
      ['stalls', { chunks: begun, end: 'hang' }],
    ])('runs nothing when it %s', async (how, broken) => {
      const timeouts = how === 'stalls' ? { idleTimeoutMs: 700, firstTokenTimeoutMs: 30_000 } : {};
      const { model, requests } = await serve(provider, [broken, { text: 'Done.' }], timeouts);
      expect(await play(model)).toMatchObject({ status: 'completed', answer: 'Done.' });
      expect(noted).toEqual([]);
      await requests[0].closed;
    });

    it('hangs up when the caller aborts, or throws', async () => {
      const { model, requests } = await serve(provider, Array(2).fill({ chunks: begun, end: 'hang' }));
      const [caller, reason] = [new AbortController(), new Error('enough')];
      await expect(model.generate(requestWith({ signal: caller.signal }), () => caller.abort(reason))).rejects.toBe(
        reason,
      );
      const refuse = () => {
        throw reason;
      };
      await expect(model.generate(requestWith(), refuse)).rejects.toBe(reason);
      await Promise.all(requests.map(({ closed }) => closed));
    });
  });

  it.each(providers.filter((other) => other !== provider))(
    'falls back to %s in mid-run, and returns',
    async (other) => {
      const first = await serve(provider, [noting('a'), { status: 503 }, { text: 'Done.' }]);
      const second = await serve(other, [noting('b')]);
      expect(await play([first.model, second.model])).toMatchObject({ status: 'completed', answer: 'Done.' });
      expect(noted).toEqual(['a', 'b']);
      const [handedOver, back] = [second.requests[0], first.requests[2]].map(({ body }) => JSON.stringify(body));
      expect(handedOver).toContain('Noted a.');
      expect(handedOver).not.toMatch(/SIGNED|Let me see/);
      expect(handedOver.includes('skip_thought_signature_validator')).toBe(other === 'google');
      expect(back.match(/SIGNED/g)).toHaveLength(1);
      expect(back).toContain('Noted b.');
    },
  );
});

describe.each([
  ['anthropic', /,"cache_control":\{"type":"ephemeral"\}/],
  ['bedrock', /,\{"cachePoint":\{"type":"default"\}\}/],
])("%s's cache", (provider, mark) => {
  it.each(['tools', 'text'])('is marked where the next request begins the same, under %s', async (protocol) => {
    const call = (text) =>
      protocol === 'tools' ? noting(text) : { text: JSON.stringify({ '@action': 'note', text }) };
    const { model, requests } = await serve(provider, [call('a'), call('b'), call('c')], { protocol });
    await play(model, notes.with({ reactive: 'Turn {{ iteration }}.', maxAttempts: 1 }));
    const pieces = requests.slice(0, 3).map(({ body }) => JSON.stringify([body.system, body.messages]).split(mark));
    expect(pieces.map(({ length }) => length)).toEqual([3, 3, 3]);
    for (const [index, [system, lasting, tail]] of pieces.slice(0, 2).entries()) {
      expect(tail).toContain(`Turn ${index + 1}.`);
      expect(pieces[index + 1].join('').startsWith(system + lasting)).toBe(true);
    }
  });

  it('is left alone when that is asked for, or the server has none', async () => {
    const off = await serve(provider, [{ text: 'ok' }], { cache: false });
    await ask(off.model);
    const refusal = { status: 403, body: wires[provider].error('Your request did not allow prompt caching.') };
    const old = await serve(provider, [refusal, { text: 'Done.' }]);
    expect((await play(old.model)).status).toBe('completed');
    const marked = [...off.requests, ...old.requests].map(({ body }) => mark.test(JSON.stringify(body)));
    expect(marked).toEqual([false, true, false]);
  });
});

it("reads Gemini's wait from the body, and doesn't wait for a day's quota", async () => {
  const quota = (quotaId) => ({
    status: 429,
    body: {
      error: {
        code: 429,
        message: 'You exceeded your current quota.',
        status: 'RESOURCE_EXHAUSTED',
        details: [
          { '@type': 'type.googleapis.com/google.rpc.QuotaFailure', violations: [{ quotaId }] },
          { '@type': 'type.googleapis.com/google.rpc.RetryInfo', retryDelay: '26s' },
        ],
      },
    },
  });
  const { model } = await serve('google', [quota('RequestsPerMinutePerProject'), quota('RequestsPerDayPerProject')]);
  await expect(ask(model)).rejects.toMatchObject({ kind: 'transient', retryAfterMs: 26_000 });
  await expect(ask(model)).rejects.toMatchObject({ kind: 'fatal' });
});

it("gives Anthropic ids that it takes, for another model's calls", async () => {
  const { model, requests } = await serve('anthropic', [{ text: 'ok' }]);
  const turns = ['functions.note:0', 'call_0', 'call_0'].flatMap((id) => [
    { role: 'assistant', content: '', calls: [{ id, name: 'note', arguments: '{}' }] },
    { role: 'tool', callId: id, content: 'Done.' },
  ]);
  await ask(model, { messages: [{ role: 'user', content: 'Go.' }, ...turns], tools });
  const blocks = requests[0].body.messages.slice(1).flatMap(({ content }) => content);
  const ids = blocks.flatMap(({ id }) => id ?? []);
  expect(new Set(ids.filter((id) => /^[\w-]+$/.test(id))).size).toBe(3);
  expect(blocks.flatMap(({ tool_use_id: id }) => id ?? [])).toEqual(ids);
});

it("passes on the provider's options and the params", async () => {
  const providerOptions = { anthropic: { thinking: { type: 'enabled', budgetTokens: 2000 } } };
  const { model, requests } = await serve('anthropic', [{ text: 'ok' }], {
    providerOptions,
    params: { maxOutputTokens: 500 },
  });
  await ask(model);
  expect(requests[0].body).toMatchObject({ thinking: { type: 'enabled', budget_tokens: 2000 }, max_tokens: 2500 });
});

it.each([
  ['anthropic/claude-sonnet-4-5', {}, 'pass the model that a provider gives'],
  [{ specificationVersion: 'v2', modelId: 'old', doStream() {} }, {}, 'has the interface v2'],
  [wires.google.connect('http://127.0.0.1:1'), { temperature: 0 }, 'unknown option "temperature"'],
  [wires.google.connect('http://127.0.0.1:1'), { price: { input: 1, ouput: 2 } }, '"price" must be'],
])('refuses a wrong model or option: %#', (model, options, message) => {
  expect(() => aiSdkModel(model, options)).toThrow(message);
});
