import { createRuntime, defineLoop, ModelError } from 'loopchart';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';

beforeEach(() => void vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'Date'] }));
afterEach(() => void vi.useRealTimers());

const loop = defineLoop({ name: 'plain', instruction: 'Go.' });
const wait = (retryAfterMs) => new ModelError('transient', 'Slow down.', { retryAfterMs });

/** A model whose answers take 50 ms. `refusal` gets the ms since it was made, and may give an error. */
function serverThat(refusal, name = 'limited') {
  const began = Date.now();
  const model = {
    name,
    taken: [],
    refused: [],
    async generate({ purpose }, onDelta) {
      const at = Date.now() - began;
      const error = refusal(at, model.taken);
      (error ? model.refused : model.taken).push(at);
      await new Promise((resolve) => setTimeout(resolve, 50));
      if (error) throw error;
      onDelta({ type: 'text', text: JSON.stringify({ '@action': purpose.name ?? 'finish', ok: true }) });
      return { finish: 'stop' };
    },
  };
  return model;
}

const fixedWindow = (most, ms, error) => (at, taken) =>
  taken.filter((earlier) => Math.floor(earlier / ms) === Math.floor(at / ms)).length >= most && error(at);
const tenASecond = fixedWindow(10, 1000, () => wait(1000));

/** Runs the clock until all have ended. */
async function settle(promises) {
  const began = Date.now();
  let results: unknown[] | undefined;
  void Promise.all(promises).then((all) => {
    results = all;
  });
  while (!results) await vi.advanceTimersByTimeAsync(100);
  return { results, seconds: (Date.now() - began) / 1000 };
}

async function runMany(count, model, settings = {}) {
  const runtime = createRuntime({ model });
  const { results, seconds } = await settle(
    Array.from({ length: count }, () => runtime.run(loop.with(settings), 'hi').result),
  );
  return { seconds, results, reasons: [...new Set(results.map(({ reason }) => reason))] };
}

describe('200 runs at once all complete, and few are refused after the first burst', { tags: 'long' }, () => {
  test.each([
    ['10 in each second', tenASecond, 30],
    ['10 in any second', (at, taken) => taken.filter((earlier) => earlier > at - 1000).length >= 10 && wait(1000), 30],
    [
      '10 a second, with no wait given',
      fixedWindow(10, 1000, () => new ModelError('transient', 'Busy.', { rateLimited: true })),
      30,
    ],
    ['2 a second', fixedWindow(2, 1000, () => wait(1000)), 130],
    ['60 a minute', fixedWindow(60, 60_000, (at) => wait(60_000 - (at % 60_000))), 200],
    ['one refusal of all', (at) => at < 100 && wait(1000), 10],
  ])('%s', async (_, refusal, mostSeconds) => {
    const model = serverThat(refusal);
    const { reasons, seconds } = await runMany(200, model);
    expect(reasons).toEqual(['exit']);
    expect(model.refused.filter((at) => at > 0).length).toBeLessThan(20);
    expect(seconds).toBeLessThan(mostSeconds);
  });
});

test('nothing is held back before a refusal, or long after one', async () => {
  const model = serverThat((at) => at > 1000 && at < 2000 && wait(1000));
  expect((await runMany(50, model)).seconds).toBeLessThan(0.3);
  await vi.advanceTimersByTimeAsync(1000);
  await runMany(1, model);
  await vi.advanceTimersByTimeAsync(60_000);
  expect((await runMany(50, model)).seconds).toBeLessThan(0.3);
  expect(model.refused).toHaveLength(1);
});

test("another runtime's run and a forge call wait behind the same limit", async () => {
  const model = serverThat((at) => at < 20_000 && wait(20_000));
  const first = createRuntime({ model }).run(loop, 'hi').result;
  await vi.advanceTimersByTimeAsync(1000);
  const other = createRuntime({ model });
  const output = { type: 'object', properties: { ok: { type: 'boolean' } } };
  await settle([first, other.run(loop, 'hi').result, other.forge({ name: 'judge', prompt: 'Well?', output })]);
  expect([model.refused.length, model.taken.length]).toEqual([1, 3]);
});

test('a wait that the server asked for uses up no attempt', async () => {
  const model = serverThat((at) => at < 200_000 && wait(20_000));
  expect((await runMany(1, model, { maxAttempts: 1 })).reasons).toEqual(['exit']);
});

test.each([1, 1000, 45_000])(
  'a server that asks for %i ms without end fails every run within 5 minutes',
  async (ms) => {
    const model = serverThat(() => wait(ms));
    const { reasons, results, seconds } = await runMany(ms === 1 ? 1 : 30, model);
    expect(reasons).toEqual(['model_error']);
    expect(results.at(-1).error.message).toMatch(/Slow down\..*5 minutes/);
    expect(seconds).toBeGreaterThan(255);
    expect(seconds).toBeLessThan(311);
    expect(model.refused.length).toBeLessThan(350);
  },
);

test('a run that is cancelled in the queue ends at once, sends nothing and leaves no timer', async () => {
  const model = serverThat(() => wait(100_000));
  const runtime = createRuntime({ model });
  const runs = [runtime.run(loop, 'hi')];
  await vi.advanceTimersByTimeAsync(1000);
  runs.push(runtime.run(loop, 'hi'));
  await vi.advanceTimersByTimeAsync(1000);
  for (const run of runs) run.cancel();
  const { results, seconds } = await settle(runs.map((run) => run.result));
  expect(results.map(({ status }) => status)).toEqual(['cancelled', 'cancelled']);
  expect([seconds, model.refused.length, vi.getTimerCount()]).toEqual([0.1, 1, 0]);
});

describe('with a fallback', () => {
  test('runs go to it without asking a model that is known to refuse', async () => {
    const models = [serverThat(() => wait(60_000)), serverThat(() => false, 'spare')];
    await runMany(1, models);
    expect(await runMany(20, models)).toMatchObject({ reasons: ['exit'], seconds: 0.1 });
    expect(models[0].refused).toHaveLength(1);
  });

  test('the one that is ready first is asked', async () => {
    const models = [serverThat((at) => at < 2000 && wait(2000)), serverThat(() => wait(200_000), 'spare')];
    expect((await runMany(5, models)).seconds).toBeLessThan(5);
  });
});

describe('an outage', () => {
  const down = (ms) => serverThat((at) => at < ms && new ModelError('transient', 'Down.'));

  test.each([1, 3])('of half a minute fails none of 20 runs, with %i models', async (count) => {
    const { reasons, seconds } = await runMany(
      20,
      Array.from({ length: count }, () => down(30_000)),
    );
    expect(reasons).toEqual(['exit']);
    expect(seconds).toBeLessThan(41);
  });

  test('is sat out by a forge call, and after four bad replies', async () => {
    const output = { type: 'object', properties: { ok: { type: 'boolean' } } };
    const judged = createRuntime({ model: down(30_000) }).forge({ name: 'judge', prompt: 'Well?', output });
    expect((await settle([judged])).results).toEqual([{ ok: true }]);
    const [late, prose] = [down(30_000), ['a', 'b', 'c', 'd']];
    const babble = (_, onDelta) => onDelta({ type: 'text', text: prose.pop() }) ?? { finish: 'stop' };
    const model = {
      name: 'm',
      generate: async (...args) => (prose.length > 0 ? babble(...args) : late.generate(...args)),
    };
    expect((await runMany(1, model)).reasons).toEqual(['exit']);
  });

  test('that goes on ends the run within a minute', async () => {
    const model = down(Number.POSITIVE_INFINITY);
    const { reasons, seconds } = await runMany(1, model);
    expect(reasons).toEqual(['model_error']);
    expect(seconds).toBeLessThan(46);
    expect(model.refused.length).toBeLessThan(14);
  });

  test('gets just the attempts that a loop chose', async () => {
    const model = down(30_000);
    expect((await runMany(1, model, { maxAttempts: 3 })).reasons).toEqual(['model_error']);
    expect(model.refused).toHaveLength(3);
  });
});
