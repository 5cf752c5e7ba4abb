import { setTimeout as sleep } from 'node:timers/promises';
import { op } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import { expect, test } from 'vitest';
import { allEvents, client, executionsOf, firstEvent, serve } from './cluster.js';
import { aborted, action, gate, loopWith, step } from './loops.mjs';

const delegate = [{ action: 'child', params: { input: 'x' } }];

test("heartbeats keep a child's long model call alive, and a cancel reaches it", async () => {
  const asked = gate();
  const finalized = [];
  const finalize = ({ runId, outcome, signal }) => void finalized.push([runId, outcome.status, signal.aborted]);
  const child = loopWith({ name: 'child', finalize });
  const loop = loopWith({ actions: [child.asAction()], finalize });
  const hang = ({ signal }) => {
    asked.open(signal);
    return aborted(signal);
  };
  const model = scriptedModel(delegate, { loops: { child: hang } });
  const run = await (await serve({ loops: [loop], model }, { heartbeatTimeoutMs: 4_000 })).start(loop);
  const signal = await asked.opened;
  await sleep(6_500);
  expect([signal.aborted, model.requests.length]).toEqual([false, 2]);

  await run.cancel();
  expect(await run.result).toMatchObject({ status: 'cancelled', reason: 'cancelled' });
  await expect.poll(() => signal.aborted, { timeout: 10_000 }).toBe(true);
  expect(finalized).toEqual([
    [`${run.id}.1`, 'cancelled', false],
    [run.id, 'cancelled', false],
  ]);
});

test('a cancel during finalize lets it finish, once', async () => {
  const [entered, cancelled] = [gate(), gate()];
  let times = 0;
  const finalize = async () => {
    times++;
    entered.open();
    await cancelled.opened;
    return op.Exit({ answer: 'kept' });
  };
  const loop = loopWith({ init: () => op.Exit(), finalize });
  const run = await (await serve({ loops: [loop] })).start(loop);
  await entered.opened;
  await run.cancel();
  await sleep(2_500);
  cancelled.open();
  expect(await run.result).toMatchObject({ status: 'completed', answer: 'kept' });
  expect(times).toBe(1);
});

test('no message and no cancel is lost while a run keeps continuing as new', async () => {
  const child = loopWith({ name: 'child', actions: [step], maxIterations: 1_000 });
  const loop = loopWith({ actions: [child.asAction()] });
  const model = scriptedModel(delegate, { loops: { child: () => ({ action: 'step' }) } });
  const run = await (await serve({ loops: [loop], model }, { historyLength: 1 })).start(loop);
  await firstEvent(run, ({ type }) => type === 'child.start');

  const messages = Array.from({ length: 20 }, (_, index) => `message-${index}.`);
  const taken = await Promise.all(messages.map((text, index) => sleep(index * 150).then(() => run.steer(text))));
  expect(taken).toEqual(messages.map(() => true));
  const heard = () =>
    model.prompts
      .at(-1)
      .match(/message-\d+\./g)
      ?.sort();
  await expect.poll(heard, { timeout: 30_000 }).toEqual(messages.toSorted());

  await run.cancel();
  expect(await run.result).toMatchObject({ status: 'cancelled' });
  expect((await executionsOf(run.id)).length).toBeGreaterThan(3);
});

test("a wait's deadline and a parent's time budget hold across executions", async () => {
  const nap = action('nap', () => op.Wait({ question: 'Awake?', timeoutMs: 300 }));
  const child = loopWith({ name: 'child', actions: [step], maxIterations: 1_000 });
  const waiter = loopWith({ name: 'waiter', actions: [nap] });
  const timed = loopWith({ actions: [child.asAction()], budget: { ms: 3_000 } });
  const loops = { child: () => ({ action: 'step' }), waiter: [{ action: 'nap' }, { answer: 'woke' }] };
  const runtime = await serve(
    { loops: [waiter, timed], model: scriptedModel(delegate, { loops }) },
    { historyLength: 1 },
  );

  const events = await allEvents(await runtime.start(waiter));
  expect(events.filter(({ type }) => type.startsWith('wait'))).toMatchObject([{ type: 'wait' }, { how: 'timeout' }]);
  expect(await (await runtime.start(timed)).result).toMatchObject({ status: 'failed', reason: 'budget' });
});

test("a child's forge calls stop at its parent's token budget", async () => {
  const output = { type: 'object', properties: {} };
  const init = async ({ forge }) => {
    for (let call = 0; call < 50; call++) await forge({ name: 'burn', prompt: 'word '.repeat(1_000), output });
  };
  const child = loopWith({ name: 'child', init });
  const loop = loopWith({
    children: [child],
    init: () => op.Spawn({ loop: child, input: '' }),
    budget: { tokens: 3_000 },
  });
  const model = scriptedModel([], { forge: { burn: {} } });
  const result = await (await (await serve({ loops: [loop], model })).start(loop)).result;
  expect(result).toMatchObject({ status: 'failed', reason: 'budget' });
  expect(result.usage.input).toBeGreaterThanOrEqual(3_000);
  expect(model.requests.length).toBeLessThan(5);
});

test('a hook that throws is not retried, and a loop that no worker has fails by name', async () => {
  let times = 0;
  const loop = loopWith({ init: () => Promise.reject(new TypeError(`Thrown ${++times}.`)) });
  const runtime = await serve({ loops: [loop] });
  expect(await (await runtime.start(loop)).result).toMatchObject({
    reason: 'hook_error',
    error: { name: 'TypeError', message: 'Thrown 1.' },
  });
  const { status, error } = await (await runtime.start(loopWith({ name: 'stranger' }))).result;
  expect([status, error.message]).toEqual(['failed', expect.stringContaining('no loop "stranger"')]);
});

test('a malformed signal is harmless, and followers hear of a termination', async () => {
  const loop = loopWith({ init: () => op.Wait({ question: 'Go?' }) });
  const run = await (await serve({ loops: [loop] })).start(loop);
  await run.settled;
  const handle = client.workflow.getHandle(run.id);
  await handle.signal('loopchart.command');
  expect(await run.waits()).toHaveLength(1);
  await handle.terminate();
  await expect(run.result).rejects.toThrow(/terminated/i);
  await expect(allEvents(run)).rejects.toThrow(/terminated/i);
});

test('an answer that is a bad op is refused, and the wait stays open', async () => {
  const loop = loopWith({ init: () => op.Wait({ question: 'Which?' }) });
  const run = await (await serve({ loops: [loop] })).start(loop);
  const [{ waitId }] = (await run.settled).waits;
  await expect(run.respond(waitId, op.Spawn({ loop: 'nobody', input: '' }))).rejects.toThrow(/stays open.*"nobody"/);
  await run.respond(waitId, op.Exit({ answer: 'That.' }));
  expect((await run.result).answer).toBe('That.');
});
