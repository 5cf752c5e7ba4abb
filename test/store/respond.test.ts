import { createRuntime, memoryStore, op, RespondError } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { action, follow, gate, loopWith, next, noting, play, start } from '../engine/harness.js';
import { office, officeModel } from './office.js';
import { kinds } from './stores.js';

const yes = { approved: true };

describe.each(kinds)('with %s', (_, create) => {
  /** Two runtimes on one store, and a run that the first has parked. */
  async function park(name = 'pay') {
    const paid = [];
    const loop = loopWith({
      actions: [
        action('pay', ({ deps }) => op.Continue({ feedback: paid.push(deps) }), { approval: true }),
        action('ask', () => op.Wait({ question: 'Which?', timeoutMs: 60_000 })),
      ],
    });
    const model = scriptedModel(({ purpose, messages }) =>
      purpose.iteration === 1 ? { action: name } : { answer: messages.at(-1).content },
    );
    const stores = create();
    const [here, there] = stores.map((store) => createRuntime({ model, store }));
    const run = here.run(loop, '', { id: 'r', deps: 'first' });
    onTestFinished(run.detach);
    const [{ waitId }] = (await run.settled).waits;
    return { loop, paid, store: stores[1], here, there, run, waitId };
  }

  test('another runtime answers, with its own deps, and no answer counts twice', async () => {
    const { loop, paid, store, here, there, run, waitId } = await park();
    expect(store.list()[0].status).toBe('waiting');
    const woken = await there.respond(loop, 'r', waitId, yes, { deps: 'second' });
    const events = follow(woken);
    expect((await woken.result).status).toBe('completed');
    expect(events.of('wait')).toEqual([]);
    await expect(there.respond(loop, 'r', waitId, yes)).rejects.toThrow(RespondError);
    await expect(here.respond(loop, 'r', waitId, yes)).rejects.toThrow(RespondError);
    expect(await run.result).toEqual(await woken.result);
    expect(paid).toEqual(['second']);
  });

  test('a stale handle gets no second use of an approval', async () => {
    const { loop, paid, there, run, waitId } = await park();
    await (await there.respond(loop, 'r', waitId, { approved: false })).result;
    await expect(async () => run.respond(waitId, yes)).rejects.toThrow(RespondError);
    expect((await run.result).answer).toContain('denied');
    expect(paid).toEqual([]);
  });

  test('nor does it write to a later run of the same id', async () => {
    const { loop, paid, store, there, run, waitId } = await park();
    store.remove('r');
    await new Promise((resolve) => setTimeout(resolve, 5));
    await there.run(loop, '', { id: 'r' }).settled;
    await expect(async () => run.respond(waitId, yes)).rejects.toThrow(RespondError);
    expect((await run.result).reason).toBe('store_error');
    expect(paid).toEqual([]);
  });

  test('nor if no notice has told it of the removal', async () => {
    const store = { ...memoryStore(), subscribe: () => () => {} };
    const loop = loopWith({ actions: [action('pay', () => op.Exit(), { approval: true })] });
    const newRun = () => createRuntime({ model: scriptedModel([{ action: 'pay' }]), store }).run(loop, '', { id: 'r' });
    const run = newRun();
    const [{ waitId }] = (await run.settled).waits;
    store.remove('r');
    await new Promise((resolve) => setTimeout(resolve, 5));
    await newRun().settled;
    await expect(async () => run.respond(waitId, yes)).rejects.toThrow(RespondError);
    expect(store.readSummary('r').status).toBe('waiting');
  });

  test('of answers at the same moment, one counts', async () => {
    const { loop, paid, here, there, waitId } = await park();
    const answers = await Promise.allSettled(
      [there, here, there, here].map((one) => one.respond(loop, 'r', waitId, yes)),
    );
    const taken = answers.filter(({ status }) => status === 'fulfilled');
    expect(taken).toHaveLength(1);
    expect((await taken[0].value.result).status).toBe('completed');
    expect(paid).toHaveLength(1);
  });

  test('a wrong answer leaves the wait open, and the run free', async () => {
    const { loop, paid, here, there, waitId } = await park();
    for (const runtime of [here, there]) {
      await expect(runtime.respond(loop, 'r', waitId, { text: 'yes' })).rejects.toThrow('is an approval');
      await expect(runtime.respond(loop, 'r', 'r:99', yes)).rejects.toThrow('No wait');
      await expect(runtime.respond(office, 'r', waitId, yes)).rejects.toThrow('belongs to the loop');
    }
    await (await here.respond(loop, 'r', waitId, yes)).result;
    expect(paid).toEqual(['first']);
  });

  test('a resume announces the same wait, stores nothing, and leaves the first handle able to answer', async () => {
    const { loop, paid, store, there, run, waitId } = await park();
    const stored = store.read('r');
    const looked = await there.resume(loop, 'r');
    const events = follow(looked);
    await looked.settled;
    expect(events.of('wait').map((wait) => wait.waitId)).toEqual([waitId]);
    expect(store.read('r')).toEqual(stored);
    run.respond(waitId, yes);
    expect((await run.result).status).toBe('completed');
    expect(paid).toEqual(['first']);
  });

  test('a parked run can be cancelled from elsewhere', async () => {
    const { loop, store, there } = await park();
    const run = await there.resume(loop, 'r');
    run.cancel();
    expect([(await run.result).status, store.read('r').summary.status]).toEqual(['cancelled', 'cancelled']);
  });

  test("the answer's signal cancels the run, wherever it was parked", async () => {
    for (const where of ['here', 'there']) {
      const parked = await park();
      const run = await parked[where].respond(parked.loop, 'r', parked.waitId, yes, { signal: AbortSignal.abort() });
      expect([(await run.result).status, parked.paid]).toEqual(['cancelled', []]);
    }
  });

  test('an op answers a question', async () => {
    const { loop, there, waitId } = await park('ask');
    const run = await there.respond(loop, 'r', waitId, op.Exit({ answer: 'Blue.', vars: { facts: ['blue'] } }));
    expect(await run.result).toMatchObject({ answer: 'Blue.', vars: { facts: ['blue'] } });
  });

  test('a deadline passes while no process has the run', async () => {
    const { loop, there, run, waitId } = await park('ask');
    run.detach();
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 61_000 });
    onTestFinished(() => vi.useRealTimers());
    await expect(there.respond(loop, 'r', waitId, { text: 'Late.' })).rejects.toThrow('deadline');
    expect((await (await there.resume(loop, 'r')).settled).answer).toContain('timed out');
  });

  test("children's approvals are answered by the child's id, two at once", async () => {
    const [here, there] = create().map((store) => createRuntime({ model: officeModel(), store }));
    const { waits } = await here.run(office, '', { id: 'r' }).settled;
    const did = [];
    const [run] = await Promise.all(
      waits.slice(0, 2).map(({ runId, waitId }) => there.respond(office, runId, waitId, yes, { deps: { did } })),
    );
    expect((await run.settled).waits.map(({ runId }) => runId)).toEqual(['r.3']);
    expect(did.filter((entry) => entry.endsWith('pay'))).toHaveLength(2);
  });

  test("a wrong answer doesn't disturb a run that is about to start", async () => {
    const { runtime, run } = start(loopWith(), [{ answer: 'Fine.' }], { runtime: { store: create()[0] } });
    await expect(runtime.respond(loopWith(), run.id, 'none', yes)).rejects.toThrow('No wait');
    expect((await run.result).answer).toBe('Fine.');
  });

  test('a thread is one conversation across runtimes, one run at a time', async () => {
    const [store, other] = create();
    const reply = gate();
    const first = start(loopWith(), [noting('kept'), () => reply.opened], { runtime: { store }, run: { thread: 't' } });
    await next(first.run, ({ type }) => type === 'action');
    const loop = loopWith({ init: ({ previous }) => op.Continue({ vars: previous?.vars }) });
    const second = start(loop, [{ answer: 'Two.' }], { runtime: { store: other }, run: { thread: 't' } });
    const apart = await play(loop, [{ answer: 'Apart.' }], { runtime: { store: other }, run: { thread: 'u' } });
    expect([second.model.prompts, apart.result.vars.facts]).toEqual([[], []]);
    reply.open({ answer: 'The first answer.' });
    expect((await second.run.result).vars.facts).toEqual(['kept']);
    expect(second.model.prompts[0]).toContain('The first answer.');
  });

  test("a parked run doesn't hold up its thread", async () => {
    const [store, other] = create();
    const loop = loopWith({ actions: [action('ask', () => op.Wait({ question: '?' }))] });
    const first = start(loop, [{ action: 'ask' }], { runtime: { store }, run: { thread: 't' } });
    const [{ runId, waitId }] = (await first.run.settled).waits;
    const { runtime } = await play(loop, [{ answer: 'Two.' }], { runtime: { store: other }, run: { thread: 't' } });
    await (await runtime.respond(loop, runId, waitId, op.Exit({ answer: 'One.' }))).result;
    const { messages } = await runtime.threads.read('t');
    expect(messages.map(({ text }) => text)).toEqual(['the input', 'One.', 'the input', 'Two.']);
  });
});
