// What a flow lets the model do in one run.
import { DefinitionError, defineGuard, op } from 'loopchart';
import { describe, expect, test } from 'vitest';
import { assign, createMachine, enqueueActions, fromPromise, raise, sendParent, setup, spawnChild } from 'xstate';
import { action, gate, loopWith, never, play, start } from '../engine/harness.js';
import { approve, ask, desk, diary, done, refund, shop, signIn } from './desk.js';

test.each(['text', 'tools', 'schema'])(
  'under %s, a named action runs only when the flow can take it',
  async (protocol) => {
    const { loop, paid } = shop();
    const turns = [refund(), signIn, refund(50_000), refund(), refund(), done];
    const { result, model, events } = await play(loop, turns, { script: { protocol } });
    expect(paid).toEqual([500]);
    expect(result).toMatchObject({ status: 'completed', iterations: 3, flow: { value: 'refunded', context: {} } });
    expect(model.prompts[0]).toContain('Find out who the customer is.\nNot allowed now: refund.');
    expect(model.prompts[1]).toMatch(/"refund" is not allowed in the state "anonymous".*you may use: sign_in, ask/);
    expect(model.prompts[2]).toContain('Help them.');
    expect(model.prompts[2]).not.toContain('Not allowed now');
    expect(model.prompts[3]).toContain('not allowed with these parameters in the state "known"');
    expect(events.of('flow')).toMatchObject([
      { event: 'signedIn', from: 'anonymous', value: 'known' },
      { event: 'action.refund', from: 'known', value: 'refunded' },
    ]);
    expect(events.of('flow.refused').map(({ value }) => value)).toEqual(['anonymous', 'known', 'refunded']);
    expect(new Set(model.requests.map(({ tools, messages }) => JSON.stringify([tools, messages[0]]))).size).toBe(1);
    const offers = model.requests.map(({ schema }) => JSON.stringify(schema ?? '').includes('"refund"'));
    if (protocol === 'schema') expect(offers).toEqual([false, false, true, true, false, false]);
  },
);

test('a closed call is refused before its params or its verifier are looked at', async () => {
  const { loop } = shop({ refund: { verify: () => 'No such order.' } });
  const { events } = await play(loop, [{ action: 'refund' }, refund(), done]);
  expect(events.of('retry').map(({ reason }) => reason.slice(0, 23))).toEqual(Array(2).fill('"refund" is not allowed'));
});

test('each call of one reply meets the flow as the one before left it, also if they are parallel', async () => {
  const { loop, paid } = shop({ refund: { parallel: true } });
  const { model } = await play(loop, [[signIn, refund(1), refund(2)], done], { script: { protocol: 'tools' } });
  expect(paid).toEqual([1]);
  expect(model.prompts[1]).toContain('Not done: "refund" is not allowed in the state "refunded"');
});

test('a guard gets the vars, and an action is closed if its guard refuses without looking at the params', async () => {
  const flow = createMachine({
    on: { 'action.note': { guard: ({ event }) => event.vars.facts.length < 1, actions: assign({}) } },
  });
  const noting = { action: 'note', params: { text: 'a' } };
  const { model, result } = await play(loopWith({ flow }), [noting, noting, done]);
  expect(model.prompts.map((prompt) => prompt.includes('Not allowed now: note.'))).toEqual([false, true, true]);
  expect(result.vars.facts).toEqual(['a']);
});

test('an action that the flow only forbids never runs, and neither does any once the flow is done', async () => {
  const forbids = createMachine({ on: { 'action.refund': {} } });
  const ends = createMachine({ initial: 'a', on: { 'action.refund': '.b' }, states: { a: {}, b: { type: 'final' } } });
  for (const [flow, expected] of [
    [forbids, []],
    [ends, [1]],
  ]) {
    const { loop, paid } = shop({ flow });
    await play(loop, [refund(1), refund(2), done]);
    expect(paid).toEqual(expected);
  }
});

test('a guard that throws refuses the call, with a warning', async () => {
  const flow = createMachine({
    on: { 'action.refund': { guard: ({ event }) => event.params.a.b, actions: assign({}) } },
  });
  const { loop, paid } = shop({ flow });
  const { events } = await play(loop, [refund(), done]);
  expect([paid, events.of('warning').length]).toEqual([[], 1]);
});

test('a flow can hold the answer back', async () => {
  const flow = createMachine({
    initial: 'a',
    states: { a: { on: { signedIn: 'b' } }, b: { on: { 'action.directly_answer': 'b' } } },
  });
  const { result, events } = await play(shop({ flow }).loop, [{ answer: 'Early.' }, signIn, done], {
    script: { protocol: 'tools' },
  });
  expect(result.answer).toBe('Done.');
  expect(JSON.stringify(events.of('flow.refused'))).not.toContain('Early');
});

describe("the action's event", () => {
  const send = { type: 'sent' };
  const boom = () => Promise.reject(new Error('No.'));
  test.each([
    [
      'op.Continue',
      { onRefund: () => op.Continue({ send: [send, { type: 'more' }] }) },
      ['action.refund', 'sent', 'more'],
    ],
    ['op.Exit', { onRefund: () => op.Exit({ send }) }, ['action.refund', 'sent']],
    ['op.Wait', { onRefund: () => op.Wait({ job: 1, timeoutMs: 0, send }) }, ['action.refund', 'sent']],
    ['op.Fail', { onRefund: () => op.Fail('No.', { send }) }, ['sent']],
    ['a throw', { onRefund: boom }, []],
    ['no op', { onRefund: () => 'nonsense' }, ['action.refund']],
    ['a timeout', { onRefund: never, refund: { timeoutMs: 1 } }, ['action.refund']],
    ['a timeout of an idempotent handler', { onRefund: never, refund: { timeoutMs: 1, idempotent: true } }, []],
  ])('after %s', async (_, config, seen) => {
    const { result } = await play(shop({ flow: diary, ...config }).loop, [refund(), done], { input: '' });
    expect(result.flow.context.seen).toEqual(seen);
  });

  test('is taken if a cancel cuts the handler off, and not if that never began', async () => {
    const began = gate();
    const during = start(shop({ flow: diary, onRefund: () => began.open() ?? never() }).loop, [refund()], {
      input: '',
    });
    await began.opened;
    during.run.cancel();
    expect((await during.run.result).flow.context.seen).toEqual(['action.refund']);

    const { loop, paid } = shop({ flow: diary });
    const { run } = start(loop, [refund()], { input: '' });
    run.events$.subscribe(({ type }) => type === 'action' && run.cancel());
    expect([(await run.result).flow.context.seen, paid]).toEqual([[], []]);
  });

  test('is not taken after a denial, and has the params that an approver wrote', async () => {
    const { loop, paid } = shop({ refund: { approval: true, editable: true } });
    const { run } = start(loop, [signIn, refund(), refund(), refund(), done]);
    for (const response of [
      { approved: false },
      ...[50_000, 700].map((cents) => ({ approved: true, params: { cents } })),
    ])
      await run.respond((await run.settled).waits[0].waitId, response);
    expect([(await run.result).flow.value, paid]).toEqual(['refunded', [700]]);
  });
});

test('any op may send, and every hook, guard and template sees the flow', async () => {
  const saw = [];
  const sends = (type) => (ctx) => {
    saw.push(ctx.flow.context.seen.at(-1));
    return op.Continue({ send: { type } });
  };
  const both = ['a', 'b'].map((name) => action(name, () => op.Continue({ send: { type: name } }), { parallel: true }));
  const loop = loopWith({
    flow: diary,
    reactive: 'Last: {{ flow.context.seen | last }}',
    actions: [...both, action('refund', () => op.Wait({ job: 1 }))],
    guards: [defineGuard({ name: 'first', at: 'input', check: sends('guard') })],
    init: sends('init'),
    finalize: [sends('finalize'), sends('finalize again')],
  });
  const { run, model } = start(loop, [[{ action: 'a' }, { action: 'b' }], { action: 'refund' }, done], {
    input: 'Hi.',
    script: { protocol: 'tools' },
  });
  await run.respond((await run.settled).waits[0].waitId, op.Continue({ send: { type: 'response' } }));
  expect((await run.result).flow.context.seen).toEqual([
    'guard',
    'Hi.',
    'init',
    'a',
    'b',
    'action.refund',
    'response',
    'finalize',
    'finalize again',
  ]);
  expect(saw).toEqual([undefined, 'Hi.', 'response', 'response']);
  expect(model.prompts[1]).toContain('Last: b');
});

describe('run.send', () => {
  test.each([
    ['an approval', { refund: { approval: true } }],
    [
      'an approval, in a loop with action guards',
      { refund: { approval: true }, guards: [defineGuard({ name: 'g', at: 'action', check: () => {} })] },
    ],
  ])('closes an action that waits for %s', async (_, config) => {
    const { loop, paid } = shop(config);
    const { run, model } = start(loop, [signIn, refund(), done]);
    await run.settled;
    expect(await run.send({ type: 'lock' })).toBe(true);
    await approve(run);
    expect([(await run.result).flow.value, paid]).toEqual(['locked', []]);
    expect(model.prompts[2]).toContain('in the state "locked"');
    expect(await run.send({ type: 'lock' })).toBe(false);
  });

  test.each([undefined, 't'])(
    'closes an action while its verifier or its guard is at work, in the thread %s',
    async (thread) => {
      let run;
      const lock = async ({ action = 'refund' }) => void (action === 'refund' && (await run.send({ type: 'lock' })));
      for (const config of [
        { refund: { verify: lock } },
        { guards: [defineGuard({ name: 'g', at: 'action', check: lock })] },
      ]) {
        const { loop, paid } = shop(config);
        run = start(loop, [signIn, refund(), done], { run: { thread } }).run;
        expect([(await run.result).flow.value, paid]).toEqual(['locked', []]);
      }
    },
  );

  test.each([undefined, 't'])(
    "during a handler goes first, unless that would lose the action's event, in the thread %s",
    async (thread) => {
      let run;
      const onRefund = async () => (await run.send({ type: 'lock' })) && op.Continue({ send: { type: 'after' } });
      run = start(shop({ flow: diary, onRefund }).loop, [refund(), done], { input: '', run: { thread } }).run;
      expect((await run.result).flow.context.seen).toEqual(['lock', 'action.refund', 'after']);

      const strict = start(shop({ onRefund }).loop, [signIn, refund(), done], { run: { thread } });
      run = strict.run;
      await run.result;
      expect(strict.events.of('flow').map(({ value }) => value)).toEqual(['known', 'refunded', 'locked']);
    },
  );

  test('works before the run has begun, and refuses what is no event', async () => {
    const { loop, paid } = shop();
    const { run } = start(loop, [refund(), done]);
    void run.send({ type: 'signedIn' });
    for (const event of ['signedIn', {}, { type: 'xstate.stop' }]) expect(() => run.send(event)).toThrow('"type"');
    expect(() => run.send({ type: 'a', when: new Date() })).toThrow('event.when');
    await run.result;
    expect(paid).toEqual([500]);
    expect(() => start(loopWith(), [done]).run.send({ type: 'a' })).toThrow('has no flow');
  });
});

test("a named call that hasn't waited meets its verifier and its guards once", async () => {
  const asked = [];
  const guards = [defineGuard({ name: 'g', at: 'action', check: ({ action }) => void asked.push(action) })];
  const { loop, paid } = shop({ guards, refund: { verify: () => void asked.push('verify') } });
  await play(loop, [signIn, refund(), done]);
  expect([asked, paid]).toEqual([['sign_in', 'verify', 'refund', 'directly_answer'], [500]]);
});

describe('user.message', () => {
  const redact = (text) => text.replace('4111', '[card]');
  const rude = defineGuard({
    name: 'rude',
    at: 'input',
    check: ({ input }) => (input.includes('rude') ? op.Exit({ answer: 'No.' }) : undefined),
  });

  test.each([[[]], [[rude]]])(
    "is the message, a steer and an answer, redacted, but no approver's reason (%#)",
    async (guards) => {
      const { loop } = shop({ flow: diary, redact, guards, refund: { approval: true } });
      const { run } = start(loop, [ask, refund(), done], { input: 'Card 4111.' });
      await run.respond((await run.settled).waits[0].waitId, { text: 'Yes, 4111.' });
      const { waits } = await run.settled;
      run.steer('And 4111.');
      await run.respond(waits[0].waitId, { approved: false, reason: 'Yes.' });
      const { seen } = (await run.result).flow.context;
      expect(seen).toEqual(['Card [card].', 'Yes, [card].', 'And [card].']);
    },
  );

  test('is nothing that a guard has refused', async () => {
    const { loop } = shop({ flow: diary, guards: [rude] });
    expect((await play(loop, [], { input: 'rude' })).result.flow.context.seen).toEqual([]);
    for (const asSteer of [true, false]) {
      const { run } = start(loop, [ask], { input: 'Hi.' });
      const { waits } = await run.settled;
      if (asSteer) run.steer('rude');
      await run.respond(waits[0].waitId, { text: asSteer ? 'Yes.' : 'rude' });
      expect((await run.result).flow.context.seen).toEqual(asSteer ? ['Hi.', 'Yes.'] : ['Hi.']);
    }
  });
});

test('nested, parallel and history states, raise and always all work', async () => {
  const flow = setup({ actions: { count: assign({ n: ({ context }) => context.n + 1 }) } }).createMachine({
    context: { n: 0 },
    type: 'parallel',
    states: {
      work: {
        initial: 'on',
        states: {
          on: {
            description: 'At work.',
            initial: 'one',
            on: { pause: 'off' },
            states: {
              one: { on: { signedIn: { target: 'two', actions: raise({ type: 'pause' }) } } },
              two: { description: 'Second.', on: { 'action.refund': { actions: 'count' } } },
              last: { type: 'history' },
            },
          },
          off: { on: { 'user.message': 'on.last' } },
        },
      },
      tally: {
        initial: 'none',
        states: { none: { always: { guard: ({ context }) => context.n > 0, target: 'some' } }, some: {} },
      },
    },
  });
  const { run, model } = start(shop({ flow }).loop, [signIn, refund(), ask, refund(), done]);
  await run.respond((await run.settled).waits[0].waitId, { text: 'Go on.' });
  expect((await run.result).flow).toEqual({ value: { work: { on: 'two' }, tally: 'some' }, context: { n: 1 } });
  expect(model.prompts[2]).toContain('in the state "work.off and tally.none"');
  expect(model.prompts[3]).toContain('At work.\nSecond.');
});

test('an event on which the machine throws is dropped with a warning', async () => {
  const flow = createMachine({ on: { 'user.message': { actions: assign({ at: () => new Date() }) } } });
  const { result, events } = await play(shop({ flow }).loop, [done]);
  expect(result.status).toBe('completed');
  expect(events.of('warning')[0].message).toMatch(/threw on "user.message".*flow.context.at/);
});

test.each([
  ['invokes', { invoke: { src: fromPromise(async () => {}) } }, 'invokes an actor in the state "a"'],
  ['has a timer', { after: { 5: 'a' } }, 'has a timer'],
  ['raises with a delay', { entry: raise({ type: 'x' }, { delay: 5 }) }, 'has a timer'],
  ['spawns', { exit: spawnChild('x') }, 'neither assign nor raise'],
  ['spawns in assign', { entry: assign({ x: ({ spawn }) => spawn(desk) }) }, 'spawns an actor'],
  ['runs a function', { on: { x: { actions: () => {} } } }, 'neither assign nor raise'],
  ['names an action of its own', { always: { guard: () => false, actions: 'log' } }, 'the action "log"'],
  ['enqueues', { entry: enqueueActions(() => {}) }, 'neither assign nor raise'],
  ['sends', { on: { x: { actions: sendParent({ type: 'x' }) } } }, 'neither assign nor raise'],
  [
    'names an action that the loop lacks',
    { on: { 'action.refnud': {} } },
    '"action.refnud", but the loop has no such action',
  ],
])('a flow that %s is a DefinitionError', (_, a, message) => {
  const define = () => shop({ flow: createMachine({ initial: 'a', states: { a } }) });
  expect(define).toThrow(DefinitionError);
  expect(define).toThrow(message);
});

test('a loop with no flow stores nothing of one, and warns of a send', async () => {
  const { run, result, events } = await play(shop({ flow: undefined }).loop, [signIn, refund(), done]);
  expect(JSON.stringify([result, run.actor.getSnapshot().context])).not.toMatch(/"flow/);
  expect(events.of('warning')[0].message).toContain('has no flow');
});
