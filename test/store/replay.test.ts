import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createRuntime, exportRun, ModelError, memoryStore, op, replay } from 'loopchart';
import { assertReplays, scriptedModel } from 'loopchart/testing';
import * as v from 'valibot';
import { describe, expect, test } from 'vitest';
import { action, loopWith, never, next, note, noting, ping, play, start } from '../engine/harness.js';
import { attend, clerk, office, officeModel } from './office.js';
import { scratch } from './stores.js';

const copyOf = (store) => JSON.parse(JSON.stringify(store.read('r')));

async function record(loop, turns, { script, run, runtime } = {}) {
  const store = memoryStore();
  await play(loop, turns, { script, runtime: { store, ...runtime }, run: { id: 'r', ...run } });
  return copyOf(store);
}

async function recordOffice(protocol) {
  const store = memoryStore();
  await attend(createRuntime({ model: officeModel({ protocol }), store }).run(office, 'Work.', { id: 'r' }));
  return copyOf(store);
}

const expectSame = async (...args) => expect((await replay(...args)).text).toContain('replays the same');
const done = { answer: 'Done.' };

test.each(['text', 'tools', 'schema'])('under %s, a run replays the same, with no side effect', async (protocol) => {
  const stored = await recordOffice(protocol);
  const did = [];
  const report = await replay(office, stored, { deps: { did } });
  expect([report.difference, report.ok, did]).toEqual([undefined, true, []]);
  expect(report.notRerun).toContainEqual({ loop: 'clerk', name: 'pay', times: 3 });
  expect(report.text).toContain('pay of clerk (3×)');

  await expectSame(office, stored, { deps: { did }, rerun: ['classify'] });
  expect(did).toEqual([expect.stringContaining('classify')]);
  const all = await replay(office, stored, { rerun: true });
  expect([all.difference, all.notRerun]).toEqual([undefined, []]);
  expect(all.steps).toBeGreaterThan(report.steps);
});

describe('a change is found at its first step', async () => {
  const stored = await record(loopWith(), [{ action: 'ping' }, noting('a'), done]);
  const noteWith = (changes) => ({ actions: [note.with(changes), ping] });
  const changedNote = noteWith({ handle: () => op.Continue({ vars: { facts: ['b'] } }) });

  test.each([
    [{ maxIterations: 9 }, 0, 'start', 'the settings, at maxIterations', 100, 9],
    [{ vars: { facts: ['x'] } }, 0, 'start', 'the default vars, at facts[0]', undefined, 'x'],
    [
      { options: v.object({ deep: v.optional(v.boolean(), true) }) },
      0,
      'start',
      'the options, at deep',
      undefined,
      true,
    ],
    [{ instruction: 'Take more notes.' }, 1, 'prompt', 'the instruction', 'Take notes.', 'Take more notes.'],
    [noteWith({ description: 'Jot.' }), 1, 'prompt', 'the prompt, at messages[0].content'],
    [{ reactive: ({ vars }) => vars.facts.join() }, 3, 'prompt', 'the prompt, at messages[5].content'],
    [noteWith({ verify: () => 'Too short.' }), 2, 'verify', 'the outcome', 'action.note', 'reply.rejected: Too short.'],
    [noteWith({ approval: ({ text }) => text === 'a' }), 2, 'verify', 'the wait'],
    [changedNote, 2, 'handle', 'the vars, at facts[0]', 'a', 'b'],
    [{ postIteration: () => op.Fail('No.') }, 1, 'postIteration', 'the outcome', 'iteration.done', 'op.Fail: No.'],
    [{ finalize: () => op.Exit({ answer: 'New.' }) }, 3, 'finalize', 'the result, at answer', 'Done.', 'New.'],
  ])('%#', async (changes, turn, stage, what, ...values) => {
    const { ok, difference } = await replay(loopWith(changes), stored, { rerun: true });
    expect(ok).toBe(false);
    expect(difference).toMatchObject({ runId: 'r', loop: 'notes', turn, stage, what });
    if (values.length > 0) expect([difference.recorded, difference.now]).toEqual(values);
  });

  test("but not in a handler that isn't re-run", () => expectSame(loopWith(changedNote), stored));

  test("in today's parser", async () => {
    const tampered = JSON.parse(JSON.stringify(stored).replace('"fields":{"text":"a"}', '"fields":{"text":"z"}'));
    const { difference } = await replay(loopWith(), tampered);
    expect(difference).toMatchObject({ stage: 'llm', what: 'the parsed reply, at calls[0].fields.text', now: 'a' });
  });

  test('in a child', async () => {
    const changed = office.with({ children: [clerk.with({ instruction: 'Other.' })] });
    const { difference } = await replay(changed, await recordOffice());
    expect(difference).toMatchObject({ runId: 'r.1', loop: 'clerk', turn: 1, what: 'the instruction' });
    expect((await replay(office.with({ children: [] }), await recordOffice())).difference.what).toBe('the child loop');
  });

  test('and assertReplays throws with a report that is safe to print', async () => {
    const path = join(scratch(), 'run.json');
    writeFileSync(path, exportRun(stored));
    expect((await assertReplays(loopWith(), path)).ok).toBe(true);
    await expect(assertReplays(loopWith({ instruction: 'Take \u001b[2J\u009b.' }), path)).rejects.toThrow(
      [
        'The run "r" of notes differs in turn 1, at prompt: the instruction.',
        '  recorded: "Take notes."',
        '  now:      "Take \\u001b[2J\\u{9b}."',
      ].join('\n'),
    );
  });

  test('and wrong arguments are refused', async () => {
    await expect(replay(loopWith(), stored, { rerun: ['nose'] })).rejects.toThrow('"nose"');
    await expect(replay(loopWith(), undefined)).rejects.toThrow('needs a stored run');
    await expect(replay(office, stored)).rejects.toThrow('belongs to the loop "notes"');
  });
});

describe('forge calls', () => {
  const asking = (prompts, output = v.object({ word: v.string() })) =>
    loopWith({
      init: async ({ forge }) =>
        op.Exit({
          output: await Promise.all(prompts.map((prompt) => forge({ name: 'word', prompt, output }).catch(String))),
        }),
    });
  const word = async ({ messages }) => {
    const { content } = messages.at(-1);
    if (content.includes('slow')) await new Promise((resolve) => setTimeout(resolve, 20));
    if (content.includes('down')) return new ModelError('fatal', 'It is down.');
    return content.includes('never') || !content.includes('rejected')
      ? {}
      : { word: content.includes('slow') ? 'a' : 'b' };
  };
  const recordAsking = (prompts) => record(asking(prompts), [], { script: { forge: { word } } });

  test('get their own replies, retried, failed or side by side', async () => {
    const prompts = ['slow', 'quick', 'quick', 'never', 'down'];
    await expectSame(asking(prompts), await recordAsking(prompts), { rerun: true });
  });

  test.each([
    [asking(['two']), 'the prompt of the forge call "word"', expect.stringContaining('two')],
    [asking([]), 'the forge call "word"', 'not made'],
    [asking(['one'], v.object({ word: v.number() })), 'the forge call "word"', expect.stringContaining('rejected')],
  ])('are compared (%#)', async (loop, what, now) => {
    expect((await replay(loop, await recordAsking(['one']), { rerun: ['init'] })).difference).toMatchObject({
      what,
      now,
    });
  });
});

describe('no difference is seen in', () => {
  const offlineModel = scriptedModel(() => done, { name: 'rules' });
  const outage = new ModelError('transient', 'Busy.', { retryAfterMs: 0 });
  const cases = {
    'vars and options that the caller gave': [
      { options: v.object({ n: v.number() }) },
      [done],
      { run: { vars: { facts: ['x'] }, options: { n: 1 } } },
    ],
    'a run that was refused': [{}, [], { run: { options: { stray: 1 } } }],
    'outages and bad replies': [{}, [outage, 'no JSON', { text: '{"@action', finish: 'length' }, done]],
    'giving up': [{ maxAttempts: 2 }, ['no', 'no']],
    'a fallback model': [
      {},
      [],
      {
        runtime: {
          model: [
            scriptedModel(() => new Error('Down.')),
            scriptedModel(['?', noting('a'), done], { protocol: 'schema' }),
          ],
        },
      },
    ],
    'several tool calls': [{}, [[noting('a'), { action: 'ping' }], 'Plain text.'], { script: { protocol: 'tools' } }],
    'a result that was cut': [
      { actions: [action('dump', () => op.Continue({ feedback: 'x '.repeat(9_000) }))] },
      [{ action: 'dump' }, done],
      { script: { contextTokens: 4_000 } },
    ],
    'a handler that throws': [
      { actions: [action('bad', () => Promise.reject(new Error('Oops.')))] },
      [{ action: 'bad' }, done],
    ],
    'a hook that throws': [{ init: () => Promise.reject(new Error('Oops.')) }, []],
    'a spent budget': [{ budget: { tokens: 10 } }, [noting('a')]],
    'a deadline': [{ init: () => op.Wait({ question: '?', timeoutMs: 1 }) }, [done]],
    'a run with no model': [
      { offlineModel, finalize: ({ offline }) => op.Exit({ answer: `${offline}` }) },
      [],
      { runtime: { model: undefined } },
    ],
    'an attachment that is gone': [
      { reactive: '{{ attachments }}' },
      [done],
      { run: { attachments: [{ name: 'a', open: () => new Blob([]).stream() }] } },
    ],
  };

  test.each(Object.keys(cases))('%s', async (name) => {
    const [config, turns, options] = cases[name];
    await expectSame(loopWith(config), await record(loopWith(config), turns, options), { rerun: true });
  });

  test('a thread and a memory', async () => {
    const store = memoryStore();
    const memory = { recall: () => ['A memory.'], remember() {} };
    for (const id of ['first', 'r'])
      await play(loopWith(), [done], { runtime: { store, memory }, run: { id, thread: 't', memoryScope: 'u' } });
    await expectSame(loopWith(), copyOf(store), { rerun: true });
  });

  test('a steer that sends a turn back for a new prompt', async () => {
    const store = memoryStore();
    let steered;
    const watch = [
      ({ run }) => ({
        checkpoint: async ({ phase }) => {
          await null;
          if (phase === 'llm') steered ??= run.steer('Hurry.');
        },
      }),
    ];
    const { result } = await play(loopWith(), [done], { runtime: { store, watch }, run: { id: 'r' } });
    expect([steered, result.iterations]).toEqual([true, 1]);
    expect(store.read('r').steps.map(({ cause }) => cause)).toContain('prompt.outdated');
    await expectSame(loopWith(), copyOf(store), { rerun: true });
  });

  test('a steer and a cancel', async () => {
    const store = memoryStore();
    const { run } = start(loopWith(), [noting('a'), never], { runtime: { store }, run: { id: 'r' } });
    await next(run, ({ state }) => state === 'llm');
    run.steer('Hurry.');
    await next(run, ({ state, iteration }) => state === 'llm' && iteration === 2);
    run.cancel();
    await run.result;
    await expectSame(loopWith(), copyOf(store), { rerun: true });
  });
});
