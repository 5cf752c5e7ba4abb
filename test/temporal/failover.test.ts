import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { op } from 'loopchart';
import { createTemporalRuntime } from 'loopchart/temporal';
import { scriptedModel } from 'loopchart/testing';
import { expect, onTestFinished, test } from 'vitest';
import { address, allEvents, client, startWorker } from './cluster.js';
import { ledgerLoop } from './ledger-loop.mjs';
import { aborted, action, gate, loopWith } from './loops.mjs';

async function workerProcess(taskQueue, onWork) {
  const worker = fork(new URL('worker-process.mjs', import.meta.url), [address, taskQueue], { execArgv: [] });
  onTestFinished(() => void worker.kill('SIGKILL'));
  await once(worker, 'message');
  worker.on('message', ({ token, run, work }) => onWork(run, work) && worker.send(token));
  return worker;
}

test('when a worker is killed, the other finishes its runs, and no step is done twice', async () => {
  const taskQueue = randomUUID();
  const cuts = {
    'in-handler': { action: 'charge', at: 'charge 2' },
    'in-idempotent': { action: 'read', at: 'read 2' },
    'in-model': { action: 'charge', at: 'model 2' },
  };
  const ledger = Object.fromEntries(Object.keys(cuts).map((id) => [id, []]));
  const first = await workerProcess(taskQueue, (run, work) => ledger[run].push(`A ${work}`) && work !== cuts[run].at);
  const runtime = createTemporalRuntime({ client, taskQueue, heartbeatTimeoutMs: 5_000 });
  const runs = await Promise.all(
    Object.entries(cuts).map(([id, { action }]) => runtime.start(ledgerLoop, '', { id, vars: { run: id, action } })),
  );
  const followed = runs.map(allEvents);
  const isStuck = ([id, { at }]) => ledger[id].at(-1) === `A ${at}`;
  await expect.poll(() => Object.entries(cuts).every(isStuck), { timeout: 60_000 }).toBe(true);
  await workerProcess(taskQueue, (run, work) => ledger[run].push(`B ${work}`));
  first.kill('SIGKILL');

  expect(await Promise.all(runs.map((run) => run.result))).toMatchObject([
    { status: 'completed', answer: 'unsure', vars: { done: [1, 3] } },
    { status: 'completed', answer: 'sure', vars: { done: [1, 2, 3] } },
    { status: 'completed', answer: 'sure', vars: { done: [1, 2, 3] } },
  ]);
  expect(Object.values(ledger).map((lines) => lines.join(', '))).toEqual([
    'A init, A model 1, A charge 1, A model 2, A charge 2, B model 3, B charge 3, B model 4, B finalize',
    'A init, A model 1, A read 1, A model 2, A read 2, B read 2, B model 3, B read 3, B model 4, B finalize',
    'A init, A model 1, A charge 1, A model 2, B model 2, B charge 2, B model 3, B charge 3, B model 4, B finalize',
  ]);
  for (const events of await Promise.all(followed))
    expect(events.filter(({ type }) => type === 'action').map(({ iteration }) => iteration)).toEqual([1, 2, 3, 4]);
});

test('a worker that shuts down hands on its model call, and keeps what a handler still finished', async () => {
  const taskQueue = randomUUID();
  const [asked, handling] = [gate(), gate()];
  const save = action('save', async ({ signal }) => {
    handling.open();
    await aborted(signal).catch(() => {});
    return op.Exit({ answer: 'saved' });
  });
  const loop = loopWith({ actions: [save] });
  const slow = scriptedModel(({ messages, signal }) => {
    if (messages[1].content.includes('to save')) return { action: 'save' };
    asked.open();
    return aborted(signal);
  });
  const leaving = await startWorker(taskQueue, { loops: [loop], model: slow }, { shutdownGraceTime: 1 });
  const runtime = createTemporalRuntime({ client, taskQueue });
  const runs = [await runtime.start(loop, 'to think'), await runtime.start(loop, 'to save')];
  await Promise.all([asked.opened, handling.opened]);
  await leaving.stop();
  await startWorker(taskQueue, { loops: [loop], model: scriptedModel([{ answer: 'thought' }]) });
  expect(await Promise.all(runs.map((run) => run.result))).toMatchObject([{ answer: 'thought' }, { answer: 'saved' }]);
});
