import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { gzipSync } from 'node:zlib';
import { createRuntime } from 'loopchart';
import { logAnalyze } from 'loopchart/loops';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { launchChromium } from './launch.js';

let browser, server, url;

beforeAll(async () => {
  server = spawn(process.execPath, ['examples/browser/serve.mjs'], { stdio: ['ignore', 'pipe', 'inherit'] });
  [url] = String(await once(server.stdout, 'data')).match(/http\S+/);
  browser = await launchChromium();
});

afterAll(async () => {
  server?.kill();
  await browser?.close();
});

async function open() {
  const page = await browser.newPage();
  const [troubles, requests] = [[], []];
  page.on('console', (message) => ['error', 'warning'].includes(message.type()) && troubles.push(message.text()));
  page.on('pageerror', (error) => troubles.push(error.message));
  page.on('dialog', (dialog) => troubles.push(dialog.message()) && dialog.dismiss());
  // An eval that is tried and caught shows up only here.
  await page.exposeFunction('violated', (directive) => troubles.push(`CSP: ${directive}`));
  await page.addInitScript(() => addEventListener('securitypolicyviolation', (e) => violated(e.effectiveDirective)));
  await page.goto(url);
  await page.getByText('Drop a log file here').waitFor();
  page.on('request', (request) => requests.push(request.url()));
  return { page, troubles, requests, status: () => page.getByRole('status').textContent() };
}

async function drop(page, name, text, times = 1) {
  const dataTransfer = await page.evaluateHandle(
    ([name, text, times]) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([text.repeat(times)], name));
      return transfer;
    },
    [name, text, times],
  );
  await page.getByRole('region', { name: 'Log file' }).dispatchEvent('drop', { dataTransfer });
}

const sample = readFileSync('examples/sample.log', 'utf8');

test('a dropped log gives the findings that Node gives, with no request and no CSP violation', async () => {
  const { page, troubles, requests, status } = await open();
  await drop(page, 'server.log', sample);
  await expect.poll(status).toBe('completed');
  const { anomalies } = (await createRuntime().run(logAnalyze, sample).result).vars;
  expect(anomalies.length).toBeGreaterThan(2);
  const quoted = (await page.locator('article pre').allTextContents()).map((text) => text.trim());
  expect(quoted.sort()).toEqual(anomalies.map(({ evidence }) => evidence.trim()).sort());
  expect([troubles, requests]).toEqual([[], []]);

  await page.evaluate(() => setTimeout('document.title = "ran"'));
  await expect.poll(() => troubles).toContain('CSP: script-src');
});

test('hostile text in a log and in its name stays text', async () => {
  const { page, troubles, requests, status } = await open();
  const payloads = [
    '<script>alert(1)</script>',
    '``` <img src=/x onerror=alert(2)>',
    '![a](/b) [c](javascript:alert(3))',
  ];
  const log = payloads.map((payload, index) => `2026-01-01 10:00:0${index} FATAL ${payload}\n`).join('');
  await drop(page, '<img src=x onerror=alert(4)>.log', log);
  await expect.poll(status).toBe('completed');
  const text = await page.locator('main').textContent();
  for (const payload of [...payloads, '<img src=x onerror=alert(4)>.log']) expect(text).toContain(payload);
  expect(await page.locator('main :is(script, img, a, [onerror])').count()).toBe(0);
  expect([troubles, requests]).toEqual([[], []]);
});

test('a long scan can be cancelled, and another file chosen', async () => {
  const { page, troubles, status } = await open();
  await drop(page, 'big.log', sample, 20_000);
  await page.getByText('Scanning big.log').waitFor();
  await page.getByRole('button', { name: 'Cancel' }).click();
  await expect.poll(status).toBe('cancelled');
  await page.locator('input[type=file]').setInputFiles('examples/sample.log');
  await expect.poll(status).toBe('completed');
  expect(troubles).toEqual([]);
});

test('every file is read, and every member of a gzip', async () => {
  const { page, troubles, status } = await open();
  const line = (word) => `2026-01-01 10:00:00 FATAL the ${word} is gone\n`;
  const zipped = Buffer.concat([gzipSync(line('disk')), gzipSync(line('database'))]);
  await page.locator('input[type=file]').setInputFiles([
    { name: 'a.log.gz', mimeType: 'application/gzip', buffer: zipped },
    { name: 'b.log', mimeType: 'text/plain', buffer: Buffer.from(line('network')) },
  ]);
  await expect.poll(status).toBe('completed');
  const text = await page.locator('main').textContent();
  for (const word of ['disk', 'database', 'network']) expect(text).toContain(`the ${word} is gone`);
  expect(troubles).toEqual([]);
});

test('says that a dropped folder is one', async () => {
  const { page } = await open();
  const { x, y } = await page.getByText('Drop a log file here').boundingBox();
  const data = { items: [], files: [resolve('examples')], dragOperationsMask: 1 };
  const devtools = await page.context().newCDPSession(page);
  for (const type of ['dragEnter', 'dragOver', 'drop'])
    await devtools.send('Input.dispatchDragEvent', { type, x, y, data });
  expect(await page.getByRole('alert').textContent()).toContain('"examples" is a folder');
});
