import { defineGuard, memoryStore, op } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import { expect, it } from 'vitest';
import { action, follow, loopWith, noting } from '../engine/harness.js';
import { opened, PANEL, visualized } from './visualizer-page.js';

const noPromises = defineGuard({
  name: 'no_promises',
  at: 'answer',
  check: ({ answer }) => (answer.includes('promise') ? op.Continue({ feedback: 'Promise nothing.' }) : undefined),
});
const noNotes = defineGuard({
  name: 'no_notes',
  at: 'action',
  check: ({ action }) => (action === 'note' ? op.Continue({ feedback: 'Notes are closed.' }) : undefined),
});

it("gives a guard's reason beside what it stopped, also when no turn is left", async () => {
  const turns = [noting('a'), { answer: 'I promise.' }, { answer: 'I do promise.' }];
  const runtime = await visualized({ model: scriptedModel(turns) });
  const run = runtime.run(loopWith({ guards: [noPromises, noNotes], maxIterations: 3 }), '', { id: 'r' });
  const events = follow(run);
  await run.result;
  expect(events.of('guard').flatMap(({ reason }) => reason ?? [])).toEqual([
    'Notes are closed.',
    'Promise nothing.',
    'Promise nothing.',
  ]);
  for (const [turn, verdict, why] of [
    [1, 'stopped by a guard', 'no_notes: Notes are closed.'],
    [2, 'sent back by a guard', 'no_promises: Promise nothing.'],
    [3, 'sent back by a guard', 'no_promises: Promise nothing.'],
  ]) {
    const { sees } = await opened(`${runtime.visualizer.url}#run=r&turn=${turn}`);
    await sees('.attempt[data-tone=guard] :is(.pill, .why)').toBe(`${verdict}\n${why}`);
  }
});

it("marks a fork's recorded calls in every view, and says which edit one has overwritten", async () => {
  const count = action('count', ({ vars }) => op.Continue({ vars: { total: vars.total + 1 } }));
  const loop = loopWith({ actions: [count], vars: { total: 0, other: 0 } });
  const model = scriptedModel(({ purpose }) => (purpose.iteration === 1 ? { action: 'count' } : { answer: 'Done.' }));
  const runtime = await visualized({ model, store: memoryStore() });
  await runtime.run(loop, '', { id: 'r' }).result;
  await (await runtime.fork(loop, 'r', { id: 'f', turn: 1, vars: { total: 10, other: 5 } })).result;
  const { page, sees } = await opened(`${runtime.visualizer.url}#run=f`);
  await sees(`${PANEL} [data-type=warning]`).toMatch(/overwrites this fork's edit of vars\.total\. /);
  await sees(`${PANEL} [data-type=status]`).toMatch(/^Recordedcount got/);
  await sees('.waterfall .tag').toBe('recorded');
  await page.goto(`${runtime.visualizer.url}#run=f&turn=1`);
  await sees('.attempt .tag').toBe('recorded');
  await page.goto(`${runtime.visualizer.url}#run=f&against=r`);
  await sees('.sides > :last-child .call .tag').toBe('recorded');
});

it("finds the first difference of a child's fork in the child's turn, and opens that turn", async () => {
  const child = loopWith({ name: 'clerk' });
  const parent = loopWith({
    actions: [action('split', () => op.Spawn({ loop: child, input: 'Go.' }))],
    children: [child],
  });
  const model = scriptedModel(({ purpose: { loop, iteration, vars } }) => {
    if (loop === 'notes') return iteration === 1 ? { action: 'split' } : { answer: 'All done.' };
    return iteration < 3 ? noting(`fact ${iteration}`) : { answer: vars.facts.join() };
  });
  const runtime = await visualized({ model, store: memoryStore() });
  await runtime.run(parent, '', { id: 'r' }).result;
  const point = { id: 'f', runId: 'r.1', turn: 2, reply: noting('forked'), effects: 'live' };
  await (await runtime.fork(parent, 'r', point)).result;
  const { page, sees } = await opened(`${runtime.visualizer.url}#run=f&against=r`);
  await sees('.comparison h1').toContain('They first differ at clerk, turn 2: calls');
  await page.locator('.pair', { hasText: 'clerk, turn 2' }).getByText('Open this turn').last().click();
  await sees('.chart header').toMatch(/clerk.*Turn 2/);
  await sees('.attempt').toContain('forked');
});

it('tells children with one input apart by their place and vars, also on their approvals', async () => {
  const child = loopWith({
    name: 'clerk',
    vars: { region: '' },
    actions: [action('pay', () => op.Exit(), { approval: true })],
  });
  const init = () => op.Spawn(['eu', 'us', 'jp'].map((region) => ({ loop: child, input: 'Pay.', vars: { region } })));
  const runtime = await visualized({ model: scriptedModel(() => ({ action: 'pay' })) });
  await runtime.run(loopWith({ children: [child], init }), '').settled;
  const { sees } = await opened(runtime.visualizer.url);
  await sees('.actor :is(b, .gist)').toMatch(/clerk #1\nregion: "eu"\nclerk #2\nregion: "us"\nclerk #3\nregion: "jp"/);
  await sees('.wait').toMatch(/clerk #2 wants to run payregion: "us"/);
  await sees('.waterfall .label').toContain('clerk #3 region: "jp"');
});

it("lets a fork's approval be given in its comparison", async () => {
  const loop = loopWith();
  const model = scriptedModel(({ purpose }) => (purpose.iteration === 1 ? noting('a') : { answer: 'Done.' }));
  const runtime = await visualized({ model, store: memoryStore() });
  await runtime.run(loop, '', { id: 'r' }).result;
  const fork = await runtime.fork(loop, 'r', { id: 'f', turn: 1, reply: noting('new') });
  await (await opened(`${runtime.visualizer.url}#run=f&against=r`)).press('Approve');
  expect((await fork.result).vars.facts).toEqual(['new']);
});

it('draws a side road once a run has entered it, or on request', async () => {
  const runtime = await visualized({ model: scriptedModel([{ action: 'nothing' }, { answer: 'Done.' }]) });
  await runtime.run(loopWith(), '').result;
  const { page, sees, press } = await opened(runtime.visualizer.url);
  await sees('.state .name').toContain('retry');
  await sees('.state .name').not.toMatch(/approval|compact|delegating/);
  const tops = [];
  for (const name of ['start', 'init', 'prompt', 'llm', 'verify', 'handle', 'postIteration', 'finalize', 'completed'])
    tops.push((await page.locator(`[data-state=${name}] .body`).boundingBox()).y);
  expect(tops).toEqual([...new Set(tops)].sort((a, b) => a - b));
  await press('all states');
  await sees('.state .name').toContain('approval');
});
