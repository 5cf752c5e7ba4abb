import { pathToFileURL } from 'node:url';
import { createRuntime, exportRun, memoryStore, op } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import { describe, expect, it } from 'vitest';
import { createMachine } from 'xstate';
import { startRefund } from '../../examples/demo/refund.js';
import { demoModel } from '../../examples/demo/script.js';
import { loopWith } from '../engine/harness.js';
import { done, refund, shop, signIn } from '../flows/desk.js';
import { opened, PANEL, visualized } from './visualizer-page.js';

const ACTIVE = '.flow .state[aria-current] .name';
const turns = [refund(), signIn, refund(50_000), refund(), done];

describe('the visualizer, on a flow', () => {
  it("follows the demo's refund live, and leads from the refused call to its turn", async () => {
    const runtime = await visualized({ model: demoModel() });
    const run = startRefund(runtime, 'refund');
    const { page, sees, press, tab } = await opened(runtime.visualizer.url);
    await sees(ACTIVE).toBe('confirming');
    await sees('.flow [data-state=listening] .refused').toBe('✕ refund');
    await sees('.flow footer').toContain('asked"A-1001"');
    await sees(`${PANEL} [data-type="flow.refused"]`).toMatch(/Flow refused refund.*3900.*is not allowed/s);
    await sees(PANEL).toContain('Flow moves to signedInon signedIn, from guest');
    await sees(PANEL).not.toContain('Reply rejected');

    await page.locator('.flow .refused').click();
    await sees(`${PANEL} h2`).toBe('Turn 2');
    await sees('.attempt .pill').toBe('refused by the flow\naccepted');
    await sees(ACTIVE).toBe('listening');
    await sees('.flow footer').toContain('asked""');
    await page.keyboard.press('ArrowLeft');
    await sees('.flow .refused').toBe('');

    await press('Live');
    await tab('Story');
    await run.respond((await run.settled).waits[0].waitId, { text: 'Yes.' });
    await press('Approve');
    expect((await run.result).answer).toBe('Your refund is on its way.');
    await sees(ACTIVE).toBe('listening');
  });

  it("draws a child's flow from an export, and in a saved page, with no loop at hand", async () => {
    const store = memoryStore();
    const { loop } = shop();
    const parent = loopWith({ children: [loop], init: () => op.Spawn({ loop, input: 'Go.' }), join: () => op.Exit() });
    await createRuntime({ store, model: scriptedModel(turns) }).run(parent, 'Go.', { id: 'r' }).result;
    const { visualizer } = await visualized();
    const served = await opened(visualizer.url);
    const buffer = Buffer.from(exportRun(await store.read('r')));
    await served.page.setInputFiles('input[type=file]', { name: 'run.json', mimeType: 'application/json', buffer });
    await served.sees(ACTIVE).toBe('refunded');

    const { page, sees } = await opened(pathToFileURL(await served.download('Save as HTML')).href);
    const listArrows = (emphasis) => page.locator(`.flow .arrow[data-emphasis=${emphasis}]`).allTextContents();
    await sees('.flow .refusal').toBe('refundin knownTurn 2\nrefundin anonymousTurn 1');
    expect([await listArrows('taken'), await listArrows('last')]).toEqual([['signedIn'], ['action.refund [guard]']]);
    await page.locator('.flow .refusal').last().click();
    await sees(`${PANEL} [data-type="flow.refused"]`).toContain('in the state "anonymous"');
    await sees(ACTIVE).toBe('anonymous');
    expect(await listArrows('taken')).toEqual([]);

    await page.setViewportSize({ width: 390, height: 844 });
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(390);
    expect((await page.locator('.flow').boundingBox()).width).toBe(390);
  });

  it('draws the flow of a fork, and compares it with the original', async () => {
    const runtime = await visualized({ model: scriptedModel([...turns, done]), store: memoryStore() });
    const { loop } = shop();
    await runtime.run(loop, 'Refund.', { id: 'r' }).result;
    await (await runtime.fork(loop, 'r', { id: 'f', turn: 2 })).result;
    const { page, sees } = await opened(`${runtime.visualizer.url}#run=f`);
    await sees(ACTIVE).toBe('known');
    await page.goto(`${runtime.visualizer.url}#run=f&against=r`);
    await sees('.comparison h1').toMatch(/turn 2: .*flow/);
    await sees('.sides > :first-child').toMatch(/Flow refused refund.*Flow moves to refunded/s);
    await sees('.changes').toContain('state"refunded""known"');
  });

  it('shows names and descriptions as text', async () => {
    const odd = '<img src=x onerror=alert(1)>';
    const flow = createMachine({ initial: odd, states: { [odd]: { description: odd } } });
    const runtime = await visualized({ model: scriptedModel([done]) });
    await runtime.run(shop({ flow }).loop, 'Hello.').result;
    const { sees } = await opened(runtime.visualizer.url);
    await sees(ACTIVE).toBe(odd);
    await sees('.flow footer').toBe(`${odd} ${odd}`);
  });
});
