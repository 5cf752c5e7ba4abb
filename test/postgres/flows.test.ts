import { expect, test } from 'vitest';
import { approve, diary, done, refund, runtimeWith, shop, signIn } from '../flows/desk.js';
import { open, useServer } from './harness.js';

const server = await useServer();

async function twoServers(turns) {
  const url = await server.createDatabase();
  return [0, 1].map(() => runtimeWith(turns, { store: open(url) }));
}

test('two servers that are given an approval at once pay once', async () => {
  const { loop, paid } = shop({ refund: { approval: true } });
  const servers = await twoServers([signIn, refund(), done]);
  const runs = servers.map(({ say }) => say(loop, 'Refund.'));
  await Promise.all(runs.map((run) => run.settled));
  await Promise.all(runs.map(approve));
  const results = await Promise.all(runs.map((run) => run.result));
  expect([paid, ...results.map(({ flow }) => flow.value)]).toEqual([[500], 'refunded', 'refunded']);
});

test('events that two servers send while runs work are each taken once, in the order of each sender', async () => {
  const { loop } = shop({ flow: diary });
  const servers = await twoServers(({ purpose }) => (purpose.iteration < 4 ? refund() : done));
  const names = (sender) => Array.from({ length: 30 }, (_, index) => `${sender} ${index}`);
  const sending = servers.map(async ({ runtime }, sender) => {
    for (const type of names(sender)) await runtime.threads.send('t', loop, { type });
  });
  await Promise.all([...sending, ...servers.map(({ say }) => say(loop, 'Go.').result)]);
  const { seen } = (await servers[0].say(loop, 'Last.').result).flow.context;
  for (const sender of [0, 1]) expect(seen.filter((type) => type.startsWith(`${sender} `))).toEqual(names(sender));
  expect(seen.filter((type) => type === 'action.refund')).toHaveLength(9);
});
