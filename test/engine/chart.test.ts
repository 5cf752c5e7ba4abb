import fc from 'fast-check';
import { chartOf, defineGuard, loopChart, ModelError, memoryStore, op } from 'loopchart';
import { describe, expect, test } from 'vitest';
import { transition } from 'xstate';
import { getStateNodes } from 'xstate/graph';
import { hasWork } from '../../machines/loop/setup.js';
import { action, loopWith, note, noting, play, start } from './harness.js';

const POINTS = ['input', 'action', 'answer', 'turn'];
const guardsThat = (check) => POINTS.map((at) => defineGuard({ name: `at_${at}`, at, check }));

describe.each([
  ["the chart's graph", loopChart],
  ["the graph with a user's guards", chartOf(loopWith({ guards: guardsThat(() => {}) }))],
])('%s', (_, chart) => {
  const states = getStateNodes(chart).filter((node) => node.type !== 'compound');
  const ends = states.filter((node) => node.type === 'final');
  const leafOf = (node) => (node.type === 'compound' ? leafOf(node.initial.target[0]) : node);

  /** A state's own transitions and those that it inherits, whatever their guards say. A resume continues a path, and starts none. */
  function successorsOf(state) {
    const byEvent = new Map();
    for (let node = state; node && state.type !== 'final'; node = node.parent) {
      for (const [event, transitions] of node.transitions) {
        const earlier = byEvent.get(event) ?? [];
        if (earlier.every(({ guard }) => guard)) byEvent.set(event, [...earlier, ...transitions]);
      }
    }
    byEvent.delete('run.restored');
    return [...byEvent.values(), state.always ?? []].flat().flatMap(({ target = [] }) => target.map(leafOf));
  }

  function reachedFrom(starts, avoiding) {
    const reached = new Set(starts);
    for (const state of reached)
      if (state.key !== avoiding) for (const successor of successorsOf(state)) reached.add(successor);
    return [...reached];
  }
  const keysOf = (nodes) => [...new Set(nodes.map(({ id }) => id))].sort();
  const closing = states.filter(({ path }) => path[0] === 'closing');
  const finalize = states.find(({ key }) => key === 'finalize');

  test('every state is reached, and leads to an end', () => {
    expect(states.length).toBeGreaterThan(20);
    expect(keysOf(reachedFrom([leafOf(chart.root)]))).toEqual(keysOf(states));
    for (const state of states)
      expect(
        reachedFrom([state]).some(({ type }) => type === 'final'),
        state.key,
      ).toBe(true);
  });

  test('every path to an end passes finalize exactly once', () => {
    expect(reachedFrom([leafOf(chart.root)], 'finalize').filter(({ type }) => type === 'final')).toEqual([]);
    expect(keysOf(reachedFrom(successorsOf(finalize)))).toEqual(keysOf([...ends, ...closing]));
  });

  test('reads as the lifecycle, in order', () => {
    const namesIn = (node, count) => Object.keys(node.states).slice(0, count).join(' ');
    expect(namesIn(chart, 5)).toBe('start inputGuards init turn answerGuards');
    // A loop with guards for them also has states for remarks and for the gate.
    expect(namesIn(chart.states.turn).replace(/ (remark|gate)Guards/g, '')).toMatch(
      /^turnGuards inputGuards prompt llm verify actionGuards approval gate handle postIteration /,
    );
    expect(namesIn(chart.states.closing)).toBe('summary answerGuards keeping remember deferred ending');
  });

  test('every state accepts cancellation', async () => {
    const { context } = (await play(loopWith(), [{ answer: 'ok' }])).run.actor.getSnapshot();
    // A state that does no work is left at once, so no event finds the chart there.
    for (const state of states.filter(hasWork)) {
      const value = state.path.reduceRight((inner, key) => ({ [key]: inner }));
      const snapshot = chart.resolveState({ value, context: { ...context, outcome: null } });
      expect(snapshot.can({ type: 'cancel' }), state.key).toBe(true);
      const [after] = transition(chart, snapshot, { type: 'cancel' });
      const isEnding = state === finalize || closing.includes(state);
      expect(after.value, state.key).toEqual(isEnding || state.key === 'stopping' ? value : 'finalize');
      if (!isEnding) expect(after.context.outcome.status, state.key).toBe('cancelled');
    }
  });
});

test('any script of replies, throws, answers and cancels ends in one result, through finalize', async () => {
  const turn = fc.constantFrom(
    noting('a'),
    noting('b'),
    { answer: 'ok' },
    ...['boom', 'ask', 'pay', 'quit', 'mute', 'fan', 'nope'].map((name) => ({ action: name })),
    ...['note', 'boom', 'ask', 'quit', 'fan', 'pay'].map((name) => [
      noting('c'),
      { action: name, params: { text: 'd' } },
      noting('e'),
    ]),
    'prose',
    { text: '{"@action":"directly_answer","answer_payload":"cut', finish: 'length' },
    new ModelError('transient', 'busy', { retryAfterMs: 0 }),
    new ModelError('overflow', 'too long'),
    new ModelError('refused', 'no'),
    new Error('a bug in the model'),
  );
  const meddling = fc.array(
    fc.record({ at: fc.nat(150), what: fc.constantFrom('cancel', 'steer', 'steer'), later: fc.boolean() }),
    { maxLength: 3 },
  );
  const throwers = fc.subarray(['init', 'postIteration', 'finalize', 'join'], { maxLength: 1 });
  const visited = new Set();

  const property = fc.asyncProperty(
    fc.array(turn, { minLength: 4, maxLength: 25, size: 'max' }),
    meddling,
    throwers,
    fc.constantFrom('text', 'tools', 'schema'),
    fc.infiniteStream(fc.constantFrom(...Array(20).fill('pass'), 'Continue', 'Continue', 'Exit', 'Fail', 'throw')),
    async (turns, meddles, throwing, protocol, verdicts) => {
      const finalized = [];
      const hook =
        (name) =>
        ({ runId, iteration, defer }) => {
          if (name === 'finalize') finalized.push(runId);
          if (iteration % 2) defer?.(() => {});
          if (throwing.includes(name) && (runId.length + iteration) % 2) throw new Error(name);
        };
      const loop = loopWith({
        ...Object.fromEntries(['init', 'postIteration', 'finalize', 'join'].map((name) => [name, hook(name)])),
        maxIterations: 5,
        maxDepth: 2,
        concurrency: 2,
        spin: { threshold: 2, maxWarnings: 2 },
        verification: { every: 3, onExit: true },
        reflection: true,
        perception: { every: 2 },
        guards: guardsThat(() => {
          const verdict = verdicts.next().value;
          if (verdict === 'throw') throw new Error('guard');
          return op[verdict]?.(verdict === 'Exit' ? { answer: 'Guarded.' } : undefined);
        }),
        actions: [
          note,
          action('boom', () => Promise.reject('a string')),
          action('ask', () => op.Wait({ question: '?' })),
          action('pay', () => op.Continue(), { approval: true }),
          action('quit', () => op.Fail('no')),
          action('mute', () => undefined),
          action('fan', () => op.Spawn(['x', 'y', 'z'].map((input) => ({ loop: 'notes', input })))),
        ].map((each) => each.with({ parallel: true })),
      });
      const { run, events } = start(loop, turns, {
        script: { protocol, forge: { verify_goal: { met: false } } },
        run: { id: 'r', memoryScope: 'u' },
      });
      run.events$.subscribe((event) => {
        if (event.type === 'wait' && run.waits.some(({ waitId }) => waitId === event.waitId))
          run.respond(event.waitId, event.kind === 'approval' ? { approved: event.seq % 2 === 0 } : { text: 'yes' });
        for (const { what, later } of meddles.filter(({ at }) => at === event.seq)) {
          if (later) queueMicrotask(() => run[what]('text'));
          else run[what]('text');
        }
      });
      const result = await run.result;

      const idsOf = (type) =>
        events
          .of(type)
          .map(({ runId }) => runId)
          .sort();
      expect(['result', 'run.end'].map(idsOf)).toEqual([idsOf('run.start'), idsOf('run.start')]);
      expect(finalized.sort()).toEqual(idsOf('run.start'));
      expect(events.at(-2)).toMatchObject(result);
      expect(events.map(({ seq }) => seq)).toEqual(events.map((_, index) => index));
      expect(
        events
          .of('stream.end')
          .map(({ streamId }) => streamId)
          .sort(),
      ).toEqual(
        events
          .of('stream.start')
          .map(({ streamId }) => streamId)
          .sort(),
      );
      expect([events.of('wait.end').length >= events.of('wait').length, run.waits]).toEqual([true, []]);
      expect(run.actor.getSnapshot().status).toBe('done');
      for (const { state } of events.of('state')) visited.add(state);
    },
  );
  await fc.assert(property, { seed: 20_261_231, numRuns: 600 });

  const working = getStateNodes(loopChart).filter(
    (node) => node.type === 'final' || (hasWork(node) && node.key !== 'due?'),
  );
  expect([...visited].sort()).toEqual([...working.map(({ key }) => key), ...POINTS.map((at) => `at_${at}`)].sort());
}, 120_000);

test('a throw while a step is being recorded ends the run, and is no uncaught exception', async () => {
  let isBroken = false;
  const store = Object.defineProperty(memoryStore(), 'sharesCommits', {
    get() {
      if (isBroken) throw new Error('Broken.');
    },
  });
  const breaks = action('break', () => {
    isBroken = true;
    return op.Continue();
  });
  const { result } = await play(loopWith({ actions: [breaks] }), [{ action: 'break' }], { runtime: { store } });
  expect(result).toMatchObject({ status: 'failed', error: { message: 'Broken.' } });
});
