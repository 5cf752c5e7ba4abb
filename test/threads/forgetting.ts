// Each way in which words are erased, for any store and any memory.
import { createRuntime, defineLoop } from 'loopchart';
import { createHandler } from 'loopchart/server';
import { scriptedModel } from 'loopchart/testing';
import { expect, test } from 'vitest';
import { gate, noGuards } from '../engine/harness.js';
import { stepOf, summaryOf } from '../store/stores.js';
import { chatWith, desk } from './desk.js';

export const ann = { memoryScope: 'ann' };
export const recalled = async (memory, scope = 'ann') => (await memory.recall({ scope, query: 'parcel' })).join('\n');

/** `setUp` gives what two servers are made with: for each, its `store` and its `memory`. */
export function testForgetting(setUp) {
  async function begin() {
    const [one, two] = await setUp();
    const chat = chatWith(one);
    await chat.say('The parcel is KEPT.', [], { ...ann, thread: 'kept' });
    const first = await chat.say('The parcel is GONE.', [], ann);
    expect(await recalled(two.memory)).toMatch(/^(?=.*GONE).*KEPT/s);
    const expectForgotten = async () => expect(await recalled(two.memory)).toMatch(/^(?!.*GONE).*KEPT/s);
    return { chat, first, one, two, other: two.store ? chatWith(two) : chat, expectForgotten };
  }

  test('an erased thread is forgotten, in each of its scopes', async () => {
    const { chat, other, two, expectForgotten } = await begin();
    await chat.say('Another parcel.', [], { memoryScope: 'team' });
    expect(await other.runtime.threads.remove('t')).toBe(true);
    await expectForgotten();
    expect(await recalled(two.memory, 'team')).toBe('');
    expect(await other.runtime.threads.remove('t')).toBe(false);
  });

  test('an edit recalls none of the runs that it withdrew', async () => {
    const { chat, other, first, expectForgotten } = await begin();
    await chat.say('That parcel is GONE too.', [], ann);
    await other.say('The parcel is here.', [], { ...ann, replace: first.id });
    expect(other.last()).toContain('KEPT');
    expect(other.last()).not.toContain('GONE');
    await expectForgotten();
  });

  test.each(['edit', 'erase'])('a run that is still being remembered at an %s is forgotten', async (way) => {
    const [{ store, memory }] = await setUp();
    const [reached, slow] = [gate(), gate()];
    const remember = async (entry) => {
      reached.open();
      await slow.opened;
      await memory.remember(entry);
    };
    const chat = chatWith({ store, memory: { ...memory, remember } });
    const first = chat.begin('The parcel is GONE.', [], ann);
    await reached.opened;
    const done =
      way === 'edit' ? chat.say('Which parcel?', [], { ...ann, replace: first.id }) : chat.runtime.threads.remove('t');
    if (way === 'edit') await expect.poll(chat.said).toEqual(['Which parcel?']);
    slow.open();
    await done;
    expect(await recalled(memory)).not.toContain('GONE');
    if (way === 'edit') expect(chat.last()).not.toContain('GONE');
  });

  return begin;
}

/** Also the ways that need a store. */
export function testStoredForgetting(setUp) {
  const begin = testForgetting(setUp);

  test('a prune forgets threads, and runs outside them', async () => {
    const { chat, other, expectForgotten } = await begin();
    await chat.say('A lone parcel is GONE.', [], { ...ann, thread: undefined });
    await new Promise((resolve) => setTimeout(resolve, 5));
    const before = Date.now();
    await chat.say('Hello.', [], { ...ann, thread: 'kept' });
    expect(await other.runtime.prune({ before })).toEqual({ runs: 1, threads: 1 });
    await expectForgotten();
  });

  test("the handler's DELETE forgets that user's thread alone", async () => {
    const [one, two] = await setUp();
    const loops = [defineLoop({ name: 'support', instruction: 'Help.', ...noGuards })];
    const [send, erase] = [one, two].map((options) => {
      const runtime = createRuntime({ model: scriptedModel(() => ({ answer: 'Noted.' })), ...options });
      const handle = createHandler({ runtime, loops, authenticate: ({ headers }) => ({ id: headers.get('user') }) });
      return (user, path, init) =>
        handle(
          new Request(`http://localhost${path}`, { headers: { user, 'content-type': 'application/json' }, ...init }),
        );
    });
    for (const user of ['ann', 'bob']) {
      await send(user, '/threads/t/messages', {
        method: 'POST',
        body: JSON.stringify({ text: `The parcel of ${user}.` }),
      });
      await expect.poll(() => recalled(two.memory, user), { timeout: 20_000 }).toContain(user);
    }
    expect((await erase('ann', '/threads/t', { method: 'DELETE' })).ok).toBe(true);
    expect([await recalled(one.memory), await recalled(one.memory, 'bob')]).toEqual([
      '',
      'User: The parcel of bob.\nAnswer: Noted.',
    ]);
  });

  test.each([
    ['recovered', async ({ runtime }) => (await runtime.recover([desk]))[0].result],
    ['cancelled', ({ runtime }) => runtime.shared.end('edit', { loops: [desk], deps: () => {}, onError: () => {} })],
    ['passed by the next message', (chat) => chat.say('Which parcel?', [], ann)],
    ['edited in turn', (chat) => chat.say('Which parcel?', [], { ...ann, replace: 'edit' })],
  ])('an edit whose process died after its commit forgets once it is %s', async (_, goOn) => {
    const { first, one, other, expectForgotten } = await begin();
    await commitEditAndDie(one.store, first.id);
    await goOn(other);
    await expectForgotten();
    for (const { messages } of other.turns()) expect(JSON.stringify(messages)).not.toContain('GONE');
  });

  test('secrets are read only by their kind', async () => {
    const [{ store }, { store: other }] = await setUp();
    const kinds = ['secrets', 'message', 'secrets', 'message', 'secrets'];
    const entries = kinds.map((kind) => ({ kind, runId: 'r', at: 1 }));
    await store.append(0, stepOf('r'), summaryOf('r', { thread: 't', earlier: { from: 0, to: 5 } }), { entries });
    for (const [filter, positions] of [
      [undefined, [1, 3]],
      [{ limit: 2 }, [1, 3]],
      [{ limit: 1, latestFirst: true }, [3]],
      [{ kind: 'secrets' }, [0, 2, 4]],
      [{ kind: 'secrets', from: 1, to: 4 }, [2]],
      [{ kind: 'secrets', latestFirst: true, limit: 2 }, [4, 2]],
    ])
      expect((await other.readThread('t', filter)).map(({ position }) => position)).toEqual(positions);
    expect((await other.read('r')).earlier.map(({ position }) => position)).toEqual([1, 3]);
    await store.remove('r');
    expect(await other.readThread('t', { kind: 'secrets' })).toEqual([]);
  });

  return begin;
}

/** The process has no memory, and its store fails it once the withdrawal is in. */
export async function commitEditAndDie(store, replace) {
  async function append(...args) {
    await store.append(...args);
    throw new Error('It died.');
  }
  const { runtime } = chatWith({ store: { ...store, append, sharesCommits: false } });
  await runtime.run(desk, 'The parcel is here.', { ...ann, thread: 't', id: 'edit', replace }).settled;
  expect(await store.readSummary('edit')).toMatchObject({ status: 'running' });
  expect(await store.readThread('t', { kind: 'withdrawal' })).toHaveLength(1);
}
