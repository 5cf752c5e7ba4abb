// What an AG-UI client draws live, and that it draws the same after a reload.
import { HttpAgent } from '@ag-ui/client';
import { expect, onTestFinished, test, vi } from 'vitest';
import { ANSWER, BASE, HALF } from './instances.js';
import { asking, cutOff, locating, looking, mailing, openShop, soon } from './use-chat-shop.js';

function lineOf({ role, content, toolCalls: [call] = [] }) {
  if (call) return `call: ${call.function.name} ${call.function.arguments}`;
  return `${role}: ${typeof content === 'string' ? content : JSON.stringify(content)}`;
}
const linesOf = ({ messages }) => messages.map(lineOf);
/** The client makes up the ids of its own messages. */
const comparable = ({ messages, pendingInterrupts }) => ({
  messages: messages.map((message) => (['user', 'tool'].includes(message.role) ? { ...message, id: '' } : message)),
  pendingInterrupts,
});

function say(agent, content, parameters) {
  agent.addMessage({ id: crypto.randomUUID(), role: 'user', content });
  return agent.runAgent(parameters);
}
const resume = (agent, payload) =>
  agent.runAgent({
    resume: agent.pendingInterrupts.map(({ id }) => ({ interruptId: id, status: 'resolved', payload })),
  });
function giveResult(agent, result) {
  agent.addMessage({
    id: crypto.randomUUID(),
    role: 'tool',
    toolCallId: agent.messages.at(-1).toolCalls[0].id,
    ...result,
  });
  return agent.runAgent();
}

function setUp(turns, handler) {
  const shop = openShop(turns, handler);
  // The client warns of each event or field that it doesn't know, and logs each refusal.
  const warn = vi.spyOn(console, 'warn');
  vi.spyOn(console, 'error').mockImplementation(() => {});
  onTestFinished(() => {
    expect(warn.mock.calls).toEqual([]);
    vi.restoreAllMocks();
  });
  const open = () => new HttpAgent({ url: `${BASE}/ag-ui`, threadId: 't', fetch: shop.fetch });
  /** Restarts the servers, and checks that a new client shows what `live` does. */
  async function reload(live) {
    shop.restart();
    const agent = open();
    await agent.runAgent();
    expect(comparable(agent)).toEqual(comparable(live));
    return agent;
  }
  return { ...shop, open, reload, agent: open() };
}

test.each([
  ['in one page', false],
  ['with a reload at each moment', true],
])('a card, sources, a tool in the page, an edited approval and a question, %s', async (_, reloads) => {
  const shop = setUp([looking, { action: 'hidden' }, locating, mailing, asking('More?'), { answer: 'Bye.' }]);
  let { agent } = shop;
  const check = async () => {
    const reloaded = await shop.reload(agent);
    if (reloads) agent = reloaded;
  };
  await check();
  await say(agent, 'Go.');
  await check();
  await giveResult(agent, { content: '{"city":"Oslo"}' });
  expect(agent.pendingInterrupts).toMatchObject([
    { toolCallId: agent.messages.at(-1).toolCalls[0].id, responseSchema: { properties: { params: {} } } },
  ]);
  await check();
  await resume(agent, { approved: true, params: { to: 'bo@example.com' } });
  await check();
  await resume(agent, { text: 'No.' });
  await check();
  await agent.runAgent();
  expect(linesOf(agent)).toEqual([
    'user: Go.',
    'reasoning: The order first.',
    'call: look {"order":7}',
    'tool: {"order":7,"total":12}',
    'activity: {"title":"Terms","url":"https://example.com/terms"}',
    'activity: {"title":"Handbook"}',
    'call: locate {}',
    'tool: {"city":"Oslo"}',
    'call: mail {"to":"bo@example.com"}',
    'tool: {"sentTo":"bo@example.com"}',
    'assistant: More?',
    'user: No.',
    'assistant: Bye.',
  ]);
  expect([shop.ran, shop.model.prompts[3]]).toEqual([['bo@example.com'], expect.stringContaining('Oslo')]);
});

test("a tool's result may be plain text, or an error", async () => {
  const { agent, model, reload } = setUp([{ action: 'postcode' }, locating, { answer: 'Pity.' }]);
  await say(agent, 'Go.');
  await giveResult(agent, { content: '5003' });
  await giveResult(agent, { content: '', error: 'No signal.' });
  expect(model.prompts[2]).toMatch(/5003.*No signal\./s);
  // No event carries this field, so only the page that wrote it has it. The content names the error too.
  agent.setMessages(agent.messages.map(({ error, ...message }) => message));
  expect((await reload(agent)).messages.at(-2).content).toContain('No signal.');
});

test('changed params are refused without "editable", and a denial keeps its reason', async () => {
  const { agent, ran, reload } = setUp([{ ...mailing, action: 'fixed_mail' }, { answer: 'Not sent.' }]);
  await say(agent, 'Go.');
  await expect(resume(agent, { approved: true, params: { to: 'bo@example.com' } })).rejects.toThrow('422');
  await resume(agent, { approved: false, reason: 'Later.' });
  expect([ran, linesOf(agent).at(-2)]).toEqual([[], 'tool: {"approved":false,"reason":"Later."}']);
  await reload(agent);
});

test('an answer that is sent again counts once', async () => {
  const { agent, model, as } = setUp([asking('Order 7?'), asking('Close the account?')]);
  await say(agent, 'Cancel.');
  const again = agent.clone();
  const [{ id }] = agent.pendingInterrupts;
  await resume(agent, { text: 'Yes.' });
  await again.runAgent({ resume: [{ interruptId: id, status: 'resolved', payload: { text: 'Yes.' } }] });
  expect([linesOf(again), model.prompts.length, (await as('boss').get('/waits')).length]).toEqual([
    linesOf(agent),
    2,
    1,
  ]);
});

test('a Stop keeps what was read, and a failure stays too', async () => {
  const { agent, hold, as, store, reload } = setUp([{ answer: ANSWER }, { action: 'give_up' }]);
  hold();
  const said = say(agent, 'Go.');
  await soon(() => linesOf(agent)).toContain(`assistant: ${HALF}`);
  await as('boss').post(`/runs/${store.list({})[0].id}`, { type: 'cancel' });
  await said;
  expect(linesOf(agent)).toEqual(['user: Go.', `assistant: ${HALF}`, 'activity: {"status":"cancelled"}']);
  await say(agent, 'Again.');
  expect(agent.messages.at(-1).content).toEqual({ status: 'failed', error: 'Something went wrong on the server.' });
  await reload(agent);
});

test('a reload in mid-answer shows it so far, and then the rest', async () => {
  const { agent, open, hold } = setUp([looking, { answer: ANSWER }]);
  const release = hold();
  const [said, second] = [say(agent, 'Go.'), open()];
  await soon(() => linesOf(agent)).toContain(`assistant: ${HALF}`);
  const loaded = second.runAgent();
  await soon(() => comparable(second)).toEqual(comparable(agent));
  release();
  await Promise.all([said, loaded]);
  expect([comparable(second), linesOf(second).at(-1)]).toEqual([comparable(agent), `assistant: ${ANSWER}`]);
});

test('a discarded attempt takes its reasoning with it, and no source', async () => {
  const thinking = { ...cutOff, text: cutOff.text.replace('{', '{"human_readable_thought": "A guess.", ') };
  const { agent, hold, reload } = setUp([looking, thinking, { answer: '$12.' }]);
  const release = hold();
  const said = say(agent, 'Go.');
  await soon(() => linesOf(agent).slice(-2)).toEqual(['reasoning: A guess.', 'assistant: It is $900']);
  release();
  await said;
  await reload(agent);
});

test('photos beyond the size of an event stay, while a discarded attempt goes', async () => {
  const turns = [{ answer: 'One.' }, cutOff, { answer: 'Two.' }];
  const { agent, hold } = setUp(turns, { maxUploadBytes: 5 * 2 ** 20 });
  const photo = (bytes) => [
    { type: 'image', source: { type: 'data', mimeType: 'image/png', value: Buffer.alloc(bytes).toString('base64') } },
  ];
  await say(agent, photo(4 * 2 ** 20));
  const release = hold();
  const said = say(agent, photo(4 * 2 ** 20));
  await soon(() => agent.messages.at(-1).content).toBe('It is $900');
  release();
  await said;
  const shown = agent.messages.filter(({ role }) => role !== 'activity');
  expect(shown.map(({ content }) => content[0].type ?? content)).toEqual(['image', 'One.', 'image', 'Two.']);
  await expect(say(agent, photo(6 * 2 ** 20))).rejects.toThrow('413');
});

test('a thread beyond the size of an event loads whole', async () => {
  const { agent, reload } = setUp([...Array(4).fill({ action: 'dump' }), { answer: 'Long.' }]);
  await say(agent, 'Go.');
  expect(Buffer.byteLength(JSON.stringify((await reload(agent)).messages))).toBeGreaterThan(11_000_000);
});

test('what the page sends beside the message reaches runOptions, which may refuse', async () => {
  const bodies = [];
  const runOptions = ({ body }) => (bodies.push(body) > 1 ? new Response('Enough.', { status: 429 }) : {});
  const { agent } = setUp([{ answer: 'Hello.' }], { runOptions });
  const beside = { context: [{ description: 'The open order', value: '7' }], forwardedProps: { plan: 'free' } };
  agent.setState({ basket: 2 });
  await say(agent, 'Hi.', beside);
  expect(bodies).toEqual([{ ...beside, state: { basket: 2 }, tools: [] }]);
  await expect(say(agent, 'Again.')).rejects.toThrow('429');
});
