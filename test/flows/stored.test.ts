// A flow through crashes, drains, exports, replays and forks.
import { createRuntime, defineGuard, exportRun, memoryStore, op, parseRun, replay } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import { describe, expect, test } from 'vitest';
import { createMachine } from 'xstate';
import { gate, loopWith, play, start } from '../engine/harness.js';
import { kinds, taped } from '../store/stores.js';
import { approve, ask, desk, diary, done, refund, runtimeWith, shop, signIn } from './desk.js';

/** Signs in, and then tries for a refund in every turn until it is refused. */
const greedy = ({ purpose, messages }) =>
  /not allowed/.test(messages.at(-1).content) ? done : purpose.iteration === 1 ? signIn : refund();

const guards = [defineGuard({ name: 'g', at: 'action', check: () => {} })];

describe.each([
  ['alone', {}, undefined, 0],
  ['with guards, in a thread', { guards }, 't', 0],
  ['in two children', {}, undefined, 2],
  ['in two children in a thread', {}, 't', 2],
])('a crash after any step, %s', (_, config, thread, children) => {
  const build = (more) => {
    const { loop, paid } = shop({ ...config, ...more });
    const init = () => op.Spawn(Array(children).fill({ loop, input: 'Go.' }));
    return { paid, loop: children ? loopWith({ children: [loop], init, join: () => op.Exit() }) : loop };
  };

  test('pays at most once, whether the run is resumed or the next message comes first', async () => {
    const { store, cutAt } = taped();
    let stepsAtPayment;
    const count = async () => (await store.read('r')).steps.length;
    const onRefund = async () => {
      stepsAtPayment = await count();
      return op.Continue();
    };
    await play(build({ onRefund }).loop, greedy, { runtime: { store }, run: { id: 'r', thread } });
    const steps = await count();
    const admittedAt =
      (await store.read('r')).steps.findLastIndex(({ phase }, index) => phase === 'handle' && index < stepsAtPayment) +
      1;
    for (let cut = 1; cut < steps; cut++)
      for (const isMessageFirst of thread ? [false, true] : [false]) {
        const { loop, paid } = build();
        const { runtime, say } = runtimeWith(greedy, { store: cutAt(cut) });
        if (isMessageFirst) await say(loop, 'Refund!').result;
        expect((await (await runtime.resume(loop, 'r')).result).status).toBe('completed');
        expect(paid.length, `cut after step ${cut}`).toBe(cut < admittedAt ? 1 : 0);
      }
  });
});

test('an idempotent handler that was cut off runs again, and its event is taken once', async () => {
  const { store, cutAfter } = taped();
  const config = { flow: diary, refund: { idempotent: true } };
  await play(shop(config).loop, [refund(), done], { input: '', runtime: { store }, run: { id: 'r', thread: 't' } });
  for (const isMessageFirst of [false, true]) {
    const { loop, paid } = shop(config);
    const { runtime, say } = runtimeWith([done, done], { store: cutAfter(({ phase }) => phase === 'handle') });
    if (isMessageFirst) await say(loop, '').result;
    expect([(await (await runtime.resume(loop, 'r')).result).flow.context.seen, paid]).toEqual([
      ['action.refund'],
      [500],
    ]);
  }
});

test('a drain between the gate and the handler leaves the call to the next process', async () => {
  const store = memoryStore();
  const { loop, paid } = shop();
  const { runtime, say } = runtimeWith([signIn, refund()], { store });
  const run = say(loop, 'Refund.');
  run.events$.subscribe(({ type, name }) => type === 'action' && name === 'refund' && void runtime.drain());
  expect([(await run.result).reason, paid]).toEqual(['detached', []]);
  const resumed = await runtimeWith([done], { store }).runtime.resume(loop, run.id);
  expect([(await resumed.result).flow.value, paid]).toEqual(['refunded', [500]]);
});

test.each(kinds)('with %s, run.send is stored, and reaches a run that another runtime has', async (_, stores) => {
  const [store, other] = stores();
  const { loop } = shop({ flow: diary });
  const { run } = start(loop, [ask], { input: '', runtime: { store } });
  const [{ waitId }] = (await run.settled).waits;
  await run.send({ type: 'parked' });
  expect((await run.settled).status).toBe('waiting');
  const slow = gate();
  const elsewhere = createRuntime({ store: other, model: scriptedModel([() => slow.opened.then(() => done)]) });
  const resumed = await elsewhere.respond(loop, run.id, waitId, { text: 'Yes.' });
  expect(await run.send({ type: 'away' })).toBe(true);
  slow.open();
  for (const one of [resumed, run]) expect((await one.result).flow.context.seen).toEqual(['parked', 'Yes.', 'away']);
});

async function record(config) {
  const store = memoryStore();
  const { loop, paid } = shop({ refund: { approval: true }, ...config });
  const { say, runtime } = runtimeWith([done, refund(), signIn, refund(), ask, done], { store });
  await say(loop, 'Hello.').result;
  await runtime.threads.send('t', loop, { type: 'unheard' });
  const run = say(loop, 'Refund.');
  await approve(run);
  await run.send({ type: 'lock' });
  await run.respond((await run.settled).waits[0].waitId, { text: 'Thanks.' });
  await run.result;
  return { loop, paid, store, stored: parseRun(exportRun(await store.read(run.id))) };
}

test('an export replays, with its handlers too, and a changed flow is a difference', async () => {
  const { loop, stored } = await record();
  for (const rerun of [false, true]) expect((await replay(loop, stored, { rerun })).difference).toBeUndefined();
  const strict = createMachine({
    ...desk.config,
    states: {
      ...desk.config.states,
      known: {
        description: 'Help them.',
        on: { 'action.refund': { guard: ({ event }) => event.params.cents < 5, target: 'refunded' } },
      },
    },
  });
  expect((await replay(loop.with({ flow: strict }), stored)).difference).toMatchObject({ stage: 'verify', turn: 2 });
});

test('an export of a flow that takes every event replays too', async () => {
  const store = memoryStore();
  const { loop } = shop({ flow: diary });
  const { say, runtime } = runtimeWith([done, signIn, refund(), done], { store });
  await say(loop, 'One.').result;
  await runtime.threads.send('t', loop, { type: 'between' });
  const { runId } = await say(loop, 'Two.').result;
  expect(
    (await replay(loop, parseRun(exportRun(await store.read(runId))), { rerun: true })).difference,
  ).toBeUndefined();
});

test("a fork has a copy, which recorded results move, and leaves the thread's alone", async () => {
  const { loop, paid, store, stored } = await record();
  const before = await store.readThread('t', { kind: 'flow' });
  const { runtime } = runtimeWith([signIn, refund(), done], { store });
  const fork = await runtime.fork(loop, stored, { turn: 1 });
  expect([(await fork.result).flow.value, paid]).toEqual(['refunded', [500]]);
  expect(await store.readThread('t', { kind: 'flow' })).toEqual(before);
});
