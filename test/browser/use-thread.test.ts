import { createServer } from 'node:http';
import { buildSync } from 'esbuild';
import { memoryStore } from 'loopchart';
import { nodeListener } from 'loopchart/node';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { linesOf, moments, pacing } from '../serve/moments.js';
import { createShop } from '../serve/shop.mjs';
import { launchChromium } from './launch.js';

const PAGE = `
  import { useThread } from 'loopchart/react';
  import { StrictMode, useLayoutEffect, useState } from 'react';
  import { createRoot } from 'react-dom/client';
  const linesOf = ${linesOf};
  Object.assign(window, { drawn: [], calls: [] });
  function App() {
    const [user, setUser] = useState('ann');
    const tools = { locate: (_, { signal }) => new Promise((finish, reject) => {
      signal.onabort = reject;
      calls.push({ finish, signal });
    }) };
    const thread = useThread('/api/threads/t', { headers: { 'x-user': user }, tools });
    const lines = linesOf(thread);
    useLayoutEffect(() => {
      Object.assign(window, { thread, setUser });
      drawn.push({ user, lines });
    });
    return <>{lines.map((line, key) => <p key={key}>{line}</p>)}<button onClick={thread.cancel}>Stop</button></>;
  }
  createRoot(document.querySelector('div')).render(<StrictMode><App /></StrictMode>);`;

let browser;
let script;
beforeAll(async () => {
  const stdin = { contents: PAGE, loader: 'jsx', resolveDir: process.cwd() };
  script = buildSync({ stdin, bundle: true, format: 'esm', jsx: 'automatic', write: false }).outputFiles[0].text;
  browser = await launchChromium();
});
afterAll(() => browser?.close());

/** Two servers on one store take the requests in turn. The tabs are those of one browser window. */
async function serve(options) {
  const store = memoryStore();
  const errors = [];
  const shops = [0, 1].map(() => createShop({ store, onError: (error) => errors.push(error), ...options }));
  let count = 0;
  const file = (text, type) => new Response(text, { headers: { 'content-type': type } });
  const server = createServer(
    nodeListener((request) => {
      const { pathname } = new URL(request.url);
      if (pathname === '/main.js') return file(script, 'text/javascript');
      if (pathname === '/') return file('<div></div><script type="module" src="main.js"></script>', 'text/html');
      return shops[count++ % 2].handle(request);
    }),
  );
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  const context = await browser.newContext();
  context.on('weberror', (failure) => errors.push(failure.error()));
  onTestFinished(async () => {
    await context.close();
    server.close().closeAllConnections();
    expect(errors).toEqual([]);
  });

  async function openTab() {
    const page = await context.newPage();
    await page.goto(`http://127.0.0.1:${server.address().port}/`);
    await page.waitForFunction(() => window.thread && thread.status !== 'loading');
    return Object.assign(page, {
      shows: (...lines) => expect.poll(() => page.locator('p').allTextContents()).toEqual(lines),
      send: (text) => page.evaluate((text) => thread.send(text), text),
      respond: (reply) => page.evaluate((reply) => thread.respond(thread.waits[0].waitId, reply), reply),
      async finishTool(result) {
        await page.waitForFunction(() => calls.length > 0);
        await page.evaluate((result) => calls[0].finish(result), result);
      },
    });
  }
  return { openTab, context, server };
}

test.each(moments)('%s is the same live and after a reload', async (_, play) => {
  const { pause, go } = pacing();
  const { openTab } = await serve({ pause });
  const [live, other] = [await openTab(), await openTab()];
  let sent;
  await play({
    ...{ go, respond: live.respond, finishTool: live.finishTool },
    send(text) {
      sent = text;
      return live.send(text);
    },
    cancel: () => live.getByText('Stop').click(),
    async see(...lines) {
      for (const tab of [live, other]) await tab.shows(`> ${sent}`, ...lines);
      await other.reload();
      await other.shows(`> ${sent}`, ...lines);
    },
  });
  // The other tab has the tool too.
  expect(await other.evaluate(() => calls.length)).toBe(0);
});

const located = ['> [Where?]', 'One moment.', 'locate done [{},{"city":"Oslo"}]', 'Here you are.', '(idle)'];

test('a tool that a reload cuts off runs again', async () => {
  const tab = await (await serve()).openTab();
  await tab.send('[Where?]');
  await tab.waitForFunction(() => calls.length === 1);
  await tab.reload();
  await tab.waitForFunction(() => window.calls);
  await tab.finishTool({ city: 'Oslo' });
  await tab.shows(...located);
  expect(await tab.evaluate(() => calls.length)).toBe(1);
});

test("a tool's result that was still on its way at a reload is sent without a second call", async () => {
  const tab = await (await serve()).openTab();
  await tab.send('[Where?]');
  await tab.route('**/runs/*', (route) => route.abort());
  await Promise.all([tab.waitForEvent('requestfailed'), tab.finishTool({ city: 'Oslo' })]);
  await tab.reload();
  await tab.unroute('**/runs/*');
  await tab.shows(...located);
  expect(await tab.evaluate(() => calls.length)).toBe(0);
});

test('three tabs with two waiting runs leave the browser connections to send with', async () => {
  const { openTab } = await serve();
  const tabs = [await openTab(), await openTab(), await openTab()];
  const asked = ['> [Ask.]', 'One moment.', 'question: Which order?'];
  for (const tab of tabs.slice(0, 2)) await tab.send('[Ask.]');
  for (const tab of tabs) await tab.shows(...asked, ...asked, '(waiting)');
  expect(await tabs[2].send('[Hello.]')).toBe(true);
  for (const tab of tabs) await tab.shows(...asked, ...asked, '> [Hello.]', 'Here you are.', '(waiting)');
});

test("when the auth header changes, nothing of the last user's is drawn again", async () => {
  const tab = await (await serve()).openTab();
  await tab.send('[Mine.]');
  await tab.shows('> [Mine.]', 'Here you are.', '(idle)');
  await tab.evaluate(() => {
    window.firstSend = thread.send;
    setUser('bob');
  });
  await tab.shows('(idle)');
  await tab.evaluate(() => firstSend('[His.]'));
  await tab.shows('> [His.]', 'Here you are.', '(idle)');
  expect(JSON.stringify(await tab.evaluate(() => drawn.filter(({ user }) => user === 'bob')))).not.toContain('Mine');
});

test('a Stop and a message made while offline arrive once the network is back', async () => {
  const { openTab, context, server } = await serve({ pause: pacing().pause });
  const tab = await openTab();
  await tab.send('[One.]');
  await tab.shows('> [One.]', 'Here', '(running)');
  await context.setOffline(true);
  server.closeAllConnections();
  await tab.getByText('Stop').click();
  const sent = tab.send('[Two.]');
  await tab.shows('> [One.]', 'Here', '> [Two.]', '(running)');
  await tab.waitForFunction(() => thread.reconnecting);
  await context.setOffline(false);
  expect(await sent).toBe(true);
  await tab.shows('> [One.]', 'Here', 'cancelled', '> [Two.]', 'Here', '(running)');
  expect(await tab.evaluate(() => thread.reconnecting)).toBe(false);
});
