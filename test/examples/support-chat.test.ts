import { DatabaseSync } from '@photostructure/sqlite';
import { connectRun, createRuntime, memoryStore } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import { expect, onTestFinished, test } from 'vitest';
import { createApi } from '../../examples/support-chat/api.js';
import { TABLES } from '../../examples/support-chat/shop.js';

const refund = (orderId, cents) => ({ action: 'refund', params: { orderId, cents } });
const seen = new Set();
const lookUp = { action: 'list_orders' };
const confirm = (orderId) => ({ action: 'confirm_refund', params: { orderId } });
const file = (orderId, cents) => [lookUp, confirm(orderId), refund(orderId, cents)];
const reply = (answer_payload, topic = 'refund') => ({
  action: 'directly_answer',
  params: { answer_payload, output: { topic, resolved: true } },
});

/** Each call gives the result, or the approvals as soon as there are any. The customer answers a question with `answer`. */
function chatOf(api) {
  const as =
    (user) =>
    (url, init = {}) =>
      api(
        new Request(`http://127.0.0.1/api${url}`, {
          ...init,
          headers: { 'x-user': user, 'content-type': 'application/json' },
        }),
      );
  const post = (user, path, body) => as(user)(path, { method: 'POST', body: JSON.stringify(body) });
  async function settled(owner, runId, answered, answer = 'Yes.') {
    const run = connectRun(`/runs/${runId}`, { fetch: as(owner) });
    let question;
    run.events$.subscribe(({ type, kind, waitId }) => {
      if (type !== 'wait' || seen.has(waitId) || waitId === answered) return;
      seen.add(waitId);
      if (kind === 'question') question = waitId;
      run.detach();
    });
    const result = await run.result;
    if (question) {
      await post(owner, `/runs/${runId}`, { type: 'respond', waitId: question, response: { text: answer } });
      return settled(owner, runId, question);
    }
    const waits = await (await as('staff')('/waits')).json();
    return { ...result, approvals: waits.filter((wait) => wait.runId === runId) };
  }
  return {
    send: async (user, thread, text, answer) =>
      settled(
        user,
        (await (await post(user, `/threads/${thread}/messages`, { text })).json()).runId,
        undefined,
        answer,
      ),
    async decide({ runId, waitId, owner }, response) {
      const answer = await post('staff', `/runs/${runId}`, { type: 'respond', waitId, response });
      if (!answer.ok) throw new Error(await answer.text());
      return settled(owner, runId, waitId);
    },
  };
}

function setUp(turns, protocol) {
  const db = new DatabaseSync(':memory:');
  onTestFinished(() => void db.close());
  db.exec(
    `${TABLES} INSERT INTO orders VALUES ('A1', 'c1', 'kettle', 4000), ('A2', 'c1', 'teapot', 2450), ('B1', 'c2', 'lamp', 9000);`,
  );
  const model = scriptedModel(turns, { protocol, forge: { reflect: { advice: 'Tell the customer.' } } });
  const store = memoryStore();
  const server = () => chatOf(createApi(createRuntime({ model, store }), db));
  const refunds = () => db.prepare('SELECT order_id, cents FROM refunds').all().map(Object.values);
  return { model, server, chat: server(), refunds };
}

test.each(['text', 'tools', 'schema'])('under %s, a refund is approved through another server', async (protocol) => {
  const turns = [
    { action: 'list_orders' },
    reply('A kettle.', 'order'),
    confirm('A1'),
    refund('A1', 4000),
    reply('Sent.'),
    reply('Bye.'),
  ];
  const { chat, server, model, refunds } = setUp(turns, protocol);

  const first = await chat.send('c1', 'chat', 'What did I buy?');
  expect(first).toMatchObject({ status: 'completed', answer: 'A kettle.', output: { topic: 'order', resolved: true } });
  expect(model.prompts[1]).not.toContain('lamp');

  const { approvals } = await chat.send('c1', 'chat', 'It leaks. Refund it.');
  expect(model.prompts[2]).toContain('What did I buy?');
  expect(approvals).toMatchObject([{ kind: 'approval', params: { orderId: 'A1', cents: 4000 } }]);
  expect(refunds()).toEqual([]);

  expect(await server().decide(approvals[0], { approved: true })).toMatchObject({ answer: 'Sent.' });
  await expect(chat.decide(approvals[0], { approved: true })).rejects.toThrow('answered already');
  expect(refunds()).toEqual([['A1', 4000]]);

  expect(await chat.send('c1', 'chat', 'Thanks.')).toMatchObject({ vars: { refunds: [{ cents: 4000 }] } });
});

test("a denial reaches the model with its reason, and the model can't file that refund again", async () => {
  const { chat, model, refunds } = setUp([
    ...file('A1', 4000),
    reply('Sorry.'),
    refund('A1', 4000),
    confirm('A1'),
    reply('Too late.'),
  ]);
  const { approvals } = await chat.send('c1', 'chat', 'Refund it.');
  await chat.decide(approvals[0], { approved: false, reason: 'Past 30 days.' });
  expect(model.prompts[3]).toContain('Past 30 days.');
  expect(await chat.send('c1', 'chat', 'Why was my refund denied?')).toMatchObject({
    answer: 'Too late.',
    approvals: [],
  });
  expect(refunds()).toEqual([]);
});

test("a customer can reach neither another's order nor their chat", async () => {
  const { chat, model } = setUp([reply('Hello.'), lookUp, confirm('B1'), refund('B1', 1), reply('Not yours.')]);
  await chat.send('c2', 'chat', 'My door code is 1234.');
  expect(await chat.send('c1', 'chat', 'Refund B1.')).toMatchObject({ status: 'completed' });
  expect(model.prompts[3]).toContain('no order B1');
  expect(model.prompts[4]).toContain('"refund" is not allowed');
  expect(model.prompts[4]).not.toContain('door code');
});

test('two approved refunds of one order pay once', async () => {
  const { chat, refunds } = setUp([...file('A1', 2000), ...file('A1', 2000), reply('Sent.'), reply('Already sent.')]);
  const asked = [await chat.send('c1', 'chat', 'Refund it.'), await chat.send('c1', 'chat', 'Hello? Refund it!')];
  for (const { approvals } of asked) await chat.decide(approvals[0], { approved: true });
  expect(refunds()).toEqual([['A1', 2000]]);
});

test("refunds that wait side by side are both paid, and a message meanwhile doesn't void them", async () => {
  const { chat, refunds } = setUp([...file('A1', 4000), ...file('A2', 2450), ...Array(4).fill(reply('Noted.'))]);
  const asked = [await chat.send('c1', 'chat', 'The kettle.'), await chat.send('c1', 'chat', 'The teapot.')];
  await chat.send('c1', 'chat', 'No news?');
  for (const { approvals } of asked) await chat.decide(approvals[0], { approved: true });
  expect(refunds()).toEqual([
    ['A1', 4000],
    ['A2', 2450],
  ]);
  expect((await chat.send('c1', 'chat', 'Thanks.')).vars.refunds).toHaveLength(2);
});

test.each([
  ['a guest', 'guest-1', [lookUp], 'Yes.'],
  ['a confirmation before the look-up', 'c1', [confirm('A1')], 'Yes.'],
  [
    "a yes to the model's own question",
    'c1',
    [lookUp, { action: 'ask_for_clarification', params: { question: 'OK?' } }, refund('A1', 1)],
    'Yes.',
  ],
  ['a yes to another order', 'c1', [lookUp, confirm('A2'), refund('A1', 1)], 'Yes.'],
  ['an answer that is no plain yes', 'c1', file('A1', 1), 'Yes, but not yet.'],
])('the flow refuses %s', async (_, user, turns, answer) => {
  const { chat, model } = setUp([...turns, reply('No.')]);
  expect(await chat.send(user, 'chat', 'Yes.', answer)).toMatchObject({ answer: 'No.', approvals: [] });
  expect(model.prompts.at(-1)).toContain(`"${turns.at(-1).action}" is not allowed`);
});

test("staff may change the amount, but not past the order's price or to another customer's order", async () => {
  const turns = Array(3)
    .fill([...file('A1', 4000), reply('Noted.')])
    .flat();
  const { chat, refunds } = setUp(turns);
  for (const params of [
    { orderId: 'A1', cents: 4001 },
    { orderId: 'B1', cents: 1 },
    { orderId: 'A1', cents: 1500 },
  ]) {
    const { approvals } = await chat.send('c1', 'chat', 'Refund it.');
    await chat.decide(approvals[0], { approved: true, params });
  }
  expect(refunds()).toEqual([['A1', 1500]]);
});

test('an outage is not an answer', async () => {
  expect(await setUp([new Error('down')]).chat.send('c1', 'chat', 'Hi')).toMatchObject({ status: 'failed' });
});
