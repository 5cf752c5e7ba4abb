import { expect, it } from 'vitest';
import { ask, requestWith } from '../testing/ask.js';
import { chunk, done, serve, stop, tools } from './serve.js';

const piece = (index, id, name, args, more = {}) => ({ index, id, function: { name, arguments: args }, ...more });
const _ = undefined;
const a = '{"text":"a}\\"{"}';
const b = '{"text":"b"}';
const [a1, a2] = [a.slice(0, 11), a.slice(11)];
const eventsOf = (chunks) => [...chunks.map((pieces) => chunk({ tool_calls: [pieces].flat() })), stop, done];

const twoNotes = [`note${a}`, `note${b}`];
it.each([
  ['index 0 for all, with ids', [piece(0, 'x', 'note', a1), piece(0, _, _, a2), piece(0, 'y', 'note', b)], twoNotes],
  ['index 0 for all, no ids', [piece(0, _, 'note', a1), piece(0, _, _, a2), piece(0, _, 'note', b)], twoNotes],
  ['one id for all', [piece(0, 'x', 'note', a), piece(0, 'x', 'note', b)], twoNotes],
  ['a name ahead of its arguments', [piece(0, _, 'note', a), piece(0, _, 'note', ''), piece(0, _, _, b)], twoNotes],
  ['no index or id, in one chunk', [[piece(_, '', 'note', a), piece(_, '', 'note', b)]], twoNotes],
  [
    'interleaving by index',
    [piece(0, 'x', 'note', ''), piece(1, 'y', 'note', ''), piece(0, _, _, a1), piece(1, _, _, b), piece(0, _, _, a2)],
    twoNotes,
  ],
  [
    'interleaving by id',
    [piece(0, 'x', 'note', a1), piece(0, 'y', 'ping', '{}'), piece(0, 'x', _, a2)],
    [`note${a}`, 'ping{}'],
  ],
  ['indexes from 1', [piece(1, 'x', 'note', a), piece(3, 'y', 'note', b)], twoNotes],
  ['the same call twice', [piece(0, _, 'ping', '{}'), piece(0, _, 'ping', '{}')], ['ping{}', 'ping{}']],
  ['no arguments, then another call', [piece(0, _, 'ping', ''), piece(0, _, 'note', b)], ['ping', `note${b}`]],
  ['a split name', [piece(0, 'x', 'no', ''), piece(0, _, 'te', ''), piece(0, _, _, b)], [`note${b}`]],
  ['a name after the arguments', [piece(0, 'x', _, a1), piece(0, _, 'note', a2)], [`note${a}`]],
  [
    'a name on every piece',
    [piece(0, _, 'note', ''), piece(0, _, 'note', a1), piece(0, _, 'note', a2), piece(0, _, 'note', '')],
    [`note${a}`],
  ],
  ['a new id on every piece', [piece(0, 'x', 'note', a1), piece(0, 'y', '', a2)], [`note${a}`]],
  ['a new index on every piece', [piece(0, 'x', 'note', a1), piece(1, _, _, a2)], [`note${a}`]],
  [
    'the whole call sent again',
    [piece(0, 'x', 'note', a1), piece(0, _, _, a2), piece(0, 'x', 'note', a)],
    [`note${a}`],
  ],
  ['arguments as an object', [piece(0, 'x', 'note', { text: 'b' })], [`note${b}`]],
  ['an empty placeholder', [piece(0, '', '', ''), piece(null, null, null, null)], []],
  ['stray arguments, left for the engine to reject', [piece(0, 'x', 'note', '{}'), piece(0, _, _, b)], [`note{}${b}`]],
])('reads tool calls with %s', async (_name, chunks, expected) => {
  const { model } = await serve([{ events: eventsOf(chunks) }]);
  const { calls } = await ask(model, { tools });
  expect(calls.map((call) => call.name + call.arguments)).toEqual(expected);
});

it('passes an id on only once', async () => {
  const { model } = await serve([
    { events: eventsOf([piece(0, 'x', 'note', a), piece(1, 'x', 'note', b), piece(2, '', 'ping')]) },
  ]);
  expect((await ask(model, { tools })).calls.map(({ id }) => id)).toEqual(['x', undefined, undefined]);
});

/** Plays a reply, puts it in the history as the engine does, and gives the message that goes back. */
async function roundTrip(events, rejection?) {
  const { model, server } = await serve([{ events }, ...(rejection ? [rejection] : []), 'ok']);
  const { calls, echo } = await ask(model, { tools });
  const reply = { role: 'assistant', content: '', calls, echo: echo && JSON.parse(JSON.stringify(echo)) };
  const messages = [
    ...requestWith().messages,
    reply,
    ...calls.map(({ id }) => ({ role: 'tool', callId: id, content: 'ok' })),
  ];
  const error = rejection && (await ask(model, { tools, messages }).catch((thrown) => thrown));
  await ask(model, { tools, messages });
  const sent = server.requests.at(-1).body.messages;
  return { error, assistant: sent[2], result: sent[3] };
}

const call = { id: 'x', type: 'function', function: { name: 'note', arguments: b } };
const called = eventsOf([piece(0, 'x', 'note', b)]);

it('sends a call and its result back, and nothing more', async () => {
  expect(await roundTrip(called)).toEqual({
    assistant: { role: 'assistant', content: null, tool_calls: [call] },
    result: { role: 'tool', tool_call_id: 'x', content: 'ok' },
  });
});

it.each(['reasoning_content', 'reasoning'])('sends %s back under its own name', async (field) => {
  const { assistant } = await roundTrip([chunk({ [field]: 'Let me ' }), chunk({ [field]: 'see.' }), ...called]);
  expect(assistant).toEqual({ role: 'assistant', content: null, [field]: 'Let me see.', tool_calls: [call] });
});

it('sends reasoning details back whole', async () => {
  const text = (fields) =>
    chunk({ reasoning: fields.text, reasoning_details: [{ type: 'reasoning.text', index: 0, ...fields }] });
  const encrypted = { type: 'reasoning.encrypted', data: 'opaque', id: 'x', index: 0 };
  const { assistant } = await roundTrip([
    text({ text: 'Let me ', signature: null }),
    text({ text: 'see.' }),
    text({ signature: 'signed' }),
    chunk({ reasoning_details: [encrypted] }),
    ...called,
  ]);
  expect(assistant.reasoning).toBeUndefined();
  expect(assistant.reasoning_details).toEqual([
    { type: 'reasoning.text', index: 0, text: 'Let me see.', signature: 'signed' },
    encrypted,
  ]);
});

it('sends a thought signature back on its own call', async () => {
  const extra_content = { google: { thought_signature: 'signed' } };
  const { assistant } = await roundTrip(
    eventsOf([piece(0, 'x', 'note', b, { extra_content }), piece(0, 'y', 'note', b)]),
  );
  expect(assistant.tool_calls).toEqual([
    { ...call, extra_content },
    { ...call, id: 'y' },
  ]);
});

it.each([
  ["property 'reasoning_content' is unsupported", 'transient', undefined],
  ['The `reasoning_content` in the thinking mode must be passed back to the API.', 'fatal', 'hm'],
])('drops reasoning only for a server that rejects it: %s', async (message, kind, kept) => {
  const rejection = { status: 400, body: { error: { message } } };
  const { error, assistant } = await roundTrip([chunk({ reasoning_content: 'hm' }), ...called], rejection);
  expect([error.kind, assistant.reasoning_content]).toEqual([kind, kept]);
});
