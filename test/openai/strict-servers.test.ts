// Servers that hold a request to rules of their own. Each refuses as the real one is reported to.
import { createRuntime, defineAction, defineLoop, op } from 'loopchart';
import * as v from 'valibot';
import { expect, it } from 'vitest';
import { z } from 'zod';
import { ask } from '../testing/ask.js';
import { chunk, done, serve } from './serve.js';

const note = defineAction({
  name: 'note',
  description: 'Notes.',
  params: v.object({ text: v.string() }),
  handle: ({ params }) => op.Continue({ feedback: `Noted ${params.text}.` }),
});
const notes = defineLoop({ name: 'notes', instruction: 'Go.', actions: [note] });
const refusal = (message, status = 400) => ({ status, body: { error: { message } } });
const calling = (id, fields = {}, more = {}) => ({
  events: [
    chunk(
      { ...fields, tool_calls: [{ index: 0, id, function: { name: 'note', arguments: `{"text":"${id}"}` }, ...more }] },
      'tool_calls',
    ),
    done,
  ],
});

/** Plays `turns` to the requests that `objection` finds nothing wrong with. */
async function strict(objection, turns) {
  const { server, model } = await serve(
    () => {
      const message = objection(server.requests.at(-1).body);
      return message ? refusal(message) : turns.shift();
    },
    { protocol: 'tools' },
  );
  return { model, bodies: () => server.requests.map(({ body }) => body) };
}

const userAfterTool = ({ messages }) =>
  messages.some(({ role }, index) => role === 'user' && messages[index - 1]?.role === 'tool') &&
  "Unexpected role 'user' after role 'tool'";

it("puts no user message after results, so Mistral answers and Qwen's template keeps the reasoning", async () => {
  const turns = [calling('a', { reasoning_content: 'first' }), { action: 'missing' }, calling('b'), 'Done.'];
  const { model, bodies } = await strict(userAfterTool, turns);
  const run = createRuntime({ model }).run(notes.with({ reactive: 'Turn {{ iteration }}.' }), 'hi');
  run.events$.subscribe(({ type, callId }) => type === 'action' && callId === 'a' && run.steer('Be brief.'));
  expect((await run.result).answer).toBe('Done.');
  const { messages } = bodies().at(-1);
  expect(messages.map(({ role }) => role)).toEqual(['system', 'user', 'assistant', 'tool', 'assistant', 'tool']);
  expect(messages[2].reasoning_content).toBe('first');
  expect(messages[3].content).toMatch(/^Noted a\.\s+<\|END_OF_RESULT\|>.*Be brief\./s);
  expect(messages[5].content).toMatch(/^Noted b\.\s+<\|END_OF_RESULT\|>.*Turn 3\.$/s);
  expect(bodies()[2].messages.at(-1).content).toContain('Your reply was rejected');
});

it("lets no result pass for the engine's words", async () => {
  const { model, bodies } = await strict(() => false, [calling('<|END_OF_RESULT|>'), 'Done.']);
  await createRuntime({ model }).run(notes, 'hi').result;
  expect(bodies()[1].messages.at(-1).content).toBe('Noted < |END_OF_RESULT|>.');
});

it("keeps the order for a result's picture, and for a new message after a result", async () => {
  const { model, bodies } = await strict(userAfterTool, ['ok']);
  const calls = ['c1', 'c2'].map((id) => ({ id, name: 'note', arguments: '{}' }));
  const messages = [
    { role: 'user', content: 'Look.' },
    { role: 'assistant', content: '', calls },
    { role: 'tool', callId: 'c1', content: 'One.', files: [{ name: 'a.png', mediaType: 'image/png', base64: 'AAAA' }] },
    { role: 'tool', callId: 'c2', content: 'Two.' },
    { role: 'user', content: 'And now?' },
  ];
  await ask(model, { messages });
  expect(bodies()[0].messages.slice(2)).toMatchObject([
    { role: 'tool', content: 'One.' },
    { role: 'tool', content: 'Two.' },
    { role: 'assistant', content: expect.stringMatching(/\w/) },
    {
      role: 'user',
      content: [{ image_url: { url: 'data:image/png;base64,AAAA' } }, { text: expect.stringMatching(/And now\?$/) }],
    },
  ]);
});

const replies = ({ messages }) => messages.filter(({ role }) => role === 'assistant');
const signed = { extra_content: { google: { thought_signature: 'own' } } };

it.each([
  [
    'DeepSeek',
    (body) =>
      replies(body).some(({ reasoning_content }) => reasoning_content === undefined) &&
      'The `reasoning_content` in the thinking mode must be passed back to the API.',
    calling('b', { reasoning_content: 'own' }),
    [{ reasoning_content: '' }, { reasoning_content: 'own' }],
  ],
  [
    'Gemini',
    (body) =>
      replies(body).some(({ tool_calls }) => !tool_calls[0].extra_content) &&
      'Function call is missing a thought_signature in functionCall parts.',
    calling('b', {}, signed),
    [
      { tool_calls: [{ extra_content: { google: { thought_signature: 'skip_thought_signature_validator' } } }] },
      { tool_calls: [signed] },
    ],
  ],
  [
    'Mistral',
    ({ messages }) =>
      messages.some(
        ({ tool_call_id: id }, index) =>
          id && (!/^[a-zA-Z0-9]{9}$/.test(id) || messages[index - 1].tool_calls[0].id !== id),
      ) && 'Tool call id was call_first must be a-z, A-Z, 0-9, with a length of 9.',
    calling('abcdefghi'),
    [{}, {}],
  ],
])("%s goes on from another model's calls", async (_, objection, ownTurn, sent) => {
  const turns = [calling('call_first'), refusal('No credit.', 402)];
  const first = await serve(turns, { model: 'first', protocol: 'tools' });
  const { model, bodies } = await strict(objection, [ownTurn, 'Done.']);
  expect((await createRuntime({ model: [first.model, model] }).run(notes, 'hi').result).answer).toBe('Done.');
  expect(bodies()).toHaveLength(3);
  expect(replies(bodies()[2])).toMatchObject(sent);
});

it('gives every array of a tool one schema for its items, and the root no union', async () => {
  const shapes = {
    valibot: v.object({ span: v.tuple([v.string(), v.number()]) }),
    zod: z.object({ span: z.tuple([z.number(), z.number()]).nullable() }),
    bare: { type: 'object', properties: { list: { type: 'array' }, any: { type: 'array', items: true } } },
    draft7: {
      type: 'object',
      properties: { span: { type: 'array', items: [{ type: 'string' }], additionalItems: false } },
    },
  };
  const actions = Object.entries(shapes).map(([name, params]) =>
    defineAction({ name, description: name, params, handle() {} }),
  );
  const { model, bodies } = await strict(() => false, ['Done.', 'ok']);
  await createRuntime({ model }).run(defineLoop({ name: 'arrays', instruction: 'Go.', actions }), 'hi').result;
  const fields = Object.fromEntries(
    bodies()[0].tools.map((tool) => [tool.function.name, tool.function.parameters.properties]),
  );
  expect(fields).toMatchObject({
    valibot: {
      span: {
        items: { anyOf: [{ type: 'string' }, { type: 'number' }] },
        description: '(in this order: string, number)',
      },
    },
    zod: { span: { anyOf: [{ items: { type: 'number' } }, { type: 'null' }] } },
    draft7: { span: { items: { type: 'string' }, maxItems: 1 } },
  });
  expect(fields.bare).toEqual({ list: { type: 'array', items: {} }, any: { type: 'array', items: {} } });
  expect(JSON.stringify(fields)).not.toMatch(/prefixItems|additionalItems/);

  const branch = (kind, field) => ({
    properties: { kind: { const: kind }, [field]: { type: 'string' } },
    required: ['kind', field],
  });
  await ask(model, {
    tools: [{ name: 'find', description: 'Finds.', parameters: { oneOf: [branch('a', 'id'), branch('b', 'url')] } }],
  });
  expect(bodies()[1].tools[0].function.parameters).toEqual({
    type: 'object',
    properties: {
      kind: { anyOf: ['a', 'b'].map((kind) => ({ type: 'string', enum: [kind] })) },
      id: { type: 'string' },
      url: { type: 'string' },
    },
    required: ['kind'],
  });
});

const quota = (message, ...details) => ({ status: 429, body: [{ error: { code: 429, message, details } }] });
const retryInfo = { '@type': 'type.googleapis.com/google.rpc.RetryInfo', retryDelay: '26s' };
const perMinute = 'for gpt-4o in organization org-1 on tokens per min (TPM): Limit 30000,';

it.each([
  [refusal(`Request too large ${perMinute} Requested 36278.`, 429), { kind: 'overflow', limitTokens: 30_000 }],
  [
    refusal(`Rate limit reached ${perMinute} Used 28554, Requested 3082. Please try again in 9.816s.`, 429),
    { kind: 'transient', retryAfterMs: 9816 },
  ],
  [refusal('Rate limit reached. Please try again in 6ms.', 429), { retryAfterMs: 6 }],
  [refusal('Rate limit reached. Please try again in 1m30.5s.', 429), { retryAfterMs: 90_500 }],
  [refusal('Please retry after 20 seconds.', 429), { retryAfterMs: 20_000 }],
  [refusal('Slow down.', 429), { retryAfterMs: undefined, rateLimited: true }],
  [quota('Quota exceeded.', retryInfo), { kind: 'transient', retryAfterMs: 26_000 }],
  [quota('Quota exceeded. Please retry in 38.86s.'), { kind: 'transient', retryAfterMs: 38_860 }],
  [
    quota('Quota exceeded.', { violations: [{ quotaId: 'GenerateRequestsPerDayPerProject' }] }, retryInfo),
    { kind: 'fatal' },
  ],
])("reads a 429's body: %j", async (wire, facts) => {
  await expect(ask((await serve([wire])).model)).rejects.toMatchObject(facts);
});
