import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { askForClarification, createRuntime, loopLogic, op, simpleMemory } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import * as v from 'valibot';
import { describe, expect, test, vi } from 'vitest';
import { createActor, sendTo, setup, toPromise, waitFor } from 'xstate';
import { action, gate, loopWith, never, next, note, noting, play, start } from './harness.js';

const spawning = (child, inputs, config = {}) =>
  loopWith({
    name: 'parent',
    children: [child],
    init: () => op.Spawn(inputs.map((input) => ({ loop: child, input }))),
    join: ({ children }) => op.Exit({ output: children }),
    ...config,
  });

describe('children', () => {
  test("a parent reads a child's vars live and at the end, and hears its events", async () => {
    const child = loopWith({ name: 'child' });
    const parent = loopWith({
      name: 'parent',
      children: [child],
      init: () => op.Spawn({ loop: 'child', input: 'part', vars: { facts: ['given'] } }, { vars: { facts: ['mine'] } }),
      join: (ctx) => op.Exit({ output: ctx.child(child).vars }),
    });
    let live;
    const peek = () => {
      live = run.actor.getSnapshot().children[events.of('child.start')[0].childId].getSnapshot().context.vars;
      return { answer: 'done' };
    };
    const { run, events } = start(parent, [noting('found'), peek]);
    expect(await run.result).toMatchObject({ output: { facts: ['given', 'found'] }, vars: { facts: ['mine'] } });
    expect(live).toEqual({ facts: ['given', 'found'] });
    expect(events.of('action')[0]).toMatchObject({ runId: `${run.id}.1`, loop: 'child', parentId: run.id, depth: 1 });
    expect((await run.result).usage.input).toBe(events.of('usage').reduce((sum, { input }) => sum + input, 0));
  });

  test('`asAction` offers a loop to the model, and its answer or failure is the feedback', async () => {
    const child = loopWith({
      name: 'child',
      init: ({ input }) =>
        input === 'good' ? op.Exit({ answer: 'All fine.' }) : Promise.reject(new Error('It broke.')),
    });
    const turns = [...['good', 'bad'].map((input) => ({ action: 'child', params: { input } })), { answer: 'ok' }];
    const { result, model } = await play(loopWith({ actions: [child.asAction()] }), turns);
    expect(result.status).toBe('completed');
    expect(model.prompts[2]).toMatch(/All fine\.[\s\S]*child failed: It broke\./);
  });

  test("an action's join wins over the loop's, and gets its params", async () => {
    const child = loopWith({ name: 'child', init: () => op.Exit() });
    const fan = action('fan', () => op.Spawn([]), {
      params: v.object({ n: v.number() }),
      join: ({ params, children }) => op.Exit({ output: [params.n, children.length] }),
    });
    const { result } = await play(loopWith({ actions: [fan], children: [child], join: () => op.Fail('no') }), [
      { action: 'fan', params: { n: 4 } },
    ]);
    expect(result.output).toEqual([4, 0]);
  });

  test('200 run under the concurrency limit, come back in order, and none stays in memory', async () => {
    let [running, most] = [0, 0];
    const actors = [];
    const child = loopWith({
      name: 'child',
      async init({ input }) {
        most = Math.max(most, ++running);
        await new Promise((resolve) => setTimeout(resolve, Number(input) % 3));
        running--;
        return op.Exit({ answer: input });
      },
    });
    const inputs = Array.from({ length: 200 }, (_, index) => String(index));
    const inspect = ({ type, actorRef }) =>
      type === '@xstate.actor' && /\.\d+$/.test(actorRef.id) && actors.push(new WeakRef(actorRef));
    const joined = gate();
    const join = ({ children }) => op.Continue({ vars: { facts: children.map(({ answer }) => answer) } });
    const { run } = start(spawning(child, inputs, { concurrency: 5, join }), [() => joined.open() ?? never()], {
      runtime: { inspect },
    });
    await joined.opened;
    setFlagsFromString('--expose-gc');
    expect([most, actors.length]).toEqual([5, 200]);
    // While V8 optimises a closure on another thread, it keeps that closure's variables alive.
    await vi.waitFor(
      () => {
        runInNewContext('gc')();
        expect(actors.filter((actor) => actor.deref())).toHaveLength(0);
      },
      { timeout: 20_000 },
    );
    expect(run.actor.getSnapshot().context).toMatchObject({ vars: { facts: inputs }, children: [] });
    run.cancel();
  });

  test('a cancel ends every started descendant through finalize, deepest first', async () => {
    const order = [];
    const finalize = async ({ runId, outcome }) => {
      await new Promise((resolve) => setTimeout(resolve, runId.length * 2));
      order.push(`${runId} ${outcome.status}`);
    };
    const leaf = loopWith({ name: 'leaf', finalize });
    const middle = spawning(leaf, ['a', 'queued'], { name: 'middle', concurrency: 1, finalize });
    const { run, model } = start(spawning(middle, ['b'], { finalize }), [never], { run: { id: 'r' } });
    await vi.waitFor(() => expect(model.requests).toHaveLength(1));
    run.cancel();
    await run.result;
    expect(order).toEqual(['r.1.1 cancelled', 'r.1 cancelled', 'r cancelled']);
    expect(model.requests[0].signal.aborted).toBe(true);
  });

  test('a depth limit stops recursion', async () => {
    const loop = loopWith({
      maxDepth: 3,
      init: () => op.Spawn({ loop: 'notes', input: '' }),
      join: ({ children }) => op.Fail(children[0].error),
    });
    const { result, events } = await play(loop, []);
    expect(result.error.message).toMatch(/depth 4.*maxDepth/);
    expect(events.of('child.start')).toHaveLength(4);
  });

  test('a loop that is not among the children is refused', async () => {
    const { result } = await play(
      loopWith({ init: () => op.Spawn({ loop: loopWith({ name: 'stranger' }), input: '' }) }),
      [],
    );
    expect(result.error.message).toMatch(/no child "stranger". Add it to "children"/);
  });
});

describe('waits', () => {
  const refund = (handle) =>
    action('refund', handle, { params: v.object({ amount: v.number() }), approval: ({ amount }) => amount > 10 });
  const refunding = (amount) => ({ action: 'refund', params: { amount } });

  test('an approval covers the params shown, once; a denial goes back with its reason', async () => {
    const paid = [];
    const loop = loopWith({ actions: [refund(({ params }) => paid.push(params.amount) && op.Continue())] });
    const { run, model, events } = start(loop, [refunding(5), refunding(500), refunding(50), { answer: 'ok' }]);
    const [first] = (await run.settled).waits;
    expect(first).toMatchObject({ kind: 'approval', action: 'refund', params: { amount: 500 }, runId: run.id });
    for (const wrong of [
      op.Continue(),
      { text: 'yes' },
      { approved: 'yes' },
      { approved: true, params: { amount: 1 } },
    ]) {
      expect(() => run.respond(first.waitId, wrong)).toThrow(/is an approval/);
    }
    run.respond(first.waitId, { approved: false, reason: 'Too much.' });
    expect(() => run.respond(first.waitId, { approved: true })).toThrow(/answered already/);
    const [second] = (await run.settled).waits;
    run.respond(second.waitId, { approved: true });
    expect(await run.settled).toMatchObject({ status: 'completed' });
    expect(paid).toEqual([5, 50]);
    expect(model.prompts[2]).toContain('Too much.');
    expect(events.of('wait.end').map(({ how }) => how)).toEqual(['denied', 'approved']);
  });

  test('an approval rule can show more than the params, and letting go leaves the wait open', async () => {
    const approval = () => ({ account: 'main', text: 'hidden' });
    const { run, events } = start(loopWith({ actions: [note.with({ approval })] }), [noting('shown')]);
    expect((await run.settled).waits[0].params).toEqual({ account: 'main', text: 'shown' });
    run.detach();
    expect([(await run.result).reason, events.of('wait.end')]).toEqual(['detached', []]);
  });

  test('several at once, at any depth, are answered through the root', async () => {
    const leaf = loopWith({ name: 'leaf', init: ({ input }) => op.Wait({ question: input }) });
    const { run } = start(spawning(spawning(leaf, ['one?', 'two?'], { name: 'middle' }), ['']), []);
    const { waits } = await run.settled;
    expect(waits.map(({ question }) => question)).toEqual(['one?', 'two?']);
    run.respond(waits[1].waitId, op.Exit({ answer: 'B' }));
    expect((await run.settled).waits).toEqual([waits[0]]);
    run.respond(waits[0].waitId, op.Exit({ answer: 'A' }));
    expect((await run.result).output[0].output.map(({ answer }) => answer)).toEqual(['A', 'B']);
  });

  test('a run has not settled while a child still works', async () => {
    const slow = gate();
    const leaf = loopWith({
      name: 'leaf',
      init: ({ input }) => (input === 'ask' ? op.Wait({ question: '?' }) : slow.opened),
    });
    const { run } = start(spawning(leaf, ['ask', 'work']), []);
    const settled = vi.fn();
    run.settled.then(settled);
    await next(run, ({ type }) => type === 'wait');
    await new Promise((resolve) => setTimeout(resolve, 5));
    expect(settled).not.toHaveBeenCalled();
    slow.open(op.Exit());
    await vi.waitFor(() => expect(settled).toHaveBeenCalledWith(expect.objectContaining({ status: 'waiting' })));
    run.cancel();
  });

  test('the model can ask the user, who may answer from inside the event', async () => {
    const { run, model } = start(loopWith({ actions: [askForClarification] }), [
      { action: 'ask_for_clarification', params: { question: 'Which?' } },
      { answer: 'ok' },
    ]);
    run.events$.subscribe((event) => event.type === 'wait' && run.respond(event.waitId, { text: 'The red one.' }));
    expect((await run.settled).status).toBe('completed');
    expect(model.prompts[1]).toContain('The red one.');
  });

  test('a deadline ends a wait, and the model is told', async () => {
    const { model, events, run } = await play(loopWith({ init: () => op.Wait({ job: { id: 7 }, timeoutMs: 5 }) }), [
      { answer: 'ok' },
    ]);
    expect(events.of('wait')).toMatchObject([{ kind: 'job', job: { id: 7 } }]);
    expect(model.prompts[0]).toContain('timed out');
    expect(() => run.respond(events.of('wait')[0].waitId, { text: 'late' })).toThrow(/No wait/);
  });

  test("a cancel closes a wait, and reaches the job's signal", async () => {
    let signal;
    const init = (ctx) => {
      signal = ctx.signal;
      return op.Wait({ job: 'render', timeoutMs: 1e10 });
    };
    const { run, events } = start(loopWith({ init }), []);
    await run.settled;
    run.cancel();
    expect((await run.settled).status).toBe('cancelled');
    expect([signal.aborted, events.of('wait.end')[0].how, run.waits]).toEqual([true, 'cancelled', []]);
  });
});

describe('steering', () => {
  test('adds a user message to the next turn, once, and reaches a child at work', async () => {
    const child = loopWith({ name: 'child' });
    const steering = () => run.steer('In French.') && noting('a');
    const { run, model } = start(loopWith({ actions: [child.asAction()] }), [
      { action: 'child', params: { input: 'x' } },
      steering,
      { answer: 'oui' },
      { answer: 'fin' },
    ]);
    await run.result;
    expect(model.prompts.map((prompt) => prompt.split('In French.').length - 1)).toEqual([0, 0, 1, 1]);
    expect(run.steer('late')).toBe(false);
  });
});

describe('threads', () => {
  test('runs of a thread go one at a time, as one conversation, and nothing crosses threads', async () => {
    const loop = loopWith({ init: ({ previous }) => op.Continue({ vars: previous?.vars }) });
    const model = scriptedModel([
      noting('likes tea'),
      { answer: 'Noted, tea.' },
      { answer: 'Tea.' },
      { answer: 'No idea.' },
    ]);
    const runtime = createRuntime({ model });
    const [, second] = await Promise.all(
      ['I like tea.', 'What do I like?'].map((text) => runtime.run(loop, text, { thread: 'a' }).result),
    );
    const other = await runtime.run(loop, 'And me?', { thread: 'b' }).result;
    expect([second.vars.facts, other.vars.facts]).toEqual([['likes tea'], []]);
    expect(model.prompts[2]).toMatch(/I like tea\.[\s\S]*Noted, tea\./);
    expect(model.prompts[3]).not.toMatch(/\btea\b/i);
  });

  test('a child has its own previous result, and a run cancelled in the line lets the next one pass', async () => {
    const child = loopWith({
      name: 'child',
      vars: { n: 0 },
      init: ({ previous }) => op.Exit({ vars: { n: (previous?.vars.n ?? 0) + 1 } }),
    });
    const runtime = createRuntime();
    const runs = [1, 2, 3].map(() => runtime.run(spawning(child, ['']), '', { thread: 't' }));
    runs[1].cancel();
    expect((await runs[2].result).output[0].vars.n).toBe(2);
  });

  test('what a loop redacts reaches no model, in that run or a later one', async () => {
    const model = scriptedModel(() => ({ answer: 'ok' }));
    const runtime = createRuntime({ model, memory: simpleMemory() });
    const options = { thread: 't', memoryScope: 'u' };
    const redact = (input) => input.replace('hunter2', '***');
    await runtime.run(loopWith({ redact, verification: { onExit: true } }), 'password hunter2', options).result;
    await runtime.run(loopWith({ name: 'other' }), 'which password?', options).result;
    expect(model.prompts[1].split('password ***')).toHaveLength(3);
    expect(JSON.stringify(model.requests.map(({ messages }) => messages))).not.toContain('hunter2');
  });

  test('a long conversation stays within the context', async () => {
    const model = scriptedModel(() => ({ answer: 'word '.repeat(400) }), { contextTokens: 8_000 });
    const runtime = createRuntime({ model });
    for (let index = 0; index < 60; index++) await runtime.run(loopWith(), `message ${index}.`, { thread: 't' }).result;
    expect(model.prompts[59]).toContain('message 58.');
    // Half of the context, at 3.5 characters a token.
    expect(model.prompts[59].length).toBeLessThan(14_000);
  });
});

describe('loopLogic', () => {
  const hostOf = (logic) =>
    setup({ actors: { logic } }).createMachine({
      initial: 'working',
      states: {
        working: {
          invoke: { id: 'agent', src: 'logic', input: 'text', onDone: 'done' },
          on: { tell: { actions: sendTo('agent', ({ event }) => event.event) } },
        },
        done: { type: 'final' },
      },
    });

  test('gives the result as its output, emits events and takes answers', async () => {
    const model = scriptedModel([noting('a'), { answer: 'ok' }]);
    const actor = createActor(loopLogic(loopWith({ actions: [note.with({ approval: true })] }), { model }), {
      input: 'text',
    });
    const refused = vi.fn();
    actor.on('respond.refused', refused);
    actor.on('wait', ({ waitId }) => {
      for (const approved of [true, false]) actor.send({ type: 'respond', waitId, response: { approved } });
    });
    expect(await toPromise(actor.start())).toMatchObject({ answer: 'ok', vars: { facts: ['a'] } });
    expect(actor.getSnapshot().context).toMatchObject({ state: 'completed', vars: { facts: ['a'] } });
    expect(refused).toHaveBeenCalledOnce();
  });

  test.each([
    ['stopping the host', (host) => host.stop()],
    ['a cancel event', (host) => host.send({ type: 'tell', event: { type: 'cancel' } })],
  ])('%s cancels it, through finalize', async (_, stop) => {
    const finalized = gate();
    const logic = loopLogic(loopWith({ finalize: ({ outcome }) => finalized.open(outcome) }), {
      model: scriptedModel([never]),
    });
    const host = createActor(hostOf(logic)).start();
    await waitFor(host.getSnapshot().children.agent, ({ context }) => context.state === 'llm');
    stop(host);
    expect((await finalized.opened).status).toBe('cancelled');
  });
});
