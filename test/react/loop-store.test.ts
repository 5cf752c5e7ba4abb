import { createRuntime, op, serveRun } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import { describe, expect, test, vi } from 'vitest';
import { LoopStore } from '../../src/adapters/react/loop-store.js';
import { action, gate, loopWith, note, noting } from '../engine/harness.js';
import { connect } from '../serve/wire.js';

const loop = loopWith({
  vars: { facts: ['start'], closed: false },
  actions: [note, action('ask', () => op.Wait({ question: 'Which?' }))],
  finalize: () => op.Continue({ vars: { closed: true } }),
});

const expose = { vars: ['facts', 'closed'], events: ['state'] };

describe.each([
  ['local', (run) => run],
  ['remote', (run) => connect(serveRun(run, { expose }).handle).remote],
])('a %s run', (_, reach) => {
  function mounted(turns, script) {
    const store = new LoopStore();
    const unmount = store.mount();
    const runs = [];
    const open = () => {
      runs.push(createRuntime({ model: scriptedModel(turns, script) }).run(loop, 'Hello.'));
      return reach(runs.at(-1));
    };
    const until = (status) => expect.poll(() => store.states.getState().status, { timeout: 20_000 }).toBe(status);
    return { store, unmount, runs, open, until };
  }

  test('gives state, vars, waits and the result, and reports a refusal', async () => {
    const { store, open, until } = mounted([noting('a'), { action: 'ask' }, { answer: 'Done.' }]);
    store.start(open);
    expect(store.states.getState().status).toBe('running');
    await until('waiting');
    expect(store.states.getState()).toMatchObject({
      state: 'waiting',
      iteration: 2,
      vars: { facts: ['start', 'a'], closed: false },
      waits: [{ kind: 'question', question: 'Which?' }],
    });
    const [{ waitId }] = store.states.getState().waits;
    expect(await store.control((run) => run.respond('other', { text: '' }))).toBe(false);
    await expect.poll(() => store.states.getState().error?.message).toContain('No wait "other"');
    expect(await store.control((run) => run.respond(waitId, { text: 'Blue.' }))).toBe(true);
    await until('completed');
    expect(store.states.getState()).toMatchObject({
      answer: 'Done.',
      vars: { closed: true },
      waits: [],
      error: undefined,
    });
    store.reset();
    expect(store.states.getState()).toMatchObject({ status: 'idle', answer: '' });
  });

  test('applies discards, and renders a fast stream in batches', async () => {
    const answer = 'x'.repeat(5_000);
    const rejected = { text: '{"@action": "directly_answer", "answer_payload": "Wrong', finish: 'length' };
    const { store, open, until } = mounted([rejected, { answer }], { chunkSize: 1 });
    const [render, onEvent] = [vi.fn(), vi.fn()];
    store.states.subscribe(render);
    store.options = { onEvent };
    store.start(open);
    await until('completed');
    expect(onEvent).toHaveBeenCalledWith(expect.objectContaining({ type: 'stream.discard' }));
    expect(store.states.getState().streams).toMatchObject([{ text: answer, done: true }]);
    expect(render.mock.calls.length).toBeLessThan(onEvent.mock.calls.length / 20);
  });

  test('is cancelled by an unmount, or by the next start, which alone is shown', async () => {
    const { store, open, until, unmount, runs } = mounted([{ action: 'ask' }]);
    store.start(open);
    await until('waiting');
    store.start(open);
    expect(await runs[0].result).toMatchObject({ status: 'cancelled', vars: { closed: true } });
    await until('waiting');
    expect(store.states.getState().waits[0].runId).toBe(runs[1].id);
    unmount();
    expect((await runs[1].result).status).toBe('cancelled');
  });

  test('is cancelled when it opens after the unmount', async () => {
    const { store, open, unmount, runs } = mounted([{ action: 'ask' }]);
    const [asked, late] = [gate(), gate()];
    store.start(() => {
      asked.open();
      return late.opened.then(open);
    });
    await asked.opened;
    unmount();
    late.open();
    await expect.poll(() => runs.length).toBe(1);
    expect((await runs[0].result).status).toBe('cancelled');
  });

  test('can outlive its component', async () => {
    const { store, open, until, unmount, runs } = mounted([{ action: 'ask' }, { answer: 'Done.' }]);
    store.options = { cancelOnUnmount: false };
    store.start(open);
    await until('waiting');
    unmount();
    await expect.poll(() => store.wasUnmounted).toBe(true);
    runs[0].respond(runs[0].waits[0].waitId, { text: 'Blue.' });
    expect((await runs[0].result).status).toBe('completed');
  });
});

test('a run that fails to open is a failure, with its cause', async () => {
  const store = new LoopStore();
  store.start(() => Promise.reject(new Error('Offline.')));
  await expect.poll(store.states.getState).toMatchObject({ status: 'failed', error: { message: 'Offline.' } });
  expect(await store.control((run) => run.cancel())).toBe(false);
});
