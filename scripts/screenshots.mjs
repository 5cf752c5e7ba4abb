// Takes the docs' pictures of the visualizer from the demo. Run it with `npm run screenshots`, and look at them.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chromium } from 'playwright-core';

const demo = spawn(process.execPath, ['.cache/demo.mjs', '--no-open'], { stdio: ['ignore', 'ignore', 'pipe'] });
const [url] = /http:[^\s#]+/.exec((await once(demo.stderr, 'data'))[0]);
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM_PATH ?? '/usr/bin/chromium' });
const page = await browser.newPage({ viewport: { width: 1440, height: 860 }, reducedMotion: 'reduce' });

async function shoot(name) {
  await page.mouse.move(0, 0);
  await page.waitForTimeout(1_000);
  await page.screenshot({ path: `docs/images/${name}.png` });
}

try {
  await page.goto(`${url}#run=refund`);
  await page.getByLabel('Answer').waitFor();
  await shoot('visualizer-flow');
} finally {
  await browser.close();
  demo.kill();
}
