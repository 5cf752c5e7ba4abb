import { ANSWER_NODE, createRuntime, defineGuard, memoryStore, op } from 'loopchart';
import { expect, test, vi } from 'vitest';
import { action, gate, noting, shown } from '../engine/harness.js';
import { ANSWER, BASE, HALF, instances, paying } from './instances.js';
import { framesOf } from './wire.js';

const soon = (read) => expect.poll(read, { timeout: 20_000 });
const textOf = (events) => shown(events, ANSWER_NODE).join('');

async function inMidAnswer(turns = [{ answer: ANSWER }], options) {
  const all = instances(turns, options);
  const release = all.hold();
  const runId = await all.a.send('Go.');
  const client = all.b.connect(runId);
  await soon(() => textOf(client.events)).toBe(HALF);
  return { ...all, ...client, release, runId };
}

test('tokens reach a client of another instance, and one that comes in mid-answer', async () => {
  const { a, instance, runId, release, remote, events } = await inMidAnswer();
  const late = [a, instance()].map((one) => one.connect(runId));
  for (const client of late) await soon(() => textOf(client.events)).toBe(HALF);
  release();
  for (const client of [{ remote, events }, ...late]) {
    await client.remote.result;
    expect([textOf(client.events), client.events.of('stream.discard').length]).toEqual([ANSWER, 0]);
  }
});

test('an id from a live feed holds in one from the store, whose deltas are joined', async () => {
  const { a, b, hold } = instances([{ answer: ANSWER }]);
  const release = hold();
  const runId = await a.send('Go.');
  const reading = (await a.fetch(`${BASE}/runs/${runId}`)).text();
  const watcher = a.connect(runId);
  await soon(() => textOf(watcher.events)).toBe(HALF);
  release();
  const frames = framesOf(await reading);
  expect(frames.filter(({ type }) => type === 'stream.delta').length).toBeGreaterThan(1);
  for (const [index, { id }] of frames.entries()) {
    const response = await b.fetch(`${BASE}/runs/${runId}`, { headers: { 'last-event-id': id } });
    const all = [...frames.slice(0, index + 1), ...framesOf(await response.text())];
    expect([textOf(all), all.filter(({ type }) => type === 'result').length]).toEqual([ANSWER, 1]);
    expect(response.status).toBe(index === frames.length - 1 ? 204 : 200);
  }
});

test('when messages between instances are lost, the store makes up for them', async () => {
  const store = memoryStore();
  let count = 0;
  const lossy = { ...store, publish: (key, message) => ++count % 2 && store.publish(key, message) };
  const long = `${'日"\\'.repeat(3_000)}|${'🙂'.repeat(3_000)}`;
  const { a, b } = instances([noting('a'), { answer: long }], { store: lossy, script: { chunkSize: 50 } });
  const { remote, events } = b.connect(await a.send('Go.'));
  await remote.result;
  expect(textOf(events)).toBe(long);
});

test('a cancel reaches the owner', async () => {
  const { remote, events } = await inMidAnswer();
  await remote.cancel();
  expect([(await remote.result).status, textOf(events)]).toEqual(['cancelled', HALF]);
});

test('a long steer reaches the owner once, and is stored when it is taken', async () => {
  const { remote, release, model, b } = await inMidAnswer([{ answer: ANSWER }, { answer: 'Brief.' }]);
  const text = `Be brief. ${'日'.repeat(4_000)}`;
  expect(await remote.steer(text)).toBe(true);
  expect((await b.get('/threads/t')).messages.map((message) => message.text)).toEqual(['Go.', text]);
  release();
  expect((await remote.result).answer).toBe('Brief.');
  expect(model.prompts[1].split('Be brief.')).toHaveLength(2);
  expect(await remote.steer('Late.')).toBe(false);
});

test("an approval reaches an owner that is at work on the run's other child", async () => {
  const working = gate();
  const base = instances([]).loop;
  const children = [
    base.with({ name: 'payer', actions: [action('pay', () => op.Exit(), { approval: true })] }),
    base.with({ name: 'worker', init: () => working.opened.then(() => op.Exit()) }),
  ];
  const init = () => op.Spawn(children.map(({ name }) => ({ loop: name, input: '' })));
  const { a, b } = instances([{ answer: 'Done.' }], {
    loop: { children, init },
    script: { loops: { payer: [{ action: 'pay' }] } },
  });
  const { remote, events } = b.connect(await a.send('Go.'));
  await soon(() => events.of('wait')).toHaveLength(1);
  const [{ runId, waitId }] = events.of('wait');
  expect(
    (await b.as('staff').post(`/runs/${runId}`, { type: 'respond', waitId, response: { approved: true } })).status,
  ).toBe(204);
  await soon(() => events.of('wait.end')).toHaveLength(1);
  working.open();
  expect((await remote.result).status).toBe('completed');
  expect(events.of('run.start')).toHaveLength(1);
});

test.each(['a', 'b'])('a parked run is steered and cancelled through instance %s', async (name) => {
  const all = instances([paying]);
  const runId = await all.a.send('Go.');
  const { remote } = all[name].connect(runId);
  await soon(async () => (await all.store.readSummary(runId)).status).toBe('waiting');
  expect(await remote.steer('Hurry.')).toBe(true);
  await remote.cancel();
  expect((await remote.result).status).toBe('cancelled');
  expect(await all.b.get('/threads/t')).toMatchObject({
    messages: [{}, { text: 'Hurry.' }, { status: 'cancelled' }],
    waits: [],
  });
});

test('when the owner dies in mid-answer, the instance that is followed takes over, and nothing shows twice', async () => {
  const { a, release, remote, events, model } = await inMidAnswer([
    noting('a'),
    { answer: ANSWER },
    { answer: 'Short.' },
  ]);
  a.die();
  release();
  expect((await remote.result).answer).toBe('Short.');
  expect([textOf(events), model.prompts.length]).toEqual(['Short.', 3]);
});

test('an owner that dies between its ending and its last events leaves a whole answer', async () => {
  const store = memoryStore();
  const append = (index, step, summary, more) => {
    if (step.cause === 'flush' && summary.status === 'completed') all.a.die();
    else store.append(index, step, summary, more);
  };
  const all = instances([], { store: { ...store, append }, loop: { init: () => op.Exit({ answer: ANSWER }) } });
  const { remote, events } = all.b.connect(await all.a.send('Go.'));
  expect([(await remote.result).answer, textOf(events)]).toEqual([ANSWER, ANSWER]);
});

test('a deadline fires for a followed run whose owner is gone', async () => {
  const { a, b, store } = instances([{ action: 'hurry' }, { answer: 'Too slow.' }]);
  const runId = await a.send('Go.');
  await expect.poll(async () => (await store.readSummary(runId)).deadline, { interval: 1 }).toBeDefined();
  a.die();
  expect((await b.connect(runId).remote.result).answer).toBe('Too slow.');
});

test('removing a thread stops its run on another instance', async () => {
  const { b, store } = await inMidAnswer();
  expect((await b.fetch(`${BASE}/threads/t`, { method: 'DELETE' })).status).toBe(204);
  expect(await store.list()).toEqual([]);
});

test('replacing a message stops its run on another instance', async () => {
  const { b, runId, remote } = await inMidAnswer([{ answer: ANSWER }, { answer: 'Other.' }]);
  expect((await b.connect(await b.send('Else.', { replace: runId })).remote.result).answer).toBe('Other.');
  expect((await remote.result).status).toBe('cancelled');
});

test('a reader that never reads holds up nobody, and one that leaves leaves nothing behind', async () => {
  const store = memoryStore();
  let subscriptions = 0;
  const subscribe = (...args) => {
    const stop = store.subscribe(...args);
    subscriptions++;
    return () => stop() ?? subscriptions--;
  };
  const { b, runId, release, remote } = await inMidAnswer([{ answer: ANSWER }, paying], {
    store: { ...store, subscribe },
  });
  const unread = await b.fetch(`${BASE}/runs/${runId}`);
  release();
  expect((await remote.result).answer).toBe(ANSWER);
  expect(textOf(framesOf(await unread.text()))).toBe(ANSWER);
  const waiting = await b.send('Pay.');
  await (await b.fetch(`${BASE}/runs/${waiting}`)).body.cancel();
  await soon(() => store.readSummary(waiting)?.status).toBe('waiting');
  // The one that is left is the waiting run's own, by which it learns of an answer elsewhere.
  await soon(() => subscriptions).toBe(1);
  await b.fetch(`${BASE}/threads/t`, { method: 'DELETE' });
  await soon(() => subscriptions).toBe(0);
});

test('recover goes on with the dead and the overdue, once, and leaves the others', async () => {
  let hurried = 0;
  const turns = ({ messages }) => {
    const prompt = JSON.stringify(messages);
    return prompt.includes('Pay!')
      ? paying
      : prompt.includes('Hurry!') && hurried++ === 0
        ? { action: 'hurry' }
        : { answer: ANSWER };
  };
  const { a, b, instance, store, loop, hold, model } = instances(turns);
  const release = hold();
  const [dead, parked, alive] = [
    await a.send('Go!', {}, '1'),
    await a.send('Pay!', {}, '2'),
    await b.send('Go!', {}, '3'),
  ];
  await soon(() => model.prompts).toHaveLength(3);
  await soon(async () => (await store.readSummary(parked)).status).toBe('waiting');
  const overdue = await a.send('Hurry!', {}, '4');
  await expect.poll(async () => (await store.readSummary(overdue)).deadline, { interval: 1 }).toBeDefined();
  a.die();
  await soon(() => store.list({ dueBy: Date.now() })).toHaveLength(1);
  const deps = vi.fn(({ meta }) => ({ owner: meta.owner }));
  expect(await instance().runtime.recover([loop.with({ name: 'unrelated' })], { deps })).toEqual([]);
  expect(deps).not.toHaveBeenCalled();
  const runs = (
    await Promise.all([instance(), instance()].map(({ runtime }) => runtime.recover([loop], { deps })))
  ).flat();
  expect(runs.map(({ id }) => id).sort()).toEqual([dead, overdue].sort());
  release();
  for (const run of [...runs, b.connect(alive).remote]) expect((await run.result).status).toBe('completed');
  await expect(createRuntime().recover([loop])).rejects.toThrow('"store"');
});

test("an upload is there for a run that goes on elsewhere, and for the thread's next message", async () => {
  const read = action('read', async ({ attachments: [file] }) =>
    op.Exit({ answer: await new Response(file.open()).text() }),
  );
  const { a, b } = instances([{ action: 'ask' }, { action: 'read' }, { action: 'read' }], {
    loop: { actions: [read, action('ask', () => op.Wait({ question: 'Which?' }))] },
  });
  const body = new FormData();
  body.append('files', new File(['Hello'], 'a.txt', { type: 'text/plain' }));
  const { runId } = await (await a.fetch(`${BASE}/threads/t/messages`, { method: 'POST', body })).json();
  const { remote, events } = b.connect(runId);
  await soon(() => events.of('wait')).toHaveLength(1);
  a.die();
  await remote.respond(events.of('wait')[0].waitId, { text: 'That one.' });
  expect((await remote.result).answer).toBe('Hello');
  expect((await b.connect(await b.send('Again.')).remote.result).answer).toBe('Hello');
});

test("a handoff's tokens stream through another instance", async () => {
  const child = instances([]).loop.with({ name: 'child' });
  const init = () => op.Spawn({ loop: 'child', input: 'Go.', handoff: true });
  const { release, remote, events } = await inMidAnswer(undefined, { loop: { children: [child], init } });
  release();
  expect([(await remote.result).answer, textOf(events)]).toEqual([ANSWER, ANSWER]);
});

test('an answer that a guard sends back reaches no client, and no thread', async () => {
  const check = ({ answer }) => (answer.includes('4111') ? op.Continue({ feedback: 'Leave it out.' }) : undefined);
  const guards = [defineGuard({ name: 'no_cards', at: 'answer', check })];
  const { a, b } = instances([{ answer: 'Card 4111.' }, { answer: 'Your card.' }], {
    loop: { guards },
    handler: { expose: { events: ['action', 'op', 'guard'] } },
  });
  const { remote, events } = b.connect(await a.send('Go.'));
  await remote.result;
  expect(textOf(events)).toBe('Your card.');
  expect(JSON.stringify([events, await b.get('/threads/t')])).not.toContain('Card 4111');
});

test('an instance with no model refuses an approval, says nothing of why, and leaves it open', async () => {
  const { a, instance, store, errors } = instances([paying]);
  const runId = await a.send('Go.');
  await soon(async () => (await store.readSummary(runId)).status).toBe('waiting');
  const staff = instance({ model: undefined }).as('staff');
  const [{ waitId }] = await staff.get('/waits');
  const response = await staff.post(`/runs/${runId}`, { type: 'respond', waitId, response: { approved: true } });
  expect([response.status, await response.text()]).toEqual([500, expect.not.stringContaining('model')]);
  expect([errors.length, (await staff.get('/waits')).length]).toEqual([1, 1]);
});

test('a run goes back and forth between instances, and each client sees each approval once', async () => {
  const { a, b, paid, store } = instances([paying, paying, paying, paying]);
  const runId = await a.send('Go.');
  const clients = [a, b].map((one) => one.connect(runId));
  const open = async () => (await a.as('staff').get('/waits'))[0]?.waitId;
  for (const one of [b, a, b]) {
    await soon(open).toBeDefined();
    const command = { type: 'respond', waitId: await open(), response: { approved: true } };
    expect((await one.as('staff').post(`/runs/${runId}`, command)).status).toBe(204);
  }
  await soon(() => [paid.length, store.readSummary(runId).status]).toEqual([3, 'waiting']);
  expect(await clients[0].remote.steer('Stop soon.')).toBe(true);
  await clients[1].remote.cancel();
  for (const { remote, events } of clients) {
    expect((await remote.result).status).toBe('cancelled');
    expect(events.of('wait.end').filter(({ how }) => how === 'approved')).toHaveLength(3);
  }
  expect((await a.get('/threads/t')).messages.map(({ text }) => text)).toContain('Stop soon.');
});
