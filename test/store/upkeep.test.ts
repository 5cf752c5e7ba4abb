// Draining for a deploy, recovering after crashes, and erasing what is old.
import { createRuntime, op } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { action, gate, loopWith, never, noting, start } from '../engine/harness.js';
import { expectExactFilters, kinds, stepOf, summaryOf } from './stores.js';

const done = { answer: 'Done.' };
const byTurn = (...turns) => scriptedModel(({ purpose }) => turns[purpose.iteration - 1]);

describe.each(kinds)('with %s', (_, openTwice) => {
  test('drain lets a handler finish, takes no new work, and another process goes on', async () => {
    const [store, other] = openTwice();
    const [debited, mayCredit, ledger] = [gate(), gate(), []];
    const transfer = action('transfer', async ({ signal }) => {
      ledger.push('debit');
      debited.open();
      await mayCredit.opened;
      signal.throwIfAborted();
      ledger.push('credit');
      return op.Continue();
    });
    const loop = loopWith({ actions: [transfer] });
    const turns = [{ action: 'transfer' }, { action: 'transfer' }, done];
    const model = byTurn(...turns);
    const runtime = createRuntime({ model, store });
    const run = runtime.run(loop, 'Go.', { id: 'r', thread: 't' });
    runtime.run(loopWith({ name: 'queued' }), 'Next.', { id: 'q', thread: 't' });
    await debited.opened;
    const drained = runtime.drain();
    expect(() => runtime.run(loop, 'More.')).toThrow(expect.objectContaining({ code: 'draining' }));
    mayCredit.open();
    await drained;
    expect([ledger, model.prompts.length, (await run.result).reason]).toEqual([['debit', 'credit'], 1, 'detached']);

    const next = createRuntime({
      model: scriptedModel(({ purpose }) => (purpose.loop === 'queued' ? done : turns[purpose.iteration - 1])),
      store: other,
    });
    const recovered = await next.recover([loop, loopWith({ name: 'queued' })]);
    expect((await Promise.all(recovered.map(({ result }) => result))).map(({ status }) => status)).toEqual([
      'completed',
      'completed',
    ]);
    expect(ledger).toEqual(['debit', 'credit', 'debit', 'credit']);
  });

  test('drain gives up on a handler after its time, whose outcome is then unknown', async () => {
    const [store, other] = openTwice();
    const begun = gate();
    const handle = vi.fn(() => {
      begun.open();
      return never();
    });
    const loop = loopWith({ actions: [action('hang', handle)] });
    const { runtime } = start(loop, [{ action: 'hang' }], { runtime: { store }, run: { id: 'r' } });
    await begun.opened;
    await runtime.drain({ ms: 20 });
    const model = scriptedModel([done]);
    expect((await (await createRuntime({ model, store: other }).resume(loop, 'r')).result).status).toBe('completed');
    expect([handle.mock.calls.length, model.prompts[0]]).toEqual([1, expect.stringMatching(/unknown/i)]);
  });

  test.each([
    ['an idempotent handler', (hang) => ({ actions: [action('work', hang, { idempotent: true })] }), 'completed'],
    ['a hook', (hang) => ({ init: hang }), 'failed'],
  ])('%s that five crashes have cut off is not started again', async (_, configure, status) => {
    const [store] = openTwice();
    const hang = vi.fn(never);
    const loop = loopWith(configure(hang));
    const newRuntime = () => createRuntime({ model: byTurn({ action: 'work' }, done), store });
    let run = newRuntime().run(loop, 'Go.', { id: 'r' });
    for (let crashes = 1; crashes <= 5; crashes++) {
      await expect.poll(() => hang.mock.calls.length).toBe(crashes);
      run.detach();
      await run.result;
      run = await newRuntime().resume(loop, 'r');
    }
    expect([(await run.result).status, hang.mock.calls.length]).toEqual([status, 5]);
  });

  test("one run's deps hold up no other's recovery", async () => {
    const [store, other] = openTwice();
    const ids = Array.from({ length: 12 }, (_, index) => `r${index}`);
    const init = vi.fn(never);
    const runs = ids.map((id) => createRuntime({ model: byTurn(), store }).run(loopWith({ init }), 'Go.', { id }));
    await expect.poll(() => init.mock.calls.length).toBe(ids.length);
    for (const run of runs) run.detach();
    await Promise.all(runs.map(({ result }) => result));
    const deps = ({ id }) => (id === 'r11' ? {} : never());
    void createRuntime({ model: byTurn(done), store: other }).recover([loopWith()], { deps });
    await expect.poll(() => other.readSummary('r11').status).toBe('completed');
  });

  test('prune erases what is old and has ended, and nothing else', async () => {
    const [store] = openTwice();
    const loop = loopWith({ actions: [action('ask', () => op.Wait({ question: 'Which?' }))] });
    const play = (id, turn, thread) =>
      createRuntime({ model: scriptedModel([turn]), store }).run(loop, 'Go.', { id, thread }).settled;
    vi.useFakeTimers({ toFake: ['Date'], now: 1_000_000 });
    onTestFinished(() => void vi.useRealTimers());
    for (const [id, turn, thread] of [
      ['old', done],
      ['old-waiting', { action: 'ask' }],
      ['a1', done, 'over'],
      ['a2', done, 'over'],
      ['b1', done, 'waiting'],
      ['b2', { action: 'ask' }, 'waiting'],
      ['c1', done, 'revived'],
    ])
      await play(id, turn, thread);
    vi.setSystemTime(3_000_000);
    await play('new', done);
    await play('c2', done, 'revived');
    const runtime = createRuntime({ store });
    expect(await runtime.prune({ before: new Date(2_000_000) })).toEqual({ runs: 1, threads: 1 });
    expect(store.list().map(({ id }) => id)).toEqual(['c2', 'new', 'c1', 'b2', 'b1', 'old-waiting']);
    await expect(runtime.prune({ before: '30d' })).rejects.toThrow('before');
  });

  test('list filters by loop, owner and time', () => expectExactFilters(openTwice()[0]));

  test("a summary has the run's usage", async () => {
    const [store] = openTwice();
    const { run } = start(loopWith(), [noting('a'), done], { runtime: { store } });
    const { usage } = await run.result;
    expect([store.readSummary(run.id).usage, usage.input > 0]).toEqual([usage, true]);
  });
});

test('prune checks each summary, since an older store ignores "before"', async () => {
  const [inner] = kinds[0][1]();
  inner.append(0, stepOf('new'), summaryOf('new', { status: 'completed', updatedAt: 9 }));
  const store = { ...inner, list: ({ before: _, ...filter } = {}) => inner.list(filter) };
  expect(await createRuntime({ store }).prune({ before: 5 })).toEqual({ runs: 0, threads: 0 });
});

test('a child that waits for a person gives up its place', async () => {
  const review = action('review', () => op.Exit({ answer: 'Reviewed.' }), { approval: true });
  let [atWork, most] = [0, 0];
  const init = async () => {
    most = Math.max(most, ++atWork);
    await new Promise((resolve) => setTimeout(resolve, 1));
    atWork--;
  };
  const child = loopWith({ name: 'child', actions: [review], init });
  const spawn = () => op.Spawn(Array.from({ length: 12 }, () => ({ loop: 'child', input: 'Read.' })));
  const { run } = start(loopWith({ children: [child], concurrency: 3, init: spawn }), ({ purpose }) =>
    purpose.loop === 'child' ? { action: 'review' } : done,
  );
  const { waits } = await run.settled;
  expect([waits.length, most]).toEqual([12, 3]);
  for (const { waitId } of waits) run.respond(waitId, { approved: true });
  expect((await run.result).status).toBe('completed');
});
