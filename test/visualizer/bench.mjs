// What one move of the scrubber costs the page in a long run, against a short one. Run `npm run build` first.
import { defineAction, defineLoop, op } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import { visualize } from 'loopchart/visualizer';
import { chromium } from 'playwright-core';
import * as v from 'valibot';

const TURNS = [20, 1_000];
const MOVES = 60;

const note = defineAction({
  name: 'note',
  description: 'Record one fact.',
  params: v.object({ text: v.string() }),
  handle: ({ params, vars }) => op.Continue({ vars: { facts: [...vars.facts, params.text] }, feedback: 'Recorded.' }),
});
const loop = defineLoop({
  name: 'notes',
  instruction: 'Take notes.',
  vars: { facts: [] },
  actions: [note],
  maxIterations: Math.max(...TURNS),
  spin: false,
  verification: false,
});

async function measure(browser, turns) {
  const model = scriptedModel(({ purpose: { iteration } }) =>
    iteration < turns
      ? { action: 'note', params: { text: `fact ${iteration}` }, thought: `This is **turn ${iteration}**.` }
      : { answer: 'Done.' },
  );
  const runtime = await visualize({ model, open: false });
  await runtime.run(loop, 'some text').result;
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  await page.goto(runtime.visualizer.url);
  await page.locator('[data-state=completed][aria-current]').waitFor({ timeout: 120_000 });
  const devtools = await page.context().newCDPSession(page);
  // The main thread's own time, so that other work on the machine doesn't count.
  await devtools.send('Performance.enable', { timeDomain: 'threadTicks' });
  const metric = async (wanted) =>
    (await devtools.send('Performance.getMetrics')).metrics.find(({ name }) => name === wanted).value;

  const figures = {};
  for (const tab of ['Story', 'Turn', 'Prompt', 'Vars']) {
    await page.getByRole('tab', { name: tab }).click();
    for (const [kind, move] of Object.entries({ step: () => 1, jump: (length) => Math.floor(length * 0.37) })) {
      const length = Number(await page.getByRole('slider').getAttribute('max'));
      const before = await metric('TaskDuration');
      await page.evaluate(scrub, { moves: MOVES, by: move(length), length });
      figures[`${tab}, ${kind} (ms)`] = (((await metric('TaskDuration')) - before) * 1_000) / MOVES;
    }
  }
  await devtools.send('HeapProfiler.collectGarbage');
  figures['heap (MB)'] = (await metric('JSHeapUsedSize')) / 2 ** 20;
  await page.close();
  await runtime.visualizer.close();
  return figures;
}

/** Runs in the page. Each move is drawn before the next. */
async function scrub({ moves, by, length }) {
  const slider = document.querySelector('[type=range]');
  for (let move = 0; move < moves; move++) {
    slider.valueAsNumber = Math.floor(length / 3 + move * by) % length;
    slider.dispatchEvent(new Event('input', { bubbles: true }));
    await new Promise(requestAnimationFrame);
  }
}

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM_PATH });
const [short, long] = [await measure(browser, TURNS[0]), await measure(browser, TURNS[1])];
await browser.close();

const rounded = (figure) => Number(figure.toFixed(1));
const rowOf = (name) => ({
  [`${TURNS[0]} turns`]: rounded(short[name]),
  [`${TURNS[1]} turns`]: rounded(long[name]),
  ratio: rounded(long[name] / short[name]),
});
console.table(Object.fromEntries(Object.keys(short).map((name) => [name, rowOf(name)])));
