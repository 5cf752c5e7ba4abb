import { createRuntime, defineGuard, defineLoop, ModelError, memoryStore, op } from 'loopchart';
import { describe, expect, test } from 'vitest';
import { LiveParts } from '../../src/store/thread/live-parts.js';
import { applyPartChange } from '../../src/store/thread/part-changes.js';
import { action, noGuards } from '../engine/harness.js';
import { call, chatWith, desk, deskWith, protocols, textOf } from './desk.js';

const lineOf = ({ type, text, name, status, answer, title }) =>
  `${type}: ${[text ?? title ?? `${name} ${status}`, answer].filter(Boolean).join(' → ')}`;

/** Draws a run's message as a page would, from its events and the entries that the store has by then. */
function draw(run, store) {
  const live = new LiveParts();
  const [parts, dropped] = [new Map(), []];
  let from = 0;
  const apply = (changes) => {
    for (const change of changes) {
      if (change.type === 'part.drop') dropped.push(parts.get(change.key).part.text);
      applyPartChange(parts, change);
    }
  };
  const catchUp = () => {
    for (const entry of store.readThread('t', { from })) {
      from = entry.position + 1;
      if (entry.runId === run.id) apply(live.add(entry));
    }
  };
  run.events$.subscribe((event) => {
    if (LiveParts.needsEntries(event)) catchUp();
    apply(live.hear(event));
  });
  return { dropped, catchUp, parts: () => [...parts.values()].map(({ part }) => part) };
}

/** Plays a message, checks that what was drawn live is what a reload shows, and gives that. */
async function show(turns, { loop = desk, meanwhile, ...options } = {}) {
  const store = memoryStore();
  const chat = chatWith({ store, ...options });
  const run = chat.begin('Hello.', turns, { loop });
  const page = draw(run, store);
  await meanwhile?.(run);
  await run.settled;
  const message = (await chat.read()).messages.at(-1);
  page.catchUp();
  expect(page.parts()).toEqual(message.parts);
  return { ...chat, run, message, lines: message.parts.map(lineOf), dropped: page.dropped };
}

/** Each reply is a list of deltas, which may end in a function that gives the reply's end. */
function streaming(...replies) {
  const requests = [];
  async function generate(request, onDelta) {
    requests.push(request);
    for (const delta of replies.shift()) {
      if (typeof delta === 'function') return { finish: 'stop', ...(await delta(request)) };
      onDelta(typeof delta === 'string' ? { type: 'text', text: delta } : delta);
    }
    return { finish: 'stop' };
  }
  return { name: 'streaming', protocol: 'tools', generate, requests };
}
const think = (text) => ({ type: 'reasoning', text });
const calling = (name, order) => [
  { type: 'call', name },
  { type: 'arguments', call: 0, text: JSON.stringify({ order }) },
];
const hang = ({ signal }) => new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));
const stopAfter = (word) => (run) =>
  run.events$.subscribe((event) => event.text?.includes(word) && setTimeout(run.cancel));
const noSums = defineGuard({
  name: 'no_sums',
  at: 'answer',
  check: ({ answer }) => (answer.includes('$900') ? op.Continue({ feedback: 'Name no sum.' }) : undefined),
});

describe.each(protocols)('under %s', (protocol) => {
  const before = (text) => `${protocol === 'tools' ? 'text' : 'reasoning'}: ${text}`;

  test('a message has its parts in order, and drops nothing on the way', async () => {
    const { lines, dropped, message } = await show([call('refund', 'A1'), { answer: 'Paid.' }], { protocol });
    expect(lines).toEqual([before('I will refund.'), 'action: refund done', 'text: Paid.']);
    expect(message.parts[1]).toMatchObject({ params: { order: 'A1' }, result: 'Paid back A1.' });
    expect([dropped, message.text]).toEqual([[], 'Paid.']);
  });

  test('a question keeps its answer, and an approval its decision', async () => {
    const ask = { action: 'ask_for_clarification', params: { question: 'Which order?' } };
    const { lines, message } = await show([ask, call('refund', 'BIG'), { answer: 'Sorry.' }], {
      protocol,
      async meanwhile(run) {
        await run.respond((await run.settled).waits[0].waitId, { text: 'The big one.' });
        await run.respond((await run.settled).waits[0].waitId, { approved: false, reason: 'Too late.' });
      },
    });
    expect(lines).toEqual([
      'question: Which order? → The big one.',
      before('I will refund.'),
      'action: refund denied',
      'text: Sorry.',
    ]);
    expect(message.parts[2].approval).toMatchObject({ approved: false, reason: 'Too late.' });
  });

  test('what came before a rejected call is dropped', async () => {
    const bad = { action: 'refund', params: {}, thought: 'Oops.' };
    const { lines, dropped } = await show([bad, { answer: 'No.' }], { protocol });
    expect([lines, dropped]).toEqual([['text: No.'], ['Oops.']]);
  });

  test('a handoff speaks in the message, and any other child only acts there', async () => {
    const front = (handoff) =>
      defineLoop({
        name: 'front',
        instruction: '.',
        children: [desk],
        init: ({ input }) => op.Spawn({ loop: desk, input, handoff }),
        ...noGuards,
      });
    const turns = [call('refund', 'A1'), { answer: 'Paid.' }, { answer: 'All done.' }];
    const handed = await show(turns, { protocol, loop: front(true) });
    expect([handed.lines, handed.dropped]).toEqual([
      [before('I will refund.'), 'action: refund done', 'text: Paid.'],
      [],
    ]);
    expect((await show(turns, { protocol, loop: front(false) })).lines).toEqual([
      'action: refund done',
      'text: All done.',
    ]);
  });

  test('nothing of what a guard held back is in the thread', async () => {
    const turns = [
      { ...call('refund', 'A1'), thought: 'It is $900.' },
      { answer: 'You get $900.' },
      { answer: 'Paid.' },
    ];
    const { lines, dropped } = await show(turns, { protocol, loop: deskWith({ guards: [noSums] }) });
    expect([lines, dropped]).toEqual([['action: refund done', 'text: Paid.'], []]);
  });
});

test('reasoning and sources are parts, and the result has the sources', async () => {
  const cite = action('cite', ({ emit }) => {
    emit.reference({ title: 'Terms', url: 'https://example.com/terms' });
    emit.reference({ title: 'Trap', url: 'javascript:alert(1)' });
    return op.Continue();
  });
  const found = [
    { title: 'Terms again', url: 'https://example.com/terms' },
    { title: 'News', url: 'https://example.com/news' },
  ];
  const model = streaming(
    [think('Need '), think('terms.'), '<think>Private.</think>One moment.', ...calling('cite')],
    [think('Enough.'), 'Here ', 'it is.', () => ({ sources: found })],
  );
  const { lines, run, dropped } = await show([], { model, loop: deskWith({ actions: [cite] }) });
  expect(lines).toEqual([
    ...['reasoning: Need terms.', 'text: One moment.', 'action: cite done', 'source: Terms', 'source: Trap'],
    ...['reasoning: Enough.', 'text: Here it is.', 'source: News'],
  ]);
  expect(dropped).toEqual([]);
  expect((await run.result).sources).toEqual([{ title: 'Terms', url: found[0].url }, { title: 'Trap' }, found[1]]);
});

test('reasoning that comes after the text stays after it', async () => {
  expect((await show([], { model: streaming(['Yes.', think('Surely.')]) })).lines).toEqual([
    'text: Yes.',
    'reasoning: Surely.',
  ]);
});

test('under a guard, the reasoning of an answer is shown only if that answer stood', async () => {
  const loop = deskWith({ guards: [noSums] });
  const passed = await show([], { loop, model: streaming([think('Easy.'), 'None is due.']) });
  expect(passed.lines).toEqual(['reasoning: Easy.', 'text: None is due.']);
  const model = streaming([think('Say $900.'), 'It is $900.'], [think('Not $900, then.'), 'None is due.']);
  expect((await show([], { loop, model })).lines).toEqual(['text: None is due.']);
});

test('an attempt that broke off is dropped', async () => {
  const broken = () => Promise.reject(new ModelError('transient', 'Cut.', { retryAfterMs: 0 }));
  const { lines, dropped } = await show([], { model: streaming(['It is $900', broken], ['None is due.']) });
  expect([lines, dropped]).toEqual([['text: None is due.'], ['It is $900']]);
});

test.each([
  ['an answer', [], desk, []],
  ['a call', calling('refund', 'A1').slice(0, 1), desk, []],
  [
    'a loop that has a last word',
    [],
    deskWith({ finalize: ({ outcome }) => (outcome.answer ? undefined : op.Exit({ answer: 'Bye.' })) }),
    ['text: Bye.'],
  ],
])('a Stop in %s keeps what was read, and the model is told', async (_, rest, loop, last) => {
  const model = streaming([think('List them.'), 'First Bergen, second Tromsø', ...rest, hang], ['Fine.']);
  const { lines, dropped, message, say } = await show([], { model, loop, meanwhile: stopAfter('Tromsø') });
  expect(lines).toEqual(['reasoning: List them.', 'text: First Bergen, second Tromsø', ...last]);
  expect([dropped, message.status]).toEqual([[], 'cancelled']);
  await say('The second one.');
  expect(textOf(model.requests[1].messages)).toContain('second Tromsø\n\n(The user stopped this answer here.)');
});

test('a Stop shows nothing that a guard had yet to pass', async () => {
  const model = streaming(['It is $900', hang]);
  const meanwhile = (run) => run.events$.subscribe(({ state }) => state === 'llm' && setTimeout(run.cancel, 20));
  const { message } = await show([], { model, loop: deskWith({ guards: [noSums] }), meanwhile });
  expect(message).toMatchObject({ status: 'cancelled', text: '', parts: [] });
});

test('a call shows its params while it works, which are stored once', async () => {
  const store = memoryStore();
  const seen = [];
  const peek = action(
    'peek',
    async ({ thread }) => {
      seen.push((await createRuntime({ store }).threads.read(thread)).messages[1].parts[0]);
      return op.Continue({ feedback: 'RESULT-7' });
    },
    { params: { type: 'object', properties: { key: { type: 'string' } } } },
  );
  await chatWith({ store }).say('Go.', [{ action: 'peek', params: { key: 'PARAM-7' } }], {
    loop: deskWith({ actions: [peek] }),
  });
  expect(seen).toMatchObject([{ status: 'started', params: { key: 'PARAM-7' } }]);
  expect(JSON.stringify(store.readThread('t')).match(/(PARAM|RESULT)-7/g)).toEqual(['PARAM-7', 'RESULT-7']);
});

test('a failed run has its error', async () => {
  const { message } = await show([], { model: streaming([() => Promise.reject(new ModelError('fatal', 'No key.'))]) });
  expect(message).toMatchObject({ status: 'failed', error: { message: expect.stringContaining('No key.') } });
});

test("a part has the whole of a result that was cut, or its op's own, and no prompt has either", async () => {
  const rows = Array.from({ length: 2_000 }, (_, id) => ({ id }));
  const actions = [
    action('list', () => op.Continue({ feedback: rows })),
    action('draw', () => op.Continue({ feedback: 'Drawn.', shown: { svg: 'PICTURE' } })),
  ];
  const chat = await show([{ action: 'list' }, { action: 'draw' }], {
    loop: deskWith({ actions }),
    contextTokens: 8_000,
  });
  expect(chat.message.parts.slice(0, 2).map(({ result }) => result)).toEqual([rows, { svg: 'PICTURE' }]);
  await chat.say('Thanks.');
  expect(chat.last()).toMatch(/was cut[\s\S]*Drawn/);
  expect(chat.last()).not.toMatch(/PICTURE|"id":1000/);
});
