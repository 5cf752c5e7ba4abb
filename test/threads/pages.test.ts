import { memoryStore } from 'loopchart';
import { describe, expect, test } from 'vitest';
import { kinds } from '../store/stores.js';
import { call, chatWith } from './desk.js';

describe.each([...kinds, ['no store', () => []]])('with %s', (_, create) => {
  test('the pages of a thread add up to the whole, with late answers, edits and waits', async () => {
    const chat = chatWith({ store: create()[0] });
    const late = await chat.say('Late.', [call('refund', 'BIG1')]);
    await chat.say('Open.', [call('refund', 'BIG2')]);
    for (const text of ['One.', 'Two.', 'Three.']) await chat.say(text);
    const typo = await chat.say('Fuor.');
    await chat.say('Four.', [], { replace: typo.id });
    await late.respond(late.waits[0].waitId, { approved: true });
    await late.result;
    const whole = await chat.read();
    for (const limit of [1, 2, 5, 12, 50]) {
      const messages = [];
      for (let page = { hasEarlier: true }; page.hasEarlier; messages.unshift(...page.messages)) {
        page = await chat.runtime.threads.read('t', { limit, before: messages[0]?.id });
        expect([page.messages.length, page.waits]).toEqual([Math.min(limit, 12 - messages.length), whole.waits]);
      }
      expect(messages).toEqual(whole.messages);
    }
    await expect(chat.runtime.threads.read('t', { before: 'none' })).rejects.toMatchObject({ code: 'no_such_page' });
    expect(await chat.runtime.threads.read('other', { limit: 1 })).toBeUndefined();
  });

  test('a thread is renamed, and the model is told nothing of it', async () => {
    const chat = chatWith({ store: create()[0] });
    const { threads } = chat.runtime;
    expect(await threads.update('t', { title: 'Ghost' })).toBe(false);
    const first = await chat.say('Hello.');
    for (const title of ['Kettles', ' Teapots ']) expect(await threads.update('t', { title })).toBe(true);
    await chat.say('Hi.', [], { replace: first.id });
    expect(await threads.list()).toMatchObject([{ id: 't', title: 'Teapots' }]);
    expect([await chat.said(), chat.last().includes('Teapots')]).toEqual([['Hi.', 'completed: Fine.'], false]);
    await expect(threads.update('t', { title: ' ' })).rejects.toThrow('1 to 200 characters');
    await threads.remove('t');
    expect(await threads.list()).toEqual([]);
  });

  test('lists that two waiting runs add to add up', async () => {
    const chat = chatWith({ store: create()[0] });
    await chat.say('First.', [call('refund', 'A1')]);
    const runs = [await chat.say('Two.', [call('refund', 'BIG2')]), await chat.say('Three.', [call('refund', 'BIG3')])];
    for (const run of runs.toReversed())
      await run.respond(run.waits[0].waitId, { approved: true }).then(() => run.result);
    expect((await chat.say('So?')).outcome.vars.refunded).toEqual(['A1', 'BIG3', 'BIG2']);
  });
});

test('the latest page reads no more of a long thread than of a short one', async () => {
  const entriesRead = async (messages) => {
    const store = memoryStore();
    const chat = chatWith({ store, forge: { summarize_history: () => ({ summary: 'Small talk.' }) } });
    for (let number = 0; number < messages; number++) await chat.say(`Number ${number}.`);
    const { readThread } = store;
    let count = 0;
    store.readThread = (...args) => {
      const entries = readThread(...args);
      count += entries.length;
      return entries;
    };
    await chat.runtime.threads.read('t', { limit: 10 });
    return count;
  };
  expect(await entriesRead(250)).toBeLessThan((await entriesRead(110)) * 1.1);
});
