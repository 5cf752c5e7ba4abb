// Raw streams from llama.cpp (b9222) running SmolLM2-135M-Instruct.
import { readFileSync } from 'node:fs';
import { createRuntime } from 'loopchart';
import { openaiModel } from 'loopchart/openai';
import OpenAI from 'openai';
import { describe, expect, it } from 'vitest';
import { serve } from '../openai/serve.js';
import * as extract from './tasks/extract.mjs';
import { loop } from './tasks/lookup.mjs';

const recorded = (name) => readFileSync(new URL(`../fixtures/streams/${name}.sse`, import.meta.url), 'utf8');
const order = (id) => [{ name: 'find_order', params: { order: id } }];

describe.each([undefined, 97])('in packets of %s bytes', (packetBytes) => {
  it.each([
    ['schema-call', order('A17'), [], { input: 317, output: 48, cached: 276 }],
    ['schema-bounded-thought', order('P-961'), [], { input: 479, output: 149, cached: 432 }],
    ['schema-cut-off', [], [expect.stringContaining('cut off')], { output: 200 }],
    ['text-copied-prompt', [], [expect.stringContaining('no JSON object')], { output: 116 }],
  ])('%s', async (name, actions, rejections, usage) => {
    const stream = recorded(name);
    const [protocol] = name.split('-');
    const { model, server } = await serve([{ events: [stream] }, { action: 'finish' }], { protocol }, { packetBytes });
    const run = createRuntime({ model }).run(loop, 'Where is my order?');
    const events = [];
    run.events$.subscribe((event) => events.push(event));
    await run.result;

    const ofType = (type) => events.filter((event) => event.type === type);
    expect(ofType('action')).toMatchObject([...actions, { name: 'finish' }]);
    expect(ofType('retry').map(({ reason }) => reason)).toEqual(rejections);
    expect(ofType('usage')[0]).toMatchObject(usage);
    server.assertDone();
  });
});

it('takes one result from a forge call whose tool was called twice', async () => {
  const fetch = async () => new Response(recorded('tools-called-twice'));
  const client = new OpenAI({ baseURL: 'http://127.0.0.1/v1', apiKey: 'none', fetch });
  const model = openaiModel({ model: 'm', protocol: 'tools', client });
  const { output } = await createRuntime({ model }).run(extract.loop, extract.cases[0].input).result;
  expect(output).toEqual({ name: 'Maria Lopez', age: 34, city: 'Madrid' });
});
