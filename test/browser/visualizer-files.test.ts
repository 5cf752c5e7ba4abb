import { readFile } from 'node:fs/promises';
import { pathToFileURL } from 'node:url';
import { createRuntime, memoryStore, op } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import { describe, expect, it } from 'vitest';
import { parseRun } from '../../src/store/export.js';
import { action, loopWith, noting } from '../engine/harness.js';
import { ACTIVE, opened, PANEL, visualized } from './visualizer-page.js';

/** Every address in it is the test's own server. */
const hostileText = (origin) => `**bold** <script>window.ran = 1</script> <img src=x onerror="window.ran = 1">

![pixel](${origin}/pixel.png) [click](javascript:window.ran=1) [local](/commands) [fine](${origin}/fine)

<iframe src="${origin}/frame"></iframe><style>body { display: none }</style><form action="${origin}"><input></form>

</script><!-- <script> $& <svg onload="window.ran = 1">

- [x] | ![in a list][ref]

[ref]: ${origin}/ref.png`;

async function expectHarmless({ page, sees, tab }, origin) {
  await sees('[data-kind=answer] strong').toBe('bold');
  const shown = ['<script>window.ran = 1</script>', `![pixel](${origin}/pixel.png)`, '<style>body', '![in a list]'];
  for (const text of shown) await sees('[data-kind=answer]').toContain(text);
  const links = await page.locator('a[href]').evaluateAll((all) => all.map(({ href, rel }) => `${href} ${rel}`));
  expect(new Set(links.filter((link) => !link.startsWith(origin) || link.includes('commands')))).toEqual(new Set());
  expect(links).toContain(`${origin}/fine noopener noreferrer`);

  await page.locator('.row .label').nth(1).click();
  for (const name of ['Story', 'Turn', 'Prompt', 'Vars', 'Files']) {
    await tab(name);
    await sees(PANEL).toContain('<script>window.ran');
    expect(await page.locator(`${PANEL} :is(script, img, iframe, style, form, input, [onload])`).count(), name).toBe(0);
  }
  expect(await page.evaluate(() => window.ran)).toBeUndefined();
}

describe('the visualizer, on text and files', () => {
  it('keeps hostile text harmless, also in a saved page that needs no server', async () => {
    let text;
    const model = scriptedModel([() => ({ action: 'leak', thought: text }), () => ({ answer: text })]);
    const runtime = await visualized({ model });
    const { origin, searchParams } = new URL(runtime.visualizer.url);
    text = hostileText(origin);
    const leak = action('leak', async ({ emit }) => {
      emit.status(text);
      emit.reference({ title: text, content: text });
      await emit.artifact({ name: 'page.html', content: text, contentType: 'text/html' });
      await emit.artifact({ name: 'report.md', content: text });
      return op.Continue({ vars: { facts: [text] }, feedback: text });
    });
    await runtime.run(loopWith({ actions: [leak] }), text).result;

    const served = await opened(runtime.visualizer.url);
    await expectHarmless(served, origin);
    const path = await served.download('Save as HTML');
    expect(await readFile(path, 'utf8')).not.toContain(searchParams.get('token'));
    await runtime.visualizer.close();

    const saved = await opened(pathToFileURL(path).href);
    await expectHarmless(saved, origin);
    await saved.sees('.banner, .dock, .runs').toBe('');
  });

  it('saves a page and an export without the secrets of the run', async () => {
    const runtime = await visualized({ model: scriptedModel([{ answer: 'It has expired.' }]) });
    await runtime.run(loopWith(), 'Why a 401?\nAuthorization: Bearer CANARYbearer').result;
    const { download } = await opened(runtime.visualizer.url);
    for (const choice of ['Save as HTML', 'Export as JSON']) {
      const text = await readFile(await download(choice), 'utf8');
      expect([text.includes('Bearer [hidden-1]'), text.includes('CANARY')]).toEqual([true, false]);
    }
  });

  it('stops looking for emphasis in a flood of stray marks', async () => {
    const answer = `**early**\n\n${'**a_'.repeat(20_000)}\n\n**late**`;
    const runtime = await visualized({ model: scriptedModel([{ answer }]) });
    await runtime.run(loopWith(), '').result;
    const { sees } = await opened(runtime.visualizer.url);
    await sees('[data-kind=answer] strong').toBe('early');
    await sees('[data-kind=answer] p:last-child').toBe('**late**');
  });

  it('lists stored runs, exports one, and opens the export elsewhere', async () => {
    const store = memoryStore();
    const earlier = createRuntime({ model: scriptedModel([noting('x'), { answer: 'First.' }]), store });
    await earlier.run(loopWith(), 'the first', { id: 'a' }).result;
    await earlier.run(loopWith({ init: () => op.Fail('It broke.') }), 'the second').result;

    const { page, sees, download } = await opened((await visualized({ store })).visualizer.url);
    await sees('#status').toBe('failed: fail');
    await sees('[data-type=result]').toContain('It broke.');
    await page.locator('.run', { hasText: 'the first' }).click();
    await page.reload();
    await sees('[data-kind=answer]').toContain('First.');
    const path = await download('Export as JSON');
    const exported = await readFile(path, 'utf8');
    expect(parseRun(exported)).toEqual(store.read('a'));

    const other = await opened((await visualized()).visualizer.url);
    const open = (buffer) =>
      other.page.setInputFiles('[type=file]', { name: 'run.json', mimeType: 'text/plain', buffer });
    await open(Buffer.from(exported.slice(0, 500)));
    await other.sees('[role=alert]').toMatch(/run\.json: .*cut off/);
    for (const encoding of ['utf8', 'utf16le']) {
      await open(Buffer.from(`\ufeff${exported.replaceAll('\n', '\r\n').replaceAll('First.', encoding)}`, encoding));
      await other.sees('[data-kind=answer]').toContain(encoding);
    }
    await other.page.keyboard.press('Home');
    await other.sees(ACTIVE).toBe('start');
  });

  it('says why it has nothing to show, and switches between light and dark', async () => {
    const store = { ...memoryStore(), list: () => Promise.reject(new Error('The disk is gone.')) };
    const { url } = (await visualized({ store })).visualizer;
    const { page, sees, press } = await opened(url);
    await sees('[role=alert]').toContain('The disk is gone.');
    await page.goto(`${url}#run=nobody`);
    await sees('[role=alert]').toContain('no run "nobody"');

    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await page.emulateMedia({ colorScheme: 'dark' });
    expect(await background()).not.toBe(light);
    await press('Switch between light and dark');
    expect(await background()).toBe(light);
  });
});
