import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { NativeConnection } from '@temporalio/worker';
import { ANSWER_NODE, connectRun, createRuntime, defineGuard, op, replay, simpleMemory } from 'loopchart';
import { createHandler } from 'loopchart/server';
import { sqliteStore } from 'loopchart/sqlite';
import { createTemporalRuntime } from 'loopchart/temporal';
import { scriptedModel } from 'loopchart/testing';
import { startVisualizer } from 'loopchart/visualizer';
import { expect, onTestFinished, test } from 'vitest';
import { clientOf } from '../visualizer/client.js';
import { address, allEvents, client, folder, startWorker } from './cluster.js';
import { aborted, action, gate, loopWith } from './loops.mjs';

const ANSWER = 'The first half, 日志 🙂 ~ and the second half.';
const HALF = ANSWER.slice(0, ANSWER.indexOf('~'));
const soon = (read) => expect.poll(read, { timeout: 60_000 });

/** Each worker and the client have a handle of their own on one file. */
function cluster(runtimeOptions) {
  const [taskQueue, path] = [randomUUID(), join(folder, `${randomUUID()}.db`)];
  const open = () => {
    const store = sqliteStore(path);
    onTestFinished(() => store.close());
    return store;
  };
  const store = open();
  return {
    store,
    runtime: createTemporalRuntime({ client, taskQueue, store, ...runtimeOptions }),
    worker: (options, overrides) => startWorker(taskQueue, { store: open(), ...options }, overrides),
  };
}

/** Its answers stop at `~` until the gate opens. */
function halting(turns, opened) {
  const model = scriptedModel(turns, { chunkSize: 1 });
  return {
    ...model,
    async generate(request, onDelta) {
      const deltas = [];
      const end = await model.generate(request, (delta) => deltas.push(delta));
      for (const delta of deltas) {
        if (delta.text === '~') await Promise.race([opened, aborted(request.signal)]);
        onDelta(delta);
      }
      return end;
    },
  };
}

function reading(run) {
  const streams = new Map();
  const subscription = run.events$.subscribe(({ type, nodeId, streamId, text }) => {
    if (type === 'stream.delta' && nodeId === ANSWER_NODE) streams.set(streamId, (streams.get(streamId) ?? '') + text);
    if (type === 'stream.discard') streams.delete(streamId);
  });
  // The follower would otherwise still be reading when the test's store is closed.
  onTestFinished(() => subscription.unsubscribe());
  return () => [...streams.values()].join('');
}

const textsOf = async (runtime, id) => (await runtime.threads.read(id)).messages.map(({ text }) => text);

test.each([undefined, 1])(
  'a thread keeps messages, calls, files and masks (historyLength %s)',
  async (historyLength) => {
    const { runtime, store, worker } = cluster({ historyLength });
    const read = action('read', async ({ attachments }) =>
      op.Continue({ feedback: await new Response(attachments[0].open()).text() }),
    );
    const loop = loopWith({ actions: [read], redact: (text) => text.replace('hunter2', '***') });
    const model = scriptedModel([{ action: 'read' }, { answer: 'One.' }, { action: 'read' }, { answer: 'Two.' }]);
    // Both come before any worker does.
    const attachments = [{ name: 'a.txt', open: () => new Blob(['IN THE FILE']).stream() }];
    const first = await runtime.start(loop, 'First, hunter2.', { thread: 't', attachments });
    const second = await runtime.start(loop, 'Second.', { thread: 't' });
    const connection = await NativeConnection.connect({ address });
    onTestFinished(() => connection.close());
    await Promise.all([worker({ loops: [loop], model }), worker({ loops: [loop], model }, { connection })]);

    expect([(await first.result).answer, (await second.result).answer]).toEqual(['One.', 'Two.']);
    expect(await textsOf(runtime, 't')).toEqual(['First, ***.', 'One.', 'Second.', 'Two.']);
    expect(model.prompts[0]).not.toContain('Second.');
    expect(model.prompts[3]).toMatch(/First, \*\*\*[\s\S]*IN THE FILE[\s\S]*One\.[\s\S]*Second\.[\s\S]*IN THE FILE/);
    expect(await replay(loop, await store.read(second.id))).toMatchObject({ ok: true });
    const [stored, asked] = [await allEvents(second), await allEvents({ events$: second.eventsFrom(0) })];
    expect(stored.map(({ type, seq }) => [type, seq])).toEqual(asked.map(({ type, seq }) => [type, seq]));
  },
);

test('a waiting run lets the next pass, and no runtime in a process takes it over', async () => {
  const { runtime, store, worker } = cluster();
  const paid = [];
  const loop = loopWith({ actions: [action('pay', () => paid.push(1) && op.Continue(), { approval: true })] });
  const model = scriptedModel([{ action: 'pay' }, { answer: 'Not yet.' }, { answer: 'Paid.' }]);
  const first = await runtime.start(loop, 'Pay.', { thread: 't' });
  const local = createRuntime({ model, store });
  expect(await local.recover([loop])).toEqual([]);
  await worker({ loops: [loop], model });
  const [{ waitId }] = (await first.settled).waits;
  expect(store.readSummary(first.id)).toMatchObject({ status: 'waiting', waits: [{ waitId }] });
  await expect(local.respond(loop, first.id, waitId, { approved: true })).rejects.toThrow("is Temporal's");

  expect((await (await runtime.start(loop, 'Done?', { thread: 't' })).result).answer).toBe('Not yet.');
  await first.respond(waitId, { approved: true });
  expect((await runtime.threads.read('t')).waits).toEqual([]);
  expect([(await first.result).answer, paid]).toEqual(['Paid.', [1]]);
});

test('replace cancels the run that it takes the place of, and remove erases the thread', async () => {
  const { runtime, store, worker } = cluster();
  const loop = loopWith({ actions: [action('ask', () => op.Wait({ question: 'Which?' }))] });
  const model = scriptedModel([{ action: 'ask' }, { answer: 'New.' }, { action: 'ask' }]);
  await worker({ loops: [loop], model });
  const first = await runtime.start(loop, 'Old.', { thread: 't' });
  await first.settled;
  await expect(runtime.start(loop, 'x', { thread: 't', replace: 'none' })).rejects.toThrow('no user message "none"');
  await (await runtime.start(loop, 'Edited.', { thread: 't', replace: first.id })).result;
  expect([(await first.result).status, await textsOf(runtime, 't')]).toEqual(['cancelled', ['Edited.', 'New.']]);
  expect(model.prompts[1]).not.toContain('Old.');

  const last = await runtime.start(loop, 'More.', { thread: 't' });
  await last.settled;
  expect(await runtime.threads.remove('t')).toBe(true);
  expect([(await last.result).status, store.list()]).toEqual(['cancelled', []]);
});

test('a long thread is summarised', async () => {
  const { runtime, store, worker } = cluster();
  const loop = loopWith({});
  const model = scriptedModel(
    ({ purpose }) => (purpose.kind === 'turn' ? { answer: 'word '.repeat(900) } : 'The gist.'),
    {
      contextTokens: 6_000,
    },
  );
  await worker({ loops: [loop], model });
  for (let count = 0; count < 5; count++)
    expect((await (await runtime.start(loop, `Message ${count}.`, { thread: 't' })).result).status).toBe('completed');
  expect(store.readThread('t', { kind: 'summary' }).length).toBeGreaterThan(0);
  expect(await textsOf(runtime, 't')).toHaveLength(10);
});

test("a terminated workflow doesn't hold up its thread", async () => {
  const { runtime, store, worker } = cluster();
  const loop = loopWith({});
  const first = await runtime.start(loop, 'One.', { thread: 't' });
  await client.workflow.getHandle(first.id).terminate();
  await worker({ loops: [loop], model: scriptedModel([{ answer: 'Two.' }]) });
  expect((await (await runtime.start(loop, 'Two?', { thread: 't' })).result).answer).toBe('Two.');
  expect(store.readSummary(first.id).status).toBe('cancelled');
});

test("a handoff's tokens come live, also to a late follower, and a lost worker's are taken back", async () => {
  const { runtime, worker } = cluster();
  const child = loopWith({ name: 'child' });
  const loop = loopWith({ children: [child], init: () => op.Spawn({ loop: child, input: '', handoff: true }) });
  const stuck = halting([{ answer: 'A lost ~ answer.' }], gate().opened);
  const leaving = await worker({ loops: [loop], model: stuck }, { shutdownGraceTime: 1 });
  const run = await runtime.start(loop);
  const early = reading(run);
  await soon(early).toBe('A lost ');
  await leaving.stop();

  const rest = gate();
  await worker({ loops: [loop], model: halting([{ answer: ANSWER }], rest.opened) });
  await soon(early).toBe(HALF);
  const late = reading(await runtime.get(loop, run.id));
  await soon(late).toBe(HALF);
  rest.open();
  expect((await run.result).answer).toBe(ANSWER);
  await soon(() => [early(), late()]).toEqual([ANSWER, ANSWER]);
});

test('an answer that a guard holds back reaches no follower', async () => {
  const { runtime, worker } = cluster();
  const check = ({ answer }) => (answer.includes('half') ? op.Continue({ feedback: 'No.' }) : undefined);
  const loop = loopWith({ guards: [defineGuard({ name: 'halves', at: 'answer', check })] });
  // Long enough for the follower to have asked for the text.
  const later = new Promise((resolve) => setTimeout(resolve, 6_000));
  await worker({ loops: [loop], model: halting([{ answer: ANSWER }, { answer: 'Fine.' }], later) });
  const events = await allEvents(await runtime.start(loop));
  expect(events.filter(({ type, nodeId }) => type === 'stream.delta' && nodeId === ANSWER_NODE)).toMatchObject([
    { text: 'Fine.' },
  ]);
});

test('createHandler serves it: a message sent twice, an approval by staff, live text and a cancel', async () => {
  const { runtime, worker } = cluster();
  const [paid, rest] = [[], gate()];
  const loop = loopWith({
    actions: [action('pay', ({ deps }) => paid.push(deps.owner) && op.Continue(), { approval: true })],
  });
  const model = halting([{ action: 'pay' }, { answer: ANSWER }, { action: 'pay' }], rest.opened);
  await worker({ loops: [loop], model, deps: ({ meta }) => ({ owner: meta.owner }) });
  const handle = createHandler({
    runtime,
    loops: [loop],
    authenticate: (request) => ({ id: request.headers.get('x-user') }),
    mayApprove: ({ user }) => user.id === 'staff',
  });
  const as = (user) => (url, init) => {
    const request = new Request(new URL(url, 'http://127.0.0.1'), init);
    request.headers.set('x-user', user);
    return handle(request);
  };
  const post = (user, path, body) =>
    as(user)(path, { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) });
  const send = async (id) => (await (await post('ann', '/threads/t/messages', { text: 'Pay.', id })).json()).runId;
  const waits = async () => (await as('staff')('/waits')).json();

  const [runId, again] = await Promise.all([send('m1'), send('m1')]);
  expect(again).toBe(runId);
  const remote = connectRun(`http://127.0.0.1/runs/${runId}`, { fetch: as('ann') });
  const text = reading(remote);
  await soon(waits).toHaveLength(1);
  const approval = { type: 'respond', waitId: (await waits())[0].waitId, response: { approved: true } };
  const statuses = [];
  for (const user of ['ann', 'staff', 'staff']) statuses.push((await post(user, `/runs/${runId}`, approval)).status);
  expect(statuses).toEqual([403, 204, 409]);
  await soon(text).toBe(HALF);
  rest.open();
  expect([(await remote.result).answer, text(), paid]).toEqual([ANSWER, ANSWER, ['ann']]);

  const second = connectRun(`http://127.0.0.1/runs/${await send('m2')}`, { fetch: as('ann') });
  await soon(waits).toHaveLength(1);
  await second.cancel();
  expect([(await second.result).status, await waits()]).toEqual(['cancelled', []]);
});

test("a worker without the client's store fails the run with the cause", async () => {
  const { runtime, worker } = cluster();
  const loop = loopWith({});
  await worker({ loops: [loop], store: undefined });
  expect((await (await runtime.start(loop)).result).error.message).toMatch('this worker has none');
});

test('the visualizer follows a run, answers it through the runtime, and a process can fork it', async () => {
  const { runtime, store, worker } = cluster();
  const loop = loopWith({ actions: [action('pay', () => op.Continue(), { approval: true })] });
  const respond = async ({ summary }, ...answer) => (await runtime.get(loop, summary.id)).respond(...answer);
  const visualizer = await startVisualizer({ store, respond });
  onTestFinished(() => visualizer.close());
  const run = await runtime.start(loop, 'Pay.');
  const page = clientOf(visualizer);
  const seen = await page.follow(run.id);
  await soon(() => JSON.stringify(seen.stored)).toMatch('"running"');
  expect(JSON.stringify(seen.stored)).not.toMatch('interrupted');

  await worker({ loops: [loop], model: scriptedModel([{ action: 'pay' }, { answer: 'Paid.' }]) });
  const [{ waitId }] = (await run.settled).waits;
  expect(await page.command({ type: 'respond', id: run.id, waitId, response: { approved: true } })).toEqual({});
  await soon(() => seen.steps.at(-1)?.phase).toBe('completed');
  const fork = await createRuntime({ model: scriptedModel([{ answer: 'Forked.' }]), store }).fork(loop, run.id, {
    turn: 2,
  });
  expect((await fork.result).answer).toBe('Forked.');
});

test("an edit makes the workers' memory forget, and an erase the client's", async () => {
  const memory = simpleMemory();
  const { runtime, store } = cluster({ memory, taskQueue: 'remembering' });
  const bare = createTemporalRuntime({ client, taskQueue: 'remembering', store });
  const loop = loopWith();
  const model = scriptedModel(() => ({ answer: 'Noted.' }));
  await startWorker('remembering', { loops: [loop], model, store, memory });
  const recall = () => memory.recall({ scope: 'ann', query: 'parcel' });
  const options = { thread: 't', memoryScope: 'ann' };
  const first = await bare.start(loop, 'The parcel is GONE.', options);
  await first.result;
  expect(recall()).toHaveLength(1);

  await (await bare.start(loop, 'The parcel is here.', { ...options, replace: first.id })).result;
  expect(model.prompts.at(-1)).not.toContain('GONE');
  expect(recall()).toEqual(['User: The parcel is here.\nAnswer: Noted.']);
  expect([await runtime.threads.remove('t'), recall()]).toEqual([true, []]);
});
