// What must hold of a conversation whichever instance each request reaches.
import { createRuntime, memoryStore, op, StoreError } from 'loopchart';
import { describe, expect, test, vi } from 'vitest';
import { action, gate, note, noting } from '../engine/harness.js';
import { ANSWER, BASE, instances, paying } from './instances.js';

const soon = (read) => expect.poll(read, { timeout: 20_000 });
const statusOf = (store, id) => soon(async () => (await store.readSummary(id))?.status);
const approving = (waitId, approved = true) => ({ type: 'respond', waitId, response: { approved } });
const textsIn = async (instance) => (await instance.get('/threads/t')).messages.map(({ text }) => text);
const inputOf = (store, { runId }) => store.readSummary(runId).input;

/** The model pays for a message that says so, and otherwise repeats it. */
function shop(options) {
  const store = options?.store ?? memoryStore();
  const script = (request) => {
    const input = inputOf(store, request);
    return input.startsWith('Pay') && request.purpose.iteration === 1 ? paying : { answer: `Re ~ ${input}` };
  };
  return instances(script, { ...options, store });
}

async function waitingForStaff(options) {
  const all = shop(options);
  const runId = await all.a.send('Pay.');
  await statusOf(all.store, runId).toBe('waiting');
  return { ...all, runId, waitId: all.store.readSummary(runId).waits[0].waitId };
}

describe('an edit', () => {
  test('on another instance takes the approval from staff, and nothing is paid', async () => {
    const { a, b, store, runId, waitId, paid } = await waitingForStaff();
    const edit = await b.send('Never mind.', { replace: runId });
    for (const instance of [a, b]) {
      expect(await instance.as('staff').get('/waits')).toEqual([]);
      expect((await instance.as('staff').post(`/runs/${runId}`, approving(waitId))).status).toBe(409);
    }
    await statusOf(store, edit).toBe('completed');
    expect([paid, store.readSummary(runId).status]).toEqual([[], 'cancelled']);
  });

  test('whose instance dies at once has still withdrawn the approval', async () => {
    const { a, b, runId, waitId, paid } = await waitingForStaff();
    await b.send('Never mind.', { replace: runId });
    b.die();
    expect(await a.as('staff').get('/waits')).toEqual([]);
    expect((await a.as('staff').post(`/runs/${runId}`, approving(waitId))).status).toBe(409);
    expect(paid).toEqual([]);
  });

  test('whose instance drains before it has cancelled anything goes on in another', async () => {
    const deps = (owner) => (slow ? slow.opened.then(() => ({ owner })) : { owner });
    let slow;
    const { a, b, store, runId } = await waitingForStaff({ handler: { deps } });
    const append = store.append;
    store.append = (...commit) => {
      if (commit[0] === 0) slow = gate();
      return append(...commit);
    };
    const edit = await b.send('Never mind.', { replace: runId });
    const drained = b.runtime.drain();
    slow.open();
    await drained;
    expect((await a.connect(edit).remote.result).status).toBe('completed');
    expect(store.readSummary(runId).status).toBe('cancelled');
  });

  test('stops a run that another instance is at work on, before its next handler', async () => {
    const [checking, checked, handle] = [gate(), gate(), vi.fn()];
    const verify = () => {
      checking.open();
      return checked.opened;
    };
    const { a, b, store } = instances(
      (request) => (inputOf(store, request) === 'Go.' ? { action: 'book' } : { answer: 'Fine.' }),
      { loop: { actions: [action('book', handle, { verify })] } },
    );
    const runId = await a.send('Go.');
    await checking.opened;
    const edit = await b.send('Stay.', { replace: runId });
    checked.open();
    await statusOf(store, edit).toBe('completed');
    expect([handle.mock.calls, await textsIn(a)]).toEqual([[], ['Stay.', 'Fine.']]);
  });

  test('loses to another of the same message with 409', async () => {
    const { a, b, store } = shop();
    const replace = await a.send('First.');
    await statusOf(store, replace).toBe('completed');
    const edit = (instance, text) => instance.post('/threads/t/messages', { text, replace });
    const responses = await Promise.all([edit(a, 'Left.'), edit(b, 'Right.')]);
    expect(responses.map(({ status }) => status).sort()).toEqual([202, 409]);
    const won = responses[0].status === 202 ? 'Left.' : 'Right.';
    await soon(() => textsIn(b)).toEqual([won, `Re ~ ${won}`]);
  });
});

test('messages run in the order in which the store took them, on whichever instance', async () => {
  const begun = [];
  const { a, b, instance, store, hold } = shop({ loop: { init: ({ input }) => void begun.push(input) } });
  const release = hold();
  const servers = [a, b, instance()];
  const texts = Array.from({ length: 9 }, (_, index) => `Message ${index}.`);
  let last;
  for (const [index, text] of texts.entries()) last = await servers[(index * 2) % 3].send(text);
  release();
  await statusOf(store, last).toBe('completed');
  expect(begun).toEqual(texts);
});

test('a steer that is sent again applies once, also after its owner has died', async () => {
  const { a, b, store, hold } = shop();
  const release = hold();
  const runId = await a.send('Go.');
  const steer = { type: 'steer', text: 'Be brief.', id: 's1' };
  for (const instance of [a, b]) expect((await instance.post(`/runs/${runId}`, steer)).status).toBe(204);
  a.die();
  expect((await b.post(`/runs/${runId}`, steer)).status).toBe(204);
  release();
  await b.connect(runId).remote.result;
  expect([store.readSummary(runId).status, await textsIn(b)]).toEqual(['completed', ['Go.', 'Be brief.', 'Re ~ Go.']]);
});

describe('after a deploy', () => {
  async function redeployed(change) {
    const finalize = vi.fn();
    const store = memoryStore();
    const script = (request) =>
      inputOf(store, request) === 'Go.'
        ? [noting('a'), paying, { answer: 'Paid.' }][request.purpose.iteration - 1]
        : { answer: 'Fine.' };
    const old = instances(script, { store });
    const runId = await old.a.send('Go.');
    await statusOf(store, runId).toBe('waiting');
    old.a.die();
    const pay = action('pay', () => op.Continue(), { approval: true });
    const next = instances(script, { store, loop: { finalize, ...change(pay) } });
    return { ...next, runId, finalize, waitId: store.readSummary(runId).waits[0].waitId };
  }
  const withoutPay = () => ({ actions: [note] });

  test('that renames an action which the run has finished with, its approval goes on', async () => {
    const { a, store, runId, waitId } = await redeployed((pay) => ({ actions: [pay] }));
    expect((await a.as('staff').post(`/runs/${runId}`, approving(waitId))).status).toBe(204);
    await statusOf(store, runId).toBe('completed');
  });

  test.each([
    ['cancel', 'cancelled', ({ a, runId }) => a.post(`/runs/${runId}`, { type: 'cancel' })],
    ['deny', 'completed', ({ a, runId, waitId }) => a.as('staff').post(`/runs/${runId}`, approving(waitId, false))],
    ['edit', 'cancelled', ({ a, runId }) => a.post('/threads/t/messages', { text: 'Stay.', replace: runId })],
    ['erase', undefined, ({ a }) => a.fetch(`${BASE}/threads/t`, { method: 'DELETE' })],
  ])('that takes away the action that waits, %s works, and passes finalize', async (_, status, act) => {
    const all = await redeployed(withoutPay);
    expect((await act(all)).ok).toBe(true);
    await statusOf(all.store, all.runId).toBe(status);
    expect(all.finalize.mock.calls.filter(([{ runId }]) => runId === all.runId)).toHaveLength(1);
  });

  test('that takes away the whole loop, a cancel works', async () => {
    const { a, store, runId } = await redeployed(() => ({ name: 'renamed' }));
    expect((await a.post(`/runs/${runId}`, { type: 'cancel' })).status).toBe(204);
    expect(store.readSummary(runId).status).toBe('cancelled');
  });
});

describe('limits', () => {
  test('a full thread refuses new messages and steers, but no edit and no repeat', async () => {
    const { a, b, hold, store } = shop({ handler: { limits: { queued: 2 } } });
    const release = hold();
    const first = await a.send('One.');
    await b.send('Two.', { id: 'two' });
    const steer = (id) => b.post(`/runs/${first}`, { type: 'steer', text: 'Hurry.', id });
    const send = (body) => a.post('/threads/t/messages', body);
    expect((await steer('s1')).status).toBe(204);
    const refused = await send({ text: 'Three.' });
    expect([refused.status, refused.headers.get('retry-after'), (await steer('s2')).status]).toEqual([429, '1', 429]);
    expect([(await steer('s1')).status, (await send({ text: 'Two.', id: 'two' })).status]).toEqual([204, 202]);
    const edit = await a.send('Two, again.', { replace: 'two' });
    release();
    await statusOf(store, edit).toBe('completed');
    expect((await send({ text: 'Three.' })).status).toBe(202);
  });

  test("one user's runs at work are limited, and no other user's", async () => {
    const { a, b, hold } = shop({ handler: { limits: { running: 3 } } });
    hold();
    const send = (client, thread) => client.post(`/threads/${thread}/messages`, { text: 'Go.' });
    const statuses = (await Promise.all([...'vwxyz'].map((thread) => send(a, thread)))).map(({ status }) => status);
    expect(statuses.sort()).toEqual([202, 202, 202, 429, 429]);
    expect([(await send(b, 'u')).status, (await send(b.as('bob'), 'u')).status]).toEqual([429, 202]);
  });
});

test("a queued message's file is read back from the store", async () => {
  const read = [];
  const init = async ({ attachments }) => {
    for (const { open } of attachments) read.push(await new Response(await open()).text());
  };
  const inner = memoryStore();
  const store = { ...inner, readBlob: vi.fn(inner.readBlob) };
  const { a, hold } = shop({ store, loop: { init } });
  const release = hold();
  await a.send('One.');
  const body = new FormData();
  body.set('text', 'Two.');
  body.append('files', new File(['One teapot.'], 'order.txt'));
  const { runId } = await (await a.fetch(`${BASE}/threads/t/messages`, { method: 'POST', body })).json();
  expect(store.readBlob).not.toHaveBeenCalled();
  release();
  await statusOf(store, runId).toBe('completed');
  expect([read, store.readBlob.mock.calls.length > 0]).toEqual([['One teapot.'], true]);
});

test('a store that words its errors in its own way gives the same statuses', async () => {
  const inner = memoryStore();
  const reworded =
    (work) =>
    (...args) => {
      try {
        return work(...args);
      } catch {
        throw new StoreError('Nein.');
      }
    };
  const store = Object.fromEntries(Object.entries(inner).map(([name, work]) => [name, reworded(work)]));
  const { a, b, hold } = instances([{ answer: ANSWER }], { store });
  hold();
  await a.send('Go.');
  expect((await b.fetch(`${BASE}/threads?after=gone`)).status).toBe(400);
  expect((await b.post('/threads/t/messages', { text: 'Again.', replace: 'gone' })).status).toBe(404);
  expect((await b.fetch(`${BASE}/threads/t`, { method: 'DELETE' })).status).toBe(204);
});

test('a request reads no more of the store when there is ten times as much in it', async () => {
  async function itemsRead(size) {
    const inner = memoryStore();
    let items = 0;
    const counting =
      (work) =>
      (...args) => {
        const result = work(...args);
        items += Array.isArray(result) ? result.length : 0;
        return result;
      };
    const store = {
      ...inner,
      ...Object.fromEntries(['list', 'listThreads'].map((name) => [name, counting(inner[name])])),
    };
    const mayApprove = ({ user }) => user.id === 'staff';
    const { a, loop } = shop({ store, handler: { mayApprove } });
    let last;
    for (let index = 0; index < size; index++) {
      await statusOf(store, await a.send('Hello.')).toBe('completed');
      last = await a.as(`user${index}`).send('Pay.');
    }
    await statusOf(store, last).toBe('waiting');
    items = 0;
    await a.get('/waits');
    await a.get('/threads');
    await createRuntime({ store }).recover([loop]);
    await a.connect(await a.send('Hello.', { id: 'own' })).remote.result;
    return items;
  }
  expect(await itemsRead(20)).toBeLessThanOrEqual((await itemsRead(2)) * 1.5);
});

describe("a follower in the owner's process", () => {
  const notes = (count) => [...Array.from({ length: count }, (_, turn) => noting(`Note ${turn}.`)), { answer: ANSWER }];

  test('gets what one in another process gets, and reads the store no more often for a longer run', async () => {
    async function readsFor(turns) {
      const [store, begin] = [memoryStore(), gate()];
      const { a, b } = instances(notes(turns), { store, loop: { init: () => begin.opened, maxIterations: 50 } });
      const runId = await a.send('Go.');
      const here = a.connect(runId);
      await soon(() => here.events.length).toBeGreaterThan(0);
      const read = vi.spyOn(store, 'read');
      begin.open();
      expect((await here.remote.result).answer).toBe(ANSWER);
      const reads = read.mock.calls.length;
      const there = b.connect(runId);
      await there.remote.result;
      const types = ({ events }) => events.map(({ type }) => type).filter((type) => type !== 'stream.delta');
      expect(types(here)).toEqual(types(there));
      return reads;
    }
    expect(await readsFor(20)).toBeLessThanOrEqual(await readsFor(2));
  });

  test('gets the answer of a process that took the run over, while its own still waits for the model', async () => {
    const store = memoryStore();
    const claim = vi.spyOn(store, 'claim');
    const { a, b, loop, hold } = instances(() => ({ answer: ANSWER }), { store });
    const letFirstGoOn = hold();
    const runId = await a.send('Go.');
    const { remote, events } = a.connect(runId);
    await soon(() => events.some(({ type }) => type === 'stream.delta')).toBe(true);
    for (const { value: lease } of claim.mock.results) lease?.release();
    // Opening a new hold lets later calls through, and leaves the first one waiting.
    hold()();
    await (await b.runtime.resume(loop, runId)).result;
    expect((await remote.result).answer).toBe(ANSWER);
    letFirstGoOn();
  });

  test('is told of no ending that the store refused', async () => {
    const [store, begin] = [memoryStore(), gate()];
    const { a } = instances(notes(0), { store, loop: { init: () => begin.opened } });
    const runId = await a.send('Go.');
    const { remote, events } = a.connect(runId);
    await soon(() => events.length).toBeGreaterThan(0);
    const append = store.append;
    store.append = (index, step, ...rest) => {
      if (step.phase !== 'completed') return append(index, step, ...rest);
      store.append = append;
      throw new StoreError('The disk is full.');
    };
    begin.open();
    await remote.result;
    expect([store.append, store.readSummary(runId).status]).toEqual([append, 'completed']);
  });
});
