// A thread's one stream, as the client behind `useThread` follows it.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { memoryStore } from 'loopchart';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { ThreadClient } from '../../src/serve/thread-client.js';
import { kinds, scratch } from '../store/stores.js';
import { BASE } from './instances.js';
import { linesOf, moments, pacing } from './moments.js';
import { createShop } from './shop.mjs';

const soon = (read) => expect.poll(read, { timeout: 20_000, interval: 10 });

/** Two servers on one store. Each is a `fetch`, with its runtime. */
function shops({ stores = Array(2).fill(memoryStore()), ...options } = {}) {
  const errors = [];
  onTestFinished(() => expect(errors).toEqual([]));
  return stores.map((store) => {
    const { handle, runtime } = createShop({ store, onError: (error) => errors.push(error), ...options });
    return Object.assign((url, init) => handle(new Request(url, init)), { runtime });
  });
}

function open(fetch, options) {
  const screens = [];
  const lines = () => linesOf(client.state);
  const client = new ThreadClient(
    `${BASE}/threads/t`,
    () => ({ fetch, headers: { 'x-user': 'ann' }, ...options }),
    () => screens.push(lines()),
  );
  client.open();
  onTestFinished(() => client.close());
  const until = (status) => soon(() => client.state.status).toBe(status);
  const said = () => client.state.messages.map(({ text }) => text);
  const ask = async (text, status = 'idle') => {
    expect(await client.send(text)).toBe(true);
    await until(status);
  };
  return Object.assign(client, { lines, screens, until, said, ask });
}

function call(fetch, method, path, body, user = 'ann') {
  const headers = { 'x-user': user, 'content-type': 'application/json' };
  return fetch(BASE + path, { method, headers, body: JSON.stringify(body) });
}
const get = async (fetch, path, user) => (await call(fetch, 'GET', path, undefined, user)).json();
const answer = async (fetch, { runId, waitId }, response, user) =>
  (await call(fetch, 'POST', `/runs/${runId}`, { type: 'respond', waitId, response }, user)).status;

/** A network that can be cut, which also ends the streams that are open. */
function network(server) {
  let link = new AbortController();
  async function fetch(url, init) {
    const { signal } = link;
    if (signal.aborted) throw new TypeError('fetch failed');
    const response = await server(url, init);
    return new Response(response.body?.pipeThrough(new TransformStream(), { signal }), response);
  }
  return { fetch, cut: () => link.abort(), mend: () => (link = new AbortController()) };
}

describe.each(kinds)('with %s', (_, create) => {
  test.each(moments)('%s is the same live, in a second window and after a reload', async (_, play) => {
    const { pause, go } = pacing();
    const [a, b] = shops({ stores: create(), pause });
    let finishTool;
    const result = new Promise((resolve) => (finishTool = resolve));
    const locate = vi.fn(() => result);
    const [live, second] = [open(a, { tools: { locate } }), open(b, { tools: { locate } })];
    await second.until('idle');
    async function see(...lines) {
      for (const page of [live, second]) await soon(() => page.lines().slice(1)).toEqual(lines);
      const reloaded = open(b);
      await soon(() => reloaded.state).toEqual(live.state);
      await soon(() => second.state).toEqual(reloaded.state);
      reloaded.close();
      if (live.state.status !== 'running') expect((await get(b, '/threads/t')).messages).toEqual(live.state.messages);
    }
    await play({
      ...{ see, go, finishTool },
      send: (text) => live.send(text),
      cancel: () => second.cancel(),
      respond: (reply) => second.respond(second.state.waits[0].waitId, reply),
    });
    expect(locate.mock.calls.length).toBeLessThan(2);
    expect(JSON.stringify(live.screens)).not.toContain('SECRET');
    expect(live.screens.filter((lines) => lines.filter((line) => line.startsWith('>')).length > 1)).toEqual([]);
  });

  test('a second window follows a rename, an edit and an erasure', async () => {
    const [a, b] = shops({ stores: create() });
    const [first, second] = [open(a), open(b)];
    await first.ask('[One.]');
    await first.ask('[Two.]');
    await soon(() => second.state.title).toBe('[One.]');
    expect([await first.rename(' '), first.state.error.code]).toEqual([false, 'http_400']);
    expect(await first.rename('Kettles')).toBe(true);
    await soon(() => second.state.title).toBe('Kettles');
    await first.send('[Three.]', { replace: first.state.messages[2].id });
    await soon(second.said).toEqual(['[One.]', 'Here you are.', '[Three.]', 'Here you are.']);
    await first.ask('[Refund.]', 'waiting');
    await call(a, 'DELETE', '/threads/t');
    await soon(() => second.state).toMatchObject({ status: 'idle', messages: [], waits: [], title: undefined });
    await first.ask('[Anew.]');
    await soon(second.said).toEqual(['[Anew.]', 'Here you are.']);
  });
});

test('a page outlives the death of its server in mid-reply, and a wait outlives a restart', async () => {
  const path = join(scratch(), 'chats.db');
  let origin;
  async function serve(mode = 'free') {
    const script = fileURLToPath(new URL('shop-process.mjs', import.meta.url));
    const child = spawn(process.execPath, [script, path, mode], { stdio: ['ignore', 'pipe', 'inherit'] });
    onTestFinished(() => child.kill('SIGKILL'));
    origin = `http://127.0.0.1:${Number(await once(child.stdout, 'data'))}`;
    return child;
  }
  const first = await serve('stuck');
  const request = (url, init) => fetch(url.replace('http://127.0.0.1', origin), init);
  const page = open(request);
  await page.ask('[Refund.]', 'waiting');
  await page.send('[Hello.]');
  await soon(() => page.state.reply).toBe('Here');
  // The page is to go on with a second process, while the first still owns the run.
  await serve();
  const other = open(request);
  await soon(() => other.state).toEqual(page.state);
  first.kill('SIGKILL');
  await page.until('waiting');
  expect(await page.respond(page.state.waits[0].waitId, { approved: true, params: { cents: 7 } })).toBe(true);
  await soon(page.lines).toEqual([
    ...['> [Refund.]', 'One moment.', 'refund done [{"cents":7},"Paid 7."]', 'Here you are.'],
    ...['> [Hello.]', 'Here you are.', '(idle)'],
  ]);
  for (const another of [other, open(request)]) await soon(() => another.state).toEqual(page.state);
});

test('two runs that wait share one stream, and their vars add up at every moment', async () => {
  const { pause, go } = pacing();
  const [a, b] = shops({ pause });
  const fetch = vi.fn(a);
  const page = open(fetch);
  await page.ask('[Refund.]', 'waiting');
  await page.ask('[Refund.]', 'waiting');
  const [one, two] = page.state.waits;
  await answer(b, one, { approved: true, params: { cents: 2450 } });
  await go();
  await soon(() => page.state.messages[1].status).toBe('completed');
  await answer(b, two, { approved: true });
  const vars = { refunds: [2450, 4000] };
  await soon(() => page.state).toMatchObject({ reply: 'Here', vars });
  await go();
  await page.until('idle');
  expect([page.state.vars, (await get(b, '/threads/t')).vars]).toEqual([vars, vars]);
  expect(fetch.mock.calls.filter(([, { method }]) => !method)).toHaveLength(1);
});

test('cancel with an id stops that run alone', async () => {
  const page = open(shops()[0]);
  await page.ask('[Refund.]', 'waiting');
  await page.ask('[Ask.]', 'waiting');
  await page.cancel(page.state.messages[0].runId);
  await soon(() => page.state.messages.flatMap(({ status }) => status ?? [])).toEqual(['cancelled', 'waiting']);
});

test('onEvent gets each event once, across a dropped connection', async () => {
  const { pause, go } = pacing();
  const { fetch, cut, mend } = network(shops({ pause })[0]);
  const events = [];
  const page = open(fetch, { onEvent: (event) => events.push(event) });
  await page.send('[Hello.]');
  await soon(() => page.state.reply).toBe('Here');
  cut();
  await go();
  mend();
  await soon(() => events.at(-1).type).toBe('run.end');
  expect(events.map(({ text }) => text ?? '').join('')).toBe('Here you are.');
  expect(events.filter(({ type }) => type === 'run.start')).toHaveLength(1);
});

describe('while offline', () => {
  test('a Stop and a message are kept until they can be sent', async () => {
    const { fetch, cut, mend } = network(shops({ pause: pacing().pause })[0]);
    const page = open(fetch);
    await page.send('[One.]');
    await soon(() => page.state.reply).toBe('Here');
    cut();
    const sent = [page.cancel(), page.send('[Two.]')];
    await soon(() => page.state.reconnecting).toBe(true);
    mend();
    expect(await Promise.all(sent)).toEqual([true, true]);
    await soon(page.lines).toEqual(['> [One.]', 'Here', 'cancelled', '> [Two.]', 'Here', '(running)']);
    expect(page.state.reconnecting).toBe(false);
  });

  test('a message that is given up is an error until the server is back', async () => {
    const { fetch, cut, mend } = network(shops()[0]);
    const page = open(fetch, { maxRetries: 0 });
    await page.until('idle');
    cut();
    expect(await page.send('[One.]')).toBe(false);
    expect(page.state).toMatchObject({ messages: [], error: { code: 'unreachable' } });
    mend();
    page.refresh();
    await soon(page.lines).toEqual(['(idle)']);
  });

  test('a message whose thread is erased before the page hears of it goes too', async () => {
    const [a] = shops();
    const { fetch, cut, mend } = network(a);
    const page = open((url, init) => (init.method ? a : fetch)(url, init));
    await page.until('idle');
    cut();
    await page.send('[One.]');
    await call(a, 'DELETE', '/threads/t');
    mend();
    await soon(page.lines).toEqual(['(idle)']);
  });
});

describe('a client tool', () => {
  test.each([
    ['throws', () => Promise.reject(new Error('No permission.')), 'No permission.'],
    ['gives a result that does not fit', () => ({ city: 7 }), 'not valid'],
    ['gives too much', () => ({ city: 'x'.repeat(300_000) }), '256 KiB'],
  ])('that %s fails, and the run goes on', async (_, locate, told) => {
    const page = open(shops()[0], { tools: { locate } });
    await page.ask('[Where?]');
    expect(page.state.messages[1].parts[1]).toMatchObject({ status: 'failed', result: expect.stringContaining(told) });
  });

  test('is aborted by a Stop', async () => {
    const locate = vi.fn(() => new Promise(() => {}));
    const page = open(shops()[0], { tools: { locate } });
    await page.ask('[Where?]', 'waiting');
    await soon(() => locate).toHaveBeenCalled();
    await page.cancel();
    await soon(() => locate.mock.calls[0][1].signal.aborted).toBe(true);
  });

  test('takes a result only from its owner, and only one that fits', async () => {
    const [a, b] = shops();
    const page = open(a);
    await page.ask('[Where?]', 'waiting');
    const [wait] = page.state.waits;
    expect(await answer(b, wait, { result: { city: 'Oslo' } }, 'staff')).toBe(404);
    expect(await answer(b, wait, { result: { city: 7 } })).toBe(422);
    expect(await get(b, '/waits', 'staff')).toEqual([]);
    expect(await answer(b, wait, { result: { city: 'Oslo' } })).toBe(204);
  });
});

test.each(['ann', 'staff'])(
  'an edit by %s must fit the schema and pass mayApprove as the schema reads it',
  async (user) => {
    const paid = [];
    const [a, b] = shops({ paid });
    const page = open(a);
    await page.ask('[Refund.]', 'waiting');
    const edit = (params, by = user) => answer(b, page.state.waits[0], { approved: true, params }, by);
    expect(await edit({ cents: 1 }, 'bob')).toBe(404);
    expect(await edit({ cents: 5001 })).toBe(403);
    // The schema's default is over the limit.
    expect(await edit({})).toBe(403);
    expect(await edit({ cents: '9000' })).toBe(422);
    expect(await edit({ cents: 5000 })).toBe(204);
    await page.until('idle');
    expect(paid).toEqual([5000]);
  },
);

test('messages come by page, and a run that ends before its page is loaded is shown as ended', async () => {
  const [a, b] = shops();
  const whole = open(a);
  await whole.ask('[Refund.]', 'waiting');
  for (const text of ['[One.]', '[Two.]', '[Three.]']) await whole.ask(text, 'waiting');
  const page = open(b, { limit: 3 });
  await soon(() => page.state).toMatchObject({ messages: whole.state.messages.slice(-3), hasEarlier: true });
  await page.respond(page.state.waits[0].waitId, { approved: true });
  await page.until('idle');
  await Promise.all([page.loadEarlier(), page.loadEarlier()]);
  expect(page.state.messages).toHaveLength(6);
  await page.loadEarlier();
  await soon(() => page.state).toEqual(whole.state);
  for (const query of ['limit=0', 'limit=x', 'before=none'])
    expect((await call(a, 'GET', `/threads/t?${query}`)).status).toBe(400);
});

test('waits come by page, also after one that has been answered', async () => {
  const [a] = shops();
  const page = open(a);
  for (let count = 0; count < 3; count++) await page.ask('[Refund.]', 'waiting');
  const all = await get(a, '/waits', 'staff');
  expect([all.length, await get(a, '/waits?limit=1', 'staff')]).toEqual([3, [all[0]]]);
  await answer(a, all[0], { approved: false }, 'staff');
  expect(await get(a, `/waits?limit=1&after=${all[0].waitId}`, 'staff')).toEqual([all[1]]);
  expect((await call(a, 'GET', `/waits?after=${all[1].waitId}`, undefined, 'bob')).status).toBe(400);
});

test("a thread is its user's alone, and leaves the screen when the session changes", async () => {
  const [a] = shops();
  const headers = { 'x-user': 'ann' };
  const page = open(a, { headers });
  await page.ask('[Mine.]');
  expect((await call(a, 'PATCH', '/threads/t', { title: 'His' }, 'bob')).status).toBe(404);
  for (const [user, lines] of [
    ['bob', ['(idle)']],
    ['ann', ['> [Mine.]', 'Here you are.', '(idle)']],
    ['', ['(loading: Sign in first.)']],
  ]) {
    headers['x-user'] = user;
    page.refresh();
    await soon(page.lines).toEqual(lines);
  }
});

test('a hidden page gives up its stream while it has nothing to do, and catches up when it is shown', async () => {
  const [a] = shops();
  const fetch = vi.fn(a);
  const [hidden, other] = [open(fetch), open(a)];
  await other.ask('[Refund.]', 'waiting');
  await hidden.until('waiting');
  hidden.setHidden(true);
  expect(fetch.mock.calls[0][1].signal.aborted).toBe(true);
  await other.respond(other.state.waits[0].waitId, { approved: true });
  await other.until('idle');
  hidden.setHidden(false);
  await soon(() => hidden.state).toEqual(other.state);
});

test('a drain ends the streams, so that the server can close', async () => {
  const [a] = shops();
  const stream = await call(a, 'GET', '/threads/t/events');
  await a.runtime.drain();
  expect(await stream.text()).toContain('"type":"state"');
  expect((await call(a, 'GET', '/threads/t/events')).status).toBe(503);
});

test('waitUntil is given the work of a message and of an approval, until the run waits or ends', async () => {
  const { pause, go } = pacing();
  const [work, store] = [[], memoryStore()];
  const [a] = shops({ stores: [store], pause, waitUntil: (promise) => work.push(promise) });
  const { runId } = await (await call(a, 'POST', '/threads/t/messages', { text: '[Refund.]' })).json();
  const statusAfter = (promise) => promise.then(() => store.readSummary(runId).status);
  expect(await statusAfter(work[0])).toBe('waiting');
  await answer(a, (await get(a, '/waits'))[0], { approved: true });
  const ended = statusAfter(work[1]);
  await go();
  expect([await ended, work.length]).toEqual(['completed', 2]);
});
