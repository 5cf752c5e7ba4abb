import { ANSWER_NODE, createRuntime, memoryStore, op, replay, serveRun } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import { describe, expect, test } from 'vitest';
import { action, loopWith, noting, play, shown, start } from '../engine/harness.js';

const handingTo = (child, config) =>
  loopWith({
    name: `to_${child.name}`,
    children: [child],
    init: ({ input }) => op.Spawn({ loop: child, input, handoff: true }),
    ...config,
  });

describe('a handoff', () => {
  const child = loopWith({ name: 'child' });

  test("streams the child's answer as the root's own, once, through any depth, and ends with its result", async () => {
    const answer = 'A long answer, in many pieces. '.repeat(5);
    const { result, events, run } = await play(handingTo(handingTo(child)), [{ answer }], { script: { chunkSize: 8 } });
    expect(result).toMatchObject({ status: 'completed', answer, iterations: 0 });
    const deltas = events.of('stream.delta').filter(({ nodeId }) => nodeId === ANSWER_NODE);
    expect(deltas.length).toBeGreaterThan(5);
    expect(
      deltas.every(({ runId, depth, seq }) => runId === run.id && depth === 0 && seq < events.of('model.call')[0].seq),
    ).toBe(true);
    expect([shown(events, ANSWER_NODE), events.of('stream.discard')]).toEqual([[answer], []]);
  });

  test('fails as the child did, and shows a browser nothing of the cause', async () => {
    const broken = loopWith({ name: 'broken', init: () => op.Fail('The password is wrong.') });
    const { run } = start(handingTo(broken), []);
    const served = serveRun(run);
    expect(await run.result).toMatchObject({ status: 'failed', error: { message: 'The password is wrong.' } });
    expect(await (await served.handle(new Request('http://localhost/'))).text()).not.toContain('password');
  });

  test.each([
    [() => op.Exit({ answer: 'Mine.' }), 'Mine.'],
    [() => op.Continue(), 'Later.'],
    [() => {}, 'Theirs.'],
  ])('leaves the last word to a join: %#', async (join, answer) => {
    const { result, events } = await play(handingTo(child, { join }), [{ answer: 'Theirs.' }, { answer: 'Later.' }]);
    expect([result.answer, shown(events, ANSWER_NODE)]).toEqual([answer, [answer]]);
  });

  test('goes to one child alone', async () => {
    const init = () => op.Spawn([true, false].map((handoff) => ({ loop: child, input: '', handoff })));
    expect((await play(handingTo(child, { init }), [])).result.error.message).toMatch(/one alone/);
  });

  test('holds across a wait that another runtime answers', async () => {
    const store = memoryStore();
    const loop = handingTo(child.with({ init: () => op.Wait({ question: '?' }) }));
    const [wait] = (await start(loop, [], { runtime: { store } }).run.settled).waits;
    const run = await createRuntime({ model: scriptedModel([{ answer: 'Yes.' }]), store }).respond(
      loop,
      wait.runId,
      wait.waitId,
      { text: 'Go.' },
    );
    const depths = new Set();
    run.events$.subscribe((event) => event.nodeId === ANSWER_NODE && depths.add(event.depth));
    expect([(await run.result).answer, [...depths]]).toEqual(['Yes.', [0]]);
  });
});

describe('a tree is bounded', () => {
  test('when a loop spawns four of itself', async () => {
    const loop = loopWith({
      init: () => op.Spawn(Array(4).fill({ loop: 'notes', input: '' })),
      join: ({ children }) => op.Fail(children.find(({ error }) => error).error, { answer: '' }),
    });
    const { result, events } = await play(loop, []);
    expect(result.error.message).toMatch(/more than 1000 runs.*maxRuns/);
    expect(events.of('child.start')).toHaveLength(1_000);
  });

  const failing = loopWith({ name: 'failing', init: () => op.Wait({ question: '?' }) });
  const again = () => op.Spawn({ loop: failing, input: '' });
  const stubborn = loopWith({ name: 'stubborn', children: [failing], init: again, join: again });

  test('when a join spawns again, at any depth and across resumes', async () => {
    const store = memoryStore();
    const loop = handingTo(stubborn, { maxRuns: 4 });
    let settled = await start(loop, [], { runtime: { store }, run: { id: 'r' } }).run.settled;
    let children = 0;
    for (; settled.status === 'waiting'; children++)
      settled = await (await createRuntime({ store }).respond(loop, 'r', settled.waits[0].waitId, op.Fail('No.')))
        .settled;
    expect([children, settled.status, settled.error.name]).toEqual([3, 'failed', 'RunLimitError']);
    expect((await replay(loop, await store.read('r'), { rerun: true })).difference).toBeUndefined();
  });

  test('by the runs below children that have ended, too', async () => {
    const leaf = loopWith({ name: 'leaf', init: () => op.Exit() });
    const fan = action('fan', () => op.Spawn({ loop: 'to_leaf', input: '' }));
    const { result, events } = await play(
      loopWith({ maxRuns: 4, actions: [fan], children: [handingTo(leaf)] }),
      () => ({ action: 'fan' }),
    );
    expect([result.status, result.iterations, events.of('child.start').length]).toEqual(['failed', 3, 4]);
  });
});

describe.each(['text', 'tools', 'schema'])('under %s, a steer that is accepted reaches a prompt', (protocol) => {
  const STEER = 'In French, please.';
  const echo = ({ messages }) => ({ answer: JSON.stringify(messages).includes(STEER) ? 'Oui.' : 'Yes.' });

  /** Steers once the root or a child has entered that state, before its work. */
  async function steeredAt(loop, state, turns = echo) {
    let accepted;
    const watch = [
      ({ run }) => ({
        checkpoint: async ({ phase, context }) => {
          await null;
          if (`${context.run.loop} ${phase}` === state) accepted ??= run.steer(STEER);
        },
      }),
    ];
    const played = await play(loop, turns, { script: { protocol }, runtime: { watch } });
    return { ...played, accepted, turns: played.model.prompts.length };
  }

  test.each([
    ['start', 1],
    ['prompt', 1],
    ['llm', 1],
    ['verify', 2],
    ['handle', 2],
  ])('at %s', async (state, turns) => {
    const steered = await steeredAt(loopWith(), `notes ${state}`);
    expect(steered).toMatchObject({ accepted: true, turns, result: { answer: 'Oui.' } });
    expect([shown(steered.events, ANSWER_NODE), steered.events.of('warning')]).toEqual([['Oui.'], []]);
  });

  test('in a child that starts later, past a router that takes no turn, and costs its parent none', async () => {
    const [router, domain] = [loopWith({ name: 'router', init: () => op.Exit() }), loopWith({ name: 'domain' })];
    const loop = loopWith({
      children: [router, domain],
      init: () => op.Spawn({ loop: router, input: '' }),
      join: ({ children }) =>
        children[0].loop === 'router' ? op.Spawn({ loop: domain, input: '', handoff: true }) : undefined,
    });
    for (const state of ['notes init', 'router init', 'notes join'])
      expect(await steeredAt(loop, state), state).toMatchObject({
        accepted: true,
        turns: 1,
        result: { answer: 'Oui.' },
      });
  });

  test('in a child that was still in the queue', async () => {
    const child = loopWith({ name: 'child' });
    const init = () => op.Spawn(['a', 'b'].map((input) => ({ loop: child, input })));
    const join = ({ children }) => op.Exit({ output: children.map(({ answer }) => answer) });
    const { result } = await steeredAt(loopWith({ children: [child], concurrency: 1, init, join }), 'child llm');
    expect(result.output).toEqual(['Oui.', 'Oui.']);
  });

  test('and is refused when no turn is left, or the run is ending', async () => {
    expect((await steeredAt(loopWith({ maxIterations: 1 }), 'notes llm')).accepted).toBe(false);
    expect((await steeredAt(loopWith(), 'notes finalize', [noting('a'), { answer: 'ok' }])).accepted).toBe(false);
  });
});
