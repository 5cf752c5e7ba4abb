import { copyFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createRuntime, parseRun } from 'loopchart';
import { expect, test } from 'vitest';
import { shop, shopModel } from '../fixtures/store/shop.mjs';
import { open, scratch } from './stores.js';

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
  const run = await createRuntime({ model: shopModel }).fork(shop, source, { turn: 2, reply });
  expect((await run.result).vars.facts).toEqual(['I like tea, 茶.', 'Buy.', 'Not today.']);
});
