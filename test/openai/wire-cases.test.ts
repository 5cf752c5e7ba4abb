import { readFileSync } from 'node:fs';
import { createRuntime, defineAction, defineLoop, op } from 'loopchart';
import * as v from 'valibot';
import { describe, expect, it } from 'vitest';
import { done, say, serve, stop } from './serve.js';

const cases = readFileSync(new URL('../fixtures/wire.jsonl', import.meta.url), 'utf8')
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line));

const params = {
  note: v.object({
    text: v.string(),
    count: v.optional(v.pipe(v.number(), v.integer())),
    done: v.optional(v.boolean()),
    tags: v.optional(v.array(v.string())),
  }),
  ping: undefined,
};

/** Plays a response first, and an answer to any second request. Handling an action ends the run. */
async function play({ id, expect: _, orRetry, protocol, ...wire }, packetBytes) {
  const handled = [];
  const actions = Object.entries(params).map(([action, schema]) =>
    defineAction({
      name: action,
      description: action,
      params: schema,
      handle: (ctx) => {
        handled.push({ action, params: ctx.params });
        return op.Exit();
      },
    }),
  );
  const options = { protocol, idleTimeoutMs: 1500, firstTokenTimeoutMs: 30_000 };
  const { model, server } = await serve([wire, { answer: 'second' }], options, { packetBytes });
  const result = await createRuntime({ model }).run(defineLoop({ name: 'wire', instruction: 'Go.', actions }), 'hi')
    .result;
  return { handled, result, requests: server.requests };
}

describe.each([undefined, 1, 13])('in packets of %s bytes', (packetBytes) => {
  it.each(cases)('$id', async (wire) => {
    const { handled, result, requests } = await play(wire, packetBytes);
    const expected = wire.orRetry && requests.length === 2 ? 'retry' : wire.expect;
    const { action, answer, fail } = expected;
    expect(handled).toEqual(action ? [wire.expect] : []);
    expect(requests).toHaveLength(expected === 'retry' ? 2 : 1);
    if (fail) {
      const cause = wire.body?.error.message ?? wire.body?.error ?? 'content_filter';
      expect(result).toMatchObject({
        status: 'failed',
        reason: fail,
        error: { message: expect.stringContaining(cause) },
      });
    } else {
      expect([result.status, result.answer]).toEqual(['completed', expected === 'retry' ? 'second' : answer]);
    }
    if (wire.usage) expect(result.usage).toMatchObject(wire.usage);
    if (wire.minWaitMs) expect(requests[1].at - requests[0].at).toBeGreaterThanOrEqual(wire.minWaitMs);
    if (wire.without) expect(requests.map(({ body }) => wire.without in body)).toEqual([true, false]);
  });
});

it('handles calls that all claim index 0 in order, and answers each under an id of its own', async () => {
  const call = (text) => ({ index: 0, function: { name: 'note', arguments: JSON.stringify({ text }) } });
  const delta = (fields) => ({ choices: [{ delta: fields }] });
  const events = [
    delta({ reasoning_content: 'hm' }),
    say('Two notes.'),
    ...['a', 'b'].map((text) => delta({ tool_calls: [call(text)] })),
    stop,
    done,
  ];
  const { model, server } = await serve([{ events }, { answer: 'Done.' }], { protocol: 'tools' });
  const note = defineAction({
    name: 'note',
    description: 'Notes.',
    params: params.note,
    handle: (ctx) => op.Continue({ feedback: `Noted ${ctx.params.text}.` }),
  });
  await createRuntime({ model }).run(defineLoop({ name: 'wire', instruction: 'Go.', actions: [note] }), 'hi').result;

  server.assertDone();
  const [assistant, ...results] = server.requests[1].body.messages.slice(2);
  const ids = assistant.tool_calls.map(({ id }) => id);
  expect(new Set(ids).size).toBe(2);
  expect(assistant.reasoning_content).toBe('hm');
  expect(results).toMatchObject([
    { role: 'tool', tool_call_id: ids[0], content: expect.stringContaining('Noted a.') },
    { role: 'tool', tool_call_id: ids[1], content: expect.stringContaining('Noted b.') },
  ]);
});
