import { createServer } from 'node:http';
import { createRuntime, op } from 'loopchart';
import { nodeListener } from 'loopchart/node';
import { createHandler } from 'loopchart/server';
import { expect, onTestFinished, test } from 'vitest';
import { loopWith, noting } from '../engine/harness.js';
import { ANSWER, BASE, instances, paying } from './instances.js';

const answering = () => ({ answer: 'Done.' });
const texts = ({ messages }) => messages.map(({ text }) => text);
const respond = (waitId, response) => ({ type: 'respond', waitId, response });

async function waiting(turn = paying, options) {
  const all = instances([turn, { answer: 'Done.' }], options);
  const runId = await all.a.send('Go.');
  await expect.poll(async () => (await all.store.readSummary(runId)).status).toBe('waiting');
  const [{ waitId }] = (await all.b.get('/threads/t')).waits;
  return { ...all, runId, waitId };
}

test('a conversation goes on through any instance, and is listed and removed', async () => {
  const { a, b, model, store } = instances([{ answer: ANSWER }, { answer: 'Two.' }, { answer: 'Three.' }]);
  const sent = await a.post('/threads/t/messages', { text: 'One?' });
  expect(sent.status).toBe(202);
  expect((await b.connect((await sent.json()).runId).remote.result).answer).toBe(ANSWER);
  await a.connect(await b.send('Two?')).remote.result;
  expect(model.prompts[1]).toContain('One?');
  expect(texts(await b.get('/threads/t'))).toEqual(['One?', ANSWER, 'Two?', 'Two.']);
  const odd = 'a/b "c" 日';
  await a.connect(await a.send('Three?', {}, encodeURIComponent(odd))).remote.result;
  expect(await b.get('/threads')).toMatchObject([{ id: odd, title: 'Three?' }, { id: 't' }]);
  expect(await b.get(`/threads?limit=1&after=${encodeURIComponent(odd)}`)).toMatchObject([{ id: 't' }]);
  expect((await b.fetch(`${BASE}/threads/t`, { method: 'DELETE' })).status).toBe(204);
  expect((await a.fetch(`${BASE}/threads/t`)).status).toBe(404);
  expect(await store.list()).toHaveLength(1);
});

test('the same id gives the same run, also when instances get it at once', async () => {
  const { a, b, model } = instances(answering);
  const ids = await Promise.all([a, b, a, b].map((one) => one.send('Hi.', { id: 'm1' })));
  await b.connect(ids[0]).remote.result;
  expect(new Set([...ids, await b.send('Hi.', { id: 'm1' })]).size).toBe(1);
  expect(model.prompts).toHaveLength(1);
  expect(texts(await a.get('/threads/t'))).toEqual(['Hi.', 'Done.']);
});

test("users' threads and message ids are apart, and another's run is not there", async () => {
  const { a, b, model } = instances(answering);
  const runId = await a.send('My code is 1234.', { id: 'm1' });
  await a.connect(runId).remote.result;
  for (const name of ['bob', 'an', 'ann","t', 'staff']) {
    const other = b.as(name);
    expect(await other.get('/threads')).toEqual([]);
    const statuses = await Promise.all([
      other.fetch(`${BASE}/runs/${runId}`),
      other.post(`/runs/${runId}`, { type: 'cancel' }),
      other.fetch(`${BASE}/threads/t`),
      other.fetch(`${BASE}/threads/t`, { method: 'DELETE' }),
      other.post('/threads/t/messages', { text: 'Mine.', replace: runId }),
    ]);
    expect(statuses.map(({ status }) => status)).toEqual([404, 404, 404, 404, 404]);
    await other.connect(await other.send('Hello.', { id: 'm1' })).remote.result;
    expect(model.prompts.at(-1)).not.toContain('1234');
  }
  expect(model.prompts).toHaveLength(5);
});

test("an approver sees the approval and no more, and the run goes on with its owner's deps", async () => {
  const { a, b, runId, waitId, paid } = await waiting();
  const [staff, path] = [b.as('staff'), `/runs/${runId}`];
  const approval = respond(waitId, { approved: true });
  expect([await a.get('/waits'), await a.as('bob').get('/waits')]).toEqual([[], []]);
  expect(await staff.get('/waits')).toMatchObject([
    { runId, waitId, kind: 'approval', action: 'pay', params: { cents: 5 }, owner: 'ann' },
  ]);
  expect((await a.post(path, approval)).status).toBe(403);
  expect((await a.as('bob').post(path, approval)).status).toBe(404);
  expect((await staff.fetch(BASE + path)).status).toBe(404);
  for (const command of [{ type: 'cancel' }, { type: 'steer', text: 'Pay more.' }])
    expect((await staff.post(path, command)).status).toBe(404);
  const both = await Promise.all([staff.post(path, approval), a.as('staff').post(path, approval)]);
  expect(both.map(({ status }) => status).sort()).toEqual([204, 409]);
  expect((await a.connect(runId).remote.result).answer).toBe('Done.');
  expect((await staff.post(path, respond(waitId, { approved: false }))).status).toBe(409);
  expect(paid).toEqual([{ cents: 5, by: 'ann' }]);
  expect(await staff.get('/waits')).toEqual([]);
});

test('without mayApprove, nobody may', async () => {
  const { a, runId, waitId } = await waiting(paying, { handler: { mayApprove: undefined } });
  const refused = await a.post(`/runs/${runId}`, respond(waitId, { approved: true }));
  expect([refused.status, (await refused.json()).message]).toEqual([403, expect.stringContaining('mayApprove')]);
  expect(await a.as('staff').get('/waits')).toEqual([]);
});

test("a question is its owner's to answer, and a job nobody's", async () => {
  const asked = await waiting({ action: 'ask' });
  const command = respond(asked.waitId, { text: 'Blue.' });
  expect(await asked.b.get('/waits')).toMatchObject([{ kind: 'question', question: 'Which?' }]);
  expect((await asked.b.as('staff').post(`/runs/${asked.runId}`, command)).status).toBe(404);
  expect((await asked.b.post(`/runs/${asked.runId}`, command)).status).toBe(204);
  const { b, runId, waitId } = await waiting({ action: 'job' });
  expect(JSON.stringify([await b.get('/threads/t'), await b.get('/waits')])).not.toContain('SECRET');
  expect((await b.post(`/runs/${runId}`, respond(waitId, { text: 'Finished.' }))).status).toBe(403);
});

test('replace withdraws a message and cancels its wait', async () => {
  const { a, b, runId, model } = await waiting();
  await a.connect(await b.send('Rather not.', { replace: runId })).remote.result;
  expect(await a.get('/threads/t')).toMatchObject({
    messages: [{ text: 'Rather not.' }, { text: 'Done.' }],
    waits: [],
  });
  expect(model.prompts[1]).not.toContain('Go.');
  expect(await a.as('staff').get('/waits')).toEqual([]);
});

test('files come as multipart', async () => {
  const init = async ({ attachments: [file], input }) =>
    op.Exit({ answer: `${input} ${file.name} ${await new Response(file.open()).text()}` });
  const { a, b } = instances([], { loop: { init } });
  const body = new FormData();
  body.append('text', 'Read\nthis.');
  body.append('files', new File(['日志'], 'app.log'));
  const { runId } = await (await a.fetch(`${BASE}/threads/t/messages`, { method: 'POST', body })).json();
  expect((await b.connect(runId).remote.result).answer).toBe('Read\nthis. app.log 日志');
  expect((await b.get('/threads/t')).messages[0].attachments).toEqual(['app.log']);
});

test('a picture that is sent with no type and no text is known as one, and names its thread', async () => {
  const init = ({ attachments }) => op.Exit({ answer: attachments.map(({ mediaType }) => mediaType).join(' ') });
  const { a } = instances([], { loop: { init } });
  const body = new FormData();
  body.append('files', new File([Buffer.from('89504e470d0a1a0a', 'hex')], 'shot'));
  body.append('files', new File(['a,b'], 'a.csv', { type: 'text/csv' }));
  const { runId } = await (await a.fetch(`${BASE}/threads/t/messages`, { method: 'POST', body })).json();
  expect((await a.connect(runId).remote.result).answer).toBe('image/png text/csv');
  expect(await a.get('/threads')).toMatchObject([{ title: 'shot, a.csv' }]);
});

test('only what is exposed is sent, from the store as from a live run', async () => {
  const { a, b } = instances([noting('one'), noting('two'), { answer: 'Done.' }], {
    handler: { expose: { vars: ['facts'] } },
  });
  const runId = await a.send('Go.');
  const live = a.connect(runId);
  await live.remote.result;
  const stored = b.connect(runId);
  await stored.remote.result;
  for (const { events } of [live, stored]) {
    expect([...events.of('op')].map(({ vars }) => vars)).toEqual([{ facts: ['one'] }, { facts: ['one', 'two'] }]);
    expect(JSON.stringify(events)).not.toMatch(/SECRET|Recorded/);
  }
  expect(await b.get('/threads/t')).toMatchObject({ vars: { facts: ['one', 'two'] }, messages: [{}, { actions: [] }] });
  expect(JSON.stringify(await b.get('/threads/t'))).not.toMatch(/SECRET|Recorded/);
});

test.each([
  ['a model', [noting('SECRET'), ...Array(9).fill(new Error('SECRET is down'))], {}],
  ['a hook', [], { init: () => Promise.reject(new Error('SECRET is down')) }],
  ['a loop that quotes it', [], { init: () => op.Fail('SECRET is down', { answer: 'Sorry: SECRET is down.' }) }],
])('a browser is told nothing of the error of %s', async (_, turns, loop) => {
  const { a, b } = instances(turns, { loop, script: { forge: { explain_failure: { explanation: 'SECRET.' } } } });
  const runId = await a.send('Go.');
  const { remote, events } = b.connect(runId);
  expect((await remote.result).status).toBe('failed');
  expect(JSON.stringify([events, await b.get('/threads/t')])).not.toContain('SECRET');
});

test("an error of the app's is reported to it, and is a plain 500", async () => {
  const { a, errors } = instances([], { handler: { deps: () => Promise.reject(new Error('SECRET')) } });
  const response = await a.post('/threads/t/messages', { text: 'Hi.' });
  expect([response.status, await response.text()]).toEqual([500, expect.not.stringContaining('SECRET')]);
  expect(errors).toMatchObject([{ message: 'SECRET' }]);
});

test('bad requests are refused, and start nothing', async () => {
  const { a, store } = instances(answering, { handler: { origins: ['https://app.example'] } });
  const send = async (body, headers) => (await a.post('/threads/t/messages', body, headers)).status;
  const hi = { text: 'Hi.' };
  expect((await a.handle(new Request(`${BASE}/threads`))).status).toBe(401);
  for (const headers of [
    { origin: 'https://else.example' },
    { origin: 'null' },
    { 'sec-fetch-site': 'cross-site' },
    { 'sec-fetch-site': 'same-site' },
  ])
    expect(await send(hi, headers)).toBe(403);
  expect(await send(hi, { 'content-type': 'text/plain' })).toBe(415);
  expect(await send({ text: 'x'.repeat(2 ** 20) })).toBe(413);
  for (const body of [null, [], {}, { text: 1 }, { text: ' ' }, { ...hi, vars: {} }, { ...hi, loop: 'constructor' }])
    expect(await send(body)).toBe(400);
  for (const path of ['/chat', '/ag-ui']) expect((await a.post(path, { messages: 1 })).status).toBe(400);
  for (const [path, status] of [
    ['/nothing', 404],
    ['x/threads', 404],
    ['/chat', 405],
    ['/threads/%E0', 400],
    ['/threads?limit=x', 400],
    ['/threads?after=x', 400],
  ])
    expect((await a.fetch(BASE + path)).status).toBe(status);
  expect(await store.list()).toEqual([]);
  expect(await send({ ...hi, loop: 'other' }, { origin: 'http://127.0.0.1' })).toBe(202);
  expect(await send(hi, { origin: 'https://app.example', 'sec-fetch-site': 'cross-site' })).toBe(202);
});

test("under Node's http, a body past the limit gets its refusal, and a reply streams", async () => {
  const { a } = instances(answering, { handler: { maxUploadBytes: 2 ** 20 } });
  const server = createServer(nodeListener(a.handle));
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => void server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}/api`;
  const headers = { 'x-user': 'ann', 'content-type': 'application/json' };
  const large = new Blob([new Uint8Array(11 * 2 ** 20)]);
  for (const body of [large, large.stream()])
    expect((await fetch(`${url}/chat`, { method: 'POST', headers, body, duplex: 'half' })).status).toBe(413);
  const { runId } = await (
    await fetch(`${url}/threads/t/messages`, { method: 'POST', headers, body: '{"text":"Hi."}' })
  ).json();
  expect(await (await fetch(`${url}/runs/${runId}`, { headers })).text()).toContain('"answer":"Done."');
});

test('a handler needs a store', () => {
  expect(() => createHandler({ runtime: createRuntime(), loops: [loopWith()], authenticate() {} })).toThrow('"store"');
});
