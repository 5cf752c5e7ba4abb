import { readFileSync } from 'node:fs';
import { createRuntime, defineGuard, loopLogic, memoryStore, op } from 'loopchart';
import { fileAttachment } from 'loopchart/node';
import { evaluate, scriptedModel } from 'loopchart/testing';
import { expect, it } from 'vitest';
import { createActor } from 'xstate';
import { action, loopWith, note, noting } from '../engine/harness.js';
import { orderMachine } from '../visualizer/order-machine.js';
import { ACTIVE, opened, PANEL, visualized } from './visualizer-page.js';

it('gives each call of a reply its own verdict, and keeps them all in a fork', async () => {
  const picky = note.with({ verify: ({ params }) => (params.text === 'bad' ? 'Not that one.' : undefined) });
  const turns = [[noting('a'), noting('bad'), noting('c')], { answer: 'Done.' }, { answer: 'Forked.' }];
  const runtime = await visualized({ model: scriptedModel(turns, { protocol: 'tools' }) });
  await runtime.run(loopWith({ actions: [picky] }), '').result;
  const { page, sees, press, tab } = await opened(runtime.visualizer.url);
  await page.locator('.row .label', { hasText: 'note' }).last().click();
  await tab('Turn');
  await sees('.call .pill').toBe('accepted\nrejected\naccepted');
  await sees('.call').toContain('Not that one.');
  await sees('.attempt .pill').toBe('2 of 3 calls passed');

  await press('Fork');
  await page.getByLabel('Use this reply').check();
  await press('Start the fork');
  await sees('.subject').toContain('forked at turn 1');
  await tab('Vars');
  await sees(PANEL).toMatch(/"a".*"c"/);
});

it('tells children of one loop apart, and shows what the parent got and what its join gave', async () => {
  const child = loopWith({ name: 'clerk', init: ({ input }) => op.Exit({ answer: `Checked ${input.at(-1)}.` }) });
  const inputs = ['A', 'B', 'C'].map((order) => `Please look very carefully at order ${order}`);
  const split = action('split', () => op.Spawn(inputs.map((input) => ({ loop: child, input }))));
  const join = ({ children }) => op.Exit({ answer: `${children.length} came back.` });
  const runtime = await visualized({ model: scriptedModel([{ action: 'split' }]) });
  await runtime.run(loopWith({ actions: [split], children: [child], join }), '').result;
  const { sees, tab } = await opened(runtime.visualizer.url);
  await sees('.actor .gist').toBe('…A\n…B\n…C');
  await sees(`${PANEL} .child`).toMatch(/order A.*Checked A.*order C.*Checked C/s);
  await tab('Turn');
  await sees('.join').toContain('join gave op.Exit3 came back.');
});

it('marks the vars that changed, when one steps from turn to turn', async () => {
  const runtime = await visualized({ model: scriptedModel([noting('a'), { action: 'ping' }, { answer: 'Done.' }]) });
  await runtime.run(loopWith({ vars: { facts: [], other: 1 } }), '').result;
  const { page, sees, tab } = await opened(runtime.visualizer.url);
  await tab('Vars');
  for (const key of ['Home', 'Shift+ArrowRight', 'Shift+ArrowRight']) await page.keyboard.press(key);
  await sees('.chart header').toContain('Turn 2');
  await sees('.json > [data-changed]').toMatch(/^facts[^\n]*$/);
  await page.keyboard.press('Shift+ArrowRight');
  await sees('.json > [data-changed]').toBe('');
});

it('compares a fork with its original, and leads back to it', async () => {
  const model = scriptedModel(({ purpose: { iteration, vars } }) =>
    iteration < 4 ? noting(`fact ${iteration}`) : { answer: vars.facts.join(' + ') },
  );
  const runtime = await visualized({ model, store: memoryStore() });
  const { runId } = await runtime.run(loopWith(), 'the input').result;
  await (await runtime.fork(loopWith(), runId, { turn: 2, reply: noting('forked'), effects: 'live' })).result;
  const { page, sees, press } = await opened(runtime.visualizer.url);
  await press('Compare');
  await page.getByText('The original').click();
  await sees('.comparison h1').toMatch(/first differ at notes, turn 2: calls, results, vars.*1 turn before the fork/);
  await sees('.comparison .markdown').toMatch(/fact 1 \+ fact 2 \+ fact 3.*fact 1 \+ forked \+ fact 3/s);
  await sees('.comparison tbody th').toBe('Answer\nTurns\nTokens in\nTokens out\nCost\nTime');
  await press('forked at turn 2');
  await sees('[data-kind=answer]').toContain('fact 1 + fact 2');
});

it('finds no difference between two runs that did the same', async () => {
  const runtime = await visualized({
    model: scriptedModel([noting('a'), { answer: 'Done.' }, noting('a'), { answer: 'Done.' }]),
  });
  const [a, b] = [await runtime.run(loopWith(), 'x').result, await runtime.run(loopWith(), 'x').result];
  const { sees } = await opened(`${runtime.visualizer.url}#run=${a.runId}&against=${b.runId}`);
  await sees('.comparison h1').toBe('They do not differ');
});

it("shows an eval's table, opens a cell's run, and saves it as a case that passes", async () => {
  const store = memoryStore();
  const loop = loopWith({ init: ({ input, vars }) => op.Exit({ answer: input + vars.facts }) });
  const scorers = { exact: ({ result, expected }) => result.answer === expected };
  const cases = [
    { name: 'good', input: 'a', expected: 'a' },
    { name: 'bad', input: 'b', expected: 'c', vars: { facts: ['!'] } },
  ];
  await evaluate({ loop, cases, scorers, store, variants: { first: {}, second: {} } });
  const { page, sees, saveCase } = await opened((await visualized({ store })).visualizer.url);
  await page.locator('[aria-label=Evals] button').click();
  await sees('[aria-label=Means] tbody :is(th, .pill)').toBe('first\n0.50\nsecond\n0.50');
  await page.locator('[aria-label=Cases] tr', { hasText: 'bad' }).getByRole('button').first().click();
  await sees('[data-kind=answer]').toContain('b!');
  const saved = (await saveCase('b!')).saved;
  expect((await evaluate({ loop, cases: [saved], scorers })).rows[0].scores).toEqual({ exact: 1 });
});

it('shows a thread as a conversation, whose replies open their runs, and saves a case with what came before', async () => {
  const model = scriptedModel([{ answer: 'Hello.' }, { answer: 'What?' }, noting('x'), { answer: 'Noted.' }]);
  const runtime = await visualized({ model, store: memoryStore() });
  await runtime.run(loopWith(), 'Hi', { thread: 'chat' }).result;
  const { runId } = await runtime.run(loopWith(), 'Ntoe x', { thread: 'chat' }).result;
  await runtime.run(loopWith(), 'Note x', { thread: 'chat', replace: runId }).result;
  const { page, sees, press, saveCase } = await opened(runtime.visualizer.url);
  expect((await saveCase('')).saved.history).toEqual([
    { role: 'user', text: 'Hi' },
    { role: 'assistant', text: 'Hello.' },
  ]);
  await press('conversation');
  await sees('.said-by :is(pre, p, .tag)').toBe('Hi\nHello.\nNtoe x\nwithdrawn\nWhat?\nNote x\ndone\nNoted.');
  await page.locator('.said-by button').first().click();
  await sees('.subject .input').toBe('Hi');
});

it("draws an app's own machine as it moves", async () => {
  const { visualizer } = await visualized();
  const host = createActor(orderMachine(), { inspect: visualizer.inspect }).start();
  const { sees } = await opened(visualizer.url);
  await sees(ACTIVE).toBe('cart');
  host.send({ type: 'SUBMIT' });
  await sees(ACTIVE).toBe('charging\nreview');
  await sees('.group[aria-current] text').toBe('processing ∥\npayment\nfraud');
  await sees('.arrow[data-emphasis=last]').toBe('SUBMIT');
  host.stop();
  await sees('.chart .pill').toBe('stopped');
});

it("draws a user's guard as a state, breaks on it, and shows calls side by side with their cost", async () => {
  const check = ({ params }) => (params.text === 'secret' ? op.Continue({ feedback: 'Not that.' }) : undefined);
  const guards = [
    defineGuard({ name: 'no_secrets', at: 'action', when: ({ params }) => params.text === 'secret', check }),
  ];
  const look = action('look', () => op.Continue({ feedback: 'Seen.' }), { parallel: true });
  const turns = [[{ action: 'look' }, { action: 'look' }, noting('secret')], { answer: 'Done.' }];
  const model = { ...scriptedModel(turns, { protocol: 'tools' }), price: { input: 1_000, output: 1_000 } };
  const runtime = await visualized({ model, breakOn: ['guards.no_secrets'] });
  runtime.run(loopWith({ actions: [look, note], guards }), '');
  const { page, sees, press, tab } = await opened(runtime.visualizer.url);
  await sees(ACTIVE).toBe('no_secrets');
  await sees('.chart header').toContain('paused before no_secrets');
  await press('Resume');
  await sees('[data-type=guard]').toContain('no_secrets stopped the action');
  await page.locator('.row .label', { hasText: 'look' }).click();
  await tab('Turn');
  await sees('.call .pill').toBe('accepted\naccepted\nstopped');
  await sees('.call[data-beside] b').toBe('look\nlook');
  await sees('.turn header').toMatch(/\$\d/);
});

it("leads from an app's machine to the loop in it, whatever runtime that is on", async () => {
  const { visualizer } = await visualized();
  const model = scriptedModel([noting('x'), { answer: 'Clear.' }]);
  const reviewer = loopLogic(loopWith({ actions: [note.with({ approval: true })] }), { model });
  createActor(orderMachine(reviewer), { inspect: visualizer.inspect }).start().send({ type: 'SUBMIT' });
  const { page, sees, press } = await opened(visualizer.url);
  await sees('[data-state=review] .note').toContain('notes');
  await sees('.machine b').toBe('order');
  await page.locator('[data-state=review]').click();
  await press('Approve');
  await sees('#status').toBe('completed');
  await page.locator('.machine').click();
  await sees(ACTIVE).toBe('charging\nclear');
});

it('forks with an edited instruction and another model, and repeats no side effect unless told to', async () => {
  let paid = 0;
  const pay = action('pay', () => op.Continue({ feedback: `Receipt ${++paid}.` }));
  const [model, speed] = ['main', 'quick'].map((name) =>
    scriptedModel(({ purpose }) => (purpose.iteration < 2 ? { action: 'pay' } : { answer: `From ${name}.` }), { name }),
  );
  const runtime = await visualized({ model, models: { speed } });
  await runtime.run(loopWith({ actions: [pay] }), '').result;
  const { page, sees, press } = await opened(runtime.visualizer.url);
  const forkAtPay = async () => {
    await page.locator('.row .label', { hasText: 'pay' }).click();
    await page.keyboard.press('f');
  };
  await forkAtPay();
  await page.getByLabel('Instruction').fill('Be curt.');
  await page.getByLabel('Model', { exact: true }).selectOption('quick');
  await press('Start the fork');
  await sees('[data-kind=answer]').toContain('From quick.');
  expect([paid, speed.prompts[0]]).toEqual([1, expect.stringContaining('Be curt.')]);

  await forkAtPay();
  await page.getByLabel('Really run the actions').check();
  await press('Start the fork');
  await expect.poll(() => paid).toBe(2);
});

it("shows an attached picture and a step's, also in a fork that takes the step from the record", async () => {
  const base64 = readFileSync('docs/images/visualizer-turn.png', 'base64');
  const shoot = action('shoot', () => op.Continue({ files: [{ name: 'shot.png', mediaType: 'image/png', base64 }] }));
  const script = ({ purpose }) => (purpose.iteration < 2 ? { action: 'shoot' } : { answer: 'Done.' });
  const [loop, store] = [loopWith({ actions: [shoot] }), memoryStore()];
  const elsewhere = createRuntime({ model: scriptedModel(script), store });
  const { runId } = await elsewhere.run(loop, '', { attachments: [fileAttachment('docs/images/visualizer.png')] })
    .result;
  await (await elsewhere.fork(loop, runId, { turn: 1, effects: 'recorded' })).result;
  const { page, sees, tab } = await opened((await visualized({ store })).visualizer.url);
  await sees('.subject').toContain('forked at turn 1');
  await page.locator('.row .label', { hasText: 'shoot' }).click();
  await tab('Turn');
  const drawn = () =>
    page.locator('.pictures img').evaluateAll((all) => all.map((img) => img.naturalWidth > 0 && img.alt));
  await expect.poll(drawn).toEqual(['visualizer.png', 'shot.png']);
});
