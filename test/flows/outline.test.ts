// The outline that lets a stored run's flow be drawn without its loop.
import { memoryStore, op } from 'loopchart';
import { expect, test } from 'vitest';
import { loopWith, play } from '../engine/harness.js';
import { approve, done, refund, runtimeWith, shop, signIn } from './desk.js';

const readOutlines = async (store, id) =>
  (await store.read(id)).steps.flatMap(({ events }) => events).filter(({ type }) => type === 'flow.outline');

test('each message of a thread stores it once, also if another runtime goes on with the run', async () => {
  const store = memoryStore();
  const { loop } = shop({ refund: { approval: true } });
  const { say } = runtimeWith([done, signIn, refund()], { store });
  const first = await say(loop, 'Hello.').result;
  const second = say(loop, 'Refund.');
  const [{ waitId }] = (await second.settled).waits;
  await (await runtimeWith([done], { store }).runtime.respond(loop, second.id, waitId, { approved: true })).result;
  const states = [
    { name: '(machine)', kind: 'compound', on: [{ event: 'lock', to: [4] }] },
    {
      name: 'anonymous',
      parent: 0,
      initial: true,
      description: 'Find out who the customer is.',
      on: [{ event: 'signedIn', to: [2] }],
    },
    { name: 'known', parent: 0, description: 'Help them.', on: [{ event: 'action.refund', to: [3], guard: 'guard' }] },
    { name: 'refunded', parent: 0 },
    { name: 'locked', parent: 0 },
  ];
  for (const id of [first.runId, second.id])
    expect((await readOutlines(store, id)).map((event) => event.states)).toEqual([states]);
});

test('children of one loop store it once between them', async () => {
  const store = memoryStore();
  const { loop } = shop();
  const init = () => op.Spawn(Array(6).fill({ loop, input: 'Go.' }));
  await play(loopWith({ children: [loop], init, join: () => op.Exit() }), () => done, {
    runtime: { store },
    run: { id: 'r' },
  });
  expect(await readOutlines(store, 'r')).toMatchObject([{ loop: 'support', depth: 1 }]);
});

test.each(['recorded', 'live'])('a fork with %s effects has its own', async (effects) => {
  const store = memoryStore();
  const { loop } = shop({ refund: { approval: true } });
  const { say, runtime } = runtimeWith([signIn, refund(), done, done], { store });
  const run = say(loop, 'Refund.');
  await approve(run);
  await run.result;
  const fork = await runtime.fork(loop, run.id, { turn: 2, effects });
  await fork.result;
  expect(await readOutlines(store, fork.id)).toHaveLength(1);
});
