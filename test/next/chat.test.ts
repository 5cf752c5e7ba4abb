import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { launchChromium } from '../browser/launch.js';
import { buildApp, startApp } from './app.js';

const scratch = mkdtempSync(join(tmpdir(), 'loopchart-next-'));
let built, app, browser;

beforeAll(async () => {
  built = await buildApp(scratch);
  app = await startApp(built.folder);
  browser = await launchChromium();
});
afterAll(async () => {
  await Promise.all([browser?.close(), app?.kill()]);
  rmSync(scratch, { recursive: true, force: true });
});

async function openChat() {
  const page = await browser.newPage({ timezoneId: 'Europe/Oslo', viewport: { width: 760, height: 900 } });
  onTestFinished(() => page.close());
  const problems = [];
  page.on('pageerror', ({ message }) => problems.push(message));
  page.on('console', (message) => message.type() === 'error' && problems.push(message.text()));
  page.on('request', (request) => request.url().startsWith(app.url) || problems.push(request.url()));
  await page.goto(app.url);
  const click = (name) => page.getByRole('button', { name }).click();
  const atRest = async () => {
    await page.locator('[role=log][aria-busy=false]').waitFor({ state: 'attached' });
    return page.locator('main').ariaSnapshot();
  };
  return {
    page,
    click,
    async say(text) {
      await page.getByLabel('Message').fill(text);
      await click('Send');
    },
    /** Waits until the page shows the pattern, and expects the same page after a reload. */
    async expectLasting(pattern: RegExp) {
      await expect.poll(atRest).toMatch(pattern);
      const live = await atRest();
      const resumed = page.waitForResponse(/\/stream$/);
      await page.reload();
      await resumed;
      await expect.poll(atRest).toBe(live);
      expect([problems, live.includes('alert')]).toEqual([[], false]);
    },
  };
}

const mailsTo = (address) => app.printed().split(`Mail: {"to":"${address}"`).length - 1;

test('the package builds under Next with no config and no warning', () => {
  expect(built.printed).toContain('Compiled successfully');
  expect(built.printed).not.toMatch(/warning/i);
});

test.each(['reloaded at each step', 'reloaded only at its end'])('a chat with every kind of part, %s', async (way) => {
  const { page, say, click, expectLasting } = await openChat();
  const expectShown = way.includes('each')
    ? expectLasting
    : (pattern) => expect.poll(() => page.locator('main').ariaSnapshot()).toMatch(pattern);
  const to = `${way.split(' ').at(-1)}@example.com`;

  await say('What should I pack?');
  await expectShown(/First I need to know where you are.*button "Use my time zone"/s);
  await click('Use my time zone');
  await expectShown(
    /Your city.*Oslo.*Weather in Oslo.*14 °C, 17 °C, 12 °C.*link "The packing guide".*It is 14 °C in Oslo/s,
  );

  await say('Mail me that.');
  await expectShown(/textbox "To".*: me@example\.com/);
  await page.getByLabel('To').fill(to);
  await click('Approve');
  await expectLasting(new RegExp(`Mail to ${to}.*Sent to ${to}.*I sent it to ${to}`, 's'));
  expect([mailsTo(to), mailsTo('me@example.com')]).toEqual([1, 0]);
});

test('an approval outlives the server and a later message, and can be denied', async () => {
  const { say, click, expectLasting } = await openChat();
  await say('Mail me a note.');
  await expectLasting(/button "Deny"/);
  await say('What should I pack?');
  await expectLasting(/Use my time zone/);
  await app.kill();
  app = await startApp(built.folder, Number(new URL(app.url).port));
  await click('Deny');
  await expectLasting(/Not sent.*I sent nothing/s);
  await say('Mail me another.');
  await expectLasting(/button "Deny"/);
  await click('Use my time zone');
  await expectLasting(/It is 14 °C in Oslo/);
  expect(mailsTo('me@example.com')).toBe(0);
});

test('an edit that the server refuses sends nothing, and can be made again', async () => {
  const { page, say, click } = await openChat();
  await say('Mail me a note.');
  await page.getByLabel('To').fill('two..dots@example.com');
  await click('Approve');
  await page.getByRole('alert').filter({ hasText: 'not valid' }).waitFor();
  await page.getByLabel('To').fill('one.dot@example.com');
  await click('Approve');
  await page.getByText('I sent it to one.dot@example.com').waitFor();
  expect(['two..dots@example.com', 'one.dot@example.com', 'me@example.com'].map(mailsTo)).toEqual([0, 1, 0]);
});
