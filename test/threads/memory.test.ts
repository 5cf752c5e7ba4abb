import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { memoryStore, simpleMemory, storeMemory } from 'loopchart';
import { storeContract } from 'loopchart/testing';
import { describe, expect, test } from 'vitest';
import { gate } from '../engine/harness.js';
import { bytesIn, kinds, open, scratch } from '../store/stores.js';
import { chatWith } from './desk.js';
import { ann, commitEditAndDie, recalled, testForgetting, testStoredForgetting } from './forgetting.js';

/** A store as a user wrote it for format 2, whose summaries had no scope. */
function earlierStore() {
  const { addMemory: _a, findMemories: _f, readMemories: _r, removeMemories: _m, ...store } = memoryStore();
  return { ...store, append: (index, step, { memoryScope: _, ...run }, more) => store.append(index, step, run, more) };
}

describe('simpleMemory with no store', () => {
  testForgetting(() => Array(2).fill({ memory: simpleMemory() }));

  test('a thread that was evicted is remembered until it is erased', async () => {
    const memory = simpleMemory();
    const chat = chatWith({ memory });
    await chat.say('The parcel is GONE.', [], ann);
    await Promise.all(Array.from({ length: 1_000 }, (_, at) => chat.say('Hi.', [], { thread: `other ${at}` })));
    expect([await chat.read(), await recalled(memory)]).toEqual([undefined, expect.stringContaining('GONE')]);
    expect(await chat.runtime.threads.remove('t')).toBe(true);
    expect(await recalled(memory)).toBe('');
  }, 60_000);
});

describe('simpleMemory with a store of format 2', () => {
  testStoredForgetting(() => Array(2).fill({ store: earlierStore(), memory: simpleMemory() }));

  test('that store passes the contract, and storeMemory refuses it', async () => {
    for (const { run } of storeContract(earlierStore)) await run();
    expect(() => storeMemory(earlierStore())).toThrow(/storeMemory needs a store that keeps memories.*lacks addMemory/);
  });
});

describe.each(kinds)('storeMemory in %s', (_, create) => {
  const begin = testStoredForgetting(() => create().map((store) => ({ store, memory: storeMemory(store) })));

  test.each([
    ['removes its run', (store, { id }) => store.remove(id)],
    ['removes its thread', (store) => store.removeThread('t')],
    ['commits an edit', (store, { id }) => commitEditAndDie(store, id)],
  ])('an entry goes as soon as the store %s', async (_, erase) => {
    const { first, one, expectForgotten } = await begin();
    await erase(one.store, first);
    await expectForgotten();
  });

  test('an old entry is found by a rare word, by another form of one, and in Chinese', async () => {
    const memory = storeMemory(create()[0]);
    const old = ['My order holds a teapot.', 'Shipping takes a week.', '我的订单里有一个茶壶。', 'An internal order.'];
    const texts = [...old, ...Array.from({ length: 300 }, (_, at) => `Order number ${at}.`)];
    for (const [id, text] of texts.entries()) await memory.remember({ scope: 'ann', id: String(id), text });
    const recall = (query) => memory.recall({ scope: 'ann', query });
    expect((await recall('Which order had the teapots?')).slice(0, 2)).toEqual([old[0], 'Order number 299.']);
    expect(await Promise.all(['When do you ship?', '茶壶在哪里', 'interesting', ''].map(recall))).toEqual([
      [old[1]],
      [old[2]],
      [],
      [],
    ]);
  });
});

test('a thread that memoryStore evicted is forgotten when it is erased', async () => {
  const memory = simpleMemory();
  const chat = chatWith({ store: memoryStore({ maxThreads: 1 }), memory });
  await chat.say('The parcel is GONE.', [], ann);
  await chat.say('Hi.', [], { thread: 'other' });
  expect([await chat.read(), await recalled(memory)]).toEqual([undefined, expect.stringContaining('GONE')]);
  await chat.runtime.threads.remove('t');
  expect(await recalled(memory)).toBe('');
});

test('what one process remembered, the next recalls, and a removed entry leaves the file', async () => {
  const folder = scratch();
  const path = join(folder, 'runs.db');
  const program = `import { storeMemory } from 'loopchart'; import { sqliteStore } from 'loopchart/sqlite';
    await storeMemory(sqliteStore(process.argv[1])).remember({ scope: 'ann', id: 'r', text: 'A parcel, zanzibar.' });`;
  execFileSync(process.execPath, ['--input-type=module', '-e', program, path]);
  const store = open(path);
  const memory = storeMemory(store);
  const chat = chatWith({ store, memory });
  const { id } = await chat.say('Is the parcel in timbuktu?', [], ann);
  expect(chat.last()).toContain('zanzibar');
  const found = () => ['zanzibar', 'timbuktu'].filter((word) => bytesIn(folder).includes(word));
  expect(found()).toEqual(['zanzibar', 'timbuktu']);
  await store.remove(id);
  expect(found()).toEqual(['zanzibar']);
  await memory.forget({ scope: 'ann', ids: ['r'] });
  expect(found()).toEqual([]);
});

describe.each([
  ['a store', memoryStore],
  ['no store', () => undefined],
])('with %s', (_, createStore) => {
  async function begin(beforeForgetting) {
    const memory = simpleMemory();
    const forget = async (request) => {
      await beforeForgetting();
      memory.forget(request);
    };
    const chat = chatWith({ store: createStore(), memory: { ...memory, forget } });
    return { memory, chat, first: await chat.say('The parcel is GONE.', [], ann) };
  }
  const failing = (state) => () => state.isDown && Promise.reject(new Error('The memory is down.'));

  test('an erase that the memory fails erases nothing, and can be tried again', async () => {
    const state = { isDown: true };
    const { memory, chat } = await begin(failing(state));
    await expect(chat.runtime.threads.remove('t')).rejects.toThrow('The memory is down.');
    expect(await chat.said()).toHaveLength(2);
    state.isDown = false;
    expect([await chat.runtime.threads.remove('t'), await recalled(memory)]).toEqual([true, '']);
  });

  test('an edit that the memory fails is answered without it, and the next recall forgets first', async () => {
    const state = { isDown: true };
    const { chat, first } = await begin(failing(state));
    const edit = await chat.say('The parcel is here.', [], { ...ann, replace: first.id });
    expect(edit.outcome.status).toBe('completed');
    expect(edit.events).toContainEqual(expect.objectContaining({ message: 'Memory is not used: The memory is down.' }));
    expect(chat.last()).not.toContain('GONE');
    state.isDown = false;
    await chat.say('Which parcel?', [], { ...ann, thread: 'next' });
    expect(chat.last()).toMatch(/^(?!.*GONE).*parcel is here/s);
  });

  test('a message that comes during an erase is not left in memory alone', async () => {
    const [reached, slow] = [gate(), gate()];
    const { memory, chat } = await begin(() => {
      reached.open();
      return slow.opened;
    });
    const removed = chat.runtime.threads.remove('t');
    await reached.opened;
    const late = chat.begin('A late parcel.', [], ann);
    await Promise.race([late.result, new Promise((resolve) => setTimeout(resolve, 200))]);
    slow.open();
    await Promise.all([removed, late.result]);
    expect([await chat.read(), await recalled(memory)]).toEqual([undefined, '']);
  });

  test('a memory with no forget is still used, and threads are still edited and erased', async () => {
    const { forget: _, ...memory } = simpleMemory();
    const chat = chatWith({ store: createStore(), memory });
    const { id } = await chat.say('A parcel.', [], ann);
    expect((await chat.say('A box.', [], { ...ann, replace: id })).outcome.status).toBe('completed');
    expect([await chat.runtime.threads.remove('t'), await recalled(memory)]).toEqual([
      true,
      expect.stringContaining('parcel'),
    ]);
  });
});
