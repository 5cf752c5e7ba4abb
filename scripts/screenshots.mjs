// Takes the docs' pictures of the visualizer from the demo. Run it with `npm run screenshots`, and look at them.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chromium } from 'playwright-core';

const demo = spawn(process.execPath, ['.cache/demo.mjs', '--no-open'], { stdio: ['ignore', 'ignore', 'pipe'] });
let printed = '';
demo.stderr.on('data', (text) => {
  printed += text;
});

async function waitForLink(pattern) {
  while (!pattern.test(printed)) await once(demo.stderr, 'data');
  return pattern.exec(printed)[0];
}

const url = await waitForLink(/http:[^\s#]+/);
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM_PATH ?? '/usr/bin/chromium' });
const page = await browser.newPage({ viewport: { width: 1440, height: 860 }, reducedMotion: 'reduce' });
const approve = page.getByRole('button', { name: 'Approve', exact: true });

async function shoot(name) {
  await page.mouse.move(0, 0);
  await page.waitForTimeout(1_000);
  await page.screenshot({ path: `docs/images/${name}.png` });
}

try {
  await page.goto(`${url}#run=refund`);
  await page.getByLabel('Answer').waitFor();
  await shoot('visualizer-flow');

  await page.goto(`${url}#run=investigation`);
  await approve.waitFor({ timeout: 90_000 });
  await shoot('visualizer');

  await page.goto(`${url}#run=investigation&actor=investigation.2&turn=2`);
  await page.reload();
  await page.getByRole('tab', { name: 'Turn' }).click();
  await shoot('visualizer-turn');

  await page.getByText('incident', { exact: true }).click();
  await shoot('visualizer-machine');

  await page.goto(`${url}#run=investigation`);
  await approve.click();
  await page.goto(await waitForLink(/http:\S+against=\S+/));
  await approve.waitFor({ timeout: 90_000 });
  await shoot('visualizer-compare');
} finally {
  await browser.close();
  demo.kill();
}
