import { createHash } from 'node:crypto';
import { ModelError, memoryStore } from 'loopchart';
import { expect, test } from 'vitest';
import { call, chatWith, protocols } from './desk.js';

const words = (seed, count = 1) => createHash('sha256').update(`${seed}`).digest('hex').repeat(count);

test('a message of a thread of 2,000 costs at most 1.5 times what one of 200 does', { tags: 'long' }, async () => {
  const store = memoryStore();
  const cost = { written: 0, reads: 0, entriesRead: 0, bytesRead: 0, bytesSent: 0 };
  const counted = {
    ...store,
    append(...commit) {
      cost.written += JSON.stringify([commit[1], commit[3].entries]).length;
      store.append(...commit);
    },
    readThread(...range) {
      const entries = store.readThread(...range);
      cost.reads++;
      cost.entriesRead += entries.length;
      cost.bytesRead += JSON.stringify(entries).length;
      return entries;
    },
  };
  const chat = chatWith({ store: counted, forge: { summarize_history: { summary: words('summary', 20) } } });
  const averages = [];
  for (let message = 1; message <= 2_000; message++) {
    await chat.say(words(message), [{ answer: words(-message, 2) }]);
    for (const { messages } of chat.model.requests.splice(0)) cost.bytesSent += JSON.stringify(messages).length;
    if (message === 200 || message === 2_000) averages.push(Object.values(cost).map((total) => total / message));
  }
  const ratios = Object.keys(cost).map((name, index) => [name, averages[1][index] / averages[0][index]]);
  expect(ratios.filter(([, ratio]) => !(ratio <= 1.5))).toEqual([]);
  const { messages } = await chat.read();
  expect([messages.length, messages[0].text]).toEqual([4_000, words(1)]);
});

test.each(protocols)('under %s, a long thread is summarised in large steps, each part once', async (protocol) => {
  const store = memoryStore();
  const given = [];
  const summarize_history = ({ messages }) => ({ summary: `Summary ${given.push(messages.at(-1).content)}.` });
  const chatOn = () => chatWith({ protocol, store, contextTokens: 16_000, forge: { summarize_history } });
  const parked = await chatOn().say('Refund it.', [call('remark', 'calm'), call('refund', 'BIG')]);
  let before = '';
  let breaks = 0;
  let last;
  for (let message = 1; message <= 60; message++) {
    const chat = chatOn();
    last = await chat.say(`Message ${message}. ${words(message, 8)}`, [call('look_up', `A${message}`)]);
    breaks += Number(!chat.last().startsWith(before));
    before = chat.last();
    expect(before.length).toBeLessThan(16_000 * 2.5);
    if (message > 1) expect(before).toContain(`A${message - 1} holds`);
  }
  expect([breaks, given.length > 1, given.length < 8]).toEqual([given.length, true, true]);
  expect(given.filter((text) => text.includes('Message 2.'))).toHaveLength(1);
  expect(given[1]).toContain('Summary 1.');
  expect(before).toMatch(new RegExp(`Summary ${given.length}\\..*an approval of refund.*BIG`, 's'));
  expect(last.outcome.vars.mood).toBe('calm');

  // An edit from before the summaries voids them.
  const chat = chatOn();
  const { messages } = await chat.read();
  await chat.say('Edited.', [], { replace: messages[4].id });
  expect(chat.last()).toMatch(/Message 1\..*Edited/s);
  expect(chat.last()).not.toMatch(/Summary \d|Message 2\./);
  parked.detach();
});

test('with no summary from the model, a digest keeps the actions', async () => {
  const chat = chatWith({ contextTokens: 16_000, forge: { summarize_history: new ModelError('fatal', 'Down.') } });
  await chat.say('Refund it.', [call('refund', 'A1')]);
  for (let message = 1; message <= 40; message++) await chat.say(words(message, 8));
  expect(chat.last()).toMatch(/in short:.*Paid back A1.*SUMMARY_END/s);
});
