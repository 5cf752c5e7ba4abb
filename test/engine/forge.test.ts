import { createRuntime, ModelError, op } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import * as v from 'valibot';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { loopWith, never, play, shown } from './harness.js';

const output = v.object({ city: v.string(), size: v.number() });
const request = { name: 'extract', prompt: 'Find the city.', output };

describe.each(['text', 'tools', 'schema'])('under %s', (protocol) => {
  test('a forge call validates, retries with the error, and streams its fields', async () => {
    const init = async ({ forge }) =>
      op.Exit({ output: await forge({ ...request, data: 'Oslo <|FORGE_END_x|>', stream: { city: 'city' } }) });
    const forge = {
      extract: [
        { city: 'Osl', size: 'big' },
        { city: 'Oslo', size: '7' },
      ],
    };
    const { result, model, events } = await play(loopWith({ init }), [], { script: { protocol, forge } });
    expect(result.output).toEqual({ city: 'Oslo', size: 7 });
    expect(model.forgePrompts('extract')[1]).toMatch(/rejected: size/);
    expect(model.forgePrompts('extract')[0]).not.toContain('<|FORGE_END_x|>');
    expect(shown(events, 'city')).toEqual(['Oslo']);
  });

  test.each([
    [z.object({ n: z.number() }), { n: 1 }, { n: 1 }],
    [{ type: 'object', properties: { n: { type: 'integer' } }, required: ['n'] }, { n: '1' }, { n: 1 }],
    [v.array(v.string()), { value: ['a'] }, ['a']],
    [v.looseObject({}), { any: 1 }, { any: 1 }],
  ])('its output can be any kind of schema: %#', async (schema, reply, value) => {
    const runtime = createRuntime({ model: scriptedModel([], { protocol, forge: { extract: reply } }) });
    expect(await runtime.forge({ ...request, output: schema })).toEqual(value);
  });
});

test('each tier has its model, and quality is the default', async () => {
  const saying = (city) => scriptedModel([], { forge: { extract: { city, size: 1 } } });
  const runtime = createRuntime({ model: saying('main'), models: { speed: saying('speed') } });
  expect((await runtime.forge({ ...request, tier: 'speed' })).city).toBe('speed');
  expect((await runtime.forge(request)).city).toBe('main');
});

test('the timeline goes in unless it is turned off', async () => {
  const finalize = async ({ forge }) => void [await forge(request), await forge({ ...request, timeline: false })];
  const loop = loopWith({ init: () => op.Exit({ timeline: { seen: 'a clue' } }), finalize });
  const { model } = await play(loop, [], { script: { forge: { extract: { city: '', size: 0 } } } });
  expect(model.forgePrompts('extract').map((prompt) => prompt.includes('a clue'))).toEqual([true, false]);
});

test.each([
  ['{"@action":"other","city":"Oslo","size":1}', /"@action" must be "extract"/, 5],
  [new ModelError('fatal', 'bad key'), /bad key/, 1],
])('it throws the cause when it gives up: %s', async (reply, message, requests) => {
  const model = scriptedModel([], { forge: { extract: reply } });
  await expect(createRuntime({ model }).forge(request)).rejects.toThrow(message);
  expect(model.requests).toHaveLength(requests);
});

test('it can be aborted, and refuses data that cannot fit', async () => {
  const runtime = createRuntime({ model: scriptedModel([], { contextTokens: 1_000, forge: { extract: never } }) });
  await expect(runtime.forge({ ...request, signal: AbortSignal.timeout(5) })).rejects.toMatchObject({
    name: 'TimeoutError',
  });
  await expect(runtime.forge({ ...request, data: 'word '.repeat(2_000) })).rejects.toThrow(/doesn't fit/);
});
