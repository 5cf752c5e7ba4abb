import { createServer } from 'node:http';
import { buildSync } from 'esbuild';
import { nodeListener } from 'loopchart/node';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { ANSWER, HALF, instances, paying } from '../serve/instances.js';
import { launchChromium } from './launch.js';

const soon = (read) => expect.poll(read, { timeout: 30_000 });
let browser;
beforeAll(async () => {
  browser = await launchChromium();
});
afterAll(() => browser?.close());

const pageOf = (ai, react) => `
  import { lastAssistantMessageIsCompleteWithApprovalResponses as sendAutomaticallyWhen } from '${ai}';
  import { useChat } from '${react}';
  import { createRoot } from 'react-dom/client';
  const messages = await (await fetch('/api/chat/t')).json();
  function App() {
    const chat = useChat({ id: 't', messages, resume: true, sendAutomaticallyWhen });
    return <>
      <button onClick={() => chat.sendMessage({ text: 'Pay.' })}>Send</button>
      {chat.messages.flatMap((message) => message.role === 'assistant' ? message.parts : []).map((part, key) =>
        part.state === 'approval-requested'
          ? <button key={key} onClick={() => chat.addToolApprovalResponse({ id: part.approval.id, approved: true })}>Approve</button>
          : part.type === 'text' && <p key={key}>{part.text}</p>)}
    </>;
  }
  createRoot(document.querySelector('div')).render(<App />);`;

test.each([
  [6, 'ai', '@ai-sdk/react'],
  [7, 'ai-7', 'ai-sdk-react-7'],
])('useChat %i keeps an approval and a reply across reloads', async (aiSdk, ai, react) => {
  const { a, b, hold, paid } = instances([paying, { answer: ANSWER }], { handler: { aiSdk } });
  const stdin = { contents: pageOf(ai, react), loader: 'jsx', resolveDir: process.cwd() };
  const [{ text: script }] = buildSync({
    stdin,
    bundle: true,
    format: 'esm',
    jsx: 'automatic',
    write: false,
  }).outputFiles;
  let count = 0;
  const server = createServer(
    nodeListener((request) => {
      const { pathname } = new URL(request.url);
      if (pathname === '/main.js') return new Response(script, { headers: { 'content-type': 'text/javascript' } });
      if (pathname === '/')
        return new Response('<div></div><script type="module" src="main.js"></script>', {
          headers: { 'content-type': 'text/html' },
        });
      request.headers.set('x-user', 'boss');
      return (count++ % 2 ? a : b).handle(request);
    }),
  );
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => void server.close().closeAllConnections());
  const page = await browser.newPage();
  const said = () => page.locator('p').allTextContents();
  const release = hold();
  await page.goto(`http://127.0.0.1:${server.address().port}/`, { waitUntil: 'networkidle' });
  await page.getByText('Send').click();
  await page.getByText('Approve').waitFor();
  await page.reload();
  await page.getByText('Approve').click();
  await soon(said).toEqual([HALF]);
  await page.reload();
  await soon(said).toEqual([HALF]);
  release();
  await soon(said).toEqual([ANSWER]);
  await page.reload();
  await soon(said).toEqual([ANSWER]);
  expect(paid).toHaveLength(1);
});
