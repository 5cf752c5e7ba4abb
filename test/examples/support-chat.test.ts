import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import Database from 'libsql';
import { createRuntime, memoryStore } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import { expect, onTestFinished, test } from 'vitest';
import { createChat } from '../../examples/support-chat/chat.js';
import { openShop, TABLES } from '../../examples/support-chat/shop.js';

const refund = (orderId, cents) => ({ action: 'refund', params: { orderId, cents } });
const reply = (answer_payload, topic = 'refund') => ({
  action: 'directly_answer',
  params: { answer_payload, output: { topic, resolved: true } },
});

function setUp(turns, protocol) {
  const dir = mkdtempSync(join(tmpdir(), 'shop-'));
  const path = join(dir, 'shop.db');
  const db = new Database(path);
  onTestFinished(() => {
    db.close();
    rmSync(dir, { recursive: true });
  });
  db.exec(`${TABLES} INSERT INTO orders VALUES ('A1', 'c1', 'kettle', 4000), ('B1', 'c2', 'lamp', 9000);`);
  const model = scriptedModel(turns, { protocol, forge: { reflect: { advice: 'Tell the customer.' } } });
  const store = memoryStore();
  const server = () => createChat(createRuntime({ model, store }), (customer) => openShop(path, customer));
  const refunds = () => db.prepare('SELECT order_id, cents FROM refunds').raw().all();
  return { model, server, chat: server(), refunds };
}

test.each(['text', 'tools', 'schema'])('under %s, a refund is approved through another server', async (protocol) => {
  const turns = [
    { action: 'list_orders' },
    reply('A kettle.', 'order'),
    refund('A1', 4000),
    reply('Sent.'),
    reply('Bye.'),
  ];
  const { chat, server, model, refunds } = setUp(turns, protocol);

  const first = await chat.send('c1', 'chat', 'What did I buy?');
  expect(first).toEqual({ status: 'answered', text: 'A kettle.', ticket: { topic: 'order', resolved: true } });
  expect(model.prompts[1]).not.toContain('lamp');

  const { approvals } = await chat.send('c1', 'chat', 'It leaks. Refund it.');
  expect(model.prompts[2]).toContain('What did I buy?');
  expect(approvals).toMatchObject([{ wait: { kind: 'approval', params: { orderId: 'A1', cents: 4000 } } }]);
  expect(refunds()).toEqual([]);

  expect(await server().decide(approvals[0], { approved: true })).toMatchObject({ text: 'Sent.' });
  await expect(chat.decide(approvals[0], { approved: true })).rejects.toThrow('answered already');
  expect(refunds()).toEqual([['A1', 4000]]);

  await chat.send('c1', 'chat', 'Thanks.');
  expect(model.prompts[4]).toContain('so far: 4000 cents');
});

test('a denial reaches the model with its reason', async () => {
  const { chat, model, refunds } = setUp([refund('A1', 4000), reply('Sorry.')]);
  const { approvals } = await chat.send('c1', 'chat', 'Refund it.');
  await chat.decide(approvals[0], { approved: false, reason: 'Past 30 days.' });
  expect(model.prompts[1]).toContain('Past 30 days.');
  expect(refunds()).toEqual([]);
});

test("a customer can reach neither another's order nor their chat", async () => {
  const { chat, model } = setUp([reply('Hello.'), refund('B1', 1), reply('Not yours.')]);
  await chat.send('c2', 'chat', 'My door code is 1234.');
  expect(await chat.send('c1', 'chat', 'Refund B1.')).toMatchObject({ status: 'answered' });
  expect(model.prompts[2]).toContain('no order B1');
  expect(model.prompts[2]).not.toContain('door code');
});

test('two approved refunds of one order pay once', async () => {
  const { chat, refunds } = setUp([refund('A1', 4000), refund('A1', 4000), reply('Sent.'), reply('Already sent.')]);
  const asked = [await chat.send('c1', 'chat', 'Refund it.'), await chat.send('c1', 'chat', 'Hello? Refund it!')];
  for (const { approvals } of asked) await chat.decide(approvals[0], { approved: true });
  expect(refunds()).toEqual([['A1', 4000]]);
});

test('an outage is not an answer', async () => {
  expect(await setUp([new Error('down')]).chat.send('c1', 'chat', 'Hi')).toMatchObject({ status: 'failed' });
});
