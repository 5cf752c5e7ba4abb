import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { pipeline } from 'node:stream';
import { visualize } from 'loopchart/visualizer';
import { afterAll, beforeAll, expect, onTestFinished, vi } from 'vitest';
import { launchChromium } from './launch.js';

let browser;
beforeAll(async () => {
  browser = await launchChromium();
});
afterAll(() => browser.close());

export async function visualized(options = {}) {
  const quiet = vi.spyOn(console, 'error').mockImplementation(() => {});
  const runtime = await visualize({ open: false, ...options });
  quiet.mockRestore();
  onTestFinished(() => runtime.visualizer.close());
  return runtime;
}

/** The test fails if the page throws, breaks its CSP, or asks for anything but what lies at `url`'s origin. */
export async function opened(url) {
  const context = await browser.newContext({
    viewport: { width: 1280, height: 720 },
    permissions: ['clipboard-read', 'clipboard-write'],
  });
  const page = await context.newPage();
  const faults = [];
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('console', (message) => /Content.Security.Policy/i.test(message.text()) && faults.push(message.text()));
  page.on('dialog', (dialog) => faults.push(dialog.message()));
  page.on('request', (request) => new URL(request.url()).origin !== new URL(url).origin && faults.push(request.url()));
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });
  await page.goto(url);

  const textOf = async (selector) => (await page.locator(selector).allTextContents()).join('\n');
  return {
    page,
    /** Waits for the text of what the selector finds. */
    sees: (selector) => expect.poll(() => textOf(selector)),
    press: (name) => page.getByRole('button', { name, exact: true }).click(),
    tab: (name) => page.getByRole('tab', { name }).click(),
    async saveCase(expected) {
      await page.getByLabel('Save', { exact: true }).click();
      await page.getByText('Save as a case').click();
      await page.getByLabel('What did you expect?').fill(expected);
      const [download] = await Promise.all([page.waitForEvent('download'), page.getByText('Save the case').click()]);
      const path = await download.path();
      return { path, saved: JSON.parse(readFileSync(path, 'utf8')) };
    },
    async download(name) {
      await page.getByLabel('Save', { exact: true }).click();
      const [download] = await Promise.all([page.waitForEvent('download'), page.getByText(name).click()]);
      const path = `${await download.path()}-${download.suggestedFilename()}`;
      await download.saveAs(path);
      return path;
    },
  };
}

export const ACTIVE = '.state[aria-current] .name';
export const PANEL = '[role=tabpanel]';

/** The same page under a path of another port. The proxy names the server's own host and origin, as it has to. */
export async function behindProxy(url) {
  const { host, origin, search } = new URL(url);
  const proxy = createServer((incoming, outgoing) => {
    const headers = { ...incoming.headers, host, ...(incoming.headers.origin && { origin }) };
    const forwarded = request(
      origin + incoming.url.replace('/debug', ''),
      { method: incoming.method, headers },
      (answer) => {
        outgoing.writeHead(answer.statusCode, answer.headers);
        pipeline(answer, outgoing, () => {});
      },
    );
    pipeline(incoming, forwarded, () => {});
    forwarded.on('error', () => outgoing.destroy());
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => proxy.close().closeAllConnections());
  return `http://127.0.0.1:${proxy.address().port}/debug/${search}`;
}
