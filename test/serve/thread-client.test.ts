// What `useThread` shows. The hook itself runs in the browser tests.
import { op } from 'loopchart';
import { expect, onTestFinished, test } from 'vitest';
import { ThreadClient } from '../../src/serve/thread-client.js';
import { ANSWER, BASE, HALF, instances, paying } from './instances.js';

const soon = (read) => expect.poll(read, { timeout: 20_000 });

function open(fetch) {
  const screens = [];
  const screen = () => [...client.state.messages.map(({ text }) => text), client.state.reply].filter(Boolean);
  const client = new ThreadClient(
    `${BASE}/threads/t`,
    () => ({ fetch }),
    () => screens.push(screen()),
  );
  client.open();
  onTestFinished(() => client.close());
  return { client, screen, screens };
}

test('a reply streams, outlives a reload and a refused command, and never shows twice or shrinks', async () => {
  const { a, b, hold } = instances([{ answer: ANSWER }]);
  const release = hold();
  const first = open(a.fetch);
  expect(await first.client.send('Go.')).toBe(true);
  await soon(first.screen).toEqual(['Go.', HALF]);
  const second = open(b.fetch);
  await soon(second.screen).toEqual(['Go.', HALF]);
  expect(await second.client.send(' ')).toBe(false);
  expect(await second.client.respond('none', { approved: true })).toBe(false);
  expect(second.client.state).toMatchObject({ status: 'running', reply: HALF, error: { name: 'RemoteError' } });
  release();
  for (const { client } of [first, second])
    await soon(() => client.state).toMatchObject({
      status: 'idle',
      reply: '',
      messages: [{ text: 'Go.' }, { text: ANSWER }],
    });
  const shown = first.screens.map((screen) => screen.join('/'));
  for (const [index, text] of shown.entries())
    expect(shown[index + 1] ?? `Go./${ANSWER}`).toSatisfy((next) => next.startsWith(text));
});

test('an approval outlives a reload and later messages, and its answer follows its own message', async () => {
  const { a, b } = instances([paying, { answer: 'Soon.' }, { answer: 'Paid.' }]);
  await open(a.fetch).client.send('Pay.');
  const { client, screen } = open(b.fetch);
  await soon(() => client.state).toMatchObject({ status: 'waiting', waits: [{ action: 'pay' }] });
  const [{ runId, waitId }] = client.state.waits;
  expect(await client.respond(waitId, { approved: true })).toBe(false);
  await client.send('Well?');
  await soon(screen).toEqual(['Pay.', 'Well?', 'Soon.']);
  await a.as('staff').post(`/runs/${runId}`, { type: 'respond', waitId, response: { approved: true } });
  await soon(screen).toEqual(['Pay.', 'Paid.', 'Well?', 'Soon.']);
  await soon(() => client.state).toMatchObject({ status: 'idle', waits: [] });
});

test('a message whose response was lost arrives once', async () => {
  const { a, model } = instances(() => ({ answer: 'Done.' }));
  let posts = 0;
  const { client, screen } = open(async (url, init) => {
    const response = await a.fetch(url, init);
    return init.method === 'POST' && ++posts === 1 ? Promise.reject(new TypeError('fetch failed')) : response;
  });
  expect(await client.send('Go.')).toBe(true);
  await soon(screen).toEqual(['Go.', 'Done.']);
  expect([posts, model.prompts.length]).toEqual([2, 1]);
});

test('it cancels a message that is still on its way, and replaces one', async () => {
  const { a, hold } = instances(({ messages }) => ({
    answer: JSON.stringify(messages).includes('Else.') ? 'Other.' : ANSWER,
  }));
  hold();
  const { client, screen } = open(a.fetch);
  void client.send('Go.');
  expect(await client.cancel()).toBe(true);
  await soon(() => client.state.messages[1]?.status).toBe('cancelled');
  await client.send('Else.', { replace: client.state.messages[0].id });
  await soon(screen).toEqual(['Else.', 'Other.']);
});

test.each([0, 200])('a run that fails after %i ms is an error', async (ms) => {
  const init = () => new Promise((resolve) => setTimeout(resolve, ms, op.Fail('No.', { answer: 'Sorry.' })));
  const { a } = instances([], { loop: { init } });
  const { client } = open(async (url, options) => {
    if (!options.method) await new Promise((resolve) => setTimeout(resolve, 50));
    return a.fetch(url, options);
  });
  await client.send('Go.');
  await soon(() => client.state).toMatchObject({
    status: 'idle',
    error: { name: 'Error' },
    messages: [{}, { status: 'failed' }],
  });
});
