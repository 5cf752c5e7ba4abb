import { createRuntime, memoryStore, op } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import { visualize } from 'loopchart/visualizer';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { readCheckpoints } from '../../src/store/steps.js';
import { action, gate, loopWith, note, noting } from '../engine/harness.js';
import { clientOf, patiently, phasesOf, started } from './client.js';

const answer = { answer: 'Done.' };
const asking = loopWith({ actions: [note.with({ approval: true })] });
const untimed = (steps) => steps.map(({ at: _at, ...step }) => JSON.parse(JSON.stringify(step)));
const ended = (seen) => expect.poll(() => seen.steps.at(-1)?.events.at(-1)?.type, patiently).toBe('run.end');

async function visualized(options) {
  const printed = vi.spyOn(console, 'error').mockImplementation(() => {});
  const runtime = await visualize({ open: false, ...options });
  onTestFinished(() => runtime.visualizer.close());
  expect(printed).toHaveBeenCalledWith(expect.stringContaining(runtime.visualizer.url));
  printed.mockRestore();
  return { runtime, ...clientOf(runtime.visualizer) };
}

/** A run that another process left waiting in the store. */
async function leftWaiting(store) {
  const run = createRuntime({ model: scriptedModel([noting('x')]), store }).run(asking, '', { id: 'a' });
  return (await run.settled).waits[0];
}

describe('the feed', () => {
  it('sends a live run as the steps that its store holds, up to the last before it closes', async () => {
    const store = memoryStore();
    const { runtime, follow, visualizer } = await started([noting('x'), 'nonsense', answer], { store });
    const run = runtime.run(loopWith(), '', { id: 'a' });
    const seen = await follow('a');
    await run.result;
    await visualizer.close();
    await expect.poll(() => seen.closed, patiently).toBe(true);
    expect(untimed(seen.steps)).toEqual(untimed(store.read('a').steps));
    expect(seen).toMatchObject({ control: null, live: [{ id: 'a', status: 'completed' }] });
  });

  it('gives a live run in a thread whole, with the messages before it', async () => {
    const store = memoryStore();
    const { runtime, at } = await started([{ answer: 'First.' }, answer], { store });
    for (const id of ['a', 'b']) await runtime.run(loopWith(), id, { id, thread: 't' }).result;
    const { earlier } = await (await fetch(`${at('/run')}&q=b`)).json();
    expect(earlier).toEqual(store.read('b').earlier);
    expect(JSON.stringify(earlier)).toContain('First.');
  });

  it('sends the deltas of an open stream at once, in batches', async () => {
    const finish = gate();
    async function* letters() {
      for (let index = 0; index < 5_000; index++) yield 'x';
      await finish.opened;
    }
    const write = action('write', async ({ emit }) => op.Exit({ answer: await emit.stream('draft', letters()) }));
    const { runtime, follow } = await started([{ action: 'write' }]);
    const seen = await follow('a');
    runtime.run(loopWith({ actions: [write] }), '', { id: 'a' });
    const deltas = () => seen.pending.filter(({ type }) => type === 'stream.delta').map(({ text }) => text);
    await expect.poll(() => deltas().join('').length, patiently).toBe(5_000);
    expect(deltas().length).toBeLessThan(50);
    finish.open();
    await ended(seen);
    expect(seen.pending).toEqual([]);
  });

  it('follows a waiting run when another process goes on with it', async () => {
    const store = memoryStore();
    const { runtime, follow } = await started([noting('x')], { store });
    const { waits } = await runtime.run(asking, '', { id: 'a' }).settled;
    const seen = await follow('a');
    await expect.poll(() => seen.control?.waits, patiently).toEqual(waits);
    const other = createRuntime({ model: scriptedModel([answer]), store });
    await other.respond(asking, 'a', waits[0].waitId, { approved: true });
    await ended(seen);
    expect(untimed(seen.steps)).toEqual(untimed(store.read('a').steps));
    expect(seen.control).toBeNull();
  });

  it('shows a resumed run from its start, and an ended one only once', async () => {
    const store = memoryStore();
    const { waitId } = await leftWaiting(store);
    const { runtime, follow } = await started([answer], { store });
    const seen = await follow('a');
    await (await runtime.respond(asking, 'a', waitId, { approved: true })).result;
    await ended(seen);
    expect(phasesOf(seen)).toEqual(phasesOf(store.read('a')));

    await (await runtime.resume(asking, 'a')).result;
    const again = await follow('a');
    await ended(again);
    expect(untimed(again.steps)).toEqual(untimed(store.read('a').steps));
  });

  it('tells of a run that does not exist, and of a store that fails', async () => {
    const store = { ...memoryStore(), list: () => Promise.reject(new Error('The disk is gone.')) };
    const seen = await (await started([], { store })).follow('nobody');
    await expect.poll(() => seen.problem, patiently).toContain('no run "nobody"');
    expect(seen.stored.error).toBe('The disk is gone.');
  });

  it('forgets old runs that have ended, and never one at work', async () => {
    const { runtime, follow } = await started([noting('x')]);
    await runtime.run(asking, '', { id: 'waits' }).settled;
    const quick = loopWith({ init: () => op.Exit() });
    for (let index = 0; index < 120; index++) await runtime.run(quick, '', { id: `r${index}` }).result;
    const seen = await follow();
    await expect.poll(() => seen.live?.length, patiently).toBe(102);
    expect([seen.live[0].id, seen.live.at(-1).id]).toEqual(['r119', 'waits']);
  });
});

describe('visualize', () => {
  it("forks its own run with no store, and with that run's deps", async () => {
    const tell = action('tell', ({ deps, vars }) => op.Exit({ answer: `${deps.user} ${vars.facts}` }));
    const { runtime, command, follow } = await visualized({ model: scriptedModel([noting('x'), answer]) });
    await runtime.run(loopWith({ actions: [note, tell] }), '', { id: 'a', deps: { user: 'ada' } }).result;
    const point = { turn: 2, effects: 'live', vars: { facts: ['edited'] }, reply: '{"@action": "tell"}' };
    const seen = await follow((await command({ type: 'fork', id: 'a', point })).id);
    await ended(seen);
    expect([...readCheckpoints(seen.steps)].at(-1).context.outcome.answer).toBe('ada edited');
    expect((await command({ type: 'fork', id: 'a', point: { turn: 9 } })).error).toContain('no turn 9');
  });

  it('repeats neither a handler nor finalize in a fork', async () => {
    const did = [];
    const pay = action('pay', () => did.push('pay') && op.Exit());
    const { runtime, command, follow } = await visualized({ model: scriptedModel(() => ({ action: 'pay' })) });
    await runtime.run(loopWith({ actions: [pay], finalize: () => void did.push('ticket') }), '', { id: 'a' }).result;
    await ended(await follow((await command({ type: 'fork', id: 'a', point: { turn: 1 } })).id));
    expect(did).toEqual(['pay', 'ticket']);
  });

  it("answers and forks another process's runs only of the loops that it is given", async () => {
    const store = memoryStore();
    const { waitId } = await leftWaiting(store);
    const approve = { type: 'respond', id: 'a', waitId, response: { approved: true } };
    expect((await (await visualized({ store })).command(approve)).error).toContain('visualize({ loops })');

    const { command } = await visualized({ store, loops: [asking], model: scriptedModel(() => answer) });
    expect(await command(approve)).toEqual({});
    const { id } = await command({ type: 'fork', id: 'a', point: { turn: 1 } });
    const statuses = () => ['a', id].map((run) => store.read(run)?.summary.status);
    await expect.poll(statuses, patiently).toEqual(['completed', 'completed']);
  });
});
