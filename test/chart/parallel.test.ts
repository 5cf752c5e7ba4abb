import { createRuntime, defineGuard, memoryStore, op, replay } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import * as v from 'valibot';
import { describe, expect, test, vi } from 'vitest';
import { action, gate, loopWith, never, next, play, start } from '../engine/harness.js';

const params = v.object({ key: v.string() });
const call = (name, key) => ({ action: name, params: { key } });
const reply = (...calls) => calls;
const fetches = (...keys) => reply(...keys.map((key) => call('fetch', key)));
const done = { answer: 'ok' };
const fetching = (handle, config) => action('fetch', handle, { params, parallel: true, ...config });
const feedbackIn = (events) => events.of('op').flatMap(({ feedback }) => feedback ?? []);

test.each(['text', 'tools', 'schema'])(
  'under %s, calls overlap, see the same vars, and apply in order',
  async (protocol) => {
    const [last, seen] = [gate(), []];
    const fetch = fetching(async ({ params: { key }, vars, stepId }) => {
      seen.push({ vars, stepId });
      if (key === 'c') last.open();
      else await last.opened;
      return op.Continue({ feedback: `got ${key}`, vars: { [key]: 1 } });
    });
    const hooked = [];
    const loop = loopWith({ actions: [fetch], vars: {}, postIteration: ({ last }) => void hooked.push(last.feedback) });
    const { result, model, events } = await play(loop, [fetches('a', 'b', 'c'), done], { script: { protocol } });
    expect(Object.keys(result.vars)).toEqual(['a', 'b', 'c']);
    expect(seen.map(({ vars }) => vars)).toEqual([{}, {}, {}]);
    expect(new Set(seen.map(({ stepId }) => stepId)).size).toBe(3);
    expect(hooked).toEqual(['got a', 'got b', 'got c', undefined]);
    expect(model.prompts[1]).toMatch(/got a[\s\S]*got b[\s\S]*got c/);
    expect(events.of('action').map(({ params }) => params.key)).toEqual(['a', 'b', 'c', undefined]);
  },
);

test('`concurrency` bounds them, and any other call runs alone and in order', async () => {
  const log = [];
  const handle = async ({ params: { key } }) => {
    log.push(`+${key}`);
    await new Promise((resolve) => setTimeout(resolve, 2));
    log.push(`-${key}`);
    return op.Continue();
  };
  const loop = loopWith({ concurrency: 2, actions: [fetching(handle), action('write', handle, { params })] });
  await play(loop, [reply(...fetches('a', 'b', 'c'), call('write', 'w'), call('fetch', 'd')), done]);
  expect(log.slice(0, 3)).toEqual(['+a', '+b', '-a']);
  expect(log.slice(6)).toEqual(['+w', '-w', '+d', '-d']);
});

test('of two patches of one var, the later is not applied, and the model is told', async () => {
  const fetch = fetching(({ params, vars }) =>
    op.Continue({ vars: { facts: [...vars.facts, params.key] }, feedback: params.key }),
  );
  const { result, model } = await play(loopWith({ actions: [fetch] }), [fetches('a', 'b'), done]);
  expect(result.vars.facts).toEqual(['a']);
  expect(model.prompts[1]).toMatch(/b\n.*not applied.*facts/);
});

test('each passes its verifier, guards and approval first, and one that is refused leaves the rest', async () => {
  const ran = [];
  const fetch = fetching(({ params }) => ran.push(params.key) && op.Continue({ feedback: params.key }), {
    verify: ({ params }) => (params.key === 'invalid' ? 'No such key.' : undefined),
    approval: ({ key }) => key.startsWith('ask'),
  });
  const check = ({ params }) => (params.key === 'barred' ? op.Continue({ feedback: 'Barred.' }) : undefined);
  const loop = loopWith({ actions: [fetch], guards: [defineGuard({ name: 'bar', at: 'action', check })] });
  const { run, model } = start(loop, [fetches('a', 'invalid', 'ask1', 'barred', 'ask2'), done]);
  for (const approved of [true, false]) run.respond((await run.settled).waits[0].waitId, { approved });
  await run.result;
  expect(ran).toEqual(['a', 'ask1']);
  expect(model.prompts[1]).toMatch(/\na\n[\s\S]*No such key[\s\S]*\nask1\n[\s\S]*Barred[\s\S]*denied/);
});

test("one that throws, waits or ends the run loses none of its neighbours' results", async () => {
  const ops = {
    boom: () => Promise.reject(new Error('bang')),
    ask: () => op.Wait({ question: '?' }),
    quit: () => op.Exit({ answer: 'Bye.' }),
  };
  const fetch = fetching(({ params: { key } }) => ops[key]?.() ?? op.Continue({ vars: { [key]: true } }));
  const { run, events } = start(loopWith({ actions: [fetch] }), [fetches('boom', 'a', 'ask', 'quit', 'b')]);
  run.respond((await run.settled).waits[0].waitId, { text: 'Yes.' });
  expect(await run.result).toMatchObject({ status: 'completed', answer: 'Bye.', vars: { a: true, b: true } });
  expect(events.of('action.failed')).toMatchObject([{ callId: events.of('action')[0].callId }]);
});

test('children of calls side by side run side by side, and each call joins its own', async () => {
  const both = gate();
  const init = async ({ input }) =>
    (input === 'b' ? both.open() : await both.opened) ?? op.Exit({ answer: `did ${input}` });
  const delegate = loopWith({ name: 'child', init }).asAction({ parallel: true });
  const turn = reply(...['a', 'b'].map((input) => ({ action: 'child', params: { input } })));
  const { events } = await play(loopWith({ actions: [delegate] }), [turn, done], { run: { id: 'r' } });
  expect(events.of('child.start').map(({ childId }) => childId)).toEqual(['r.1', 'r.2']);
  expect(feedbackIn(events)).toEqual(['child completed.\ndid a', 'child completed.\ndid b']);
});

test('a cancel aborts those at work, starts no other, and keeps what had ended', async () => {
  const signals = {};
  const fetch = fetching(({ params: { key }, signal }) => {
    signals[key] = signal;
    return key === 'a' ? op.Continue({ vars: { a: true } }) : never();
  });
  const { run } = start(loopWith({ actions: [fetch], concurrency: 2 }), [fetches('a', 'b', 'c', 'd')]);
  await vi.waitFor(() => expect(signals).toHaveProperty('c'));
  run.cancel();
  expect(await run.result).toMatchObject({ status: 'cancelled', vars: { a: true } });
  expect([signals.b.aborted, signals.c.aborted, signals.d]).toEqual([true, true, undefined]);
});

describe('each is stored as it ends', () => {
  test.each([
    [false, ['d'], 2],
    [true, ['b', 'c', 'd'], 0],
  ])('so a resume repeats no finished call (idempotent: %s)', async (idempotent, again, unknown) => {
    const store = memoryStore();
    const fetch = fetching(({ params: { key }, deps }) => deps(key), { idempotent });
    const loop = loopWith({ actions: [fetch], concurrency: 2 });
    const first = (key) => (key === 'a' ? op.Continue({ feedback: 'got a' }) : never());
    const { run } = start(loop, [fetches('a', 'b', 'c', 'd')], { runtime: { store }, run: { id: 'r', deps: first } });
    let started = 0;
    await next(run, ({ type }) => type === 'call.start' && ++started === 3);
    run.detach();
    await run.result;

    const [ran, model] = [[], scriptedModel([done])];
    const deps = (key) => ran.push(key) && op.Continue({ feedback: `got ${key}` });
    await (await createRuntime({ model, store }).resume(loop, 'r', { deps })).result;
    expect(ran).toEqual(again);
    expect(model.prompts[0]).toContain('got a');
    expect(model.prompts[0].match(/outcome is unknown/g) ?? []).toHaveLength(unknown);
  });

  test('and replayed by itself', async () => {
    const store = memoryStore();
    const saying = (word) =>
      loopWith({ actions: [fetching(({ params }) => op.Continue({ feedback: params.key === 'b' ? word : 'a' }))] });
    await play(saying('old'), [fetches('a', 'b'), done], { runtime: { store }, run: { id: 'r' } });
    const stored = await store.read('r');
    expect((await replay(saying('old'), stored, { rerun: true })).difference).toBeUndefined();
    expect(await replay(saying('new'), stored)).toMatchObject({ ok: true, notRerun: [{ name: 'fetch', times: 2 }] });
    expect((await replay(saying('new'), stored, { rerun: true })).difference).toMatchObject({
      recorded: 'old',
      now: 'new',
    });
  });
});

test('a loose object after the first never runs, and the model is told', async () => {
  const ran = [];
  const loop = loopWith({
    actions: [fetching(({ params }) => ran.push(params.key) && op.Continue({ feedback: 'got it' }))],
  });
  const { model, events } = await play(loop, ['{"@action":"fetch","key":"a"}\n{"@action":"fetch","key":"b"}', done]);
  expect(ran).toEqual(['a']);
  expect(model.prompts[1]).toMatch(/only the first/i);
  expect(feedbackIn(events)).toEqual(['got it']);
});
