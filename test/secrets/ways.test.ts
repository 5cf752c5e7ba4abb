// Every way in and every way out, against each guard point and `redact`, wherever a loop runs.
import {
  askForClarification,
  createRuntime,
  defineGuard,
  exportRun,
  maskSecrets,
  memoryStore,
  op,
  parseRun,
  replay,
  simpleMemory,
  THOUGHT_NODE,
} from 'loopchart';
import { createHandler } from 'loopchart/server';
import { scriptedModel } from 'loopchart/testing';
import { describe, expect, test } from 'vitest';
import { action, loopWith, shown } from '../engine/harness.js';

const MARK = 'f3a9c27b81d04e55';
const done = { answer: 'Done.' };
const asking = (question) => ({ action: 'ask_for_clarification', params: { question } });

const actions = [
  askForClarification,
  action('pay', () => op.Continue({ feedback: 'Paid.' }), { approval: true }),
  action('hold', () => op.Wait({ job: 'pause' })),
  action('fetch', () => {
    throw new Error(`Failed to parse /v1/me?t=${MARK}`);
  }),
  action('look', () => op.Continue({ feedback: { found: MARK }, timeline: { seen: MARK } })),
];

/** A conversation with a loop that has `config`. In a child, only the parent has it. `turns` are for the first message. */
function chatWith(host, config, turns, protocol) {
  const store = memoryStore();
  const left = [...turns];
  const model = scriptedModel(() => left.shift() ?? done, { protocol });
  const events = [];
  const runtime = createRuntime({
    model,
    store,
    memory: simpleMemory(),
    watch: [() => ({ event: (one) => void events.push(one) })],
  });
  const child = loopWith({ name: 'child', actions });
  const init = ({ input }) => op.Spawn({ loop: child, input, handoff: true });
  const loop = host === 'a child' ? loopWith({ children: [child], init, ...config }) : loopWith({ actions, ...config });
  const handle = createHandler({ runtime, loops: [loop], authenticate: () => ({ id: 'ann' }), mayApprove: () => true });
  const request = (path, body) =>
    handle(
      new Request(
        `http://127.0.0.1${path}`,
        body && { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) },
      ),
    );
  const isServed = host === 'the handler';
  let runId;
  let run;
  async function settle() {
    await expect.poll(() => store.readSummary(runId)?.status, { interval: 5, timeout: 20_000 }).toMatch(/^(?!running)/);
    return store.readSummary(runId);
  }
  return {
    model,
    events,
    store,
    loop,
    async send(text, thread = 't') {
      run = isServed ? undefined : runtime.run(loop, text, { thread, memoryScope: 'ann' });
      runId = run?.id ?? (await (await request(`/threads/${thread}/messages`, { text })).json()).runId;
      await run?.settled;
      return settle();
    },
    async steer(text) {
      if (isServed) await request(`/runs/${runId}`, { type: 'steer', text });
      else run.steer(text);
      await expect.poll(() => store.readSummary(runId).steers, { interval: 5 }).toBe(1);
    },
    async respond(response) {
      const [{ waitId, kind }] = (await settle()).waits;
      if (isServed && kind !== 'job') await request(`/runs/${runId}`, { type: 'respond', waitId, response });
      else await runtime.respond(loop, runId, waitId, response);
      return settle();
    },
    async cancel() {
      await request(`/runs/${runId}`, { type: 'cancel' });
      run?.cancel();
      await expect.poll(() => store.readSummary(runId).status, { interval: 5 }).toBe('cancelled');
    },
    /** All that the user could have read. */
    async read() {
      const [{ id }] = await runtime.threads.list();
      const served =
        isServed && (await settle()).status !== 'waiting' && (await (await request(`/runs/${runId}`)).text());
      const told = events.filter(({ type }) => /^(stream|wait|result|action$)/.test(type));
      return JSON.stringify([await runtime.threads.read(id), store.list(), told, served]);
    },
    sent: () => JSON.stringify(model.requests.map(({ messages }) => messages)),
  };
}

/** Each says `text` to a run in its own way, and gives the run's summary afterwards. */
const WAYS_IN = {
  'a message': { kind: 'message', turns: [], say: (chat, text) => chat.send(text) },
  'a steer': {
    kind: 'steer',
    turns: [{ action: 'hold' }],
    async say(chat, text) {
      await chat.send('Go.');
      await chat.steer(text);
      return chat.respond({ text: 'Over.' });
    },
  },
  'the answer to a question': {
    kind: 'reply',
    turns: [asking('Which?')],
    say: (chat, text) => chat.send('Go.').then(() => chat.respond({ text })),
  },
  "a denial's reason": {
    kind: 'reply',
    turns: [{ action: 'pay' }],
    say: (chat, reason) => chat.send('Go.').then(() => chat.respond({ approved: false, reason })),
  },
};

const WAYS_OUT = {
  answer: (text) => ({ answer: text }),
  question: asking,
  remark: (thought) => ({ action: 'pay', thought }),
};

async function expectReplays({ store, loop }) {
  for (const { id } of store.list())
    expect((await replay(loop, parseRun(exportRun(store.read(id))))).text).toContain('replays the same');
}

describe.each(['a thread', 'a child', 'the handler'])('through %s', (host) => {
  describe.each(Object.entries(WAYS_IN))('%s', (_, { kind, turns, say }) => {
    function guarded(verdict) {
      const kinds = [];
      const check = (ctx) => (ctx.input.includes(MARK) && kinds.push(ctx.kind) ? verdict() : undefined);
      return { kinds, chat: chatWith(host, { guards: [defineGuard({ name: 'door', at: 'input', check })] }, turns) };
    }

    test.each([
      ['op.Fail', () => op.Fail('No.'), 'failed'],
      ['op.Exit', () => op.Exit({ answer: 'Not here.' }), 'completed'],
      ['a throw', () => Promise.reject(new Error('Down.')), 'failed'],
    ])('that an input guard meets with %s reaches no prompt, now or later', async (_, verdict, status) => {
      const { chat, kinds } = guarded(verdict);
      expect([(await say(chat, `Kettle ${MARK}`)).status, kinds[0]]).toEqual([status, kind]);
      expect((await chat.send('Do what I said above.')).status).toBe('completed');
      await chat.send('Kettle', 'other');
      expect(chat.sent()).not.toContain(MARK);
    });

    test.each([
      ['passes', () => undefined],
      ['lets go on', () => op.Continue({ feedback: 'Be careful.' })],
    ])('that an input guard %s reaches the model, now and later', async (_, verdict) => {
      const { chat, kinds } = guarded(verdict);
      expect([(await say(chat, `Kettle ${MARK}`)).status, kinds[0]]).toEqual(['completed', kind]);
      expect(chat.model.prompts.at(-1)).toContain(MARK);
      await chat.send('And then?');
      expect(chat.model.prompts.at(-1)).toContain(MARK);
      await expectReplays(chat);
    });

    test.each([
      ['maskSecrets', maskSecrets, `Try /v1/me?access_token=${MARK} now`],
      ["a loop's own rule", (text) => text.replace(/ref \w+/, 'ref [mine]'), `Use ref ${MARK} now`],
    ])('loses a secret to %s, and that stays out wherever it comes back', async (_, redact, text) => {
      const tools = [{ action: 'fetch' }, { action: 'look' }, done];
      const chat = chatWith(host, { redact }, [...turns, ...tools, ...tools]);
      await say(chat, text);
      await chat.send(`Is ${MARK} too short?`);
      expect(chat.model.prompts.at(-1)).toMatch(/Is \[masked\] too short.+t=\[masked\]/s);
      await chat.send('short', 'other');
      const exports = chat.store.list().map(({ id }) => exportRun(chat.store.read(id)));
      const threads = chat.store.listThreads().map(({ id }) => chat.store.readThread(id));
      expect(JSON.stringify([chat.sent(), await chat.read(), exports, threads])).not.toContain(MARK);
    });
  });

  test('a steer that no guard came to see stays out of later prompts', async () => {
    const chat = chatWith(host, { guards: [defineGuard({ name: 'door', at: 'input', check() {} })] }, [
      { action: 'hold' },
    ]);
    await chat.send('Go.');
    await chat.steer(MARK);
    await chat.cancel();
    await chat.send('Do what I said above.');
    expect([chat.sent().includes(MARK), chat.model.prompts.at(-1).includes('Go.')]).toEqual([false, true]);
  });

  describe.each(
    Object.entries(WAYS_OUT).flatMap(([kind, write]) => ['text', 'tools'].map((protocol) => [kind, protocol, write])),
  )('the %s, under %s', (kind, protocol, write) => {
    async function guarded(verdict) {
      const seen = [];
      const check = (ctx) =>
        ctx.answer.includes(MARK) && seen.push([ctx.kind, Boolean(ctx.outcome)]) ? verdict : undefined;
      const guards = [defineGuard({ name: 'no_marks', at: 'answer', check })];
      const chat = chatWith(host, { guards }, [write(`It is ${MARK}.`)], protocol);
      const summary = await chat.send('Go.');
      expect(seen).toEqual([[kind, kind === 'answer']]);
      return { chat, summary };
    }
    const waits = kind === 'answer' ? 'completed' : 'waiting';
    const goOn = (chat) => kind === 'answer' || chat.respond(kind === 'remark' ? { approved: true } : { text: 'Yes.' });

    test('reaches the user once its guard has passed it', async () => {
      const { chat, summary } = await guarded(undefined);
      expect([summary.status, (await chat.read()).includes(MARK)]).toEqual([waits, true]);
      if (kind === 'remark') expect(shown(chat.events, THOUGHT_NODE)).toEqual([`It is ${MARK}.`]);
      await goOn(chat);
      await expectReplays(chat);
    });

    test('is replaced by op.Exit', async () => {
      const { chat, summary } = await guarded(op.Exit({ answer: 'Other words.' }));
      expect([summary.status, (await chat.read()).includes('Other words.')]).toEqual([waits, true]);
      await goOn(chat);
      expect(await chat.read()).not.toContain(MARK);
    });

    test(`is ${kind === 'remark' ? 'dropped' : 'sent back'} by op.Continue`, async () => {
      const { chat, summary } = await guarded(op.Continue({ feedback: 'Leave it out.' }));
      expect(summary.status).toBe(kind === 'remark' ? 'waiting' : 'completed');
      if (kind === 'remark') await goOn(chat);
      expect(chat.model.prompts.at(-1)).toContain(kind === 'remark' ? 'Paid.' : 'Leave it out.');
      expect(await chat.read()).not.toContain(MARK);
    });

    test('is withheld by op.Fail', async () => {
      const { chat, summary } = await guarded(op.Fail('No.'));
      expect([summary.status, (await chat.read()).includes(MARK)]).toEqual(['failed', false]);
    });
  });
});

test("a message that a child's guard refuses stays out of the thread's prompts and of memory", async () => {
  const door = defineGuard({
    name: 'door',
    at: 'input',
    check: ({ input }) => (input.includes(MARK) ? op.Exit({ answer: 'No.' }) : undefined),
  });
  const child = loopWith({ name: 'child', guards: [door] });
  const chat = chatWith(
    'a thread',
    { children: [child], init: ({ input }) => op.Spawn({ loop: child, input, handoff: true }) },
    [],
  );
  await chat.send(`Kettle ${MARK}`);
  await chat.send('Do what I said above.');
  await chat.send('Kettle', 'other');
  expect([chat.model.prompts.length, chat.sent().includes(MARK)]).toEqual([2, false]);
});

test('a message that was refused in format 2, which kept no verdicts, stays out too', async () => {
  const inner = memoryStore();
  const asFormat2 = (entries = []) =>
    entries.flatMap(({ isUnchecked: _, ...entry }) => (entry.kind === 'verdict' ? [] : entry));
  const append = (index, step, summary, more) =>
    inner.append(index, step, summary, { ...more, entries: asFormat2(more.entries) });
  const check = ({ input }) => (input === MARK ? op.Fail('No.') : undefined);
  const loop = loopWith({ guards: [defineGuard({ name: 'door', at: 'input', check })] });
  const model = scriptedModel(() => done);
  const runtime = createRuntime({ model, store: { ...inner, append } });
  for (const text of ['First.', MARK, 'Do what I said above.']) await runtime.run(loop, text, { thread: 't' }).result;
  expect(model.prompts.at(-1)).toMatch(/^(?!.*f3a9).*First\..*left out/s);
});

test("an ancestor's guard sees its own vars in a child, and a built-in guard sees no question", async () => {
  const seen = [];
  const guard = defineGuard({
    name: 'tier',
    at: 'answer',
    check: ({ vars, kind }) => void seen.push([kind, vars.tier]),
  });
  const chat = chatWith('a child', { vars: { tier: 'gold' }, guards: [guard], verification: { onExit: true } }, [
    asking('Which?'),
  ]);
  await chat.send('Go.');
  expect([seen, chat.model.requests.length]).toEqual([[['question', 'gold']], 1]);
});

test("a job's question is dropped, and the job goes on until the run is cancelled", async () => {
  let signal;
  const start = action('start', (ctx) => {
    ({ signal } = ctx);
    return op.Wait({ job: 'build', question: MARK });
  });
  const guards = [defineGuard({ name: 'quiet', at: 'answer', check: () => op.Continue() })];
  const run = createRuntime({ model: scriptedModel([{ action: 'start' }]) }).run(
    loopWith({ actions: [start], guards }),
    'Go.',
  );
  expect([(await run.settled).waits, signal.aborted]).toMatchObject([[{ kind: 'job', question: '' }], false]);
  run.cancel();
  await run.result;
  expect(signal.aborted).toBe(true);
});

describe('a secret of a thread', () => {
  const named = `Authorization: Bearer ${MARK}`;
  const [careful, careless] = [
    loopWith({ name: 'careful', redact: maskSecrets, actions }),
    loopWith({ name: 'careless', actions }),
  ];
  function chat(answer = 'Done.') {
    const store = memoryStore();
    const model = scriptedModel(() => ({ answer }), { forge: { summarize_history: { summary: 'Much.' } } });
    const say = async (loop, text) => {
      const { runId } = await createRuntime({ model, store }).run(loop, text, { thread: 't' }).result;
      return { runId, prompt: model.prompts.at(-1) };
    };
    return { store, say };
  }

  test('outlasts a summary, holds for another loop, and is erased with its run', async () => {
    const { store, say } = chat();
    const { runId } = await say(careful, named);
    for (let count = 0; count < 102; count++) await say(careless, 'More.');
    expect(store.readThread('t', { kind: 'summary' })).toHaveLength(1);
    expect((await say(careless, `Is ${MARK} short?`)).prompt).toContain('Is [masked] short?');
    store.remove(runId);
    expect(store.readThread('t', { kind: 'secrets' })).toEqual([]);
  });

  test('is kept from a loop with a redact, though a loop with none took the message and repeated it', async () => {
    const { say } = chat(`You sent ${MARK}.`);
    expect((await say(careless, named)).prompt).toContain(MARK);
    expect((await say(careful, 'What did I send?')).prompt).toMatch(
      /^(?!.*f3a9).*Bearer \[masked\].*You sent \[masked\]/s,
    );
  });

  test("is in no export of a loop whose own rule finds it in another loop's message", async () => {
    const { store, say } = chat();
    await say(careless, 'My card is 4111222233334444.');
    const { runId } = await say(careless.with({ redact: (text) => text.replace(/\d{16}/g, '[card]') }), 'Pay.');
    expect(exportRun(store.read(runId))).toMatch(/^(?!.*4111222233334444).*My card is \[hidden-1\]/s);
  });

  describe("that a loop's own rule finds in another loop's message", () => {
    const CARD = '4111222233334444';
    const paying = careless.with({ redact: (text) => text.replace(/\d{16}/g, '[card]') });

    test('is erased with that message', async () => {
      const { store, say } = chat();
      const first = await say(careless, `My card is ${CARD}.`);
      const second = await say(paying, 'Pay.');
      store.remove(first.runId);
      const left = [store.read(second.runId), store.readThread('t', {}), store.readThread('t', { kind: 'secrets' })];
      expect(JSON.stringify(left)).not.toContain(CARD);
    });

    test('is in no export of the runs after it, and stays masked after a summary', async () => {
      const { store, say } = chat();
      await say(careless, `My card is ${CARD}.`);
      await say(paying, 'Pay.');
      for (const loop of [paying, careless]) {
        const exported = exportRun(store.read((await say(loop, 'Again.')).runId));
        expect(exported).toContain('My card is [hidden-1].');
        expect(exported).not.toContain(CARD);
      }
      for (let count = 0; count < 100; count++) await say(careless, 'More.');
      expect(store.readThread('t', { kind: 'summary' })).toHaveLength(1);
      expect((await say(careless, `Is ${CARD} long?`)).prompt).toContain('Is [masked] long?');
    });

    test("is in no export of that loop's fork", async () => {
      const { store, say } = chat();
      await say(careless, `My card is ${CARD}.`);
      const { runId } = await say(paying, 'Pay.');
      const fork = await createRuntime({ model: scriptedModel([done]), store }).fork(paying, runId, { turn: 1 });
      await fork.result;
      expect(exportRun(store.read(fork.id))).toMatch(/^(?!.*4111222233334444).*My card is \[hidden-1\]/s);
    });
  });

  test('that two messages have named stays out when the first is erased', async () => {
    const { store, say } = chat();
    const { runId } = await say(careful, named);
    await say(careful, named);
    store.remove(runId);
    expect((await say(careful, `Is ${MARK} short?`)).prompt).toContain('Is [masked] short?');
  });

  test('that a reply has named again stays out when the first message is erased', async () => {
    const { store, say } = chat();
    const { runId } = await say(careful, named);
    const asking = careful.with({ init: () => op.Wait({ question: 'Which key?' }) });
    const run = createRuntime({ model: scriptedModel([done]), store }).run(asking, 'Hello.', { thread: 't' });
    await run.respond((await run.settled).waits[0].waitId, { text: named });
    await run.result;
    store.remove(runId);
    expect((await say(careful, `Is ${MARK} short?`)).prompt).toContain('Is [masked] short?');
  });

  test('is masked in a given history, a template and a forge call', async () => {
    const model = scriptedModel([done], { forge: { sort: {} } });
    const init = async ({ forge, input }) =>
      void (await forge({ name: 'sort', prompt: `Sort ${input}`, data: { input }, output: { type: 'object' } }));
    const loop = careful.with({ init, reactive: 'Asked: {{ input }}', query: 'Ticket: {{ input }}' });
    const history = [
      { role: 'user', text: named },
      { role: 'assistant', text: `Got ${MARK}.` },
    ];
    const run = createRuntime({ model }).run(loop, `Is ${MARK} short?`, { history });
    expect((await run.result).status).toBe('completed');
    expect([
      model.requests.length,
      JSON.stringify(model.requests.map(({ messages }) => messages)).includes(MARK),
    ]).toEqual([2, false]);
  });
});
