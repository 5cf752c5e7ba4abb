import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { launchChromium } from './launch.js';

const soon = (read) => expect.poll(read, { timeout: 30_000, interval: 20 });
let browser, server, url;

beforeAll(async () => {
  server = spawn(process.execPath, ['examples/support-chat/serve.mjs'], { stdio: ['ignore', 'pipe', 'inherit'] });
  [url] = String(await once(server.stdout, 'data')).match(/http\S+/);
  browser = await launchChromium();
});

afterAll(async () => {
  server?.kill();
  await browser?.close();
});

test("a reply and an approval outlive reloads, the staff's decision arrives, and customers are apart", async () => {
  const page = await browser.newPage();
  const troubles = [];
  page.on('pageerror', (error) => troubles.push(error.message));
  const said = () => page.getByRole('log').locator('p').allTextContents();
  const click = (name) => page.getByRole('button', { name }).click();
  const bought = 'You bought a kettle for $40.00 and a teapot for $24.50. If you want a refund, tell me for which.';
  await page.goto(url);

  await page.getByLabel('Message').fill('<b>What</b> did I buy?');
  await page.keyboard.press('Enter');
  await page.locator('.streaming').waitFor();
  await page.reload();
  await soon(said).toEqual(['<b>What</b> did I buy?', bought]);

  await click('The kettle leaks');
  await page.getByText('Waiting for the staff').waitFor();
  await page.reload();
  await page.getByText('Waiting for the staff').waitFor();
  await page.getByText('Order A1, for ann').waitFor();
  await click('Approve');
  await page.getByText('$40.00 refunded').waitFor();
  const sorry = "I'm sorry about the kettle. $40.00 is on its way back to you.";
  await soon(async () => (await said()).slice(2)).toEqual(['The kettle leaks. Please refund it.', sorry]);
  await page.getByText('No refund is waiting.').waitFor();

  await page.getByLabel('Signed in as').selectOption('bob');
  await click('return the lamp');
  await click('Deny');
  await soon(said).toEqual([
    'I want to return the lamp.',
    "I'm sorry: our staff couldn't approve a refund for the lamp.",
  ]);
  await click('return the lamp');
  await page.getByText('Order B1, for bob').waitFor();
  await click('Stop');
  await page.getByText('No refund is waiting.').waitFor();
  expect([await page.getByRole('alert').count(), troubles]).toEqual([0, []]);
});
