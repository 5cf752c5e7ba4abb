import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { op, replay } from 'loopchart';
import { sqliteStore } from 'loopchart/sqlite';
import { createTemporalRuntime } from 'loopchart/temporal';
import { scriptedModel } from 'loopchart/testing';
import { expect, onTestFinished, test } from 'vitest';
import { assign, createMachine } from 'xstate';
import { allEvents, client, executionsOf, folder, serve, startWorker } from './cluster.js';
import { aborted, action, gate, loopWith } from './loops.mjs';

const note = assign({ seen: ({ context, event }) => [...context.seen, event.text ?? event.type] });
const flow = createMachine({
  context: { seen: [] },
  initial: 'anonymous',
  on: { lock: '.locked', 'user.message': { actions: note }, ended: { actions: note } },
  states: {
    anonymous: { on: { signedIn: 'known' } },
    known: { on: { 'action.refund': 'refunded' } },
    refunded: {},
    locked: {},
  },
});

const [signIn, refund, done] = [{ action: 'sign_in' }, { action: 'refund' }, { answer: 'Done.' }];
const greedy = ({ purpose, messages }) =>
  /not allowed/.test(messages.at(-1).content) ? done : purpose.iteration === 1 ? signIn : refund;

function shop(pay = () => op.Continue(), changes = {}) {
  const paid = [];
  const actions = [
    action('sign_in', () => op.Continue({ send: { type: 'signedIn' } }), { idempotent: true }),
    action('refund', (ctx) => paid.push(ctx.runId) && pay(ctx), changes),
  ];
  return {
    paid,
    loop: loopWith({ name: 'support', flow, actions, finalize: () => op.Continue({ send: { type: 'ended' } }) }),
  };
}

function withStore() {
  const [taskQueue, path] = [randomUUID(), join(folder, `${randomUUID()}.db`)];
  const [store, workers] = [sqliteStore(path), sqliteStore(path)];
  onTestFinished(() => [store, workers].map((one) => one.close()));
  return {
    store,
    runtime: createTemporalRuntime({ client, taskQueue, store }),
    worker: (options) => startWorker(taskQueue, { store: workers, ...options }),
  };
}

test("children share their loop's flow, also when the workflow continues as new", async () => {
  const { loop, paid } = shop();
  const init = () => op.Spawn(Array(3).fill({ loop, input: 'Yes.' }));
  const front = loopWith({
    children: [loop],
    init,
    join: ({ children }) => op.Exit({ output: children.map((child) => child.flow) }),
  });
  const runtime = await serve({ loops: [front], model: scriptedModel(greedy) }, { historyLength: 40 });
  const run = await runtime.start(front, 'Refund.');
  const { output } = await run.result;
  expect(paid).toHaveLength(1);
  expect(output.map(({ value, context }) => [value, context.seen[0]])).toEqual(Array(3).fill(['refunded', 'Refund.']));
  expect((await executionsOf(run.id)).length).toBeGreaterThan(1);
  expect((await allEvents(run)).filter(({ type, event }) => type === 'flow' && event === 'action.refund')).toHaveLength(
    1,
  );
});

test('run.send closes an action that waits for an approval', async () => {
  const { loop, paid } = shop(undefined, { approval: true });
  const run = await (await serve({ loops: [loop], model: scriptedModel([signIn, refund, done]) })).start(
    loop,
    'Refund.',
  );
  const [{ waitId }] = (await run.settled).waits;
  expect(await run.send({ type: 'lock' })).toBe(true);
  await run.respond(waitId, { approved: true });
  expect([(await run.result).flow, paid]).toEqual([{ value: 'locked', context: { seen: ['Refund.', 'ended'] } }, []]);
});

test("a thread's flow takes the app's events, counts a handler that a cancel cut off, and replays", async () => {
  const began = gate();
  const { loop, paid } = shop(({ signal }) => began.open() ?? aborted(signal));
  const { runtime, worker, store } = withStore();
  await worker({ loops: [loop], model: scriptedModel([refund, refund, done]) });
  await runtime.threads.send('t', loop, { type: 'signedIn' });
  const first = await runtime.start(loop, 'One.', { thread: 't' });
  await began.opened;
  await first.cancel();
  await first.result;
  const second = await runtime.start(loop, 'Two.', { thread: 't' });
  expect((await second.result).flow).toEqual({
    value: 'refunded',
    context: { seen: ['One.', 'ended', 'Two.', 'ended'] },
  });
  expect(paid).toEqual([first.id]);
  expect((await replay(loop, await store.read(second.id))).difference).toBeUndefined();
});
