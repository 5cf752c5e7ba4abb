import { copyFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  askForClarification,
  createRuntime,
  defineLoop,
  exportRun,
  memoryStore,
  op,
  parseRun,
  replay,
} from 'loopchart';
import { logAnalyze, shippedLoops, withCapabilities } from 'loopchart/loops';
import { scriptedModel } from 'loopchart/testing';
import { describe, expect, test } from 'vitest';
import { action, follow, gate, loopWith } from '../engine/harness.js';
import { tickets } from '../fixtures/forks/tickets.mjs';
import { open, scratch, taped } from './stores.js';

const done = { answer: 'Done.' };
const paysOnce = () => scriptedModel(({ purpose }) => (purpose.iteration === 1 ? { action: 'pay' } : done));

/** A loop that notes each of its side effects in `did`. */
const desk = (did, { name = 'desk', ...config } = {}) =>
  loopWith({
    name,
    actions: [action('pay', () => did.push(`${name} pay`) && op.Continue()), askForClarification],
    finalize({ defer }) {
      did.push(`${name} ticket`);
      defer(() => did.push(`${name} mail`));
    },
    ...config,
  });

/** Runs the original as "r", and then empties `did`. */
async function original(loop, did, store = memoryStore()) {
  const runtime = createRuntime({ model: paysOnce(), store });
  expect((await runtime.run(loop, 'Pay.', { id: 'r' }).result).status).toBe('completed');
  expect(did.splice(0)).not.toEqual([]);
  return { runtime, store };
}

test.each([
  [{}, {}, []],
  [{}, { effects: 'recorded' }, []],
  [{ finalizeInForks: true }, {}, ['desk ticket', 'desk mail']],
  [{}, { effects: 'live' }, ['desk pay', 'desk ticket', 'desk mail']],
])('a loop with %j, forked with %j, does %j, and its replay does the same', async (config, point, expected) => {
  const did = [];
  const loop = desk(did, config);
  const { runtime, store } = await original(loop, did);
  const run = await runtime.fork(loop, 'r', { turn: 1, ...point });
  const events = follow(run);
  expect(await run.result).toMatchObject({ status: 'completed', answer: 'Done.' });
  expect(did.splice(0)).toEqual(expected);
  expect(events.of('status').some(({ text }) => text.includes('finalizeInForks'))).toBe(expected.length === 0);

  const exported = parseRun(exportRun(store.read(run.id)));
  const { difference, notRerun } = await replay(loop, exported);
  expect([difference, notRerun.some(({ name }) => name === 'finalize')]).toEqual([undefined, expected.length > 0]);
  expect((await replay(loop, exported, { rerun: true })).difference).toBeUndefined();
  expect(did).toEqual(expected);
});

test.each([
  ['desk', 0],
  ['clerk', 0],
  ['desk', 1],
  ['clerk', 1],
])('only %s sets finalizeInForks, so only it runs finalize, in a fork at depth %i', async (name, depth) => {
  const did = [];
  const clerk = desk(did, { name: 'clerk', finalizeInForks: name === 'clerk' });
  const pay = action('pay', () => op.Spawn({ loop: clerk, input: 'Pay.' }));
  const loop = desk(did, { actions: [pay], children: [clerk], finalizeInForks: name === 'desk' });
  const { runtime } = await original(loop, did);
  await (await runtime.fork(loop, 'r', { turn: 1, runId: depth ? 'r.1' : 'r' })).result;
  expect(did).toEqual([`${name} ticket`, `${name} mail`]);
});

test('a fork that is cancelled, here or from the store, runs no finalize', async () => {
  const did = [];
  const loop = desk(did);
  const { runtime, store } = await original(loop, did);
  const reply = { action: 'ask_for_clarification', params: { question: 'Now?' } };
  for (const isStored of [false, true]) {
    let run = await runtime.fork(loop, 'r', { turn: 1, reply });
    await run.settled;
    if (isStored) {
      run.detach();
      await run.result;
      run = await createRuntime({ model: paysOnce(), store }).resume(loop, run.id);
    }
    run.cancel();
    expect((await run.result).status).toBe('cancelled');
  }
  expect(did).toEqual([]);
});

test.each(['prompt', 'handle', 'finalize'])('a fork that a crash cut off in %s repeats nothing', async (phase) => {
  const did = [];
  const loop = desk(did);
  const { store, cutAfter } = taped();
  const { runtime } = await original(loop, did, store);
  await (await runtime.fork(loop, 'r', { turn: 1, id: 'f' })).result;
  const cut = cutAfter((step) => step.runId === 'f' && step.phase === phase);
  expect(cut.read('f').summary.status).toBe('running');
  const run = await createRuntime({ model: paysOnce(), store: cut }).resume(loop, 'f');
  expect([(await run.result).status, did]).toEqual(['completed', []]);
});

test('a finalize that a crash cut off runs again with the same stepId, and a fork gives it another', async () => {
  const ids = [];
  const loop = desk([], { finalize: ({ stepId }) => void ids.push(stepId), finalizeInForks: true });
  const { store, cutAfter } = taped();
  await createRuntime({ model: paysOnce(), store }).run(loop, 'Pay.', { id: 'r' }).result;
  const runtime = createRuntime({ model: paysOnce(), store: cutAfter((step) => step.phase === 'finalize') });
  await (await runtime.resume(loop, 'r')).result;
  await (await runtime.fork(loop, 'r', { turn: 1, id: 'f' })).result;
  expect(ids).toEqual([ids[0], ids[0], expect.stringMatching(/^f:/)]);
});

test('a fork of a fork takes its own effects', async () => {
  const did = [];
  const loop = desk(did);
  const { runtime } = await original(loop, did);
  const counts = [];
  let id = 'r';
  for (const effects of [undefined, undefined, 'live', undefined]) {
    id = (await (await runtime.fork(loop, id, { turn: 1, effects })).result).runId;
    counts.push(did.splice(0).length);
  }
  expect(counts).toEqual([0, 0, 3, 0]);
});

test("a child that a sibling's parallel call had asked for belongs to the fork", async () => {
  const did = [];
  const [spawned, forkPoint] = [gate(), gate()];
  const clerk = desk(did, { name: 'clerk' });
  const sibling = loopWith({
    name: 'sibling',
    children: [clerk],
    actions: [
      action('hire', () => op.Spawn({ loop: clerk, input: 'Pay.' }), { parallel: true }),
      action('stall', () => forkPoint.opened.then(() => op.Continue()), { parallel: true }),
    ],
  });
  const late = loopWith({ name: 'late', init: () => spawned.opened });
  const loop = loopWith({
    children: [sibling, late],
    init: () => op.Spawn([sibling, late].map((child) => ({ loop: child, input: 'Go.' }))),
  });
  const model = scriptedModel(({ purpose: { loop: name, iteration } }) => {
    if (name === 'late') forkPoint.open();
    if (iteration === 1 && name === 'sibling') return [{ action: 'hire' }, { action: 'stall' }];
    return iteration === 1 && name === 'clerk' ? { action: 'pay' } : done;
  });
  const store = memoryStore();
  const checkpoint = ({ context }) => void (context.batch[0]?.result && spawned.open());
  const runtime = createRuntime({ model, store, watch: [() => ({ checkpoint })] });
  await runtime.run(loop, 'Go.', { id: 'r' }).result;
  expect(did.splice(0)).toContain('clerk pay');

  const run = await runtime.fork(loop, 'r', { id: 'f', runId: 'r.2', turn: 1 });
  expect((await run.settled).status).toBe('completed');
  expect(new Set(store.read('f').steps.map(({ runId }) => runId))).toEqual(new Set(['f', 'f.1', 'f.2', 'f.1.1']));
  expect(did).toEqual([]);
});

describe('finalizeInForks', () => {
  test('is set by each shipped loop that has a finalize', () => {
    const loops = new Set(shippedLoops);
    for (const loop of loops) for (const child of loop.config.children ?? []) loops.add(child);
    const withHooks = [...loops].filter(({ config }) => config.finalize);
    expect(withHooks.map(({ name }) => name)).toContain('plan_task');
    expect(withHooks.filter(({ config }) => !config.finalizeInForks)).toEqual([]);
  });

  const shipped = logAnalyze.config.finalize;
  test.each([
    ['with another limit', () => logAnalyze.with({ maxIterations: 9 }), ['report']],
    ['with capabilities', () => withCapabilities(logAnalyze.with({ maxIterations: 9 }), {}), ['report']],
    ['with the same hooks', () => logAnalyze.with({ finalize: [shipped] }), ['report']],
    ['with another hook', (mine) => logAnalyze.with({ finalize: mine }), []],
    ['with one more hook', (mine) => logAnalyze.with({ finalize: [shipped, mine] }), []],
    ['with a hook and capabilities', (mine) => withCapabilities(logAnalyze.with({ finalize: mine }), {}), []],
    ['with capabilities and a hook', (mine) => withCapabilities(logAnalyze, {}).with({ finalize: mine }), []],
    ['spread, with another hook', (mine) => defineLoop({ ...logAnalyze.config, finalize: mine }), []],
    [
      'that sets it again',
      (mine) => logAnalyze.with({ finalize: [shipped, mine], finalizeInForks: true }),
      ['mine', 'report'],
    ],
  ])('holds only for the hooks that it was set for, in a copy %s', async (_, copy, expected) => {
    const did = [];
    const loop = copy(() => void did.push('mine'));
    const runtime = createRuntime({ model: scriptedModel(() => done), store: memoryStore() });
    const { runId } = await runtime.run(loop, '2026-01-01T10:00:00Z ERROR disk full').result;
    did.length = 0;
    const run = await runtime.fork(loop, runId, { turn: 1 });
    const events = follow(run);
    expect((await run.settled).status).toBe('completed');
    expect([...did, ...events.of('artifact').map(() => 'report')]).toEqual(expected);
  });
});

describe('a fork of format 2', () => {
  const fixture = (name) => new URL(`../fixtures/forks/${name}`, import.meta.url);

  test.each([
    ['recorded', ['ticket, recorded']],
    ['live', ['pay', 'ticket, live']],
  ])('goes on as it began, with %s effects, and a new fork of it repeats nothing', async (id, expected) => {
    const path = join(scratch(), 'runs.db');
    copyFileSync(fixture('v2.db'), path);
    const store = open(path);
    const model = scriptedModel([{ action: 'pay' }, done, { action: 'pay' }, done]);
    const runtime = createRuntime({ model, store });
    const deps = [];
    const [{ waitId }] = store.read(id).summary.waits;
    const run = await runtime.respond(tickets, id, waitId, { text: 'Yes.' }, { deps });
    expect([(await run.result).answer, deps.splice(0)]).toEqual(['Filed.', expected]);
    const fork = await runtime.fork(tickets, id, { turn: 2, deps });
    expect([(await fork.result).answer, deps]).toEqual(['Done.', []]);
  });

  test('replays from its export, with the finalize that it ran', async () => {
    const exported = parseRun(readFileSync(fixture('v2.export'), 'utf8'));
    const deps = [];
    expect((await replay(tickets, exported)).difference).toBeUndefined();
    expect((await replay(tickets, exported, { rerun: true, deps })).difference).toBeUndefined();
    expect(deps).toEqual(['ticket, recorded']);
  });
});
