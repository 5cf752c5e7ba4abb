import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { launchChromium } from './launch.js';

const soon = (read) => expect.poll(read, { timeout: 30_000, interval: 20 });
let browser;

beforeAll(async () => {
  browser = await launchChromium();
});

afterAll(() => browser?.close());

async function openChat() {
  const DATA_DIR = mkdtempSync(join(tmpdir(), 'support-chat-'));
  let server;
  async function start(PORT) {
    server = spawn(process.execPath, ['examples/support-chat/serve.mjs'], {
      stdio: ['ignore', 'pipe', 'inherit'],
      env: { ...process.env, DATA_DIR, PORT },
    });
    return String(await once(server.stdout, 'data')).match(/http\S+/)[0];
  }
  const kill = () => server.kill('SIGKILL') && once(server, 'exit');
  const url = await start('0');
  const page = await browser.newPage({ viewport: { width: 1000, height: 760 } });
  const troubles = [];
  page.on('pageerror', (error) => troubles.push(error.message));
  onTestFinished(async () => {
    await page.close();
    await kill();
    rmSync(DATA_DIR, { recursive: true });
    expect(troubles).toEqual([]);
  });
  await page.goto(url);
  const log = page.getByRole('log');
  async function say(text) {
    await page.getByLabel('Message').fill(text);
    await page.keyboard.press('Enter');
  }
  async function confirm(answer = 'Yes.') {
    await soon(() => log.innerText()).toMatch(/yes or no\.$/);
    await page.getByPlaceholder('Write your answer').waitFor();
    await say(answer);
  }
  return {
    page,
    log,
    button: (name) => page.getByRole('button', { name }),
    card: (name) => page.getByRole('form', { name }),
    restart: () => kill().then(() => start(new URL(url).port)),
    focused: () => page.evaluate(() => document.activeElement.getAttribute('aria-label')),
    say,
    confirm,
    askRefund: (item, answer) => say(`Refund the ${item}.`).then(() => confirm(answer)),
    async expectSameAfterReload() {
      await soon(() => log.innerText()).not.toContain('Working');
      const drawn = await log.innerText();
      await page.reload();
      await soon(() => log.innerText()).toBe(drawn);
    },
  };
}

test('cards, sources, a question and a changed amount outlive reloads and a restart', async () => {
  const { page, log, button, card, say, confirm, restart, focused, expectSameAfterReload } = await openChat();
  await say('<b>What</b> is your policy?');
  await log.getByText('We refund').waitFor();
  await page.reload();
  await log.getByText('of its delivery.').waitFor();
  expect(await log.getByRole('link', { name: 'Returns policy' }).getAttribute('href')).toBe('/returns');

  await button('I want a refund.').dblclick();
  await log.getByText('Which item is it about?').waitFor();
  expect(await log.getByLabel('Your orders').innerText()).toMatch(/kettle, \$40.00\s+teapot, \$24.50/);
  await expectSameAfterReload();
  await say('The kettle.');
  await confirm();
  await log.getByText('Waiting for our staff').waitFor();
  await restart();
  await expectSameAfterReload();

  await card('kettle').getByLabel('Amount').fill('15.5');
  if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT });
  await card('kettle').getByLabel('Reason').fill('Only the lid is <i>broken</i>.');
  await button('Approve').press('Enter');
  await log.getByText('$15.50 is on its way back to you.').waitFor();
  await page.getByText('$15.50 refunded').waitFor();
  expect(await focused()).toBe("Refund for ann's kettle");
  expect(await log.getByLabel('Refund').innerText()).toMatch(
    /of \$15.50 .*\s+Paid\s+Our staff wrote: Only the lid is <i>/,
  );
  expect(await log.locator('.user').allTextContents()).toEqual([
    '<b>What</b> is your policy?',
    'I want a refund.',
    'The kettle.',
    'Yes.',
  ]);
  await expectSameAfterReload();
});

test("a double click decides one customer's refund, and asking why doesn't file it again", async () => {
  const { page, log, card, say, askRefund } = await openChat();
  await askRefund('kettle');
  await card('kettle').waitFor();
  await page.getByLabel('Signed in as').selectOption('bob');
  await askRefund('lamp');
  await card('lamp').waitFor();
  expect(await log.innerText()).not.toContain('kettle');

  await card('kettle').getByRole('button', { name: 'Approve' }).dblclick({ delay: 200 });
  await card('kettle').getByText('Approved $40.00.').waitFor();
  await card('lamp').getByLabel('Reason').fill('It is past 30 days.');
  await card('lamp').getByRole('button', { name: 'Deny' }).click();
  await log.getByText('They said: It is past 30 days.').waitFor();
  await say('Why was my refund for the lamp denied?');
  await soon(() => log.getByText('They said: It is past 30 days.').count()).toBe(2);
  expect(await log.getByLabel('Refund').allInnerTexts()).toEqual([expect.stringContaining('Declined')]);
  expect(await page.getByRole('alert').count()).toBe(0);
});

test('two refunds that waited side by side add up', async () => {
  const { page, log, card, askRefund } = await openChat();
  for (const item of ['kettle', 'teapot']) {
    await askRefund(item);
    await card(item).waitFor();
  }
  for (const item of ['kettle', 'teapot']) {
    await card(item).getByRole('button', { name: 'Approve' }).click();
    await log.getByText(new RegExp(`sorry about the ${item}.* to you`)).waitFor();
  }
  await page.getByText('$64.50 refunded').waitFor();
  await page.reload();
  await page.getByText('$64.50 refunded').waitFor();
});

test('Stop ends only the reply in sight, and says what it withdrew or what had been paid', async () => {
  const { log, button, card, askRefund, focused, expectSameAfterReload } = await openChat();
  for (const item of ['kettle', 'teapot']) {
    await askRefund(item);
    await card(item).waitFor();
  }
  await button('Stop').dblclick();
  await log.getByText('Stopped. Your request for $24.50 was withdrawn.').waitFor();
  await card('teapot').getByText('No longer waiting.').waitFor();

  await card('kettle').getByRole('button', { name: 'Approve' }).click();
  await log.getByText('on its way back to you.').waitFor();
  await askRefund('teapot');
  await card('teapot').nth(1).getByRole('button', { name: 'Approve' }).click();
  await soon(() => log.getByText('Paid', { exact: true }).count()).toBe(2);
  await button('Stop').press('Enter');
  await log.getByText('Stopped. $24.50 had already been paid.').waitFor();
  expect(await focused()).toBe('Message');
  await expectSameAfterReload();
});

test('a no files nothing, and a guest is asked to sign in', async () => {
  const { page, log, say, askRefund } = await openChat();
  await askRefund('kettle', 'No.');
  await log.getByText('left it as it is.').waitFor();
  expect(await log.getByLabel('Refund').count()).toBe(0);
  await page.getByLabel('Signed in as').selectOption('a guest');
  await say('Refund the kettle.');
  await log.getByText('Please sign in').waitFor();
  expect(await log.getByLabel('Your orders').count()).toBe(0);
});

test("a refusal is told in a customer's words, and the draft is kept", async () => {
  const { page, say } = await openChat();
  await page.route('**/messages', (route) => route.fulfill({ status: 429, json: { message: 'limits.queued' } }));
  await say('Hello?');
  await soon(() => page.getByRole('alert').allInnerTexts()).toEqual([
    'Please wait for our reply before you send more.',
  ]);
  expect(await page.getByLabel('Message').inputValue()).toBe('Hello?');
});
