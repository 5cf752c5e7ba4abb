import { build } from 'esbuild';
import { op } from 'loopchart';
import { afterAll, afterEach, beforeAll, expect, test, vi } from 'vitest';
import { action, loopWith, note, noting } from '../engine/harness.js';
import { listen, serve } from '../serve/wire.js';
import { launchChromium } from './launch.js';

const ANSWER = 'Paid <b>in full</b>. '.repeat(50).trim();
let browser, script, server;

beforeAll(async () => {
  const entryPoints = [`${import.meta.dirname}/embed-page.jsx`];
  script = (await build({ entryPoints, bundle: true, write: false, jsx: 'automatic' })).outputFiles[0].text;
  browser = await launchChromium();
});
afterEach(() => server.close());
afterAll(() => browser?.close());

async function open(mode) {
  const pay = vi.fn(() => op.Continue({ feedback: 'Paid.' }));
  const loop = loopWith({ actions: [note, action('pay', pay, { approval: true })] });
  const rejected = { text: '{"@action": "directly_answer", "answer_payload": "Wrong', finish: 'length' };
  const [runs, lastIds, errors] = [[], [], []];
  server = await listen((request) => {
    const { pathname } = new URL(request.url);
    if (pathname === '/page.js') return new Response(script, { headers: { 'content-type': 'text/javascript' } });
    if (pathname === '/runs') {
      const turns = [noting('a'), { action: 'pay' }, rejected, { answer: ANSWER }];
      return new Response(`/runs/${runs.push(serve(loop, turns, { serve: { expose: { vars: ['facts'] } } })) - 1}`);
    }
    if (pathname.startsWith('/runs/')) {
      if (request.method === 'GET') lastIds.push(request.headers.get('last-event-id'));
      return runs[pathname.slice(6)].served.handle(request, { allow: () => true });
    }
    const headers = { 'content-type': 'text/html; charset=utf-8', 'content-security-policy': "default-src 'self'" };
    return new Response('<div id="app"></div><script src="/page.js"></script>', { headers });
  });
  const page = await browser.newPage();
  page.on('pageerror', (error) => errors.push(error.message));
  await page.goto(`${server.url}/?mode=${mode}`);
  const state = () => page.evaluate(() => JSON.parse(JSON.stringify(window.loop ?? {})));
  await expect.poll(state).toMatchObject({ status: 'waiting' });
  return { page, state, runs, pay, lastIds, errors, log: () => page.evaluate(() => window.log) };
}

test('a remote run under StrictMode starts once, survives a dropped connection, and takes an approval', async () => {
  const { page, state, runs, pay, lastIds, errors, log } = await open('remote');
  expect(await log()).toEqual(['effect', 'effect']);
  expect((await state()).vars).toEqual({ facts: ['a'] });
  server.drop();
  await expect.poll(() => lastIds).toEqual([null, `${runs[0].events.of('wait')[0].seq}`]);
  await page.getByRole('button', { name: 'Allow pay' }).click();
  await expect.poll(state).toMatchObject({ status: 'completed', streams: [{ text: ANSWER }], reconnecting: false });
  expect(await page.locator('#answer').textContent()).toBe(ANSWER);
  expect([runs.length, runs[0].model.requests.length, pay.mock.calls.length]).toEqual([1, 4, 1]);
  expect(errors).toEqual([]);
});

test('unmounting cancels the run on the server', async () => {
  const { page, runs, pay } = await open('remote');
  await page.evaluate(() => setTopic(0));
  expect((await runs[0].run.result).status).toBe('cancelled');
  expect(pay).not.toHaveBeenCalled();
});

test("the browser's own EventSource reads a run, and stops at its end", async () => {
  const { page, runs } = await open('remote');
  runs[0].run.cancel();
  const types = await page.evaluate(
    () =>
      new Promise((resolve) => {
        const [source, types] = [new EventSource('/runs/0'), []];
        source.onmessage = ({ data }) => types.push(JSON.parse(data).type);
        source.onerror = () => source.readyState === EventSource.CLOSED && resolve(types);
      }),
  );
  expect(types).toEqual(['run.start', 'op', 'wait', 'wait.end', 'result', 'run.end']);
});

test('a local run starts once for each value of startOn, and the last is cancelled on unmount', async () => {
  const { page, log, errors } = await open('local');
  await page.evaluate(() => setTopic(2));
  await expect.poll(log).toEqual(['effect', 'effect', 'init 1', 'cancelled 1', 'init 2']);
  await page.evaluate(() => setTopic(0));
  await expect.poll(async () => (await log()).slice(5)).toEqual(['cancelled 2']);
  expect(errors).toEqual([]);
});

test("start in an app's own effect starts one run", async () => {
  const { log } = await open('effect');
  expect(await log()).toEqual(['effect', 'effect', 'init 1']);
});
