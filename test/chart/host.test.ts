import { createRuntime, loopLogic, memoryStore, op } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import { describe, expect, test, vi } from 'vitest';
import { assign, createActor, sendTo, setup, toPromise, waitFor } from 'xstate';
import { action, gate, loopWith, never, tick } from '../engine/harness.js';

const doing = (name, config) => action(name, ({ deps }) => deps.did.push(name) && op.Continue(), config);
const finalize = ({ deps, outcome }) => void deps.did.push(`finalize ${outcome.status}`);
const till = loopWith({ name: 'till', actions: [doing('pay', { approval: true })] });
const shop = loopWith({ name: 'shop', actions: [doing('reserve'), till.asAction()], finalize });
const turns = {
  shop: [{ action: 'reserve' }, { action: 'till', params: { input: 'Pay.' } }, { answer: 'Sold.' }],
  till: [{ action: 'pay' }, { answer: 'Paid.' }],
};
const model = () => scriptedModel(({ purpose }) => turns[purpose.loop][purpose.iteration - 1]);

function hostOf(logic, input = 'Buy.') {
  return setup({ actors: { logic } }).createMachine({
    initial: 'working',
    output: ({ context }) => context.result,
    context: {},
    states: {
      working: {
        invoke: {
          id: 'agent',
          src: 'logic',
          input,
          onDone: { target: 'done', actions: assign({ result: ({ event }) => event.output }) },
        },
        on: {
          leave: 'idle',
          boom: {
            actions: () => {
              throw new Error('bang');
            },
          },
        },
      },
      idle: {},
      done: { type: 'final' },
    },
  });
}

function open({ runtime, input, ...options } = {}, did = []) {
  const logic = loopLogic(shop, { model: model(), ...runtime }, () => ({ deps: { did, password: 'hunter2' } }));
  const host = createActor(hostOf(logic, input), options);
  return { host, did, agent: host.getSnapshot().children.agent };
}

const saved = (host) => JSON.parse(JSON.stringify(host.getPersistedSnapshot()));
const waitOf = async (agent) => (await waitFor(agent, ({ context }) => context.waits.length > 0)).context.waits[0];

function approving({ host, agent }) {
  agent?.on('wait', ({ waitId }) => agent.send({ type: 'respond', waitId, response: { approved: true } }));
  return toPromise(host.start());
}

test("the host's inspector sees states, actions, ops and children, and never deps; so does the runtime's", async () => {
  const [seen, runtimes] = [[], []];
  const opened = open({ inspect: (event) => seen.push(event), runtime: { inspect: (event) => runtimes.push(event) } });
  await approving(opened);
  const types = seen.flatMap(({ type, event }) => (type === '@xstate.event' ? event.type : []));
  expect(types).toEqual(expect.arrayContaining(['action.reserve', 'op.Continue', 'op.Spawn', 'action.pay', 'op.Exit']));
  const actorOf = (loop) => seen.find(({ snapshot }) => snapshot?.context?.run?.loop === loop).actorRef;
  expect([actorOf('till')._parent, actorOf('shop')._parent]).toEqual([actorOf('shop'), opened.agent]);
  expect(seen.map(({ snapshot }) => snapshot?.value)).toEqual(
    expect.arrayContaining([{ turn: 'llm' }, { turn: 'approval' }, 'finalize']),
  );
  expect(JSON.stringify(seen.map(({ event, snapshot }) => [event, snapshot]))).not.toContain('hunter2');
  expect(runtimes.map(({ event }) => event?.type)).toContain('action.pay');
  expect(runtimes.map(({ actorRef }) => actorRef)).not.toContain(opened.host);
});

test('its input may hold run options, and the third argument is a function of it', async () => {
  const store = memoryStore();
  const input = { input: 'Hello.', id: 'o-1', thread: 't', vars: { facts: ['given'] }, meta: { user: 'u1' } };
  const loop = loopWith({ init: ({ input, deps }) => op.Exit({ answer: `${input} ${deps}` }) });
  const logic = loopLogic(loop, createRuntime({ store }), ({ meta }) => ({ deps: meta.user, meta: { app: 'shop' } }));
  expect(await toPromise(createActor(hostOf(logic, input)).start())).toMatchObject({
    runId: 'o-1',
    answer: 'Hello. u1',
    vars: input.vars,
  });
  expect((await store.read('o-1')).summary).toMatchObject({ thread: 't', meta: { app: 'shop', user: 'u1' } });
  const wrong = createActor(logic, { input: { input: '', deps: 1 } });
  const result = toPromise(wrong);
  wrong.start();
  await expect(result).rejects.toThrow(/unknown option "deps"/);
});

describe.each([
  ['with no store', () => ({})],
  ['with a store', () => ({ store: memoryStore() })],
])('a snapshot, %s', (_, runtimeOf) => {
  test('keeps an open wait, and repeats no step', async () => {
    const runtime = runtimeOf();
    const first = open({ runtime });
    first.host.start();
    const wait = await waitOf(first.agent);
    const snapshot = saved(first.host);
    first.host.stop();

    const second = open({ runtime, snapshot }, first.did);
    second.host.start();
    expect(second.agent.getSnapshot().context.waits).toEqual([wait]);
    second.agent.send({ type: 'respond', waitId: wait.waitId, response: { approved: true } });
    expect((await toPromise(second.host)).answer).toBe('Sold.');
    expect(first.did).toEqual(['reserve', 'pay', 'finalize completed']);
  });

  test('taken at any moment goes on to the same end, with no side effect twice', async () => {
    for (let moment = 0; ; moment++) {
      const runtime = runtimeOf();
      const first = open({ runtime });
      const taken = gate();
      let seen = 0;
      const save = () => {
        if (seen++ !== moment) return;
        taken.open(saved(first.host));
        first.host.stop();
      };
      first.agent.subscribe(() => queueMicrotask(save));
      void approving(first).then(() => taken.open());
      const snapshot = await taken.opened;
      if (!snapshot || snapshot.status === 'done') return expect(moment).toBeGreaterThan(30);
      await tick();
      expect((await approving(open({ runtime, snapshot }, first.did))).answer, `at ${moment}`).toBe('Sold.');
      const effects = first.did.filter((what) => !what.startsWith('finalize'));
      expect(effects, `at ${moment}`).toEqual([...new Set(effects)]);
      expect(first.did).not.toContain('finalize cancelled');
    }
  });
});

test('with a store, an old snapshot, or one restored twice at once, repeats nothing', async () => {
  const runtime = { store: memoryStore() };
  const first = open({ runtime });
  const result = approving(first);
  const snapshot = saved(first.host);
  await result;
  expect((await approving(open({ runtime, snapshot }, first.did))).answer).toBe('Sold.');
  expect(first.did).toEqual(['reserve', 'pay', 'finalize completed']);

  const parked = open({ runtime });
  parked.host.start();
  await waitOf(parked.agent);
  const twice = saved(parked.host);
  parked.host.stop();
  const results = await Promise.all([1, 2].map(() => approving(open({ runtime, snapshot: twice }, parked.did))));
  expect(results.map(({ answer }) => answer)).toEqual(['Sold.', 'Sold.']);
  expect(parked.did).toEqual(['reserve', 'pay', 'finalize completed']);
});

test('a snapshot whose run is gone from the store is an error, not a new start', async () => {
  const first = open({ runtime: { store: memoryStore() } });
  first.host.start();
  await waitOf(first.agent);
  await expect(approving(open({ runtime: { store: memoryStore() }, snapshot: saved(first.host) }))).rejects.toThrow(
    /No run/,
  );
});

describe('the run', () => {
  test.each([
    ['leaving the state', false, (host) => host.send({ type: 'leave' }), true],
    ['leaving the state', true, (host) => host.send({ type: 'leave' }), true],
    ['stopping the host', false, (host) => host.stop(), true],
    ['stopping the host', true, (host) => host.stop(), false],
    ["the host's failure", false, (host) => host.send({ type: 'boom' }), true],
    ["the host's failure", true, (host) => host.send({ type: 'boom' }), false],
  ])('on %s (saved: %s)', async (_, isSaved, stop, isCancelled) => {
    const [started, ended] = [gate(), gate()];
    const did = [];
    const hang = action('hang', ({ signal }) => started.open(signal) ?? never());
    const watch = [({ run }) => void run.result.then(ended.open)];
    const logic = loopLogic(
      loopWith({ actions: [hang], finalize }),
      { model: scriptedModel([{ action: 'hang' }]), watch },
      { deps: { did } },
    );
    const forward = { actions: sendTo('inner', ({ event }) => event) };
    const outer = setup({ actors: { inner: hostOf(logic) } }).createMachine({
      invoke: { id: 'inner', src: 'inner' },
      on: { leave: forward, boom: forward },
    });
    const host = createActor(outer);
    host.subscribe({ error: () => {} });
    host.start();
    const signal = await started.opened;
    if (isSaved) saved(host);
    const warn = vi.spyOn(console, 'warn');
    stop(host);
    expect((await ended.opened).reason).toBe(isCancelled ? 'cancelled' : 'detached');
    expect([signal.aborted, did]).toEqual([true, isCancelled ? ['finalize cancelled'] : []]);
    expect(warn).not.toHaveBeenCalled();
  });

  test('two loops in one host keep apart', async () => {
    const logicOf = (name) =>
      loopLogic(loopWith({ name, init: ({ deps }) => op.Exit({ answer: deps }) }), {}, { deps: name });
    const answers = [];
    const invoke = ['a', 'b'].map((src) => ({
      src,
      input: '',
      onDone: { actions: ({ event }) => answers.push(event.output.answer) },
    }));
    createActor(setup({ actors: { a: logicOf('a'), b: logicOf('b') } }).createMachine({ invoke })).start();
    await vi.waitFor(() => expect(answers).toEqual(['a', 'b']));
  });
});
