import { ANSWER_NODE, createRuntime, loopLogic, memoryStore, op, RespondError, serveRun } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import * as v from 'valibot';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { createActor, toPromise, waitFor } from 'xstate';
import { action, follow, loopWith, shown, start } from '../engine/harness.js';
import { kinds } from './stores.js';

const yes = { approved: true };
const paying = (times, config) => {
  const paid = [];
  const pay = action(
    'pay',
    ({ deps, params }) => paid.push(deps ?? params) && op.Continue({ vars: { paid: paid.length } }),
    { approval: true },
  );
  const model = scriptedModel(({ purpose }) => (purpose.iteration <= times ? { action: 'pay' } : { answer: 'Paid.' }));
  return { paid, model, loop: loopWith({ actions: [pay], maxIterations: 500, ...config }) };
};
const waitIdOf = async (run) => (await run.settled).waits[0].waitId;

describe.each(kinds)('with %s, a run in hand', (_, create) => {
  function park({ model, loop }, options) {
    const [here, there] = create().map((store) => createRuntime({ model, store }));
    const run = here.run(loop, '', { id: 'r', ...options });
    onTestFinished(run.detach);
    return { here, there, run, events: follow(run) };
  }

  test('learns that another process has finished it, and its serveRun takes no denial', async () => {
    const job = paying(1);
    const { there, run, events } = park(job);
    const served = serveRun(run);
    const waitId = await waitIdOf(run);
    const result = await (await there.respond(job.loop, 'r', waitId, yes)).result;
    const body = JSON.stringify({ type: 'respond', waitId, response: { approved: false } });
    const denial = new Request('http://localhost/', {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body,
    });
    expect((await served.handle(denial, { allow: () => true })).status).toBe(409);
    expect([await run.result, await run.settled, run.waits]).toEqual([result, result, []]);
    expect([events.of('wait.end').map(({ how }) => how), shown(events, ANSWER_NODE)]).toEqual([
      ['approved'],
      ['Paid.'],
    ]);
    expect(events.of('op')[0].vars).toEqual({ paid: 1 });
  });

  test('hears of a wait once, though every process that takes the run up announces it', async () => {
    const job = paying(1);
    const { there, run, events } = park(job);
    const waitId = await waitIdOf(run);
    const looked = await there.resume(job.loop, 'r');
    await looked.settled;
    looked.steer('Hurry.');
    await looked.settled;
    await run.respond(waitId, yes);
    await run.result;
    expect(events.of('wait').map((wait) => wait.waitId)).toEqual([waitId]);
  });

  test('takes turns with another process, and hears of each step once', async () => {
    const job = paying(4);
    const { there, run, events } = park(job, { deps: 'here' });
    for (const isHere of [false, true, false, true]) {
      const waitId = await waitIdOf(run);
      if (isHere) await run.respond(waitId, yes);
      else await (await there.respond(job.loop, 'r', waitId, yes, { deps: 'there' })).settled;
    }
    expect((await run.result).answer).toBe('Paid.');
    expect(job.paid).toEqual(['there', 'here', 'there', 'here']);
    expect(['run.start', 'action', 'wait', 'wait.end'].map((type) => events.of(type).length)).toEqual([1, 5, 4, 4]);
  });

  test('can be cancelled after another process has moved it', async () => {
    const finalize = vi.fn();
    const job = paying(2, { finalize });
    const { there, run } = park(job);
    const moved = await there.respond(job.loop, 'r', await waitIdOf(run), yes);
    await moved.settled;
    run.cancel();
    expect([(await run.result).status, (await moved.result).status, finalize.mock.calls.length]).toEqual([
      'cancelled',
      'cancelled',
      1,
    ]);
  });

  test("keeps its job when a sibling's wait is answered elsewhere, and aborts it on a cancel from there", async () => {
    let signal;
    const init = (ctx) => {
      if (ctx.input === 'job') signal = ctx.signal;
      return op.Wait(ctx.input === 'job' ? { job: 1 } : { question: '?' });
    };
    const child = loopWith({ name: 'child', init });
    const loop = loopWith({
      children: [child],
      init: () => op.Spawn(['job', 'ask'].map((input) => ({ loop: child, input }))),
    });
    const { there, run } = park({ loop, model: scriptedModel([]) });
    const { waits } = await run.settled;
    const moved = await there.respond(loop, 'r', waits[1].waitId, op.Exit());
    await moved.settled;
    expect([(await run.settled).waits, signal.aborted]).toEqual([[waits[0]], false]);
    moved.cancel();
    await run.result;
    expect(signal.aborted).toBe(true);
  });

  test('inside a machine, ends when another process ends it', async () => {
    const { loop, model } = paying(1);
    const [here, there] = create().map((store) => createRuntime({ model, store }));
    const actor = createActor(loopLogic(loop, here), { input: { input: '', id: 'r' } }).start();
    const { context } = await waitFor(actor, (snapshot) => snapshot.context.waits.length > 0);
    await vi.waitFor(() => there.respond(loop, 'r', context.waits[0].waitId, yes));
    expect((await toPromise(actor)).answer).toBe('Paid.');
    expect(actor.getSnapshot().context).toMatchObject({ state: 'completed', waits: [] });
  });

  test("is no longer cancelled by its request's signal once it has parked", async () => {
    const job = paying(2);
    const requests = [new AbortController(), new AbortController()];
    const { here, run } = park(job, { signal: requests[0].signal });
    const first = await waitIdOf(run);
    requests[0].abort();
    const second = await waitIdOf(await here.respond(job.loop, 'r', first, yes, { signal: requests[1].signal }));
    requests[1].abort();
    await run.respond(second, yes);
    expect((await run.result).status).toBe('completed');
  });
});

test('past 1,000 parked runs, the oldest keep their jobs and deadlines, and can still be answered', {
  tags: 'long',
}, async () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  let signal;
  const waits = { job: { job: 1 }, deadline: { question: '?', timeoutMs: 60_000 } };
  const init = (ctx) => {
    signal ??= ctx.signal;
    return op.Wait(waits[ctx.input] ?? { question: '?' });
  };
  const [loop, store] = [loopWith({ init }), memoryStore()];
  const runtime = createRuntime({ store, model: scriptedModel(() => ({ answer: 'Done.' })) });
  const runs = ['job', 'deadline', ...Array(1_010).fill('')].map((input) => runtime.run(loop, input));
  await vi.advanceTimersByTimeAsync(61_000);
  expect([signal.aborted, store.readSummary(runs[1].id).status]).toEqual([false, 'completed']);
  for (const run of [runs[0], runs[2]]) run.respond(run.waits[0].waitId, { text: 'Go.' });
  await vi.advanceTimersByTimeAsync(1_000);
  expect((await Promise.all(runs.slice(0, 3).map(({ result }) => result))).map(({ answer }) => answer)).toEqual(
    Array(3).fill('Done.'),
  );
});

test.each(['one runtime', 'a new runtime each time'])(
  'an answer reads no more of a long run than of a short one, with %s',
  async (how) => {
    async function stepsRead(times) {
      const { loop, model, paid } = paying(times);
      const inner = memoryStore();
      let steps = 0;
      const read = (...args) => {
        const stored = inner.read(...args);
        steps += stored?.steps.length ?? 0;
        return stored;
      };
      const open = () => createRuntime({ model, store: { ...inner, read } });
      const first = open();
      let settled = await first.run(loop, '', { id: 'r' }).settled;
      while (settled.status === 'waiting')
        settled = await (
          await (how === 'one runtime' ? first : open()).respond(loop, 'r', settled.waits[0].waitId, yes)
        ).settled;
      expect([settled.answer, paid.length]).toEqual(['Paid.', times]);
      return steps / times;
    }
    expect(await stepsRead(100)).toBeLessThanOrEqual(1.5 * (await stepsRead(10)) + 1);
  },
);

describe('an answer that could not be acted on is refused, and the wait stays open', () => {
  const asking = loopWith({ init: () => op.Wait({ question: '?' }) });

  test.each([
    [op.Spawn({ loop: 'stranger', input: '' }), /no child "stranger"/],
    [op.Continue({ only: ['nothing'] }), /names the action "nothing"/],
    [op.Exit({ output: new Map() }), /is a Map/],
    [op.Wait({ job: new Date() }), /is a Date/],
    [op.Spawn({ loop: 'notes', input: '', vars: { at: new Date() } }), /is a Date/],
  ])('a bad op: %#', async (bad, message) => {
    const store = memoryStore();
    const { run, model } = start(asking, [{ answer: 'ok' }], { runtime: { store }, run: { id: 'r' } });
    const waitId = await waitIdOf(run);
    expect(() => run.respond(waitId, bad)).toThrow(message);
    await expect(createRuntime({ model, store }).respond(asking, 'r', waitId, bad)).rejects.toThrow(RespondError);
    await run.respond(waitId, { text: 'Go.' });
    expect((await run.result).answer).toBe('ok');
  });

  test('from a process with no model, or without the deps that the loop needs', async () => {
    const { loop, model, paid } = paying(1, { needs: ['bank'] });
    const store = memoryStore();
    const deps = { bank: 1 };
    expect(await createRuntime({ model }).run(loop, '').result).toMatchObject({
      status: 'failed',
      error: { message: expect.stringMatching(/needs "bank"/) },
    });
    const runtime = createRuntime({ model, store });
    const waitId = await waitIdOf(runtime.run(loop, '', { id: 'r', deps }));
    await expect(createRuntime({ store }).respond(loop, 'r', waitId, yes, { deps })).rejects.toThrow(
      /stays open.*No model/,
    );
    await expect(createRuntime({ model, store }).respond(loop, 'r', waitId, yes)).rejects.toThrow(/needs "bank"/);
    await expect(runtime.respond(loop, 'r', waitId, yes, { deps: {} })).rejects.toThrow(/needs "bank"/);
    const looking = await createRuntime({ store }).resume(loop, 'r');
    await looking.settled;
    expect(() => looking.respond(waitId, yes)).toThrow(RespondError);
    expect((await (await runtime.respond(loop, 'r', waitId, yes)).result).answer).toBe('Paid.');
    expect(paid).toEqual([deps]);
  });

  test('and a crashed run is not resumed there either', async () => {
    const store = memoryStore();
    const watch = [({ run }) => ({ checkpoint: ({ phase }) => (phase === 'llm' ? run.detach() : undefined) })];
    await start(loopWith(), [], { runtime: { store, watch }, run: { id: 'r' } }).run.result;
    await expect(createRuntime({ store }).resume(loopWith(), 'r')).rejects.toThrow(/No model/);
    expect(store.readSummary('r').status).toBe('running');
  });
});

describe('what was approved is what runs', () => {
  async function approveAfterDeploy(paramsOf, params) {
    const [store, paid] = [memoryStore(), []];
    const loopOf = (version) =>
      loopWith({
        actions: [
          action('pay', (ctx) => paid.push(ctx.params) && op.Continue(), { params: paramsOf(version), approval: true }),
        ],
      });
    const [wait] = (
      await start(loopOf('JPY'), [{ action: 'pay', params }], { runtime: { store }, run: { id: 'r' } }).run.settled
    ).waits;
    const model = scriptedModel([{ answer: 'ok' }]);
    await (await createRuntime({ model, store }).respond(loopOf('USD'), 'r', wait.waitId, yes)).result;
    return { paid, shown: wait.params, told: model.prompts[0] };
  }
  const parsed = (parse) => v.pipe(v.string(), v.transform(parse));

  test('with dates and big integers, whatever the defaults have become', async () => {
    const { paid, shown } = await approveAfterDeploy(
      (currency) =>
        v.object({
          on: v.array(parsed((text) => new Date(text))),
          cents: parsed(BigInt),
          currency: v.optional(v.string(), currency),
          at: v.optional(v.any(), () => new Date()),
        }),
      { on: ['2030-01-02'], cents: '9007199254740993' },
    );
    expect(paid).toEqual([
      { on: [new Date('2030-01-02')], cents: 9007199254740993n, currency: 'JPY', at: new Date(shown.at) },
    ]);
  });

  test('with any other object, as long as it still looks the same; else nothing runs', async () => {
    const schemaOf = (host) => (currency) =>
      v.object({
        to: parsed((path) => new URL(path, `https://${host ?? currency}.example`)),
        currency: v.optional(v.string(), currency),
      });
    expect((await approveAfterDeploy(schemaOf('bank'), { to: '/a' })).paid).toEqual([
      { to: new URL('https://bank.example/a'), currency: 'JPY' },
    ]);
    expect(await approveAfterDeploy(schemaOf(), { to: '/a' })).toMatchObject({
      paid: [],
      told: expect.stringContaining('Not done'),
    });
  });
});
