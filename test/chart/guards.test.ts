import {
  ANSWER_NODE,
  chartOf,
  createRuntime,
  defineGuard,
  memoryStore,
  op,
  replay,
  serveRun,
  simpleMemory,
} from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import * as v from 'valibot';
import { describe, expect, test, vi } from 'vitest';
import { action, gate, loopWith, never, note, noting, play, shown, start } from '../engine/harness.js';

const CARD = '4111111111111111';
const guard = (name, at, check, config) => defineGuard({ name, at, check, ...config });
const noCards = guard('no_cards', 'answer', ({ answer, output }) =>
  /\d{16}/.test(answer + JSON.stringify(output)) ? op.Continue({ feedback: 'Leave the card number out.' }) : undefined,
);
const statesOf = (events) => events.of('state').map(({ state }) => state);
const throwing = () => {
  throw new Error('bang');
};

describe('a guard is a state', () => {
  test("at its point, in the order listed, the runtime's first, and only when `when` holds", async () => {
    const pass = (name, at, config) => guard(name, at, () => {}, config);
    const guards = [
      pass('b', 'input'),
      pass('act', 'action', { when: (ctx) => ctx.action === 'note' }),
      pass('said', 'answer'),
      pass('tick'),
    ];
    const loop = loopWith({ guards });
    const { events } = await play(loop, [noting('a'), { answer: 'ok' }], { runtime: { guards: [pass('a', 'input')] } });
    expect(statesOf(events).join(' ')).toBe(
      'start a b init prompt llm verify act handle postIteration tick prompt llm verify handle postIteration said finalize completed',
    );
    const { inputGuards, turn, answerGuards } = chartOf(loop).states;
    const groups = [inputGuards, turn.states.actionGuards, answerGuards, turn.states.turnGuards];
    expect(groups.map(({ states }) => Object.keys(states)[1])).toEqual(['b', 'act', 'said', 'tick']);
    expect(events.of('guard')[0]).toMatchObject({ name: 'a', point: 'input', verdict: 'pass' });
  });

  test("that the actor is in, and a runtime's guard is in every child's chart too", async () => {
    const seen = [];
    const look = guard('look', 'input', ({ runId }) => {
      const actor = runId === run.id ? run.actor : run.actor.getSnapshot().children[runId];
      seen.push(actor.getSnapshot().matches({ inputGuards: 'look' }));
    });
    const child = loopWith({ name: 'child', init: () => op.Exit() });
    const parent = loopWith({
      children: [child],
      init: () => op.Spawn({ loop: child, input: '' }),
      join: () => op.Exit(),
    });
    const { run } = start(parent, [], { runtime: { guards: [look] } });
    await run.result;
    expect(seen).toEqual([true, true]);
  });

  test('that keeps state, forges, patches vars, reports and sets its reason', async () => {
    const strikes = defineGuard({
      name: 'strikes',
      reason: 'rude',
      state: 0,
      async check({ state, setState, forge, report }) {
        const { rude } = await forge({ name: 'tone', prompt: 'Rude?', output: v.object({ rude: v.boolean() }) });
        setState(state + Number(rude));
        report({ type: 'guard.strike', data: state });
        return state === 2
          ? op.Fail('Three strikes.')
          : op.Continue({ feedback: 'Be kind.', vars: { facts: [`${state}`] } });
      },
      reminder: (state) => `Strikes: ${state}`,
    });
    const { result, events, model } = await play(loopWith({ guards: [strikes] }), () => noting('a'), {
      script: { forge: { tone: { rude: true } } },
    });
    expect(result).toMatchObject({ status: 'failed', reason: 'rude', iterations: 3, vars: { facts: ['1', 'a'] } });
    expect(events.of('guard.strike').map(({ data }) => data)).toEqual([0, 1, 2]);
    expect(model.prompts[1]).toMatch(/Strikes: 1\nBe kind\./);
  });

  test.each([
    [() => guard('llm', 'turn', () => {}), /chart uses that name/],
    [() => guard('g', 'later', () => {}), /"at" must be/],
    [() => guard('g', 'turn', () => {}, { reason: 'exit' }), /"reason" must be/],
    [() => loopWith({ guards: [noCards, noCards] }), /duplicate guard/],
    [() => loopWith({ guards: [{ name: 'raw' }] }), /defineGuard/],
    [() => chartOf(loopWith({ guards: [guard('verification', 'turn', () => {})] })), /duplicate guard/],
  ])('and a bad one is refused: %#', (define, message) => expect(define).toThrow(message));
});

describe.each(['input', 'action', 'answer', 'turn'])('at %s', (at) => {
  async function playWith(check, config) {
    const did = [];
    const pay = action('pay', () => did.push('pay') && op.Continue());
    const loop = loopWith({
      actions: [pay],
      guards: [guard('g', at, check, config)],
      init: () => void did.push('init'),
    });
    return { did, ...(await play(loop, [{ action: 'pay' }, { answer: 'Paid.' }])) };
  }
  const before = { input: [], action: ['init'], answer: ['init', 'pay'], turn: ['init', 'pay'] }[at];

  test.each([
    ['op.Fail', () => op.Fail('No.'), {}, 'guard'],
    ['a throw', throwing, {}, 'hook_error'],
    ['a throw in `when`', () => {}, { when: throwing }, 'hook_error'],
    ['an op that no guard may give', () => op.Wait({ question: '?' }), {}, 'hook_error'],
  ])('%s stops what was being checked', async (_, check, config, reason) => {
    const { result, did, events } = await playWith(check, config);
    expect([result.status, result.reason, result.answer, did]).toEqual(['failed', reason, undefined, before]);
    expect(shown(events, ANSWER_NODE)).toEqual([]);
    expect(statesOf(events).filter((state) => state === 'finalize')).toHaveLength(1);
  });

  test('op.Exit gives the answer', async () => {
    const { result, did, events } = await playWith(() => op.Exit({ answer: 'Not here.' }));
    expect([result.status, result.answer, did]).toEqual(['completed', 'Not here.', before]);
    expect(shown(events, ANSWER_NODE)).toEqual(['Not here.']);
  });

  test('an advisory guard that throws is skipped', async () => {
    const { result, events } = await playWith(throwing, { advisory: true });
    expect(result.answer).toBe('Paid.');
    expect(events.of('guard')[0]).toMatchObject({ skipped: true, error: { message: 'bang' } });
  });
});

test('an action guard comes before the approval, and what it skips is never asked about', async () => {
  const limit = guard('limit', 'action', ({ params }) =>
    params.text === 'big' ? op.Continue({ feedback: 'Too big.' }) : undefined,
  );
  const loop = loopWith({ actions: [note.with({ approval: true })], guards: [limit] });
  const { run, model, events } = start(loop, [noting('big'), noting('small'), { answer: 'ok' }]);
  run.respond((await run.settled).waits[0].waitId, { approved: true });
  expect((await run.result).vars.facts).toEqual(['small']);
  expect(events.of('wait').map(({ params }) => params.text)).toEqual(['small']);
  expect(model.prompts[1]).toContain('Too big.');
});

describe('an answer guard holds the text back', () => {
  async function everythingFrom(config, turns, script) {
    const [store, memory] = [memoryStore(), simpleMemory()];
    const loop = loopWith({ guards: [noCards], ...config });
    const started = start(loop, turns, { script, runtime: { store, memory }, run: { thread: 't', memoryScope: 'u' } });
    const served = serveRun(started.run, {
      expose: { events: ['action', 'op', 'result'], streams: [ANSWER_NODE], errors: true, output: true },
    });
    const result = await started.run.result;
    const model = scriptedModel([{ answer: 'ok' }]);
    await createRuntime({ model, store, memory }).run(loopWith(), 'the input', { thread: 't', memoryScope: 'u' })
      .result;
    const sent = await (await served.handle(new Request('http://localhost/'))).text();
    expect(JSON.stringify([result, started.events.of('stream.delta'), sent, model.prompts])).not.toContain(CARD);
    expect(shown(started.events, ANSWER_NODE)).toEqual(result.answer ? [result.answer] : []);
    return { ...started, result };
  }

  test.each(['text', 'tools', 'schema'])("of the model's, under %s, and sends it back", async (protocol) => {
    const { result, model } = await everythingFrom({}, [{ answer: CARD }, { answer: 'It ends in 1111.' }], {
      protocol,
    });
    expect(result).toMatchObject({ status: 'completed', answer: 'It ends in 1111.' });
    expect(model.prompts[1]).toContain('Leave the card number out.');
  });

  test("of a handler's, which the model is then shown", async () => {
    const tell = action(
      'tell',
      async ({ emit }) => (await emit.stream(ANSWER_NODE, CARD)) && op.Exit({ answer: CARD }),
    );
    const { model } = await everythingFrom({ actions: [tell] }, [{ action: 'tell' }, { answer: 'No.' }]);
    expect(model.prompts[1]).toContain(`The answer was:\n${CARD}`);
  });

  test("of a handoff's", async () => {
    const child = loopWith({ name: 'child' });
    const init = () => op.Spawn({ loop: child, input: '', handoff: true });
    const { result } = await everythingFrom({ children: [child], init }, [{ answer: CARD }, { answer: 'No.' }]);
    expect(result.answer).toBe('No.');
  });

  const refusal = guard('refusal', 'input', () => op.Exit({ answer: CARD }));
  test.each([
    ['no turn is left', { maxIterations: 1 }, [{ answer: CARD }]],
    [
      'it is the output',
      { maxIterations: 1, output: v.string() },
      [{ action: 'directly_answer', params: { output: CARD } }],
    ],
    ['`finalize` gave it', { finalize: () => op.Exit({ answer: CARD }) }, [{ answer: 'Fine.' }]],
    ['it is the summary at a limit', { maxIterations: 1 }, [{ action: 'ping' }]],
    ['a failure came with it', { init: () => op.Fail('No.', { answer: CARD }) }, []],
    ['an input guard gave it', { guards: [refusal, noCards] }, []],
  ])('and fails the run when %s', async (_, config, turns) => {
    const { result } = await everythingFrom(config, turns, { forge: { summarize_run: { summary: CARD } } });
    expect(result).toMatchObject({ status: 'failed', reason: 'guard' });
  });

  test('when the run is cancelled in the middle of the check', async () => {
    const [checking, finalize] = [gate(), vi.fn()];
    const slow = guard('slow', 'answer', () => checking.open() ?? never());
    const { run, events } = start(loopWith({ guards: [slow], finalize }), [{ answer: CARD }]);
    await checking.opened;
    run.cancel();
    expect(await run.result).toMatchObject({ status: 'cancelled' });
    expect(JSON.stringify([await run.result, events, finalize.mock.calls[0][0].outcome])).not.toContain(CARD);
  });

  test('from `defer`, and checks an answer that `finalize` left alone only once', async () => {
    const [check, deferred] = [vi.fn(() => op.Exit({ answer: 'Masked.' })), vi.fn()];
    const guards = [guard('mask', 'answer', check)];
    await play(loopWith({ guards, finalize: ({ defer }) => defer(deferred) }), [{ answer: CARD }]);
    expect(check).toHaveBeenCalledOnce();
    const finalize = ({ defer }) => defer(deferred) ?? op.Exit({ answer: CARD });
    await play(loopWith({ guards, finalize }), [{ answer: 'Fine.' }]);
    expect(deferred.mock.calls.map(([{ answer }]) => answer)).toEqual(['Masked.', 'Masked.']);
  });

  test('unless it is advisory', async () => {
    const guards = [guard('g', 'answer', () => op.Continue({ feedback: 'Better.' }), { advisory: true })];
    const { result, events } = await play(loopWith({ guards, maxIterations: 1 }), [{ answer: 'Fine.' }]);
    expect(result).toMatchObject({ status: 'completed', answer: 'Fine.' });
    expect(events.of('stream.delta')[0].seq).toBeLessThan(events.of('guard')[0].seq);
  });
});

describe('a stored run', () => {
  const turns = [{ answer: CARD }, { answer: 'No.' }];

  test.each([
    ['before `finalize`', {}, 1],
    ['after it', { finalize: () => op.Exit({ answer: 'Bye.' }) }, 3],
  ])('goes on in the guard where it stopped, %s', async (_, config, stopAt) => {
    const store = memoryStore();
    let checks = 0;
    const watch = [
      ({ run }) => ({
        checkpoint: ({ phase }) => (phase === 'no_cards' && ++checks === stopAt ? run.detach() : undefined),
      }),
    ];
    const loop = loopWith({ guards: [noCards], ...config });
    await play(loop, turns, { runtime: { store, watch }, run: { id: 'r' } });
    const model = scriptedModel(stopAt === 1 ? turns.slice(1) : []);
    await expect(createRuntime({ model, store }).resume(loopWith(config), 'r')).rejects.toThrow(/the guard "no_cards"/);
    const result = await (await createRuntime({ model, store }).resume(loop, 'r')).result;
    expect(result).toMatchObject({ status: 'completed', answer: stopAt === 1 ? 'No.' : 'Bye.' });
    expect((await replay(loop, await store.read('r'), { rerun: true })).difference).toBeUndefined();
  });

  test('gets a guard that was added while it waited', async () => {
    const store = memoryStore();
    const loop = loopWith({ init: () => op.Wait({ question: '?' }) });
    const [{ waitId }] = (await start(loop, [], { runtime: { store }, run: { id: 'r' } }).run.settled).waits;
    const runtime = createRuntime({ model: scriptedModel(turns), store, guards: [noCards] });
    expect((await (await runtime.respond(loop, 'r', waitId, { text: 'Go.' })).result).answer).toBe('No.');
  });

  test("replays through today's guards, and takes a runtime's as recorded unless it is given", async () => {
    const store = memoryStore();
    await play(loopWith(), turns, { runtime: { store, guards: [noCards] }, run: { id: 'r' } });
    const stored = await store.read('r');
    expect(await replay(loopWith(), stored)).toMatchObject({ ok: true, notRerun: [{ name: 'no_cards', times: 2 }] });
    expect(await replay(loopWith(), stored, { guards: [noCards] })).toMatchObject({ ok: true, notRerun: [] });
    const { difference } = await replay(loopWith(), stored, { guards: [guard('no_cards', 'answer', () => {})] });
    expect(difference).toMatchObject({ stage: 'no_cards', turn: 1 });
  });
});
