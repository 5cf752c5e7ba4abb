// What a person decides in the page goes to the run that they were reading, and to nothing else.
import { askForClarification, createRuntime, defineTool, memoryStore, op } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import { expect, it } from 'vitest';
import { action, gate, loopWith, never, note, noting } from '../engine/harness.js';
import { behindProxy, opened, visualized } from './visualizer-page.js';

const guarded = loopWith({ actions: [note.with({ approval: true })] });
const twoNotes = () =>
  scriptedModel(({ purpose: { iteration } }) => (iteration < 3 ? noting(`fact ${iteration}`) : { answer: 'Done.' }));

it('approves only what was shown on a double click, in sight in a narrow window, through a reverse proxy', async () => {
  const runtime = await visualized({ model: twoNotes() });
  const run = runtime.run(guarded, '');
  const { page, sees } = await opened(await behindProxy(runtime.visualizer.url));
  await page.setViewportSize({ width: 960, height: 700 });
  const approve = page.getByRole('button', { name: 'Approve' });
  await sees('form.wait dd').toBe('fact 1');
  const box = await approve.boundingBox();
  expect(box.y + box.height).toBeLessThan(700);

  await approve.click();
  await sees('form.wait dd').toBe('fact 2');
  await approve.click({ trial: true });
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await page.getByRole('button', { name: 'Deny' }).click();
  expect((await run.result).vars.facts).toEqual(['fact 1']);
});

it('stays on its run, with a dialog open, and offers a newer one', async () => {
  const store = memoryStore();
  const elsewhere = createRuntime({ model: twoNotes(), store });
  await elsewhere.run(guarded, 'the older').settled;
  const runtime = await visualized({ model: twoNotes(), store, loops: [guarded] });
  const { page, sees, press } = await opened(runtime.visualizer.url);
  await sees('form.wait').toContain('fact 1');
  await page.keyboard.press('f');
  await page.getByLabel('Vars', { exact: true }).fill('{"facts": ["typed"]}');

  runtime.run(guarded, 'the newer');
  await sees('.offer').toContain('the newer');
  await sees('.subject').toContain('the older');
  expect(await page.getByLabel('Vars', { exact: true }).inputValue()).toContain('typed');
  await press('Close');
  await press('Show it');
  await sees('.subject').toContain('the newer');
  await sees('.offer').toBe('');
});

it('resumes an interrupted run and one past its deadline, and drops a removed one', async () => {
  const store = memoryStore();
  const hanging = gate();
  const ask = action('ask', () => op.Wait({ question: 'There?', timeoutMs: 200 }));
  const loop = loopWith({ actions: [ask] });
  const elsewhere = createRuntime({
    model: scriptedModel([{ action: 'ask' }, () => hanging.open() ?? never()]),
    store,
  });
  const late = elsewhere.run(loop, 'late');
  await late.settled;
  late.detach();
  const crashed = elsewhere.run(loop, 'crashed');
  await hanging.opened;
  crashed.detach();

  const runtime = await visualized({ model: scriptedModel(() => ({ answer: 'Went on.' })), store, loops: [loop] });
  const { page, sees, press } = await opened(runtime.visualizer.url);
  await sees('#status').toBe('interrupted');
  await press('Resume');
  await sees('#status').toBe('completed');
  await page.locator('.run', { hasText: 'late' }).click();
  await sees('.dock').toContain('No answer came by the deadline');
  await press('Resume');
  await sees('[data-kind=answer]').toContain('Went on.');

  await store.remove(crashed.id);
  await sees('.run .input').toBe('late');
});

it("finds a run by a file's name and by text far into its input, and keeps the filter", async () => {
  const store = memoryStore();
  const elsewhere = createRuntime({ model: scriptedModel(() => ({ answer: 'Done.' })), store });
  await elsewhere.run(loopWith(), 'with a file', {
    attachments: [{ name: 'nginx-error.log', open: () => new Blob(['x']).stream() }],
  }).result;
  await elsewhere.run(loopWith(), `long ${'filler '.repeat(60)}needle`).result;
  await elsewhere.run(loopWith(), 'plain').result;
  const { page, sees } = await opened((await visualized({ store })).visualizer.url);
  const filter = page.getByLabel('Filter the runs');
  await filter.fill('NEEDLE');
  await sees('.run .input').toMatch(/^long [^\n]*$/);
  await filter.fill('nginx-error');
  await sees('.run .input').toBe('with a file');
  await page.locator('.run').click();
  await sees('.subject').toContain('with a file');
  expect(await filter.inputValue()).toBe('nginx-error');
  await sees('.run .input').toBe('with a file');
});

it('answers a client tool and edits an approval, and the thread then shows those, a question and a failure', async () => {
  const locate = defineTool({ name: 'locate', description: 'Finds the user.', client: true });
  const loop = loopWith({ actions: [locate, note.with({ approval: true, editable: true }), askForClarification] });
  const asking = { action: 'ask_for_clarification', params: { question: 'Which day?' } };
  const model = scriptedModel([{ action: 'locate' }, noting('wrong'), asking, new Error('The model is down.')]);
  const runtime = await visualized({ model, store: memoryStore() });
  const run = runtime.run(loop, 'Plan my trip.', { thread: 'trip' });
  const { page, sees, press } = await opened(runtime.visualizer.url);
  await sees('form.wait h3').toContain('asks the page to run locate');
  await page.getByLabel('Answer').fill('Oslo');
  await press('Answer');
  await sees('form.wait [role=alert]').toContain("isn't JSON");
  await page.getByLabel('Answer').fill('{ "city": "Oslo" }');
  await press('Answer');
  await press('Edit');
  await page.getByLabel('Params to run with').fill('{ "text": "right" }');
  await press('Approve');
  await page.getByLabel('Answer').fill('Monday.');
  await page.keyboard.press('Enter');
  expect(await run.result).toMatchObject({ status: 'failed', vars: { facts: ['right'] } });

  await press('conversation');
  await page.getByRole('button', { name: 'locate done' }).click();
  await page.getByRole('button', { name: 'note done' }).click();
  await sees('[data-role=assistant]').toMatch(/Oslo.*right.*Which day\?Answer: Monday\..*The model is down/s);
  if (process.env.SHOT) await page.screenshot({ path: process.env.SHOT });
});
