import { mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { askForClarification, createRuntime, exportRun, memoryStore, op, replay } from 'loopchart';
import { reportGenerating } from 'loopchart/loops';
import { scriptedModel } from 'loopchart/testing';
import * as v from 'valibot';
import { expect, onTestFinished, test } from 'vitest';
import { action, follow, loopWith, noting } from '../engine/harness.js';

const done = { answer: 'Done.' };
const paying = (order, more = {}) => ({ action: 'pay', params: { order, ...more } });

/** Runs the original on `turns`, approving all. `fork` takes its own script. */
async function shop(turns, { pay: config, loop: more } = {}) {
  const paid = [];
  const pay = action(
    'pay',
    ({ params: { order }, vars }) => {
      paid.push(order);
      if (order === 'bad') throw new Error('The bank is closed.');
      return op.Continue({
        feedback: `Receipt ${paid.length}.`,
        vars: { facts: [...vars.facts, order] },
        timeline: { paid: order },
      });
    },
    { params: v.object({ order: v.string(), cents: v.optional(v.number()) }), ...config },
  );
  const loop = loopWith({ actions: [pay, askForClarification], ...more?.(pay, paid) });
  const store = memoryStore();
  const run = createRuntime({ model: scriptedModel(turns, { protocol: 'tools' }), store }).run(loop, 'go', { id: 'r' });
  run.events$.subscribe(
    ({ type, waitId, kind }) =>
      type === 'wait' && run.respond(waitId, kind === 'approval' ? { approved: true } : { text: 'Job done.' }),
  );
  const original = await run.result;
  async function fork(script, point = {}, source = 'r') {
    const model = scriptedModel(script, { protocol: 'tools' });
    const forked = await createRuntime({ model, store }).fork(loop, source, { turn: 1, ...point });
    return { run: forked, model, events: follow(forked) };
  }
  return { paid, loop, store, original, fork };
}

test('a call that the original made gets its op, with no handler and no approval, in any order of keys', async () => {
  const { paid, loop, store, fork } = await shop([paying('a', { cents: 5 }), paying('bad'), done], {
    pay: { approval: true },
  });
  const { run, model, events } = await fork([
    { action: 'pay', params: { cents: 5, order: 'a' } },
    paying('bad'),
    { answer: 'New.' },
  ]);
  expect(await run.result).toMatchObject({ answer: 'New.', vars: { facts: ['a'] } });
  expect(model.prompts.at(-1)).toMatch(/Receipt 1\..*The bank is closed/s);
  expect([events.of('wait').length, events.of('timeline').length, events.of('action.failed').length]).toEqual([
    0, 1, 1,
  ]);
  expect((await replay(loop, store.read(run.id), { rerun: true })).difference).toBeUndefined();
  expect(paid).toEqual(['a', 'bad']);
});

test('any other call waits for an approval, also in another runtime, and a fork of the fork knows both', async () => {
  const { paid, loop, store, fork } = await shop([paying('a'), done], { pay: { idempotent: true } });
  const { run } = await fork([paying('b')]);
  const { waits } = await run.settled;
  expect([waits, paid]).toMatchObject([[{ kind: 'approval', params: { order: 'b' } }], ['a']]);
  run.detach();
  const runtime = createRuntime({ model: scriptedModel([paying('a'), done], { protocol: 'tools' }), store });
  expect((await (await runtime.respond(loop, run.id, waits[0].waitId, { approved: true })).result).status).toBe(
    'completed',
  );
  expect((await (await fork([paying('b'), paying('a'), done], {}, run.id)).run.settled).status).toBe('completed');
  expect(paid).toEqual(['a', 'b']);
});

test('a repeated call gets its results in order, from the turn of the fork on', async () => {
  const { paid, fork } = await shop([paying('a'), paying('a'), paying('a'), done]);
  const { run, model } = await fork([paying('a'), done], { turn: 2 });
  await run.result;
  expect(model.prompts.at(-1).match(/Receipt \d/g)).toEqual(['Receipt 1', 'Receipt 2']);
  expect(paid).toHaveLength(3);
});

test.each(['live', 'recorded'])('a fork of a %s fork gets the results that that fork got', async (effects) => {
  const { paid, fork } = await shop([paying('a'), paying('a'), paying('a'), done]);
  const script = [paying('a'), paying('a'), done];
  const first = await fork(script, { turn: 2, effects });
  await first.run.result;
  const second = await fork(script, { turn: 2 }, first.run.id);
  await second.run.result;
  const receipts = ({ model }) =>
    model.prompts
      .at(-1)
      .match(/(?<=Receipt )\d/g)
      .join('');
  expect([first, second].map(receipts)).toEqual(Array(2).fill(effects === 'live' ? '145' : '123'));
  expect(paid).toHaveLength(effects === 'live' ? 5 : 3);
});

test('a recorded op keeps an edit of the vars, unless it sets that very value', async () => {
  const count = action('count', ({ vars: { facts, cart, total } }) =>
    op.Continue({
      vars: { facts: [...facts, 'new'], cart: { owner: cart.owner, items: cart.items + 1 }, total: total + 1 },
    }),
  );
  const turns = [{ action: 'count' }, { action: 'count' }, { action: 'count' }, done];
  const vars = { facts: [], cart: { items: 0, owner: 'Ann', note: '' }, total: 0 };
  const { fork, loop, store } = await shop(turns, { loop: () => ({ actions: [count], vars }) });
  const edits = { facts: ['edited'], cart: { items: 0, owner: 'Bob', note: 'x' }, total: 40 };
  const { run, events } = await fork(turns, { vars: edits });
  expect((await run.result).vars).toEqual({
    facts: ['edited', 'new', 'new', 'new'],
    cart: { items: 3, owner: 'Bob' },
    total: 3,
  });
  expect(events.of('status')[0].text).toContain('vars.total');
  expect((await replay(loop, store.read(run.id), { rerun: true })).difference).toBeUndefined();
});

test("a recorded op adds to what the fork has done, and brings in nothing of the original's other calls", async () => {
  const { store, fork } = await shop([paying('a'), paying('b'), done]);
  const { run } = await fork([paying('c'), paying('b'), done]);
  run.respond((await run.settled).waits[0].waitId, { approved: true });
  expect((await run.result).vars.facts).toEqual(['c', 'b']);
  // The record holds each item once, however long the list grows.
  expect(JSON.stringify(store.read(run.id).steps[0])).not.toContain('["a","b"]');
});

test("a fork's export masks the secrets in its record, also those of calls that it never made", async () => {
  const key = 'CANARY0123456789abcdef';
  const login = action('login', () => op.Continue({ vars: { account: { apiKey: key }, uses: { [key]: [] } } }));
  const use = action('use', () => op.Continue({ vars: { uses: { [key]: [1] } } }));
  const { store, fork } = await shop([{ action: 'login' }, { action: 'use' }, done], {
    loop: () => ({ actions: [login, use], vars: { account: {}, uses: {} } }),
  });
  const { runId } = await (await fork([done])).run.result;
  expect(JSON.stringify(store.read(runId))).toContain(key);
  expect(exportRun(store.read(runId))).not.toContain('CANARY');
});

test('calls side by side are recorded, and a reply may be a list of them', async () => {
  const { paid, original, fork } = await shop([[paying('a'), paying('b')], done], { pay: { parallel: true } });
  const { run, model } = await fork([done], { reply: [paying('a'), paying('b')] });
  expect((await run.result).vars).toEqual(original.vars);
  expect(model.prompts[0]).toMatch(/Receipt 1.*Receipt 2/s);
  expect(paid).toEqual(['a', 'b']);
});

test("a recorded op.Spawn starts children whose calls are recorded too, and a job isn't started again", async () => {
  const turns = [{ action: 'split' }, paying('a'), done, { action: 'render' }, done];
  const { paid, fork } = await shop(turns, {
    loop(pay, effects) {
      const clerk = loopWith({ name: 'clerk', actions: [pay] });
      const split = action('split', () => effects.push('split') && op.Spawn({ loop: clerk, input: 'Pay a.' }));
      const render = action('render', () => effects.push('render') && op.Wait({ job: 'j1' }));
      return { actions: [split, render], children: [clerk] };
    },
  });
  const { run, model, events } = await fork(turns);
  expect((await run.settled).status).toBe('completed');
  expect(events.of('child.start')).toMatchObject([{ childId: `${run.id}.1`, input: 'Pay a.' }]);
  expect(model.prompts.at(-1)).toContain('Job done.');
  expect(paid).toEqual(['split', 'a', 'render']);
});

test('built-in actions run freely, hooks see ctx.effects, and a live fork runs its handlers', async () => {
  const seen = [];
  const { paid, fork } = await shop([paying('a'), done], {
    loop: () => ({ finalize: ({ effects }) => void seen.push(effects), finalizeInForks: true }),
  });
  const { run } = await fork([{ action: 'ask_for_clarification', params: { question: 'Which?' } }]);
  expect((await run.settled).waits).toMatchObject([{ kind: 'question' }]);
  run.cancel();
  await run.result;
  await (await fork([paying('a'), done], { effects: 'live' }, run.id)).run.result;
  expect([seen, paid]).toEqual([
    ['live', 'recorded', 'live'],
    ['a', 'a'],
  ]);
});

test('a shipped loop saves no file', async () => {
  const dir = mkdtempSync(join(tmpdir(), 'loopchart-fork-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  writeFileSync(join(dir, 'notes.txt'), 'Notes.');
  const turns = [{ action: 'write_section', params: { heading: 'One', content: 'Text.' } }, { action: 'finish' }];
  const runtime = createRuntime({ model: scriptedModel([...turns, ...turns]), store: memoryStore() });
  const { runId } = await runtime.run(reportGenerating, 'Report.', { options: { dir, out: 'report.md' } }).result;
  rmSync(join(dir, 'report.md'));
  const forked = await runtime.fork(reportGenerating, runId, { turn: 1 });
  expect(await forked.settled).toMatchObject({ status: 'completed', answer: expect.stringContaining('Text.') });
  expect(readdirSync(dir)).toEqual(['notes.txt']);
});

test("a fork has today's instruction at any turn, or an edited one, and another of the runtime's models", async () => {
  const store = memoryStore();
  const [model, speed] = ['main', 'quick'].map((name) =>
    scriptedModel(({ purpose }) => (purpose.iteration < 2 ? noting('a') : { answer: name }), { name }),
  );
  const runtime = createRuntime({ model, models: { speed }, store });
  const { runId } = await runtime.run(loopWith(), 'go').result;
  const today = loopWith({ instruction: 'Be brief today.' });
  await (await runtime.fork(today, runId, { turn: 2 })).result;
  expect(model.prompts.at(-1)).toContain('Be brief today.');
  const edited = await runtime.fork(today, runId, { turn: 2, instruction: 'Say {{ this }}.', model: 'quick' });
  expect((await edited.result).answer).toBe('quick');
  expect(speed.prompts[0]).toContain('Say {{ this }}.');
  expect(speed.prompts[0]).not.toContain('today');
  await expect(runtime.fork(today, runId, { turn: 2, model: 'other' })).rejects.toThrow('"main" or "quick"');
});
