import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createRuntime, defineLoop, exportRun, memoryStore, op, parseRun, replay } from 'loopchart';
import { defaultLoop } from 'loopchart/loops';
import { fileAttachment } from 'loopchart/node';
import { scriptedModel } from 'loopchart/testing';
import { describe, expect, test } from 'vitest';
import { textAttachment } from '../../loops/shared/text.js';
import { action, never } from '../engine/harness.js';
import { bytesIn, kinds, open, scratch, taped } from '../store/stores.js';
import { call, chatWith, desk, deskWith, protocols } from './desk.js';

const yes = { approved: true };
const everywhere = [...kinds, ['no store', () => []]];

describe.each(everywhere)('with %s', (_, create) => {
  test('a thread is read as messages and waits', async () => {
    const chat = chatWith({ store: create()[0] });
    expect(await chat.read()).toBeUndefined();
    const { id, waits } = await chat.say('Refund both.', [call('refund', 'A1'), call('refund', 'BIG2')]);
    const at = expect.any(Number);
    const actions = [
      { name: 'refund', loop: 'desk', status: 'done', params: { order: 'A1' }, feedback: 'Paid back A1.' },
      { name: 'refund', loop: 'desk', status: 'waiting', params: { order: 'BIG2' } },
    ];
    const reasoning = { type: 'reasoning', text: 'I will refund.' };
    const refund = { type: 'action', id: expect.any(String), name: 'refund', loop: 'desk' };
    const parts = [
      reasoning,
      { ...refund, status: 'done', params: { order: 'A1' }, result: 'Paid back A1.' },
      reasoning,
      {
        ...refund,
        status: 'waiting',
        params: { order: 'BIG2' },
        approval: { id: waits[0].waitId, params: { order: 'BIG2' } },
      },
    ];
    expect(await chat.read()).toEqual({
      id: 't',
      waits,
      messages: [
        { id, role: 'user', text: 'Refund both.', runId: id, at },
        { id: `${id}:answer`, role: 'assistant', text: '', runId: id, at, status: 'waiting', actions, parts },
      ],
    });
  });

  test('threads are listed by page, and removed with what waits in them', async () => {
    const [store] = create();
    const {
      say,
      runtime: { threads },
    } = chatWith({ store });
    for (const thread of ['u1/a', 'u2/a', 'u1/\ud800', 'u1/\ud801'])
      await say(`  About\n${'😀'.repeat(99)}`, [], { thread });
    const parked = await say('Big.', [call('refund', 'BIG')], { thread: 'u1/a' });
    const page = await threads.list({ prefix: 'u1/', limit: 2 });
    expect(page).toEqual(
      ['u1/a', 'u1/\ud801'].map((id) => ({ id, title: `About ${'😀'.repeat(74)}`, updatedAt: expect.any(Number) })),
    );
    expect(await threads.list({ prefix: 'u1/', after: page[1].id })).toMatchObject([{ id: 'u1/\ud800' }]);
    expect([await threads.remove('u1/a'), await threads.remove('u1/a')]).toEqual([true, false]);
    expect([(await parked.result).status, await threads.read('u1/a')]).toEqual(['cancelled', undefined]);
    expect(store?.list({ thread: 'u1/a' }) ?? []).toEqual([]);
  });

  test('a run that waited changes only the vars that it changed since', async () => {
    const chat = chatWith({ store: create()[0] });
    const first = await chat.say('Refund.', [call('remark', 'calm'), call('refund', 'A1'), call('refund', 'BIG')]);
    const second = await chat.say('Hurry.', [call('remark', 'cross')]);
    expect(second.outcome.vars).toEqual({ refunded: ['A1'], mood: 'cross' });
    first.respond(first.waits[0].waitId, yes);
    await first.result;
    expect((await chat.say('Well?')).outcome.vars).toEqual({ refunded: ['A1', 'BIG'], mood: 'cross' });
  });

  test('a run that ends before init has applied leaves previous alone', async () => {
    const chat = chatWith({ store: create()[0] });
    await chat.say('Refund.', [call('refund', 'A1')]);
    await chat.say('Throws.', [], { loop: deskWith({ init: () => JSON.parse('{') }) });
    await chat.say('Refuses.', [], { loop: deskWith({ init: () => op.Fail('No.', { answer: 'No.' }) }) });
    await chat.say('Bad option.', [], { options: { stray: 1 } });
    await chat.say('Cancelled.', [], { signal: AbortSignal.abort() });
    expect((await chat.say('Well?')).outcome.vars.refunded).toEqual(['A1']);
    expect((await chat.said()).filter((text) => /^(failed|cancelled):/.test(text))).toHaveLength(4);
  });

  test.each(protocols)(
    'under %s, replace withdraws a message and all after it, and tells of their side effects',
    async (protocol) => {
      const chat = chatWith({ protocol, store: create()[0] });
      await chat.say('Hello.', [call('remark', 'calm')]);
      const edited = await chat.say('A typo.', [call('refund', 'A1'), { answer: 'Old answer.' }]);
      const parked = await chat.say('Later words.', [call('refund', 'BIG')]);
      const again = await chat.say('Corrected.', [], { replace: edited.id });
      expect([(await parked.result).status, again.outcome.vars]).toEqual(['cancelled', { refunded: [], mood: 'calm' }]);
      await chat.say('Corrected.', [], { replace: again.id });
      await chat.say('Thanks.');
      for (const { messages } of chat.turns().slice(-3)) {
        expect(JSON.stringify(messages)).toMatch(/Hello.*effects stand.*refund.*Paid back A1.*Corrected/);
        expect(JSON.stringify(messages)).not.toMatch(/typo|Old answer|Later words|BIG/);
      }
      expect(await chat.said()).toEqual(
        ['Hello.', 'Corrected.', 'Thanks.'].flatMap((text) => [text, 'completed: Fine.']),
      );
      expect((await chat.read()).waits).toEqual([]);
    },
  );

  test('replace stops a run that is at work, and gives the thread a new title', async () => {
    const chat = chatWith({ store: create()[0] });
    const slow = chat.begin('Slow.', [never]);
    await expect.poll(() => chat.turns().length).toBe(1);
    await chat.say('Quick.', [], { replace: slow.id });
    expect([(await slow.result).status, await chat.said()]).toEqual(['cancelled', ['Quick.', 'completed: Fine.']]);
    expect(await chat.runtime.threads.list()).toMatchObject([{ title: 'Quick.' }]);
    for (const replace of [slow.id, 'unknown', (await chat.read()).messages[1].id])
      expect((await chat.say('No.', [], { replace })).outcome.error.message).toContain('has no user message');
    expect(await chat.said()).toHaveLength(2);
  });

  const read = action(
    'read',
    async ({ attachments }) => {
      const texts = await Promise.all(
        attachments.map(async (file) => `${file.name}=${await new Response(file.open()).text()}`),
      );
      return op.Exit({ answer: texts.join() });
    },
    { approval: (_, { input }) => input === 'Ask.' },
  );

  test('a message with no attachments has those of the latest that had some', async () => {
    const [store, other] = create();
    const loop = deskWith({ actions: [read] });
    const chat = chatWith({ store, loop });
    const path = join(scratch(), 'a.log');
    writeFileSync(path, 'one');
    const reads = async (options, by = chat) => (await by.say('Read.', [{ action: 'read' }], options)).outcome.answer;
    await reads({ attachments: [fileAttachment(path), textAttachment('b.txt', 'two')] });
    writeFileSync(path, 'one more');
    expect(await reads({}, other ? chatWith({ store: other, loop }) : chat)).toBe('a.log=one more,b.txt=two');
    rmSync(path);
    const gone = await chat.say('Read.', [{ action: 'read' }]);
    expect([gone.outcome.answer, gone.events.of('warning')[0].message]).toEqual([
      'b.txt=two',
      expect.stringContaining('a.log'),
    ]);
    await reads({ id: 'third', attachments: [textAttachment('c.txt', 'three')] });
    expect(await reads({ replace: 'third' })).toBe('c.txt=three');
    if (!other) return;
    const parked = await chat.say('Ask.', [{ action: 'read' }]);
    const woken = await chatWith({ store: other }).runtime.respond(loop, parked.id, parked.waits[0].waitId, yes);
    expect((await woken.result).answer).toBe('c.txt=three');
    parked.detach();
  });
});

describe.each(kinds)('with %s', (_, create) => {
  test.each([
    ['through its finalize', desk, ['finalized']],
    ['without it, if its loop is not at hand', deskWith({ name: 'other' }), []],
  ])('replace cancels a run that waits in the store, %s', async (_, base, expected) => {
    const [store, other] = create();
    const finalize = ({ deps, outcome }) => void (outcome.status === 'cancelled' && deps.push('finalized'));
    const parked = await chatWith({ store }).say('Big.', [call('refund', 'BIG')]);
    const [{ waitId }] = parked.waits;
    parked.detach();
    const deps = [];
    const chat = chatWith({ store: other, loop: base.with({ finalize }) });
    await chat.say('Never mind.', [], { replace: parked.id, deps });
    expect([store.readSummary(parked.id).status, store.list({ hasWaits: true }), deps]).toEqual([
      'cancelled',
      [],
      expected,
    ]);
    await expect(chat.runtime.respond(desk, parked.id, waitId, yes)).rejects.toThrow('No wait');
  });

  test("a removed run's words are in no other run, summary or later prompt", async () => {
    const [store, other] = create();
    const forge = {
      summarize_history: ({ messages }) => ({ summary: JSON.stringify(messages).match(/SECRET/)?.[0] ?? 'Chat.' }),
    };
    const chat = chatWith({ store, forge, contextTokens: 8_000 });
    const secret = await chat.say('A SECRET.', [call('look_up', 'SECRET'), { answer: 'Your SECRET is safe.' }]);
    for (let index = 0; index < 12; index++) await chat.say(`${index} ${'word '.repeat(200)}`);
    expect(chat.last()).toMatch(/in short:\nSECRET/);
    other.remove(secret.id);
    expect(JSON.stringify([store.readThread('t'), store.list().map(({ id }) => store.read(id))])).not.toContain(
      'SECRET',
    );
    await chat.say('Next.');
    expect(chat.last()).toMatch(/in short:\nChat/);
  });
});

test("none of a removed thread's text is in any file", async () => {
  const folder = scratch();
  const chat = chatWith({ store: open(join(folder, 'runs.db')) });
  await chat.say('Kept.', [], { thread: 'other' });
  await chat.say('A SECRET.', [call('refund', 'BIG SECRET')], { attachments: [textAttachment('a', 'UPLOAD')] });
  const found = () => ['SECRET', 'UPLOAD', 'Kept.'].map((text) => bytesIn(folder).includes(text));
  expect(found()).toEqual([true, true, true]);
  await chat.runtime.threads.remove('t');
  expect(found()).toEqual([false, false, true]);
});

test('removing a thread erases the forks of its runs, and their forks', async () => {
  const store = open(join(scratch(), 'runs.db'));
  const runtime = createRuntime({ model: scriptedModel(() => ({ answer: 'Noted.' })), store });
  const loop = defineLoop({ name: 'chat', instruction: 'Chat.' });
  for (const thread of ['t', 'other']) {
    await runtime.run(loop, 'A secret.', { id: thread, thread }).result;
    for (const id of [thread, `${thread}+`]) await (await runtime.fork(loop, id, { turn: 1, id: `${id}+` })).result;
  }
  expect(store.list({ thread: 't' })).toMatchObject([{ id: 't' }]);
  await runtime.threads.remove('t');
  expect(store.list().map(({ id }) => id)).toEqual(['other++', 'other+', 'other']);
});

test('after a crash at any step, the thread tells of the ending once, and only if the run has ended', async () => {
  const tape = taped();
  await chatWith({ store: tape.store }).say('Refund.', [call('refund', 'A1')], {
    id: 'r',
    attachments: [textAttachment('a', 'b')],
  });
  const { steps } = tape.store.read('r');
  for (let count = 1; count <= steps.length; count++) {
    const store = tape.cutAt(count);
    const chat = chatWith({ store });
    expect((await chat.said()).includes('completed: Fine.')).toBe(store.readSummary('r').status === 'completed');
    await (await chat.runtime.resume(desk, 'r')).result;
    expect(await chat.said()).toEqual(['Refund.', 'completed: Fine.']);
    expect(JSON.stringify(store.read('r').steps)).toContain('"name":"a"');
  }
});

test("if the ending can't be stored, the run isn't completed, and a resume stores both", async () => {
  const store = memoryStore();
  const append = (...commit) =>
    commit[2].status === 'completed' ? Promise.reject(new Error('Full.')) : store.append(...commit);
  expect((await chatWith({ store: { ...store, append } }).say('Hello.', [], { id: 'r' })).outcome.reason).toBe(
    'store_error',
  );
  const chat = chatWith({ store });
  await (await chat.runtime.resume(desk, 'r')).result;
  expect(await chat.said()).toEqual(['Hello.', 'completed: Fine.']);
});

test.each(protocols)(
  'under %s, a run in a thread resumes, replays and forks with what it was given',
  async (protocol) => {
    const tape = taped();
    const forge = { summarize_history: { summary: 'They talked.' } };
    const chat = chatWith({ protocol, store: tape.store, forge, contextTokens: 8_000 });
    let run;
    for (let index = 0; chat.model.forgePrompts('summarize_history').length === 0; index++)
      run = await chat.say(`${index} ${'word '.repeat(200)}`, [call('refund', `A${index}`)]);
    const request = chat.last();
    await chat.say('A later message.');
    expect(request).toContain('They talked.');

    const exported = parseRun(exportRun(tape.store.read(run.id)));
    expect((await replay(desk, exported, { rerun: true })).difference).toBeUndefined();
    const alone = chatWith({ protocol, contextTokens: 8_000, store: memoryStore() });
    const fork = await alone.runtime.fork(desk, exported, { turn: 2 });
    expect([(await fork.result).vars, alone.last()]).toEqual([run.outcome.vars, request]);
    expect(await alone.runtime.threads.list()).toEqual([]);

    let asked = 0;
    const store = tape.cutAfter((step) => step.runId === run.id && step.phase === 'llm' && ++asked === 2);
    const resumed = chatWith({ protocol, contextTokens: 8_000, store });
    await (await resumed.runtime.resume(desk, run.id)).result;
    expect(resumed.last()).toBe(request);
  },
);

test('debug files show the whole request', async () => {
  const debug = scratch();
  const chat = chatWith({ debug });
  await chat.say('The first words.');
  const { id } = await chat.say('More.');
  const name = readdirSync(join(debug, id)).find((file) => file.includes('prompt'));
  expect(readFileSync(join(debug, id, name), 'utf8')).toMatch(/The first words.*More/s);
});

test("through default, a follow-up has the first message's log", async () => {
  const runtime = createRuntime({ store: memoryStore() });
  const attachments = [fileAttachment('examples/sample.log')];
  await runtime.run(defaultLoop(), 'What went wrong?', { thread: 't', attachments }).result;
  const result = await runtime.run(defaultLoop(), 'And what about the second error?', { thread: 't' }).result;
  expect(result).toMatchObject({ status: 'completed', vars: { loop: 'log_analyze' } });
  expect(result.answer).not.toContain('too short');
});
