import { createRuntime, defineAction, defineLoop, op } from 'loopchart';
import { openaiModel } from 'loopchart/openai';
import * as v from 'valibot';
import { expect, it } from 'vitest';
import { ResponsesReader } from '../../src/adapters/openai/responses-reader.js';
import { chunksOf, listen } from '../ai-sdk/wires.js';
import { ask, forge } from '../testing/ask.js';
import { responsesEvents } from './responses-events.js';
import { tools } from './serve.js';

const note = defineAction({
  name: 'note',
  description: 'Notes.',
  params: v.object({ text: v.string(), pinned: v.optional(v.boolean()) }),
  handle: ({ params }) => op.Continue({ feedback: `Noted ${params.text}.` }),
});
const notes = defineLoop({ name: 'notes', instruction: 'Go.', actions: [note] });
const noting = { thinking: 'Let me see.', calls: [{ id: 'call_a', name: 'note', args: { text: 'a' } }] };
const refusal = (message, param) => ({
  status: 400,
  body: { error: { message, type: 'invalid_request_error', param } },
});
const needsResponses = refusal(
  "Function tools with reasoning_effort are not supported for gpt-6-astra in /v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
  'reasoning_effort',
);

async function serve(script, options = { api: 'responses' }) {
  const server = await listen('openai', script);
  return { ...server, model: openaiModel({ model: 'm', baseURL: server.baseURL, protocol: 'tools', ...options }) };
}

it('moves to the Responses API when the server says so, with its params, and stays there', async () => {
  const params = { reasoning_effort: 'high', max_completion_tokens: 900 };
  const { model, requests } = await serve([needsResponses, noting, { text: 'Done.' }], { params });
  const result = await createRuntime({ model }).run(notes, 'hi').result;
  expect(result).toMatchObject({ answer: 'Done.', usage: { input: 2000, cached: 1200, output: 100 } });
  expect(requests.map(({ url }) => url)).toEqual(['/v1/chat/completions', '/v1/responses', '/v1/responses']);
  const { input, tools: offered, ...rest } = requests[2].body;
  expect(rest).toEqual({
    model: 'm',
    stream: true,
    store: false,
    include: ['reasoning.encrypted_content'],
    reasoning: { effort: 'high' },
    max_output_tokens: 900,
  });
  expect(offered.find(({ name }) => name === 'note')).toMatchObject({
    strict: false,
    parameters: { required: ['text'] },
  });
  expect(input.slice(2)).toEqual([
    {
      type: 'reasoning',
      id: 'rs_1',
      summary: [{ type: 'summary_text', text: 'Let me see.' }],
      encrypted_content: 'SIGNED',
    },
    { type: 'function_call', call_id: 'call_a', name: 'note', arguments: '{"text":"a"}' },
    { type: 'function_call_output', call_id: 'call_a', output: 'Noted a.' },
  ]);
});

it('keeps to the API that it was told to use', async () => {
  const { model } = await serve([needsResponses], { api: 'chat' });
  await expect(ask(model, { tools })).rejects.toMatchObject({ kind: 'fatal' });
});

it("goes on without reasoning that the server can't decrypt", async () => {
  const undecryptable = refusal('The encrypted content for item rs_1 could not be verified.');
  const { model, requests } = await serve([noting, undecryptable, { text: 'Done.' }]);
  expect((await createRuntime({ model }).run(notes, 'hi').result).answer).toBe('Done.');
  expect(requests.map(({ body }) => JSON.stringify(body).includes('SIGNED'))).toEqual([false, true, false]);
});

it('reads deltas, whole items and a whole response alike', async () => {
  const reply = { ...noting, text: 'Noting.' };
  const events = responsesEvents(reply);
  const wholeItems = chunksOf('openai', reply).filter((chunk) => !/\.(delta|added)"/.test(chunk));
  const { model } = await serve([reply, { chunks: wholeItems }, { status: 200, body: events.at(-1).response }]);
  for (let request = 0; request < 3; request++) {
    expect(await ask(model, { tools })).toMatchObject({
      text: 'Noting.',
      calls: [{ id: 'call_a', name: 'note', arguments: '{"text":"a"}' }],
      response: { id: 'r1', model: 'gpt-6-astra' },
    });
  }
  // The model joins the deltas that arrive together, so they are counted before that.
  const whole = events.filter(({ type }) => !/\.(delta|added)$/.test(type));
  const counts = [events, whole, [events.at(-1).response]].map((sent) => {
    const deltas = [];
    const reader = new ResponsesReader((delta) => deltas.push(delta));
    for (const event of sent) reader.take(event);
    return deltas.length;
  });
  expect(counts).toEqual([7, 3, 3]);
});

it('sends a schema, a forced call and pictures in its own terms', async () => {
  const { model, requests } = await serve([{ text: '{}' }, noting]);
  const files = [{ name: 'a.png', mediaType: 'image/png', base64: 'AAAA' }];
  const schema = { type: 'object', properties: { text: { type: 'string' } } };
  await ask(model, { schema, messages: [{ role: 'user', content: 'Look.', files }] });
  await ask(model, { ...forge('note'), tools });
  expect(requests.map(({ body }) => body)).toMatchObject([
    {
      text: { format: { type: 'json_schema', strict: true, schema: { required: ['text'] } } },
      input: [{ content: [{ type: 'input_image', image_url: 'data:image/png;base64,AAAA' }, { text: 'Look.' }] }],
    },
    { tool_choice: 'required' },
  ]);
});

const begun = chunksOf('openai', noting).slice(0, -1);
const then = (event) => ({ chunks: [...begun, `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`] });
const failed = (code, message) =>
  then({ type: 'response.failed', response: { status: 'failed', error: { code, message } } });
const declined = { type: 'message', content: [{ type: 'refusal', refusal: 'No.' }] };

it.each([
  [{ chunks: begun }, { kind: 'transient' }],
  [{ chunks: begun, end: 'reset' }, { kind: 'transient' }],
  [failed('server_error', 'Sorry.'), { kind: 'transient' }],
  [failed('rate_limit_exceeded', 'Please try again in 1.5s.'), { kind: 'transient', retryAfterMs: 1500 }],
  [failed('context_length_exceeded', 'Too much.'), { kind: 'overflow' }],
  [then({ type: 'error', code: 'insufficient_quota', message: 'Pay up.' }), { kind: 'fatal' }],
  [then({ type: 'response.output_item.done', output_index: 2, item: declined }), { kind: 'refused' }],
  [{ text: 'I', finish: 'refused' }, { kind: 'refused' }],
  [{ ...noting, finish: 'length' }, { finish: 'length' }],
])('never takes a reply that did not end well for whole: %#', async (step, outcome) => {
  const { model } = await serve([step]);
  expect(await ask(model, { tools }).catch((error) => error)).toMatchObject(outcome);
});
