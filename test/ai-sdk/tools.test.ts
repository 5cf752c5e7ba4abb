import { anthropic } from '@ai-sdk/anthropic';
import { toStandardJsonSchema } from '@valibot/to-json-schema';
import * as ai6 from 'ai';
import * as ai7 from 'ai-7';
import { createRuntime, memoryStore } from 'loopchart';
import { aiSdkTools } from 'loopchart/ai-sdk';
import { scriptedModel } from 'loopchart/testing';
import * as v from 'valibot';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import * as mini from 'zod/mini';
import { z as z3 } from 'zod/v3';
import { gate, loopWith, next, play, start } from '../engine/harness.js';

const calling = (params, action = 'weather') => ({ action, params });
const done = { answer: 'Done.' };
const loopOf = (tools, config = {}) => loopWith({ actions: aiSdkTools(tools), ...config });
const city = z.object({ city: z.string() });
const cityJson = { type: 'object', properties: { city: { type: 'string' } }, required: ['city'] };
const PNG = Buffer.from('89504e470d0a1a0a00', 'hex');

describe.each([
  ['AI SDK 6', ai6],
  ['AI SDK 7', ai7],
])('%s', (_, { tool, dynamicTool, jsonSchema, zodSchema, asSchema }) => {
  const validate = (value) =>
    typeof value.city === 'string'
      ? { success: true, value: { city: value.city.trim() } }
      : { success: false, error: new Error('city must be text') };
  const valibot = v.object({ city: v.pipe(v.string(), v.trim()) });
  const schemas = {
    'zod 4': z.object({ city: z.string().trim() }),
    'zod mini': mini.object({ city: mini.string().check(mini.trim()) }),
    'zod 3': z3.object({
      city: z3
        .string()
        .trim()
        .refine(async () => true),
    }),
    'zod 3 in zodSchema()': zodSchema(z3.object({ city: z3.string().trim() })),
    valibot,
    'valibot as a Standard JSON Schema': toStandardJsonSchema(v.object({ city: v.string() })),
    'jsonSchema()': jsonSchema(cityJson),
    'jsonSchema() with validate': jsonSchema(cityJson, { validate }),
    'a lazy schema with an async validate': () => jsonSchema(() => cityJson, { validate: async (x) => validate(x) }),
  };

  test.each(Object.keys(schemas))('%s is shown to the model, and checks and parses its calls', async (name) => {
    const inputs = [];
    const weather = tool({ inputSchema: schemas[name], execute: (input) => inputs.push(input) && { celsius: 21 } });
    expect(aiSdkTools({ weather })[0].schema).toMatchObject(cityJson);
    const { result, model } = await play(loopOf({ weather }), [calling({}), calling({ city: ' Oslo' }), done]);
    expect(result.status).toBe('completed');
    expect(inputs).toEqual([{ city: /^jsonSchema\(\)$|Standard/.test(name) ? ' Oslo' : 'Oslo' }]);
    expect(model.prompts[2]).toMatch(/"celsius": ?21/);
  });

  test('zod 3 is described as the AI SDK describes it', () => {
    const inputSchema = z3.object({
      text: z3.string().min(1).max(9).regex(/^a/).describe('Some text.'),
      mail: z3.string().email().optional(),
      count: z3.number().int().positive().max(5).default(2),
      unit: z3.enum(['C', 'F']),
      level: z3.nativeEnum({ 0: 'Low', Low: 0 }),
      list: z3.array(z3.object({ on: z3.boolean() })).min(1),
      map: z3.record(z3.number()),
      either: z3.union([z3.string().url(), z3.array(z3.string())]),
      maybe: z3.string().uuid().nullable(),
      made: z3.string().transform(Number).brand('made'),
    });
    const dropped = ['$schema', 'additionalProperties'];
    const sdks = JSON.parse(JSON.stringify(asSchema(inputSchema).jsonSchema), (key, value) =>
      dropped.includes(key) && typeof value !== 'object' ? undefined : value,
    );
    expect(aiSdkTools({ all: tool({ inputSchema }) })[0].schema).toEqual(sdks);
  });

  test('a recursive zod 3 schema and the limits of Zod Mini are described', () => {
    const node = z3.lazy(() => z3.object({ children: z3.array(node) }));
    const limited = mini.object({
      n: mini.optional(mini.int().check(mini.gte(1), mini.lt(4))),
      s: mini.optional(mini.string().check(mini.maxLength(3), mini.regex(/a/))),
      u: mini.enum(['C', 'F']),
    });
    const [tree, small] = aiSdkTools({
      tree: tool({ inputSchema: z3.object({ node }) }),
      small: tool({ inputSchema: limited }),
    });
    expect(tree.schema.$defs.recursive0.properties.children.items).toEqual(tree.schema.properties.node);
    expect(small.schema).toEqual({
      type: 'object',
      properties: {
        n: { type: 'integer', minimum: 1, exclusiveMaximum: 4 },
        s: { type: 'string', maxLength: 3, pattern: 'a' },
        u: { type: 'string', enum: ['C', 'F'] },
      },
      required: ['u'],
    });
  });

  test('execute gets an id, the redacted messages and the deps, and calls run side by side', async () => {
    const [seen, both] = [[], gate()];
    const weather = dynamicTool({
      inputSchema: city,
      async execute(_input, options) {
        if (seen.push(options) === 2) both.open();
        await both.opened;
      },
    });
    const loop = loopOf({ weather }, { redact: (text) => text.replace('hunter22', '***') });
    const model = scriptedModel([{ answer: 'Hello.' }, [calling({ city: 'Oslo' }), calling({ city: 'Rome' })], done]);
    const [runtime, deps] = [createRuntime({ model, store: memoryStore() }), { db: new Map() }];
    for (const text of ['Hi.', 'It is hunter22.']) await runtime.run(loop, text, { thread: 't', deps }).result;
    expect(seen[0].messages).toEqual([
      { role: 'user', content: 'Hi.' },
      { role: 'assistant', content: 'Hello.' },
      { role: 'user', content: 'It is ***.' },
    ]);
    expect([seen[0].context, seen[0].experimental_context]).toEqual([deps, deps]);
    expect(seen[0].toolCallId).not.toBe(seen[1].toolCallId);
  });

  test("a generator's last value is its result, and a cancel ends it", async () => {
    const [began, ended] = [gate(), gate()];
    const weather = tool({
      inputSchema: city,
      async *execute(input, { abortSignal }) {
        try {
          yield 'loading';
          while (input.city === 'Rome') yield await new Promise((resolve) => setTimeout(resolve, 1)).then(began.open);
          yield 'sunny';
        } finally {
          if (input.city === 'Rome') ended.open(abortSignal.aborted);
        }
      },
    });
    const { run, model } = start(loopOf({ weather }), [calling({ city: 'Oslo' }), calling({ city: 'Rome' })]);
    await began.opened;
    run.cancel();
    expect([await ended.opened, model.prompts[1].match(/loading|sunny/g)]).toEqual([true, ['sunny']]);
  });

  test.each([true, async (input) => input.city === 'Rome'])('needsApproval: %s', async (needsApproval) => {
    const ran = [];
    const weather = tool({ inputSchema: city, needsApproval, execute: (input) => ran.push(input.city) });
    const { run, events } = start(loopOf({ weather }), [calling({ city: 'Oslo' }), calling({ city: 'Rome' }), done]);
    run.events$.subscribe(
      ({ type, waitId, params }) => type === 'wait' && run.respond(waitId, { approved: params.city === 'Oslo' }),
    );
    await run.result;
    expect([ran, events.of('wait').length]).toEqual([['Oslo'], needsApproval === true ? 2 : 1]);
  });

  test.each([
    [{ type: 'text', value: 'Mild.' }, 'Mild.', 0],
    [{ type: 'json', value: { mild: true } }, /"mild": ?true/, 0],
    [{ type: 'error-text', value: 'No station.' }, 'failed: No station.', 1],
    [{ type: 'error-json', value: { code: 7 } }, /failed: \{\s*"code": ?7/, 1],
    [{ type: 'content', value: [{ type: 'image-url', url: 'https://maps.test/a.png' }] }, 'https://maps.test/a.png', 0],
  ])('toModelOutput: %j', async (output, told, failures) => {
    const weather = tool({ inputSchema: city, execute: () => 'every reading', toModelOutput: async () => output });
    const { model, events } = await play(loopOf({ weather }), [calling({ city: 'Oslo' }), done]);
    expect(model.prompts[1]).toMatch(told);
    expect(model.prompts[1]).not.toContain('every reading');
    expect(events.of('action.failed')).toHaveLength(failures);
  });

  test.each([
    { type: 'image-data', data: PNG.toString('base64'), mediaType: 'image/png' },
    { type: 'image-url', url: `data:image/png;base64,${PNG.toString('base64')}` },
    { type: 'file', data: { type: 'data', data: PNG }, mediaType: 'image/png' },
  ])('toModelOutput shows the model a picture given as $type', async (picture) => {
    const toModelOutput = ({ input, output }) => ({
      type: 'content',
      value: [{ type: 'text', text: `${input.city}: ${output}` }, picture],
    });
    const loop = loopOf({ weather: tool({ inputSchema: city, execute: () => 'rain', toModelOutput }) });
    const model = { ...scriptedModel([calling({ city: 'Oslo' }), done]), accepts: ['image/png'] };
    await createRuntime({ model }).run(loop, 'Go.').result;
    const told = model.requests[1].messages.find(({ files }) => files);
    expect(told).toMatchObject({ content: expect.stringContaining('Oslo: rain') });
    expect(told.files).toMatchObject([{ mediaType: 'image/png', base64: PNG.toString('base64') }]);
  });

  test.each(['the server', 'the page'])('the part keeps the real output of a tool on %s', async (place) => {
    const readings = { hourly: [19, 21, 20] };
    const weather = tool({
      inputSchema: city,
      ...(place === 'the server' && { execute: () => readings }),
      toModelOutput: ({ input, output }) => ({ type: 'text', value: `${input.city}: ${Math.max(...output.hourly)}` }),
    });
    const model = scriptedModel([calling({ city: 'Oslo' }), done, done]);
    const [store, loop] = [memoryStore(), loopOf({ weather })];
    const run = createRuntime({ model, store }).run(loop, 'Go.', { thread: 't' });
    run.events$.subscribe(({ type, waitId }) => type === 'wait' && run.respond(waitId, { result: readings }));
    await run.result;
    const restarted = createRuntime({ model, store });
    await restarted.run(loop, 'Again?', { thread: 't' }).result;
    for (const prompt of model.prompts.slice(1)) expect(prompt.match(/Oslo: 21|hourly/g)).toEqual(['Oslo: 21']);
    const { messages } = await restarted.threads.read('t');
    expect(messages[1].parts[0]).toMatchObject({ name: 'weather', status: 'done', result: readings });
  });

  test.each([
    [{ type: 'error-text', value: 'No station.' }, 'failed: No station.'],
    [{ type: 'content', value: [{ type: 'image-data', data: 'AAAA', mediaType: 'image/png' }] }, 'png is left out'],
  ])('toModelOutput of a tool in the page: %j', async (output, told) => {
    const weather = tool({ inputSchema: city, toModelOutput: () => output });
    const { run, model } = start(loopOf({ weather }), [calling({ city: 'Oslo' }), done]);
    await run.respond((await next(run, ({ type }) => type === 'wait')).waitId, { result: 1 });
    expect([(await run.result).status, model.prompts[1]]).toEqual(['completed', expect.stringContaining(told)]);
  });

  test('a tool with no execute waits for the page, whose result must fit outputSchema', async () => {
    const locate = tool({ inputSchema: z.object({}), outputSchema: z3.object({ city: z3.string() }) });
    const { run, model } = start(loopOf({ locate }), [calling({}, 'locate'), done]);
    const { waitId, kind } = await next(run, ({ type }) => type === 'wait');
    await expect(async () => run.respond(waitId, { result: { city: 7 } })).rejects.toThrow('not valid');
    await run.respond(waitId, { result: { city: 'Oslo' } });
    await run.result;
    expect([kind, model.prompts[1]]).toEqual(['client', expect.stringContaining('Oslo')]);
  });

  test.each([
    [{ search: anthropic.tools.webSearch_20250305() }, 'aiSdkModel(model, { tools: { search } })'],
    [[tool({ inputSchema: city })], 'tools by name'],
    [tool({ inputSchema: city }), 'tools by name'],
    [{ old: { parameters: city } }, '"old" has no "inputSchema"'],
    [{ late: tool({ inputSchema: jsonSchema(Promise.resolve(cityJson)) }) }, 'as a promise'],
    [{ told: tool({ inputSchema: city, description: ({ context }) => context.name }) }, 'reads its context'],
  ])('what cannot be an action is refused: %#', (tools, message) => {
    expect(() => aiSdkTools(tools)).toThrow(message);
  });
});

test('contextSchema picks from the deps, and a tool never runs on deps that do not fit', async () => {
  const seen = [];
  const contextSchema = z.object({ unit: z.string() });
  const weather = ai7.tool({ inputSchema: city, contextSchema, execute: (_, { context }) => seen.push(context) });
  const ask = (deps) => play(loopOf({ weather }), [calling({ city: 'Oslo' }), done], { run: { deps } });
  await ask({ unit: 'C', other: 1 });
  expect((await ask({})).events.of('action.failed')[0].error.message).toContain('contextSchema: unit');
  expect(seen).toEqual([{ unit: 'C' }]);
});
