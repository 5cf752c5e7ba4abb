import { copyFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createRuntime, parseRun } from 'loopchart';
import { expect, test } from 'vitest';
import { runHost } from '../fixtures/store/bureau.mjs';
import { shop, shopModel } from '../fixtures/store/shop.mjs';
import { open, scratch } from './stores.js';
import { expectRefusalToStayOut, expectWrittenFixture } from './written-fixture.js';

const fixture = (name) => new URL(`../fixtures/store/${name}`, import.meta.url);

test('a store of format version 1 opens whole, and its runs and its thread go on', async () => {
  const path = join(scratch(), 'runs.db');
  copyFileSync(fixture('v1.db'), path);
  const store = open(path);
  expect(store.list().map(({ id, status }) => [id, status, store.read(id).steps.length])).toEqual([
    ['parked', 'waiting', 19],
    ['ended', 'completed', 15],
  ]);
  expect(store.read('parked')).toEqual(parseRun(readFileSync(fixture('v1.export'), 'utf8')));

  const runtime = createRuntime({ model: shopModel, store });
  expect((await (await runtime.resume(shop, 'ended')).result).answer).toBe('Noted: I like tea, 茶.');
  const [wait] = (await (await runtime.resume(shop, 'parked')).settled).waits;
  expect(wait).toMatchObject({ runId: 'parked.1', kind: 'approval', action: 'pay', params: { sum: 12 } });
  const woken = await runtime.respond(shop, wait.runId, wait.waitId, { approved: true });
  expect((await woken.result).answer).toBe('Sold.');

  const { vars } = await runtime.run(shop, 'Thanks.', { thread: 'customer' }).result;
  expect(vars.facts).toEqual(['I like tea, 茶.', 'Buy.', 'Thanks.']);
  expect(shopModel.prompts.at(-1)).toContain('Noted: I like tea, 茶.');
});

test('an export of format version 1 can be forked', async () => {
  const source = parseRun(readFileSync(fixture('v1.export'), 'utf8'));
  const reply = { action: 'note', params: { text: 'Not today.' } };
  const run = await createRuntime({ model: shopModel }).fork(shop, source, { turn: 2, reply, effects: 'live' });
  expect((await run.result).vars.facts).toEqual(['I like tea, 茶.', 'Buy.', 'Not today.']);
});

function opened(name) {
  const path = join(scratch(), 'runs.db');
  copyFileSync(fixture(name), path);
  const store = open(path);
  return { store, runtime: createRuntime({ model: shopModel, store }) };
}

const said = (thread) => thread.messages.map(({ text, status }) => (status ? `${status}: ${text}` : text));

test('a run of format 1 that waits is in its thread, and is listed with its wait', async () => {
  const { store, runtime } = opened('v1.db');
  const thread = await runtime.threads.read('customer');
  expect(said(thread)).toEqual(['I like tea, 茶.', 'completed: Noted: I like tea, 茶.', 'Buy.', 'waiting: ']);
  expect(thread.messages[3].actions.map(({ name, status }) => `${name} ${status}`)).toEqual([
    'note done',
    'till started',
    'pay waiting',
  ]);
  expect(thread.waits).toMatchObject([{ runId: 'parked.1', action: 'pay', params: { sum: 12 } }]);
  expect(store.list({ hasWaits: true })).toMatchObject([{ id: 'parked', waits: thread.waits }]);
  await (await runtime.respond(shop, 'parked', thread.waits[0].waitId, { approved: true })).result;
  expect(await runtime.threads.read('customer')).toMatchObject({
    waits: [],
    messages: [{}, {}, {}, { text: 'Sold.' }],
  });
});

test('threads of format 1 keep their messages, order and last results, and those that it confused are parted', async () => {
  const { runtime } = opened('v1-threads.db');
  expect((await runtime.threads.list()).map(({ id, title }) => [id, title])).toEqual([
    ['long', 'Message 1.'],
    ['x\ud801', 'Right.'],
    ['x\ud800', 'Left.'],
  ]);
  expect(said(await runtime.threads.read('long'))).toEqual([
    ...[1, 2, 3].flatMap((n) => [`Message ${n}.`, `completed: Noted: Message ${n}.`]),
    'Buy.',
    'cancelled: ',
  ]);
  const { vars } = await runtime.run(shop, 'More.', { thread: 'long' }).result;
  expect(vars.facts).toEqual(['Message 1.', 'Message 2.', 'Message 3.', 'Buy.', 'More.']);
});

test.each(['v2', 'v3'])('a store and an export of %s open whole, and their runs and threads go on', async (version) => {
  const { store } = opened(`${version}.db`);
  expect(store.read('parked')).toEqual(parseRun(readFileSync(fixture(`${version}.export`), 'utf8')));
  await expectWrittenFixture(store);
});

test.each(['v2', 'v3'])("a host machine's persisted snapshot of %s goes on to the same end", async (version) => {
  const { reason, vars } = await runHost(JSON.parse(readFileSync(fixture(`${version}.snapshot`), 'utf8')));
  expect([reason, vars.facts]).toEqual(['max_iterations', ['open', 'seen', 'read', 'paid', 'read', 'more', 'last']]);
});

test('a message that an input guard ended in format 2 reaches no later prompt', async () => {
  const path = join(scratch(), 'runs.db');
  copyFileSync(fixture('v2-refused.db'), path);
  await expectRefusalToStayOut(open(path));
});
