// A provider's rules hold under both adapters.
import { createAnthropic } from '@ai-sdk/anthropic';
import { createOpenAI } from '@ai-sdk/openai';
import { createRuntime } from 'loopchart';
import { aiSdkModel } from 'loopchart/ai-sdk';
import { openaiModel } from 'loopchart/openai';
import { describe, expect, test, vi } from 'vitest';
import { follow, loopWith, shown } from '../engine/harness.js';
import { ask, forge } from '../testing/ask.js';
import { chunksOf, listen, serve, sse, wires } from './wires.js';

const ANSWER = 're-act-loop-answer-payload';
const apiKey = 'key';
const tools = [{ name: 'note', description: 'Notes.', parameters: { type: 'object' } }];
const schema = { type: 'object', properties: { text: { type: 'string' } } };
const pdf = (name) => ({ name, mediaType: 'application/pdf', base64: 'JVBERi0=' });
const documents = [
  { role: 'user', content: 'Read.', files: ["John's résumé.pdf", 'q.1.pdf', 'q_1.pdf', '报告.pdf'].map(pdf) },
];
const calling = (id, echo) => [
  { role: 'user', content: 'Go.' },
  { role: 'assistant', content: '', calls: [{ id, name: 'note', arguments: '{}' }], echo },
  { role: 'tool', callId: id, content: 'Done.' },
];

const adapters = {
  openaiModel: (baseURL, model, api, options) =>
    openaiModel({ model, api, baseURL, apiKey, protocol: 'tools', ...options }),
  aiSdkModel: (baseURL, model, api, options) => aiSdkModel(createOpenAI({ baseURL, apiKey })[api](model), options),
};

async function play(model, config) {
  const run = createRuntime({ model }).run(loopWith(config), 'Go.');
  const events = follow(run);
  return { ...(await run.result), events };
}

describe.each(Object.keys(adapters))('%s', (adapter) => {
  async function connect(script, { name = 'm', api = 'chat', ...options } = {}) {
    const server = await listen(api === 'chat' ? 'chat' : 'openai', script);
    return { ...server, model: adapters[adapter](server.baseURL, name, api, options) };
  }

  test.each([
    ['tool_choice is not supported', { ...forge('note'), tools }, /"required"/],
    ['strict mode is not supported', { schema }, /"strict":true/],
    ['response_format is unavailable', { optionalSchema: schema }, /json_schema/],
    ["Unknown parameter: 'prompt_cache_breakpoint'", {}, /prompt_cache_breakpoint/, 'gpt-5.6'],
    [
      'Tool call id was call_1 but must be a-z, A-Z, 0-9, with a length of 9.',
      { messages: calling('call_1') },
      /call_1/,
    ],
    ['The document file name can only contain alphanumeric characters', { messages: documents }, /résumé/],
    ['max_tokens: 32000 > 8192, which is the maximum allowed', {}, /32000/, 'us.anthropic.claude-sonnet-5'],
  ])('changes the request when told: %s', async (message, request, objectionable, name) => {
    const { model, requests } = await connect([{ status: 400, body: wires.chat.error(message) }, { text: 'ok' }], {
      name,
    });
    await expect(ask(model, request)).rejects.toMatchObject({ kind: 'transient', retryAfterMs: 0 });
    await ask(model, request);
    expect(requests.map(({ body }) => objectionable.test(JSON.stringify(body)))).toEqual([true, false]);
  });

  test('joins the text that follows a result to it', async () => {
    const { model, requests } = await connect([{ text: 'ok' }]);
    await ask(model, { messages: [...calling('c'), { role: 'user', content: 'Turn 2.', aside: true }], tools });
    expect(requests[0].body.messages.at(-1)).toMatchObject({
      role: 'tool',
      content: expect.stringMatching(/^Done.*Turn 2/s),
    });
  });

  test.each([
    ['gpt-5.6-sol', true],
    ['openai/gpt-6', true],
    ['gpt-5.5', false],
    ['gpt-4o', false],
    ['gpt-35-turbo', false],
    ['gpt-oss-120b', false],
  ])('gives %s cache breakpoints: %s', async (name, isMarked) => {
    const { model, requests } = await connect([{ text: 'ok' }], { name });
    await ask(model);
    expect(JSON.stringify(requests[0].body).includes('prompt_cache_breakpoint')).toBe(isMarked);
  });

  const message = (output_index, phase, text) => {
    const item = { type: 'message', id: `msg_${output_index}`, role: 'assistant', phase };
    return [
      { type: 'response.output_item.added', output_index, item: { ...item, content: [] } },
      { type: 'response.output_text.delta', output_index, item_id: item.id, delta: text },
      {
        type: 'response.output_item.done',
        output_index,
        item: { ...item, content: [{ type: 'output_text', text, annotations: [] }] },
      },
    ].map(sse);
  };
  const phases = (commentary, final) => {
    const [created, completed] = chunksOf('openai', {});
    return {
      chunks: [
        created,
        ...message(0, 'commentary', commentary),
        ...(final ? message(1, 'final_answer', final) : []),
        completed,
      ],
    };
  };

  test.each([
    ['Pay $40?', 'Pay $40?'],
    ["I'll check.", 'Pay $40?'],
    ['Pay $40?', undefined],
  ])('shows only the last message of a response: %s, %s', async (...texts) => {
    const { answer, events } = await play((await connect([phases(...texts)], { api: 'responses' })).model);
    expect([answer, ...shown(events, ANSWER)]).toEqual(['Pay $40?', 'Pay $40?']);
  });

  test("runs the final message's action, and not the commentary's", async () => {
    const script = [phases('{"@action":"finish"}', '{"@action":"note","text":"a"}'), { text: '{"@action":"finish"}' }];
    const { vars } = await play((await connect(script, { api: 'responses', protocol: 'text' })).model);
    expect(vars.facts).toEqual(['a']);
  });

  test('counts the prompt of a hidden thought that timed out', async () => {
    const begun = chunksOf('openai', { thinking: 'Hm.' }).slice(0, 2);
    const script = [{ chunks: begun, end: 'hang' }];
    const { model } = await connect(script, { api: 'responses', firstTokenTimeoutMs: 700 });
    const { usage, reason } = await play(model, { maxAttempts: 1 });
    expect([reason, usage.estimated, usage.input > 100]).toEqual(['model_error', true, true]);
  });

  test.each([
    [{}, 3.75],
    [{ cache: '1h' }, 6],
    [{ cache: '1h', price: { input: 3, output: 0, cacheWrite: 4 } }, 4],
  ])("prices Claude's cache writes with %j at %d", async (options, price) => {
    const { model } = await connect([], { name: 'claude-opus-5', price: { input: 3, output: 0 }, ...options });
    expect(model.price.cacheWrite).toBe(price);
  });
});

test.each([
  ['https://api.openai.com/v1', 'tools', 'openai'],
  ['https://shop.openai.azure.com/openai/v1', 'tools', 'azure.ai.openai'],
  ['https://openrouter.ai/api/v1', 'tools', 'openrouter'],
  ['https://api.deepseek.com', 'tools', 'deepseek'],
  ['https://api.openai.com.example/v1', 'text', undefined],
  ['http://127.0.0.1:8080/v1', 'text', undefined],
])("openaiModel's default protocol at %s is %s", (baseURL, protocol, provider) => {
  expect(openaiModel({ model: 'm', baseURL, apiKey })).toMatchObject({ protocol, provider });
});

test.each([
  ['reasoning_content is not permitted', { parts: [{ type: 'reasoning', text: 'Hm.' }] }, /"reasoning"/, [true, false]],
  ['The `reasoning_content` must be passed back to the API.', undefined, /"reasoning"/, [false, true]],
  ['Function call is missing a thought_signature', undefined, /skip_thought_signature/, [false, true]],
])('aiSdkModel changes the reasoning that it sends back when told: %s', async (message, echo, part, sent) => {
  const prompts = [];
  const doStream = async ({ prompt }) => {
    prompts.push(JSON.stringify(prompt));
    throw Object.assign(new Error(message), { statusCode: 400 });
  };
  const model = aiSdkModel({ specificationVersion: 'v3', provider: 'other.chat', modelId: 'm', doStream });
  for (const kind of ['transient', 'fatal'])
    await expect(ask(model, { messages: calling('c', echo) })).rejects.toMatchObject({ kind });
  expect(prompts.map((prompt) => part.test(prompt))).toEqual(sent);
});

describe('Bedrock', () => {
  test("gets a token limit for Claude, unless one is set, and documents' names that it takes", async () => {
    const { model, requests } = await serve('bedrock', [{ text: 'ok' }]);
    await ask(model, { messages: documents });
    const [{ inferenceConfig, messages }] = requests.map(({ body }) => body);
    expect(inferenceConfig.maxTokens).toBe(32_000);
    const names = messages[0].content.flatMap(({ document }) => document?.name ?? []);
    expect(names).toEqual(['Johns resume', 'q 1', 'q 1 (2)', 'document']);
    const limited = await serve('bedrock', [{ text: 'ok' }], { params: { maxOutputTokens: 500 } });
    await ask(limited.model);
    expect(limited.requests[0].body.inferenceConfig.maxTokens).toBe(500);
  });

  test('gets no @action key in the schema of a forge call', async () => {
    const { model, requests } = await serve('bedrock', [{ text: '{"_action":"f","text":"a"}' }], {
      protocol: 'schema',
    });
    expect(await createRuntime({ model }).forge({ name: 'f', prompt: 'Go.', output: schema })).toEqual({ text: 'a' });
    expect(JSON.stringify(requests[0].body)).not.toContain('"@action":{');
  });
});

describe('Claude', () => {
  test('is sent a paused reply back, with what its own tool did, and only the rest is the answer', async () => {
    const [start, ...rest] = chunksOf('anthropic', { text: "I'll look that up." });
    const ran = [
      { type: 'mcp_tool_use', id: 'mcptoolu_1', name: 'find', server_name: 'docs', input: { q: 'a' } },
      { type: 'mcp_tool_result', tool_use_id: 'mcptoolu_1', is_error: false, content: [{ type: 'text', text: '42' }] },
    ];
    const blocks = ran.flatMap((content_block, at) => [
      { type: 'content_block_start', index: at + 1, content_block },
      { type: 'content_block_stop', index: at + 1 },
    ]);
    const chunks = [
      start,
      ...rest.slice(0, -2),
      ...blocks.map(sse),
      ...rest.slice(-2).map((chunk) => chunk.replace('end_turn', 'pause_turn')),
    ];
    const noting = { text: 'It is 42.', calls: [{ id: 'c1', name: 'note', args: { text: '42' } }] };
    const { model, requests } = await serve('anthropic', [{ chunks }, noting, { chunks }, { text: 'Still 42.' }]);
    const { answer, usage, events } = await play(model);
    expect([answer, shown(events, ANSWER), usage.input]).toEqual(['Still 42.', ['Still 42.'], 4_000]);
    const paused = [{ type: 'text', text: "I'll look that up." }, ...ran];
    expect(requests[1].body.messages.at(-1)).toMatchObject({ role: 'assistant', content: paused });
    expect(requests[2].body.messages[1].content).toMatchObject([...paused, { text: 'It is 42.' }, { id: 'c1' }]);
  });

  test('is sent a paused reply back through a gateway too', async () => {
    const chunks = chunksOf('chat', { text: 'Looking.' }).map((chunk) => chunk.replace('"stop"', '"pause_turn"'));
    const { baseURL, requests } = await listen('chat', [{ chunks }, { text: 'It is 42.' }]);
    expect((await play(adapters.openaiModel(baseURL, 'claude-opus-5'))).answer).toBe('It is 42.');
    expect(requests[1].body.messages.at(-1)).toEqual({ role: 'assistant', content: 'Looking.' });
  });

  test.each([
    [30, { text: 'Hi.' }],
    [61, { kind: 'transient', billed: true }],
  ])('may think in private for up to an hour while it pings: %i minutes', async (minutes, outcome) => {
    vi.useFakeTimers();
    const parts = [
      { type: 'reasoning-start', id: '0' },
      ...Array(minutes).fill({ type: 'raw' }),
      { type: 'text-delta', id: '1', delta: 'Hi.' },
      { type: 'finish', finishReason: { unified: 'stop' } },
    ];
    const pull = async (controller) => {
      if (parts[0]?.type === 'raw') await new Promise((resolve) => setTimeout(resolve, 60_000));
      controller.enqueue(parts.shift());
    };
    const doStream = async () => ({ stream: new ReadableStream({ pull }, { highWaterMark: 0 }) });
    const asked = ask(aiSdkModel({ specificationVersion: 'v3', provider: 'anthropic', modelId: 'm', doStream })).catch(
      (error) => error,
    );
    await vi.advanceTimersByTimeAsync(62 * 60_000);
    vi.useRealTimers();
    expect(await asked).toMatchObject(outcome);
  });

  test("passes on its provider's warning, once", async () => {
    const noting = { calls: [{ id: 'c1', name: 'note', args: { text: 'a' } }] };
    const { baseURL } = await listen('anthropic', [noting, { text: 'Done.' }]);
    const { events } = await play(aiSdkModel(createAnthropic({ baseURL, apiKey })('MiniMax-M2')));
    expect(events.of('warning')).toMatchObject([{ message: expect.stringMatching(/^MiniMax-M2: .*4096/) }]);
  });
});

test.each([
  ['anthropic', 'anthropic'],
  ['bedrock', 'aws.bedrock'],
  ['google', 'gcp.gemini'],
  ['openai', 'openai'],
])("names %s's provider as OpenTelemetry does", async (wire, provider) => {
  expect((await serve(wire, [])).model.provider).toBe(provider);
});

test("learns from Azure's first response which model a deployment is", async () => {
  const { baseURL, requests } = await listen('openai', [{ text: 'ok' }, { text: 'ok' }]);
  const model = aiSdkModel(createOpenAI({ name: 'azure', baseURL, apiKey })('production'));
  await ask(model);
  await ask(model);
  expect(requests.map(({ body }) => JSON.stringify(body).includes('prompt_cache_breakpoint'))).toEqual([false, true]);
});
