import { ANSWER_NODE, connectRun, createRuntime, memoryStore, op, serveRun } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import { afterEach, expect, test, vi } from 'vitest';
import { emptyView } from '../../src/serve/view.js';
import { ViewBuilder } from '../../src/serve/view-builder.js';
import { action, follow, loopWith, next, note, noting, shown, start } from '../engine/harness.js';
import { connect, framesOf, get, listen, serve, textOf } from './wire.js';

const ANSWER = 'Line one.\r\n\r\nid: 9\ndata: 日志 🙂 \u2028 '.repeat(8).trim();
const asking = loopWith({ actions: [note, action('ask', () => op.Wait({ question: 'Which?' }))] });
const expose = { vars: ['facts'] };

function viewAfter(events) {
  const builder = new ViewBuilder(emptyView);
  for (const event of events) builder.apply(event);
  return builder.view;
}

/** The response, cut off after so many bytes. */
async function cut(response, bytes) {
  return new Response((await response.arrayBuffer()).slice(0, bytes), response);
}

afterEach(() => vi.useRealTimers());

test('exposed events arrive as the run emitted them, even for a client that comes after the end', async () => {
  const types = ['state', 'action', 'usage'];
  const { run, served, events } = serve(asking, [noting('a'), { answer: ANSWER }], {
    serve: { expose: { events: types } },
  });
  await run.result;
  const client = connect(served.handle);
  expect(await client.remote.result).toMatchObject({ status: 'completed', answer: ANSWER, runId: run.id });
  const whole = (all) => all.filter(({ type, nodeId }) => types.includes(type) || nodeId === ANSWER_NODE);
  expect(whole(client.events).length).toBeGreaterThan(10);
  expect([...whole(client.events)]).toEqual([...whole(events)]);
});

test('it resumes from every id, and says when there is no more', async () => {
  const { served } = serve(asking, [noting('a'), { answer: ANSWER }], { serve: { expose } });
  const frames = framesOf(await textOf(served));
  for (const [index, { id, seq }] of frames.entries()) {
    expect(id.split(',')[0]).toBe(`${seq}`);
    expect(framesOf(await textOf(served, id))).toEqual(frames.slice(index + 1));
  }
  expect((await served.handle(get(frames.at(-1).id))).status).toBe(204);
  expect(framesOf(await textOf(served, 'nonsense'))).toEqual(frames);
});

test.each([
  ['passes Last-Event-ID on', (request) => request, () => 1_501],
  ['drops Last-Event-ID', () => get(), (attempt) => attempt * 1_501],
])('connections cut in mid-frame lose and double nothing when the server %s', async (_, forward, bytes) => {
  const { served } = serve(asking, [{ answer: ANSWER }], { script: { chunkSize: 16 } });
  const frames = framesOf(await textOf(served));
  let attempts = 0;
  const { remote, events } = connect(async (request) => cut(await served.handle(forward(request)), bytes(++attempts)));
  await remote.result;
  expect(attempts).toBeGreaterThan(3);
  expect([...events]).toEqual(frames.map(({ id: _, ...event }) => event));
});

test('over HTTP, a dropped connection leaves the run going, and the client comes back', async () => {
  const { run, served } = serve(asking, [{ action: 'ask' }, { answer: ANSWER }]);
  const server = await listen(served.handle);
  const remote = connectRun(server.url);
  const [events, connections] = [follow(remote), follow({ events$: remote.connected$ })];
  const { waitId } = await next(remote, ({ type }) => type === 'wait');
  server.drop();
  await next({ events$: remote.connected$ }, (isOpen) => !isOpen);
  run.respond(waitId, { text: 'Blue.' });
  expect((await remote.result).status).toBe('completed');
  expect([...connections]).toEqual([true, false, true]);
  expect(shown(events, ANSWER_NODE)).toEqual([ANSWER]);
  expect(events.of('wait')).toHaveLength(1);
  await server.close();
});

test('a reader that falls behind the buffer is told so, and ends with the same view', async () => {
  const turns = [noting('a'), noting('b'), { answer: ANSWER }];
  const { run, served } = serve(asking, turns, { script: { chunkSize: 2 }, serve: { expose, bufferChars: 3_000 } });
  const whole = serveRun(run, { expose });
  const unread = await served.handle(get());
  await run.result;
  const [slow, all] = [framesOf(await unread.text()), framesOf(await textOf(whole))];
  expect(slow[0].type).toBe('snapshot');
  expect(slow.length).toBeLessThan(all.length / 5);
  expect(slow.slice(1)).toEqual(all.filter(({ seq }) => seq > slow[0].seq));
  const comparable = (frames) => JSON.parse(JSON.stringify(viewAfter(frames)));
  expect(comparable(slow)).toEqual(comparable(all));
  expect(framesOf(await textOf(served, all[1].id))[0].type).toBe('snapshot');
  expect(framesOf(await textOf(served, slow[0].id))).toEqual(slow.slice(1));
});

test('a run that ended before it was served gives its result', async () => {
  const { run } = start(asking, [{ answer: 'Early.' }]);
  await run.result;
  expect((await connect(serveRun(run).handle).remote.result).answer).toBe('Early.');
});

test('a client follows a stored run from one runtime to the next, and seq goes on', async () => {
  const store = memoryStore();
  const first = serve(asking, [noting('a'), { action: 'ask' }], { runtime: { store }, serve: { expose } });
  let { served } = first;
  const { remote, events } = connect((request) => served.handle(request));
  const { waitId } = await next(remote, ({ type }) => type === 'wait');
  await first.run.settled;
  first.run.detach();
  await first.run.result;
  expect((await served.handle(get())).status).toBe(503);

  const runtime = createRuntime({ store, model: scriptedModel([noting('b'), { answer: 'Done.' }]) });
  served = serveRun(await runtime.resume(asking, first.run.id), { expose });
  await next(remote, ({ type }) => type === 'wait');
  expect(viewAfter(events).waits).toHaveLength(1);
  await remote.respond(waitId, { text: 'Blue.' });
  expect(await remote.result).toMatchObject({ status: 'completed', answer: 'Done.', vars: { facts: ['a', 'b'] } });
  const seqs = events.map(({ seq }) => seq);
  expect([...seqs]).toEqual([...new Set(seqs)].sort((a, b) => a - b));
  expect(events.of('result')).toHaveLength(1);
});

test('after a crash in mid-answer, seq is used again, yet the answer is shown whole and once', async () => {
  const store = memoryStore();
  const first = serve(asking, [{ answer: ANSWER }], { runtime: { store }, script: { chunkSize: 1 } });
  let deltas = 0;
  first.run.events$.subscribe(({ type }) => type === 'stream.delta' && ++deltas === 100 && first.run.detach());
  let { served } = first;
  const { remote, events } = connect((request) => served.handle(request));
  await first.run.result;
  await expect.poll(() => events.of('stream.delta').length).toBeGreaterThan(50);
  const runtime = createRuntime({ store, model: scriptedModel([{ answer: 'Short.' }]) });
  served = serveRun(await runtime.resume(asking, first.run.id));
  await remote.result;
  expect(viewAfter(events).streams.map(({ text }) => text)).toEqual(['Short.']);
});

test.each([
  ['a refusal', () => Response.json({ message: 'Sign in.' }, { status: 401 }), 'Sign in.', 1],
  ['a page', () => new Response('<p>Hi</p>'), 'not answer with an event stream', 1],
  ['an outage', () => new Response(null, { status: 502 }), 'out of reach', 3],
  ['no network', () => Promise.reject(new TypeError('fetch failed')), 'fetch failed', 3],
])('%s fails events$, and result says why', async (_, answer, message, attempts) => {
  const handle = vi.fn(answer);
  const { remote, errors } = connect(handle, { maxRetries: 2 });
  const error = { name: 'RemoteError', message: expect.stringContaining(message) };
  expect(await remote.result).toMatchObject({ status: 'failed', reason: 'detached', error });
  expect(errors).toMatchObject([error]);
  expect(handle).toHaveBeenCalledTimes(attempts);
});

test('heartbeats keep an idle connection, a silent one is replaced, and detach leaves no timer', async () => {
  const { run, served } = serve(asking, [{ action: 'ask' }]);
  await run.settled;
  vi.useFakeTimers();
  const silent = new Response(new ReadableStream(), { headers: { 'content-type': 'text/event-stream' } });
  const handle = vi.fn(served.handle).mockResolvedValueOnce(silent);
  const { remote, events } = connect(handle);
  await vi.advanceTimersByTimeAsync(600_000);
  expect(handle).toHaveBeenCalledTimes(2);
  expect(events.of('wait')).toHaveLength(1);
  remote.detach();
  await vi.advanceTimersByTimeAsync(1);
  expect(vi.getTimerCount()).toBe(0);
  expect((await remote.result).reason).toBe('detached');
  expect(run.waits).toHaveLength(1);
});
