import { createRuntime, ModelError, op, requestVerification, simpleMemory } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import * as v from 'valibot';
import { describe, expect, test, vi } from 'vitest';
import { action, loopWith, never, note, noting, ping, play, shown, start } from './harness.js';

const defaults = { spin: undefined, verification: undefined, reflection: undefined };
const forgeCalls = (model) =>
  model.requests.filter(({ purpose }) => purpose.kind === 'forge').map(({ purpose }) => purpose.name);
const turnsThenAnswer =
  (count, turn) =>
  ({ purpose: { iteration } }) =>
    iteration > count ? { answer: 'ok' } : turn(iteration);

/** Reports 100 tokens for every call. */
const metered = (model) => ({
  ...model,
  generate: async (...args) => ({ ...(await model.generate(...args)), usage: { input: 80, output: 20, cached: 50 } }),
});

describe('spin, with the defaults', () => {
  test.each([
    [1, 10],
    [2, 20],
    [4, 40],
  ])('a cycle of %i steps ends within %i turns, with an answer and no judge', async (period, limit) => {
    const { result, events, model } = await play(loopWith(defaults), ({ purpose }) => ({
      ...noting(`${purpose.iteration % period}`),
      thought: `${purpose.iteration}`,
    }));
    expect(result).toMatchObject({ status: 'failed', reason: 'spin', answer: expect.stringContaining('incomplete') });
    expect(result.iterations).toBeLessThanOrEqual(limit);
    expect(
      events
        .of('spin')
        .filter(({ kind }) => kind !== 'judged')
        .map(({ warnings }) => warnings),
    ).toEqual([1, 2, 3]);
    expect(model.prompts[period * 3]).toContain('you are spinning');
    if (period === 1) expect(forgeCalls(model)).not.toContain('judge_spin');
  });

  test('changing course clears the warnings', async () => {
    const { result } = await play(
      loopWith(defaults),
      turnsThenAnswer(40, (turn) => noting(`${Math.floor(turn / 7)}`)),
    );
    expect(result.status).toBe('completed');
  });

  const poll = action('poll', ({ iteration }) => op.Continue({ feedback: `${iteration}% done` }));
  const params = v.object({ at: v.number() });
  const search = action('search', () => op.Continue({ feedback: 'No match.' }), { params });
  const count = action('count', ({ iteration }) => op.Continue({ vars: { iteration }, feedback: 'Saved.' }), {
    params,
  });
  const searching = (at) => ({ action: 'search', params: { at } });
  const verdicts = { judge_spin: { is_spinning: false }, verify_goal: { met: false } };
  const outage = () => new ModelError('transient', 'down');
  test.each([
    ['a batch', (turn) => noting(`item ${turn}`), verdicts, []],
    ['a batch that changes only the vars', (at) => ({ action: 'count', params: { at } }), verdicts, []],
    ['polling', () => ({ action: 'poll' }), verdicts, []],
    ['a search that finds nothing', searching, verdicts, [3, 9, 21]],
    ['such a search with failing judges', searching, { judge_spin: outage, verify_goal: 'no JSON' }, [3, 9, 21]],
  ])('%s, 40 times, is never stopped, and is judged only if it brings nothing new', async (_, turn, forge, judged) => {
    const { result, model, events } = await play(
      loopWith({ ...defaults, actions: [note, poll, search, count] }),
      turnsThenAnswer(40, turn),
      { script: { forge } },
    );
    expect(result).toMatchObject({ status: 'completed', iterations: 41 });
    expect(forgeCalls(model).length).toBeLessThanOrEqual(9);
    expect(events.of('spin').map(({ iteration, skipped }) => [iteration, skipped])).toEqual(
      judged.map((at) => [at, forge === verdicts ? undefined : true]),
    );
  });

  test('a judge warns, and never ends a run', async () => {
    const forge = { judge_spin: { is_spinning: true, advice: 'Try the index.' } };
    const { result, model } = await play(loopWith({ spin: {}, actions: [search] }), turnsThenAnswer(20, searching), {
      script: { forge },
    });
    expect(result.status).toBe('completed');
    expect(model.prompts.slice(2, 5).map((prompt) => prompt.includes('Try the index.'))).toEqual([false, true, false]);
  });

  test('a repeatable action is never a spin', async () => {
    const { result, events } = await play(
      loopWith({ spin: {}, actions: [ping.with({ repeatable: true })] }),
      turnsThenAnswer(30, () => ({ action: 'ping' })),
    );
    expect([result.status, events.of('spin')]).toEqual(['completed', []]);
  });
});

describe('verification', () => {
  test('comes every so many turns and on demand, on the quality tier', async () => {
    const quality = scriptedModel([], {
      forge: { verify_goal: [{ met: false, next_steps: 'Check the disk.' }, { met: true }] },
    });
    const loop = loopWith({ actions: [note, requestVerification], verification: { every: 2 } });
    const { model, events } = await play(
      loop,
      [noting('a'), noting('b'), { action: 'request_verification' }, { answer: 'ok' }],
      { runtime: { models: { quality } } },
    );
    expect(events.of('verification').map(({ iteration, met }) => [iteration, met])).toEqual([
      [2, false],
      [3, true],
    ]);
    expect(model.prompts[2]).toContain('Check the disk.');
    expect(model.prompts[3]).toContain('Give your answer now');
    expect(quality.forgePrompts('verify_goal')[0]).toMatch(/the input[\s\S]*Recorded b/);
  });

  test('with onExit, an answer that misses the goal is sent back, twice at most', async () => {
    const script = { forge: { verify_goal: { met: false } } };
    const { result, events } = await play(
      loopWith({ verification: { onExit: true } }),
      ['one', 'two', 'three'].map((answer) => ({ answer })),
      { script },
    );
    expect(result).toMatchObject({ status: 'completed', answer: 'three' });
    expect(shown(events, 're-act-loop-answer-payload')).toEqual(['three']);
  });

  test('an answer stands when its judge fails, or when no turn is left', async () => {
    const config = { verification: { onExit: true } };
    expect((await play(loopWith(config), [{ answer: 'one' }])).result.answer).toBe('one');
    const last = await play(loopWith({ ...config, maxIterations: 1 }), [{ answer: 'one' }], {
      script: { forge: { verify_goal: { met: false } } },
    });
    expect(last.result).toMatchObject({ status: 'completed', answer: 'one' });
  });
});

test('reflection follows a second failure in a row or a request, and nothing else', async () => {
  const actions = [
    note,
    action('boom', () => Promise.reject(new Error('bang'))),
    action('ponder', () => op.Continue({ reflect: 'deep' })),
  ];
  const boom = { action: 'boom' };
  const script = { forge: { reflect: { advice: 'Mind the gap.' } } };
  const { events, model } = await play(
    loopWith({ actions, reflection: {} }),
    [boom, noting('a'), boom, boom, { action: 'ponder' }, noting('b'), { answer: 'ok' }],
    { script },
  );
  expect(events.of('reflection').map(({ level }) => level)).toEqual(['critical', 'deep']);
  expect(model.prompts.flatMap((prompt, index) => (prompt.includes('Mind the gap.') ? index : []))).toEqual([4, 5]);
});

test('perception backs off while nothing changes', async () => {
  const script = {
    forge: { perceive: { topics: ['disks'], keywords: ['sda'], summary: 'About disks.', confidence: 0.9 } },
  };
  const { events, model } = await play(
    loopWith({ perception: {} }),
    turnsThenAnswer(25, (turn) => noting(`${turn}`)),
    { script },
  );
  expect(events.of('perception').map(({ iteration }) => iteration)).toEqual([3, 6, 12, 24]);
  expect(model.prompts[3]).toContain('About disks.');
});

describe('budgets', () => {
  const output = v.object({ ok: v.boolean() });

  test('tokens are shared with forge calls and children, and the answer is a digest', async () => {
    const child = loopWith({ name: 'child' });
    const init = async ({ forge }) =>
      (await forge({ name: 'check', prompt: '', output })) && op.Spawn({ loop: child, input: '' });
    const model = metered(scriptedModel(() => noting('a'), { forge: { check: { ok: true } } }));
    const { result, events } = await play(loopWith({ budget: { tokens: 350 }, children: [child], init }), [], {
      runtime: { model },
    });
    expect(result).toMatchObject({
      status: 'failed',
      reason: 'budget',
      answer: expect.stringContaining('incomplete'),
      iterations: 0,
    });
    expect(result.usage).toStrictEqual({ input: 320, output: 80, cached: 200 });
    expect(events.of('child.end')).toMatchObject([{ reason: 'budget' }]);
  });

  test('time interrupts a request, and a child', async () => {
    const child = loopWith({ name: 'child' });
    const { result, events } = await play(
      loopWith({ budget: { ms: 50 }, children: [child], init: () => op.Spawn({ loop: child, input: '' }) }),
      [never],
    );
    expect(result).toMatchObject({ reason: 'budget', error: { message: expect.stringContaining('time') } });
    expect(events.of('result').map(({ reason }) => reason)).toEqual(['budget', 'budget']);
  });

  test('time spent waiting for a person is free', async () => {
    vi.useFakeTimers();
    const { run } = start(loopWith({ budget: { ms: 1_000 }, init: () => op.Wait({ question: '?' }) }), [
      { answer: 'ok' },
    ]);
    await vi.advanceTimersByTimeAsync(60_000);
    run.respond(run.waits[0].waitId, { text: 'yes' });
    await vi.advanceTimersByTimeAsync(10);
    vi.useRealTimers();
    expect((await run.result).status).toBe('completed');
  });

  test('usage that a server does not report is estimated, and says so', async () => {
    const { result, events } = await play(loopWith(), [{ answer: 'ok' }]);
    expect(result.usage.input).toBeGreaterThan(100);
    expect([result.usage.estimated, events.of('usage')[0].estimated]).toEqual([true, true]);
  });
});

describe('long runs', () => {
  const read = (word) =>
    action('read', ({ iteration }) =>
      op.Continue({
        feedback: `page ${iteration}: ${word.repeat(4096 / Buffer.byteLength(word))}`,
        timeline: iteration === 2 ? { key: 'the early find' } : undefined,
      }),
    );
  const reading = (count) => turnsThenAnswer(count, () => ({ action: 'read' }));

  test.each([
    ['text', { summarize_history: { summary: 'Pages were read.' } }, 'word '],
    ['tools', {}, 'word '],
    ['schema', {}, '日志'],
  ])(
    '300 turns of 4 KB fit 16,000 tokens under %s, whether or not the summary call works',
    async (protocol, forge, word) => {
      const { run, model, events } = start(loopWith({ actions: [read(word)], maxIterations: 301 }), reading(300), {
        script: { protocol, contextTokens: 16_000, forge },
      });
      run.steer('Mind the footnotes.');
      expect(await run.result).toMatchObject({ status: 'completed', iterations: 301 });
      const tokensIn = (text) => text.replace(/[ -~\n]/g, '').length + text.replace(/[^ -~\n]/g, '').length / 3.5;
      expect(
        Math.max(...model.requests.map(({ messages }) => tokensIn(messages.map(({ content }) => content).join('')))),
      ).toBeLessThan(16_000);
      for (const kept of ['the input', 'Mind the footnotes.', 'the early find', 'page 300:'])
        expect(model.prompts[300]).toContain(kept);
      expect(
        model.prompts.slice(1).every((prompt, index) => prompt.includes(`page ${index + 1}: ${word.repeat(100)}`)),
      ).toBe(true);
      expect(events.of('compaction').length).toBeLessThan(75);
      expect(events.of('compaction').find(({ cleared }) => !cleared).skipped).toBe(
        protocol === 'text' ? undefined : true,
      );
    },
  );

  test("a server's overflow error compacts, and the turn is tried again", async () => {
    const turn = (request) =>
      JSON.stringify(request.messages).length > 30_000 ? new ModelError('overflow', 'too long') : reading(30)(request);
    const { result, events } = await play(loopWith({ actions: [read('word ')] }), turn);
    expect(result).toMatchObject({ status: 'completed', iterations: 31 });
    expect(events.of('retry').map(({ kind }) => kind)).toEqual(['overflow']);
  });

  test('a prompt that cannot fit gets a clear error, and is not sent twice', async () => {
    const known = await play(loopWith(), [], { input: 'word '.repeat(10_000), script: { contextTokens: 4_000 } });
    expect(known.result).toMatchObject({
      reason: 'model_error',
      error: { message: expect.stringMatching(/doesn't fit the context.*the input 50/) },
    });
    const told = await play(loopWith(), [new ModelError('overflow', 'limit is 100')]);
    expect(told.result.error.message).toContain('limit is 100');
    told.model.assertDone();
  });

  test('a count that is too low to be true gets one warning', async () => {
    const model = metered(scriptedModel([noting('a'), { answer: 'ok' }]));
    const { events } = await play(loopWith(), [], { input: 'word '.repeat(5_000), runtime: { model } });
    expect(events.of('warning')).toMatchObject([{ message: expect.stringContaining('cut') }]);
  });
});

test('memory is recalled within a limit, and only within its scope', async () => {
  const model = scriptedModel(() => ({ answer: `Fine. ${'filler '.repeat(5_000)}` }));
  const runtime = createRuntime({ model, memory: simpleMemory() });
  const say = (text, memoryScope) => runtime.run(loopWith(), text, { memoryScope }).result;
  for (let index = 0; index < 6; index++) await say('My locker code is 4711.', 'first');
  for (const scope of ['first', 'second', undefined]) await say('What is my locker code?', scope);
  expect(model.prompts.slice(6).map((prompt) => prompt.includes('4711'))).toEqual([true, false, false]);
  expect(model.prompts[6].length - model.prompts[7].length).toBeLessThan(3_700);
});
