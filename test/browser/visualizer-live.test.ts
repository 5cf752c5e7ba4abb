import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { op } from 'loopchart';
import { fileAttachment } from 'loopchart/node';
import { scriptedModel } from 'loopchart/testing';
import { describe, expect, it, onTestFinished } from 'vitest';
import { demoLoop } from '../../examples/demo/loop.js';
import { demoModel } from '../../examples/demo/script.js';
import { action, gate, loopWith, note, noting } from '../engine/harness.js';
import { ACTIVE, opened, PANEL, visualized } from './visualizer-page.js';

describe('the visualizer, on a live run', () => {
  it('follows intent → domain, scrubs back, and approves an action', async () => {
    const runtime = await visualized({ model: demoModel() });
    const { page, sees, press, tab } = await opened(runtime.visualizer.url);
    await sees('main').toContain('No runs yet');
    const run = runtime.run(demoLoop, 'Was it attacked?', { attachments: [fileAttachment('examples/sample.log')] });

    await sees('.actor').toBe('defaultdelegating\nintentcompleted\nlog_analyzeapproval');
    await sees(ACTIVE).toBe('approval');
    await sees('.event-label').toBe('action.block_address');
    await sees('[data-state=llm] .visits').toBe('6');
    await sees('[data-state=limits] .note').toBe('5/15 turns');
    await sees('.stream strong').toContain('succeed');
    // Names are 13 px at full size, so this keeps them legible on a laptop.
    expect(await page.locator('.chart > svg').evaluate((chart) => chart.getScreenCTM().a)).toBeGreaterThan(0.9);
    await press('Enlarge the chart');
    expect(await page.locator('.chart > svg').evaluate((chart) => chart.getScreenCTM().a)).toBe(1);
    await press('Shrink the chart');

    await page.keyboard.press('ArrowLeft');
    await sees(ACTIVE).toBe('verify');
    for (let turn = 5; turn >= 2; turn--) await page.keyboard.press('Shift+ArrowLeft');
    await sees('.chart header').toContain('Turn 2');
    await sees('[data-state=llm] .visits').toBe('1');
    await sees(PANEL).not.toContain('extract_anomalies');
    await tab('Turn');
    await sees('.attempt').toMatch(/rejected.*someone kept trying.*word for word.*accepted/s);
    await sees('.changes').toContain('anomalies[0]');
    await tab('Prompt');
    await sees(`${PANEL} ins`).toContain('Accepted password for deploy');

    await page.locator('.actor', { hasText: 'intent' }).click();
    await tab('Vars');
    await sees(ACTIVE).toBe('completed');
    await sees(PANEL).toContain('loop"log_analyze"');
    await press('Follow the run');

    await press('Live');
    await sees('form.wait :is(dt, dd)').toBe('address\n203.0.113.45\nhours\n24');
    await press('Approve');
    expect((await run.result).status).toBe('completed');
    await sees('#status').toBe('completed');
    await tab('Files');
    await sees(PANEL).toMatch(/log-report\.md.*broken into.*The firewall rule/s);
    await tab('Story');
    await sees('[data-kind=answer][data-root]').toContain('broken into');
    await sees('[data-type=verification]').toContain('Goal');
  });

  it("shows an approval's text whole, with its lines and its hidden characters, and denies it", async () => {
    const code = `${'print("a line")\n'.repeat(3_000)}last`;
    const model = scriptedModel([noting(`${code}\u202e`), { answer: 'Done.' }]);
    const runtime = await visualized({ model });
    const run = runtime.run(loopWith({ actions: [note.with({ approval: true })] }), '');
    const { page, sees, press } = await opened(runtime.visualizer.url);
    await sees('form.wait dd').toBe(`${code}\\u202e`);
    await page.getByLabel('Reason').fill('Too long.');
    await page.keyboard.press('Enter');
    await press('Deny');
    expect((await run.result).vars.facts).toEqual([]);
    expect(model.prompts[1]).toContain('Too long.');
  });

  it('forks a past turn with edited vars and reply', async () => {
    const model = scriptedModel(({ purpose: { iteration, vars } }) =>
      iteration < 3 ? noting(`fact ${iteration}`) : { answer: vars.facts.join(' + ') },
    );
    const runtime = await visualized({ model });
    await runtime.run(loopWith(), 'the input').result;
    const { page, sees, press } = await opened(runtime.visualizer.url);
    await page.locator('.row .label', { hasText: 'note fact 2' }).click();
    await page.keyboard.press('f');
    await page.getByLabel('Vars', { exact: true }).fill('{"facts": [');
    await press('Start the fork');
    await sees('dialog [role=alert]').toContain('not valid JSON');
    await page.getByLabel('Vars', { exact: true }).fill('{"facts": ["edited"]}');
    await page.getByLabel('Reply', { exact: true }).fill('{"@action": "note", "text": "forked"}');
    await press('Start the fork');

    // The original never made this call.
    await press('Approve');
    await sees('[data-kind=answer]').toContain('edited + forked');
    await sees('.subject').toContain('forked at turn 2');
    await page.locator('.run').last().click();
    await sees('[data-kind=answer]').toContain('fact 1 + fact 2');
  });

  it('breaks, steps, steers, answers and cancels', async () => {
    const model = scriptedModel([{ action: 'ask' }, noting('x')]);
    const runtime = await visualized({ model });
    const ask = action('ask', () => op.Wait({ question: 'Which colour?' }));
    const run = runtime.run(loopWith({ actions: [ask, note] }), '');
    const { page, sees, press } = await opened(runtime.visualizer.url);

    await sees('form.wait').toContain('Which colour?');
    await page.locator('[data-state=llm]').click();
    await press('Breakpoints');
    await page.getByLabel('Action to break on').fill('note');
    await press('Add');
    await sees('[aria-label=Breakpoints]').toBe('2');
    await page.keyboard.press('Escape');
    await page.getByLabel('Steer', { exact: true }).fill('Be brief, please.');
    await press('Send');
    await sees('[data-type=steer]').toContain('Be brief, please.');
    await page.getByLabel('Answer', { exact: true }).fill('Blue.');
    await press('Answer');

    await sees('.chart header').toContain('paused before llm');
    expect(model.requests).toHaveLength(1);
    await press('Step');
    await sees('.chart header').toContain('paused before verify');
    expect(model.prompts[1]).toMatch(/Blue\..*Be brief, please\./s);
    await press('Resume');
    await sees('.chart header').toContain('paused before handle');
    await press('Cancel');
    await sees(ACTIVE).toBe('cancelled');
    expect((await run.result).vars.facts).toEqual([]);
  });

  it('shows a stream as it comes, through a lost connection', async () => {
    const sockets = [];
    const keep = ({ socket }) => sockets.push(socket);
    subscribe('http.server.request.start', keep);
    onTestFinished(() => void unsubscribe('http.server.request.start', keep));
    const [more, end] = [gate(), gate()];
    async function* draft() {
      yield 'One **bold**';
      await more.opened;
      yield ' and two';
      await end.opened;
    }
    const write = action('write', ({ emit }) => emit.stream('draft', draft()).then(() => op.Exit({ answer: 'Done.' })));
    const runtime = await visualized({ model: scriptedModel([{ action: 'write' }]) });
    runtime.run(loopWith({ actions: [write] }), '');
    const { sees } = await opened(runtime.visualizer.url);
    await sees('.stream[data-open] p').toBe('One bold');

    for (const socket of sockets) socket.destroy();
    more.open();
    await sees('.banner').toContain('connection is lost');
    await sees('.stream[data-open] p').toBe('One bold and two');
    await sees('.banner').toBe('');
    end.open();
    await sees('#status').toBe('completed');

    await runtime.visualizer.close();
    await visualized({ port: Number(new URL(runtime.visualizer.url).port) });
    await sees('.banner').toContain('new token');
    await sees(PANEL).toContain('One bold and two');
  });

  it('draws only what is in sight of a run of 1,000 turns', async () => {
    const model = scriptedModel(({ purpose: { iteration } }) =>
      iteration < 1_000 ? { ...noting(`fact ${iteration}`), thought: `Turn *${iteration}*.` } : { answer: 'Done.' },
    );
    const runtime = await visualized({ model });
    const { page, sees, tab } = await opened(runtime.visualizer.url);
    await runtime.run(loopWith({ maxIterations: 1_000 }), '').result;
    await sees('[data-state=llm] .visits').toBe('1k');
    await sees('#status').toBe('completed');

    await page.getByRole('slider').fill('2500');
    await sees('.row[aria-current] .label').toBe('500note fact 500');
    for (const name of ['Story', 'Turn', 'Prompt', 'Vars', 'Raw']) {
      await tab(name);
      await sees(PANEL).toMatch(/500|499|2501/);
      expect(await page.locator('*').count(), name).toBeLessThan(2_000);
    }
  });
});
