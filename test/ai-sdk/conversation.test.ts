// Whole runs against servers that enforce their provider's rules.
import { fileURLToPath } from 'node:url';
import { askForClarification, createRuntime, defineGuard, memoryStore, op, replay, simpleMemory } from 'loopchart';
import { defaultLoop, logAnalyze } from 'loopchart/loops';
import { fileAttachment } from 'loopchart/node';
import * as v from 'valibot';
import { describe, expect, test } from 'vitest';
import { action, loopWith, next } from '../engine/harness.js';
import { deploy, strictProviders } from './strict-providers.js';

const log = process.env.LOOPCHART_TEST_LOG ?? fileURLToPath(new URL('../../examples/sample.log', import.meta.url));

const params = v.object({ q: v.string() });
const look = action('look', ({ params }) => op.Continue({ feedback: `${params.q} is far. `.repeat(300) }), { params });
const move = action('move', ({ params }) => op.Continue({ vars: { board: params.q } }), { params });
const game = loopWith({ actions: [look, move], vars: { board: 'empty' }, reactive: 'The board is {{ vars.board }}.' });
const looking = (q) => [['look', { q }]];
const count = (text, part) => text.split(part).length - 1;

/** Each request begins with the one before, and holds the reasoning of every reply so far. */
function expectOnlyGrown({ turns, objections }) {
  expect(objections).toEqual([]);
  for (const [index, { text }] of turns.entries()) {
    const before = turns[index - 1]?.text ?? '';
    expect(text.slice(0, before.length)).toBe(before);
    for (const { signature } of turns.slice(0, index)) expect(text).toContain(signature);
  }
}

describe.each(strictProviders)('%s', (name) => {
  test('runs log_analyze over several turns, a rejected reply and a follow-up, after a restart', async () => {
    const provider = await deploy(name, [
      [
        ['search_log', { pattern: 'failed' }],
        ['read_lines', { from: 1, to: 5 }],
      ],
      [['read_lines', { from: 'the start' }]],
      [['confirm_candidates', { ids: ['C1'] }]],
      [['search_log', { pattern: 'error' }]],
      [['read_lines', { from: 6, to: 9 }]],
      'Someone is guessing passwords.',
      [['search_log', { pattern: 'accepted' }]],
      'One login went through.',
    ]);
    const store = memoryStore();
    const say = (text, attachments) =>
      createRuntime({ model: provider.model, store }).run(logAnalyze, text, { thread: 't', attachments }).result;
    const first = await say('Was this server attacked?', [fileAttachment(log)]);
    expect(first).toMatchObject({ status: 'completed', answer: expect.stringContaining('guessing passwords') });
    expect(first.vars.anomalies).toHaveLength(1);
    const second = await say('Did anyone get in?');
    expect(second).toMatchObject({ status: 'completed', answer: expect.stringContaining('One login') });
    expect(provider.turns).toHaveLength(8);
    expectOnlyGrown(provider);
    expect(provider.cachedShare()).toBeGreaterThan(0.7);
    for (const { runId } of [first, second])
      expect((await replay(logAnalyze, store.read(runId))).difference).toBeUndefined();
  });

  test('is sent `reactive` and memories only when they are new', async () => {
    const provider = await deploy(name, ['Noted.', looking('a'), [['move', { q: 'full' }]], looking('b'), 'Done.']);
    const runtime = createRuntime({ model: provider.model, memory: simpleMemory() });
    for (const text of ['My colour is green.', 'What is my colour?'])
      await runtime.run(game, text, { thread: 't', memoryScope: 'me' }).result;
    expectOnlyGrown(provider);
    const { text } = provider.turns.at(-1);
    expect(['board is empty', 'board is full', '<|MEMORY_END'].map((part) => count(text, part))).toEqual([1, 1, 1]);
  });

  test('is not sent what an earlier message recalled of a thread that is erased since', async () => {
    const provider = await deploy(name, ['Noted.', looking('a'), 'Fine.', looking('b'), 'Fine.']);
    const runtime = createRuntime({ model: provider.model, memory: simpleMemory() });
    const say = (thread, text) => runtime.run(game, text, { thread, memoryScope: 'me' }).result;
    await say('a', 'My colour is ERASED.');
    await say('b', 'What is my colour?');
    expect(provider.turns.at(-1).text).toContain('ERASED');
    await runtime.threads.remove('a');
    expect((await say('b', 'Hello.')).status).toBe('completed');
    expect(provider.turns.at(-1).text).not.toContain('ERASED');
    expect(count(provider.turns.at(-1).text, 'board is empty')).toBe(1);
    expect(provider.objections).toEqual([]);
  });

  test('keeps what it was told of the messages that passed while it waited', async () => {
    const provider = await deploy(name, [
      looking('a'),
      [['move', { q: 'x' }]],
      'Moved.',
      looking('b'),
      looking('c'),
      'Done.',
    ]);
    const asksFirst = look.with({ approval: ({ q }) => q === 'a' });
    const loop = loopWith({ actions: [asksFirst, move] });
    const runtime = createRuntime({ model: provider.model });
    const run = runtime.run(loop, 'Look.', { thread: 't' });
    await next(run, ({ type }) => type === 'wait');
    await runtime.run(loop, 'Move.', { thread: 't' }).result;
    provider.turns.splice(1);
    const waitId = run.waits[0].waitId;
    await run.respond(waitId, { approved: true });
    expect((await run.result).answer).toBe('Done.');
    expectOnlyGrown(provider);
    expect(count(provider.turns.at(-1).text, 'While you waited')).toBe(1);
  });

  test('goes on, with no refusal, after a new instruction, an edit and a cleared history', async () => {
    const provider = await deploy(name, [
      looking('a'),
      'One.',
      'Two.',
      'Three.',
      ...[...'bcdefg'].map(looking),
      'Four.',
    ]);
    const runtime = createRuntime({ model: provider.model });
    const polite = game.with({ instruction: 'Be polite.' });
    await runtime.run(game, 'One?', { thread: 't' }).result;
    const { runId } = await runtime.run(polite, 'Two?', { thread: 't' }).result;
    await runtime.run(polite, 'Three?', { thread: 't', replace: runId }).result;
    const last = await runtime.run(polite.with({ compactAt: 5_000 }), 'Four?', { thread: 't' }).result;
    expect([last.answer, provider.objections]).toEqual(['Four.', []]);
    expect(provider.turns.at(-1).text).toContain('[Cleared');
    expect(count(provider.turns.at(-1).text, 'The board is empty')).toBeGreaterThan(0);
  });

  test('is sent reasoning that another account signed once, and never again in that thread', async () => {
    const store = memoryStore();
    const say = async (provider) =>
      (await createRuntime({ model: provider.model, store }).run(game, 'Go.', { thread: 't' }).result).answer;
    await say(await deploy(name, [looking('a'), 'One.']));
    const west = await deploy(name, [looking('b'), 'Two.'], { seal: 'west' });
    const restarted = await deploy(name, ['Three.'], { seal: 'west' });
    expect([await say(west), await say(restarted)]).toEqual(['Two.', 'Three.']);
    expect([west.objections.length, restarted.objections.length]).toEqual([1, 0]);
    expect(restarted.turns[0].text).toContain(west.turns[0].signature);
  });

  test("isn't sent the reasoning behind an answer that a guard replaced", async () => {
    const provider = await deploy(name, ['The code is 4711.', 'Fine.']);
    const guard = defineGuard({
      name: 'codes',
      at: 'answer',
      check: ({ answer }) => (answer.includes('4711') ? op.Exit({ answer: 'No.' }) : undefined),
    });
    const runtime = createRuntime({ model: provider.model });
    for (const text of ['The code?', 'And now?'])
      await runtime.run(game.with({ guards: [guard] }), text, { thread: 't' }).result;
    expect(provider.turns[1].text).not.toMatch(new RegExp(`4711\\.|${provider.turns[0].signature}`));
  });

  test("isn't sent advice that followed an answer which a guard sent back", async () => {
    const provider = await deploy(name, ['The code is 4711.', 'No.', 'Fine.']);
    const guard = defineGuard({
      name: 'codes',
      at: ['answer', 'turn'],
      check: ({ at, answer }) =>
        at === 'turn' || answer.includes('4711') ? op.Continue({ feedback: 'Hide 4711.' }) : undefined,
    });
    const runtime = createRuntime({ model: provider.model });
    for (const text of ['The code?', 'And now?'])
      await runtime.run(game.with({ guards: [guard] }), text, { thread: 't' }).result;
    expect(provider.turns.map(({ text }) => text.includes('4711.'))).toEqual([false, true, false]);
  });

  test('keeps its reasoning through a picture, a question, a steer and a handoff', async () => {
    const asking = [['ask_for_clarification', { question: 'Which?' }]];
    const provider = await deploy(name, [[['shoot', {}]], asking, looking('a'), 'One.', looking('b'), 'Two.']);
    const files = [{ name: 'a.png', mediaType: 'image/png', base64: 'AAAA' }];
    const actions = [look, askForClarification, action('shoot', () => op.Continue({ files }))];
    const loop = defaultLoop({
      loops: [game.with({ actions, reactive: 'Turn {{ iteration }}.', usage: 'For games.' })],
    });
    const runtime = createRuntime({ model: provider.model, store: memoryStore() });
    const run = runtime.run(loop, 'Play.', { thread: 't' });
    const { waits } = await run.settled;
    run.steer('Be quick.');
    const answered = await runtime.respond(loop, run.id, waits[0].waitId, { text: 'That.' });
    expect((await answered.result).answer).toBe('One.');
    expect((await runtime.run(loop, 'Again.', { thread: 't' }).result).answer).toBe('Two.');
    expectOnlyGrown(provider);
  });

  test('takes a name that starts with a digit, and keys such as $filter', async () => {
    const seen = [];
    const schema = {
      type: 'object',
      properties: { $filter: { type: 'object' }, 'ids[]': { type: 'string' }, _filter: {} },
      required: ['$filter'],
    };
    const list = action('1password__list', ({ params }) => seen.push(params) && op.Continue(), { params: schema });
    const script = [];
    const provider = await deploy(name, script);
    const loop = loopWith({ actions: [list] });
    const runtime = createRuntime({ model: provider.model });
    script.push('Hello.');
    await runtime.run(loop, 'Hello.').result;
    const [filter] = /_filter_\w+/.exec(provider.turns[0].text);
    script.push([['_1password__list', { [filter]: { ids__: '"ids__": 1' }, ids__: 'a', _filter: 2 }]], 'Done.');
    expect((await runtime.run(loop, 'List.').result).answer).toBe('Done.');
    expect(seen).toEqual([{ $filter: { ids__: '"ids__": 1' }, 'ids[]': 'a', _filter: 2 }]);
    expect(provider.objections).toEqual([]);
    expect(count(provider.turns.at(-1).text, filter)).toBe(count(provider.turns[0].text, filter) + 1);
  });
});

test.each(strictProviders.filter((name) => !name.startsWith('Gemini')))(
  '%s reads its cache when it does not think, though `reactive` changes and leaves',
  async (name) => {
    const provider = await deploy(name, [...[...'abcdefghijk'].map(looking), 'Done.'], { thinks: false });
    await createRuntime({ model: provider.model }).run(game.with({ reactive: 'Turn {{ iteration }}.' }), 'Go.').result;
    expect(count(provider.turns.at(-1).text, 'Turn 1')).toBe(1);
    expect(provider.cachedShare()).toBeGreaterThan(0.8);
  },
);

test.each(['text', 'schema'])("Claude's thinking stays valid under %s too", async (protocol) => {
  const reply = (call) => JSON.stringify(protocol === 'schema' ? { call } : call);
  const answer = reply({ '@action': 'directly_answer', answer_payload: 'Done.' });
  const script = [reply({ '@action': 'move', q: 'full' }), reply({ '@action': 'move', q: '' }), answer, answer];
  const provider = await deploy('Claude, by aiSdkModel', script, { protocol });
  const loop = game.with({
    actions: [
      action('move', ({ params }) => op.Continue({ vars: { board: params.q } }), {
        params,
        verify: ({ params }) => (params.q ? undefined : 'Say where.'),
      }),
    ],
  });
  const runtime = createRuntime({ model: provider.model });
  for (const text of ['Play.', 'Again.'])
    expect((await runtime.run(loop, text, { thread: 't' }).result).answer).toBe('Done.');
  expectOnlyGrown(provider);
});
