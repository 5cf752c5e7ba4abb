// A flow in a thread, with two runtimes on one store.
import { createRuntime, MismatchError, memoryStore, op } from 'loopchart';
import { createHandler, storedThreadId } from 'loopchart/server';
import { describe, expect, test } from 'vitest';
import { createMachine } from 'xstate';
import { gate, never } from '../engine/harness.js';
import { kinds } from '../store/stores.js';
import { approve, ask, diary, done, refund, runtimeWith, shop, signIn } from './desk.js';

describe.each([...kinds, ['no store', () => [undefined, undefined]]])('with %s', (_, stores) => {
  /** With no store, only the same runtime knows the thread. */
  function two(turns) {
    const [store, other] = stores();
    const first = runtimeWith(turns, { store });
    return { ...first, store, elsewhere: other ? createRuntime({ store: other, model: first.model }) : first.runtime };
  }

  test('it lasts from message to message, and other threads and runs start their own', async () => {
    const { loop, paid } = shop();
    const { say, elsewhere } = two([signIn, done, refund(1), done, refund(2), done, refund(3), done, refund(4), done]);
    await say(loop, 'I am Ann.').result;
    for (const thread of ['other', undefined])
      expect((await say(loop, 'Refund.', { thread }).result).flow.value).toBe('anonymous');
    expect((await elsewhere.run(loop, 'Refund.', { thread: 't' }).result).flow.value).toBe('refunded');
    await say(loop, 'Again.').result;
    expect(paid).toEqual([3]);
  });

  test("it takes the app's events and the user's words in the order in which they were stored", async () => {
    const { loop } = shop({ flow: diary });
    const { say, elsewhere, runtime } = two([ask, done, done]);
    const send = (type) => elsewhere.threads.send('t', loop, { type });
    await send('before');
    expect((await runtime.threads.read('t')).messages).toEqual([]);
    const run = say(loop, 'One.');
    const { waits } = await run.settled;
    await send('a');
    run.steer('Steer.');
    await expect.poll(async () => (await runtime.threads.read('t')).messages.length).toBe(3);
    await run.send({ type: 'b' });
    await run.respond(waits[0].waitId, { text: 'Answer.' });
    await run.result;
    for (let count = 0; count < 40; count++) await send('c');
    const { seen } = (await say(loop, 'Two.').result).flow.context;
    expect(seen).toEqual(['before', 'One.', 'a', 'Steer.', 'b', 'Answer.', ...Array(40).fill('c'), 'Two.']);
  });

  test('a run that waited sees where it has moved since, so two approvals pay once', async () => {
    const { loop, paid } = shop({ refund: { approval: true } });
    const { say } = two([signIn, refund(1), refund(2), done, done]);
    const first = say(loop, 'Refund.');
    await first.settled;
    const second = say(loop, 'Refund!');
    await second.settled;
    await Promise.all([approve(second), approve(first)]);
    const results = await Promise.all([first.result, second.result]);
    expect([paid.length, ...results.map(({ flow }) => flow.value)]).toEqual([1, 'refunded', 'refunded']);
  });

  test("an edit doesn't rewind it, also when it cuts the handler off", async () => {
    for (const hangs of [false, true]) {
      const began = gate();
      const { loop, paid } = shop({ onRefund: () => began.open() ?? (hangs ? never() : op.Exit()) });
      const { say } = two([signIn, refund(1), refund(2), done]);
      const run = say(loop, 'Refund.');
      await (hangs ? began.opened : run.result);
      expect((await say(loop, 'Refund, please.', { replace: run.id }).result).flow.value).toBe('refunded');
      expect(paid).toEqual([1]);
    }
  });

  test("what a cancelled run's finalize sends isn't lost, and erasing the thread erases the flow", async () => {
    const finalize = ({ outcome }) => op.Continue({ send: { type: outcome.status } });
    const { loop } = shop({ flow: diary, finalize });
    const { say, runtime } = two([ask, done, done, done]);
    const waiting = say(loop, 'One.');
    await waiting.settled;
    await say(loop, 'Two.').result;
    waiting.cancel();
    const seen = ['One.', 'Two.', 'completed', 'cancelled'];
    expect((await waiting.result).flow.context.seen).toEqual(seen);
    expect((await say(loop, 'Three.').result).flow.context.seen).toEqual([...seen, 'Three.', 'completed']);
    await runtime.threads.remove('t');
    expect((await say(loop, 'New.').result).flow.context.seen).toEqual(['New.', 'completed']);
  });
});

test.each(kinds)(
  "with %s, removing its runs doesn't rewind it, and leaves nothing of their words",
  async (_, stores) => {
    const [store] = stores();
    const { loop, paid } = shop();
    const { say } = runtimeWith([signIn, refund(4321), done, refund(), done], { store });
    const { runId } = await say(loop, 'My name is Ann.').result;
    await store.remove(runId);
    expect(JSON.stringify(await store.readThread('t'), (key, value) => (key === 'at' ? 0 : value))).not.toMatch(
      /Ann|cents/,
    );
    await say(loop, 'Again.').result;
    expect(paid).toEqual([4321]);
  },
);

test('a state that is gone stops a run under way, and closes the actions for a new message', async () => {
  const store = memoryStore();
  const before = shop({ refund: { approval: true } }).loop;
  const flow = createMachine({ initial: 'open', states: { open: { on: { 'action.refund': 'open' } } } });
  const { loop, paid } = shop({ flow });
  const waiting = runtimeWith([signIn, refund()], { store }).say(before, 'Refund.');
  const [{ waitId }] = (await waiting.settled).waits;
  waiting.detach();

  const { runtime, say } = runtimeWith([refund(), done, refund(), done], { store });
  await expect(runtime.resume(loop, waiting.id)).rejects.toThrow(MismatchError);
  await expect(runtime.resume(loop.with({ flow: undefined }), waiting.id)).rejects.toThrow('it has no flow');
  await expect(runtime.respond(loop, waiting.id, waitId, { approved: true })).rejects.toThrow('no state "known"');
  const next = say(loop, 'Hello?');
  expect(await next.result).toMatchObject({ status: 'completed', answer: 'Done.', flow: { value: 'known' } });
  expect(next.events.of('warning')).toMatchObject([{ message: expect.stringContaining('no state "known"') }]);
  expect(paid).toEqual([]);

  const denied = await runtime.respond(loop, waiting.id, waitId, { approved: false });
  expect((await denied.result).status).toBe('cancelled');
  const restored = shop();
  await say(restored.loop, 'Refund.').result;
  expect(restored.paid).toEqual([500]);
});

test('a loop that gains a flow is held to it at the gate', async () => {
  const store = memoryStore();
  const waiting = runtimeWith([refund()], { store }).say(
    shop({ flow: undefined, refund: { approval: true } }).loop,
    'Go.',
  );
  const [{ waitId }] = (await waiting.settled).waits;
  waiting.detach();
  const { loop, paid } = shop({ refund: { approval: true } });
  const run = await runtimeWith([done], { store }).runtime.respond(loop, waiting.id, waitId, { approved: true });
  expect([(await run.result).flow.value, paid]).toEqual(['anonymous', []]);
});

test("the app reaches a served thread's flow, of which a browser is told nothing", async () => {
  const { loop, paid } = shop();
  const { runtime } = runtimeWith([refund(), done], { store: memoryStore() });
  const handle = createHandler({ runtime, loops: [loop], authenticate: () => ({ id: 'ann' }) });
  const request = (path, init) => handle(new Request(`http://127.0.0.1${path}`, init));
  await runtime.threads.send(storedThreadId('ann', '1'), loop, { type: 'signedIn' });
  const init = { method: 'POST', headers: { 'content-type': 'application/json' }, body: '{"text":"Refund."}' };
  const { runId } = await (await request('/threads/1/messages', init)).json();
  const sent = (await (await request(`/runs/${runId}`)).text()) + (await (await request('/threads/1')).text());
  expect(paid).toEqual([500]);
  expect(sent).toContain('Done.');
  expect(sent).not.toMatch(/refunded|flow/);
  expect((await request(`/runs/${runId}`, { ...init, body: '{"type":"send","event":{"type":"lock"}}' })).status).toBe(
    400,
  );
});
