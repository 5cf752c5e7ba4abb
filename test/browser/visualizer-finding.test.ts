import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createRuntime, exportRun, loopLogic, memoryStore, op } from 'loopchart';
import { sqliteStore } from 'loopchart/sqlite';
import { evaluate, scriptedModel } from 'loopchart/testing';
import { expect, it } from 'vitest';
import { createActor, createMachine } from 'xstate';
import { project } from '../cli/harness.js';
import { action, loopWith, never, next, noting } from '../engine/harness.js';
import { opened, visualized } from './visualizer-page.js';

const echo = loopWith({ init: ({ input }) => op.Exit({ answer: input }) });
const scorers = { exact: ({ result, expected }) => result.answer === expected };
const cases = ['a', 'b', 'c'].map((name) => ({ name: `case ${name}`, input: name, expected: 'a' }));
const variants = { today: {}, brief: {} };

async function viewedByCli({ start }, args = []) {
  const viewer = start(['view', '--no-open', ...args]);
  await viewer.shows(/http:\S+/);
  return /http:\S+/.exec(viewer.seen.stdout)[0];
}

it("names an eval's runs by case, variant and score, the other variant first", async () => {
  const store = memoryStore();
  const { rows } = await evaluate({ loop: echo, cases, scorers, store, variants, repeat: 2 });
  const { sees, press } = await opened(`${(await visualized({ store })).visualizer.url}#run=${rows[1].runId}`);
  await press('Compare');
  await sees('#compare .gist').toMatch(/^(case b · brief · exact 0\.00\n){2}case b · today · exact 0\.00\n/);
});

it('marks an eval that was cut off as incomplete, and fits its tables on a phone', async () => {
  const [store, stop] = [memoryStore(), new AbortController()];
  const options = { loop: echo, cases, scorers, store, variants, signal: stop.signal, onRow: () => stop.abort() };
  await expect(evaluate(options)).rejects.toThrow();
  const { page, sees } = await opened((await visualized({ store })).visualizer.url);
  await sees('[aria-label=Evals] .tag').toBe('incomplete');
  await page.locator('[aria-label=Evals] button').click();
  await sees('.evals .callout').toContain('incomplete: 1 of 6 runs');
  await sees('[aria-label=Means] :is(.tag, .pill[data-tone=plain])').toBe('1 of 3\n1.00');
  await page.setViewportSize({ width: 390, height: 844 });
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(390);
  expect((await page.locator('[aria-label=Means] thead').boundingBox()).height).toBeLessThan(40);
});

it('saves piped input in a case that stands by itself', async () => {
  const cli = project();
  const source = `import { defineLoop, op } from 'loopchart';
    const init = async ({ attachments: [file] }) => op.Exit({ answer: file.name + ': ' + (await new Response(file.open()).text()) });
    export const loop = defineLoop({ name: 'reader', instruction: '', init });
    export const scorers = { exact: ({ result, expected }) => result.answer === expected };`;
  writeFileSync(join(cli.dir, 'reader.mjs'), source);
  const { stdout } = await cli.cli(['run', './reader.mjs', 'Read it.'], { stdin: 'piped text' });
  const { page, saveCase, press } = await opened(await viewedByCli(cli));
  await page.getByLabel('Save', { exact: true }).click();
  await page.getByText('Save as a case').click();
  expect(await page.getByLabel('What did you expect?').inputValue()).toBe('');
  await press('That was right');
  const expected = await page.getByLabel('What did you expect?').inputValue();
  expect(expected).toBe(stdout.trim());
  await press('Close');
  writeFileSync(join(cli.dir, 'case.json'), readFileSync((await saveCase(expected)).path));
  await cli.cli(['rm', (await cli.runs())[0].id]);
  expect(await cli.cli(['eval', './reader.mjs', '--cases', 'case.json', '--min', '1'])).toMatchObject({ code: 0 });
});

it("gives a command that works for forking an eval's run", async () => {
  const cli = project();
  const source = `import { defineLoop } from 'loopchart';
    import { scriptedModel } from 'loopchart/testing';
    const loop = defineLoop({ name: 'billing', instruction: 'Be kind.' });
    export default {
      loop,
      model: scriptedModel(({ messages }) => ({ answer: messages[0].content.includes('Be brief.') ? 'Brief.' : 'Kind.' })),
      variants: { 'very-brief': { loop: loop.with({ instruction: 'Be brief.' }) } },
      cases: [{ name: 'one', input: 'Hi.' }],
      scorers: { any: () => true },
    };`;
  writeFileSync(join(cli.dir, 'billing.eval.mjs'), source);
  await cli.cli(['eval', './billing.eval.mjs']);
  async function forkIn(url) {
    const browser = await opened(url);
    await browser.tab('Turn');
    await browser.press('Fork');
    await browser.press('Start the fork');
    return browser;
  }
  const advice = await (await forkIn(await viewedByCli(cli))).page.getByRole('alert').textContent();
  const [, command] = /start the viewer again with: loopchart view (.*)/.exec(advice);
  const words = await cli.shell(`printf '%s\\n' ${command}`);
  const { sees } = await forkIn(await viewedByCli(cli, words.stdout.trim().split('\n')));
  await sees('.subject').toContain('forked at turn 1');
  await sees('[data-kind=answer]').toContain('Brief.');
});

it("tells what to name for a program's run, and refuses a store that isn't there", async () => {
  const cli = project();
  const store = sqliteStore(join(cli.dir, 'app.db'));
  const loop = loopWith({ name: 'billing', actions: [action('pay', () => op.Exit(), { approval: true })] });
  await createRuntime({ store, model: scriptedModel([{ action: 'pay' }]) }).run(loop, '', { id: 'r' }).settled;
  const { stderr } = await cli.cli(['respond', 'r', '--approve', '--store', 'app.db']);
  store.close();
  expect(stderr).toMatch(/the module that exports "billing".*add: --loop \.\/your-loop\.mjs/);
  expect(await cli.cli(['view', '--store', 'ap.db'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('no store at'),
  });
  expect(cli.files('.').filter((file) => file.includes('/ap.db'))).toEqual([]);
});

it('finds a run by "interrupted", or by the text of an error', async () => {
  const store = memoryStore();
  const actions = [action('hang', never), action('crash', () => Promise.reject(new Error('The disk is full.')))];
  const model = scriptedModel([{ action: 'crash' }, { answer: 'Sorry.' }, { action: 'hang' }]);
  const runtime = createRuntime({ store, model });
  await runtime.run(loopWith({ actions }), 'first').result;
  const cut = runtime.run(loopWith({ actions }), 'second');
  await next(cut, ({ state }) => state === 'handle');
  cut.detach();
  await cut.result;
  const { page, sees } = await opened((await visualized({ store })).visualizer.url);
  await page.getByLabel('Filter the runs').fill('interrupted');
  await sees('.run .input').toBe('second');
  await page.getByLabel('Filter the runs').fill('disk is full');
  await sees('.run .input').toBe('first');
});

it('keeps the list where it is when the 61st run is chosen', async () => {
  const runtime = await visualized();
  for (let index = 0; index < 70; index++) await runtime.run(echo, `run ${index}`).result;
  const { page, sees, press } = await opened(runtime.visualizer.url);
  await press('30 more');
  const row = page.locator('.run').nth(60);
  await row.scrollIntoViewIfNeeded();
  await page.locator('.runs .scroll').evaluate((list) => list.scrollBy(0, 40));
  const [before, input] = [await row.boundingBox(), await row.locator('.input').textContent()];
  await row.click();
  await sees('[data-kind=answer]').toContain(input);
  expect(await row.boundingBox()).toEqual(before);
});

it("opens each loop of an app's machine, and marks parallel roots and history states", async () => {
  const runtime = await visualized();
  const invoke = (name) => ({ src: loopLogic(echo.with({ name }), runtime), input: name });
  const machine = createMachine({
    type: 'parallel',
    states: {
      outer: { invoke: invoke('first'), initial: 'idle', states: { idle: {}, last: { type: 'history' } } },
      both: { invoke: [invoke('second'), invoke('third')] },
    },
  });
  createActor(machine, { inspect: runtime.visualizer.inspect }).start();
  const { page, sees } = await opened(runtime.visualizer.url);
  await sees('.chart header .tag').toBe('parallel');
  await sees('[data-kind=history] .note').toBe('history');
  await page.locator('[data-group=outer] text').click();
  await sees('.subject h1').toBe('first');
  for (const name of ['second', 'third']) {
    await page.locator('.machine').click();
    await page.locator('[data-state=both]').click();
    await page.locator('.invoked').getByText(name).click();
    await sees('.subject h1').toBe(name);
  }
});

it('asks before Escape drops an edit, leaves an error with its view, and goes back from a file', async () => {
  const store = memoryStore();
  const runtime = await visualized({ model: scriptedModel([noting('a'), { answer: 'Done.' }]), store });
  await runtime.run(echo, 'other').result;
  await runtime.run(loopWith(), 'latest', { id: 'r' }).result;
  const { page, sees, press, tab } = await opened(runtime.visualizer.url);
  await tab('Turn');
  await press('Fork');
  await page.getByLabel('Instruction').fill('Mine.');
  for (const _ of [1, 2]) await page.keyboard.press('Escape');
  await press('Keep editing');
  expect(await page.getByLabel('Instruction').inputValue()).toBe('Mine.');
  await page.keyboard.press('Escape');
  await press('Discard');

  const open = (text) =>
    page.setInputFiles('input[type=file]', { name: 'r.json', mimeType: 'text/plain', buffer: Buffer.from(text) });
  await open('not a run');
  await sees('.toast').toContain('r.json');
  await page.locator('.run', { hasText: 'other' }).click();
  await sees('.toast').toBe('');
  await open(exportRun(await store.read('r')));
  await sees('.subject').toContain('from a file');
  await page.goBack();
  await sees('.subject').toBe('completednotesother');
});

it.each(['light', 'dark'])('gives each pill a contrast of 4.5 to 1 in the %s theme', async (colorScheme) => {
  const { page } = await opened((await visualized()).visualizer.url);
  await page.emulateMedia({ colorScheme });
  const ratios = await page.evaluate(() => {
    const pixel = document.createElement('canvas').getContext('2d', { willReadFrequently: true });
    function luminance(color) {
      pixel.fillStyle = color;
      pixel.fillRect(0, 0, 1, 1);
      const [r, g, b] = [...pixel.getImageData(0, 0, 1, 1).data].map((byte) => ((byte / 255 + 0.055) / 1.055) ** 2.4);
      return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    }
    return ['plain', 'prompt', 'model', 'action', 'child', 'guard', 'wait', 'fault'].map((tone) => {
      const pill = document.body.appendChild(Object.assign(document.createElement('span'), { className: 'pill' }));
      pill.dataset.tone = tone;
      const { color, backgroundColor } = getComputedStyle(pill);
      const pair = [luminance(color), luminance(backgroundColor)];
      return Math.max(...pair) / Math.min(...pair);
    });
  });
  expect(Math.min(...ratios)).toBeGreaterThanOrEqual(4.5);
});
