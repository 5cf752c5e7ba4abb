// Raw streams from llama.cpp (b9222) running SmolLM2-135M-Instruct on the lookup task.
import { readFileSync } from 'node:fs';
import { createRuntime } from 'loopchart';
import { describe, expect, it } from 'vitest';
import { serve } from '../openai/serve.js';
import { loop } from './tasks/lookup.mjs';

const order = (id) => [{ name: 'find_order', params: { order: id } }];

describe.each([undefined, 97])('in packets of %s bytes', (packetBytes) => {
  it.each([
    ['schema-call', order('A17'), [], { input: 317, output: 48, cached: 276 }],
    ['schema-bounded-thought', order('P-961'), [], { input: 479, output: 149, cached: 432 }],
    ['schema-cut-off', [], [expect.stringContaining('cut off')], { output: 200 }],
    ['text-copied-prompt', [], [expect.stringContaining('no JSON object')], { output: 116 }],
  ])('%s', async (name, actions, rejections, usage) => {
    const stream = readFileSync(new URL(`../fixtures/streams/${name}.sse`, import.meta.url), 'utf8');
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
