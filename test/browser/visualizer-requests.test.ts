import { createRuntime, defineGuard, exportRun, memoryStore, op } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import * as v from 'valibot';
import { describe, expect, it } from 'vitest';
import { action, loopWith, note, noting } from '../engine/harness.js';
import { opened, PANEL, visualized } from './visualizer-page.js';

const answer = (text) => ({ answer: text });

/** A script that also keeps each turn's request as it was sent. */
function recording(turns, options) {
  const [left, sent] = [[...turns], []];
  const model = scriptedModel(({ messages, tools, schema }) => {
    sent.push(JSON.parse(JSON.stringify({ messages, tools, schema })));
    return left.shift();
  }, options);
  return { model, sent };
}

async function copyRequest({ page, tab, press }) {
  await tab('Prompt');
  await press('Copy the request as JSON');
  return JSON.parse(await page.evaluate(() => navigator.clipboard.readText()));
}

describe('the Prompt tab shows exactly what was sent', () => {
  const write = action('write', () => op.Continue(), {
    params: v.object({ page: v.string() }),
    tags: { PAGE: { param: 'page' } },
    parallel: true,
  });
  const loop = loopWith({ actions: [note, write], reactive: 'Be kind.' });
  const talk = [{ action: 'write', params: { page: 'A page.' } }, answer('First.'), noting('b'), answer('Second.')];

  it.each(['text', 'tools', 'schema'])('for a later message under %s, with no loop at hand', async (protocol) => {
    const [store, { model, sent }] = [memoryStore(), recording(talk, { protocol })];
    const runtime = createRuntime({ model, store });
    await runtime.run(loop, 'One.', { thread: 't' }).result;
    await runtime.run(loop, 'Two.', { thread: 't', id: 'r' }).result;
    const browser = await opened(`${(await visualized({ store })).visualizer.url}#run=r`);
    expect(await copyRequest(browser)).toEqual(sent[3]);
    await browser.page.getByRole('button', { name: /^earlier/ }).click();
    await browser.sees(PANEL).toMatch(/earlier.*messages as before/s);
    await browser.sees(`${PANEL} .callout`).toBe('');

    const buffer = Buffer.from(exportRun(await store.read('r')));
    await browser.page.setInputFiles('input[type=file]', { name: 'r.json', mimeType: 'application/json', buffer });
    await browser.sees('.subject').toContain('from a file');
    expect(await copyRequest(browser)).toEqual(sent[3]);
  });

  it('for a run with history, and a thread with no store', async () => {
    const { model, sent } = recording([answer('A.'), answer('B.'), answer('C.')]);
    const runtime = await visualized({ model });
    const history = [
      { role: 'user', text: 'Hi.' },
      { role: 'assistant', text: 'Hello.' },
    ];
    await runtime.run(loop, 'Go on.', { history, id: 'h' }).result;
    await runtime.run(loop, 'One.', { thread: 't' }).result;
    await runtime.run(loop, 'Two.', { thread: 't', id: 'r' }).result;
    expect(await copyRequest(await opened(`${runtime.visualizer.url}#run=h`))).toEqual(sent[0]);
    expect(await copyRequest(await opened(`${runtime.visualizer.url}#run=r`))).toEqual(sent[2]);
  });

  it('for a run that waited while later messages ran, in a thread with a secret', async () => {
    const pay = action('pay', () => op.Continue(), { approval: true });
    const redact = (text) => text.replaceAll('hunter2hunter2', '[private]');
    const front = loopWith({ name: 'front' });
    const careful = loopWith({ actions: [note, pay], redact });
    const { model, sent } = recording([
      answer('Ok.'),
      { action: 'pay' },
      noting('meanwhile'),
      answer('B.'),
      answer('A.'),
    ]);
    const runtime = await visualized({ model, store: memoryStore() });
    await runtime.run(front, 'It is hunter2hunter2.', { thread: 't' }).result;
    const run = runtime.run(careful, 'Pay.', { thread: 't', id: 'r' });
    const { waits } = await run.settled;
    await runtime.run(careful, 'Note.', { thread: 't' }).result;
    await run.respond(waits[0].waitId, { approved: true });
    await run.result;
    expect(JSON.stringify(sent[4])).toMatch(/\[private\].*While you waited/);
    expect(await copyRequest(await opened(`${runtime.visualizer.url}#run=r`))).toEqual(sent[4]);
  });

  it('or says that it does not, once an earlier run has been erased', async () => {
    const store = memoryStore();
    const runtime = await visualized({ model: scriptedModel(talk), store });
    await runtime.run(loop, 'Erase me.', { thread: 't', id: 'gone' }).result;
    await runtime.run(loop, 'Two.', { thread: 't', id: 'r' }).result;
    await store.remove('gone');
    const browser = await opened(`${runtime.visualizer.url}#run=r`);
    expect(JSON.stringify(await copyRequest(browser))).not.toContain('Erase me.');
    await browser.sees(`${PANEL} .callout`).toContain('not exactly what was sent');
  });
});

describe('a steer while the run is paused before llm', () => {
  const passes = defineGuard({ name: 'passes', at: 'input', check: () => {} });

  it.each([[[]], [[passes]]])('is in this request, once, whoever presses Enter twice (guards: %#)', async (guards) => {
    const { model, sent } = recording([answer('Done.')]);
    const runtime = await visualized({ model, breakOn: ['llm'] });
    const run = runtime.run(loopWith({ guards }), 'Go.');
    const browser = await opened(runtime.visualizer.url);
    const { page, sees, press, tab } = browser;
    await sees('.chart header').toContain('paused before llm');
    await tab('Prompt');
    await page.getByLabel('Steer').fill('In French.');
    await sees('.steer').toContain('It reaches notes');
    await Promise.all([page.keyboard.press('Enter'), page.keyboard.press('Enter')]);
    await sees(PANEL).toContain('In French.');
    const shown = await copyRequest(browser);
    await press('Resume');
    expect(await run.result).toMatchObject({ answer: 'Done.', iterations: 1 });
    expect(sent).toEqual([shown]);
    expect(JSON.stringify(sent).split('In French.')).toHaveLength(2);
    await tab('Turn');
    await sees('.attempt .pill').toBe('accepted');
  });
});
