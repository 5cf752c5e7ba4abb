import { StoreError } from 'loopchart';
import { describe, expect, test } from 'vitest';
import { loopWith, noting, play } from '../engine/harness.js';
import { kinds, stepOf, summaryOf } from './stores.js';

describe.each(kinds)('%s', (_, create) => {
  test('gives back the same steps, whatever their text', () => {
    const [store, other] = create();
    const steps = ['', '日本語 😀', 'nul \0 and a lone \ud800', 'x'.repeat(3_000_000)].map((text) => stepOf('r', text));
    for (const [index, step] of steps.entries()) store.append(index, step, summaryOf('r', { iterations: index }));
    expect(other.read('r')).toEqual({ summary: summaryOf('r', { iterations: 3 }), steps });
    expect(other.read('unknown')).toBeUndefined();
  });

  test('keeps runs apart, and lists the latest first', () => {
    const [store, other] = create();
    const ids = ['1', '01', "it's; --", 'A', 'a', 'a\0b', '../é'];
    for (const index of [0, 1]) for (const id of ids) store.append(index, stepOf(id), summaryOf(id));
    expect(other.list().map(({ id }) => id)).toEqual(ids.toReversed());
    for (const id of ids) expect(other.read(id).steps).toEqual([stepOf(id), stepOf(id)]);
  });

  test('refuses a step out of turn, and stores nothing of it', () => {
    const [store, other] = create();
    expect(() => store.append(1, stepOf('r'), summaryOf('r'))).toThrow(StoreError);
    store.append(0, stepOf('r'), summaryOf('r'));
    const late = summaryOf('r', { status: 'failed' });
    expect(() => other.append(0, stepOf('r'), late)).toThrow('already stored');
    expect(() => other.append(2, stepOf('r'), late)).toThrow('elsewhere');
    expect(store.read('r')).toEqual({ summary: summaryOf('r'), steps: [stepOf('r')] });
  });

  test('gives a key to one owner at a time', () => {
    const [store, other] = create();
    const lease = store.claim('k');
    expect([store.claim('k'), other.claim('k')]).toEqual([undefined, undefined]);
    expect(store.claim('another')).toBeDefined();
    lease.release();
    expect(other.claim('k')).toBeDefined();
    lease.release();
    expect(store.claim('k')).toBeUndefined();
  });

  test('removes a run, unless it is being run', () => {
    const [store, other] = create();
    for (const id of ['kept', 'r']) store.append(0, stepOf(id), summaryOf(id));
    const lease = store.claim('run:r');
    for (const handle of [store, other]) expect(() => handle.remove('r')).toThrow('running');
    lease.release();
    expect([other.remove('r'), other.remove('r')]).toEqual([true, false]);
    expect(store.list()).toEqual([summaryOf('kept')]);
    store.append(0, stepOf('r', 'new'), summaryOf('r'));
    expect(store.read('r').steps).toEqual([stepOf('r', 'new')]);
  });

  test('takes a removed run out of its thread', async () => {
    const [store, other] = create();
    const say = (id, input) =>
      play(loopWith(), [noting(input), { answer: `About ${input}.` }], {
        input,
        runtime: { store },
        run: { id, thread: 't' },
      });
    await say('one', 'public');
    await say('two', 'secret');
    other.remove('two');
    expect(JSON.stringify(store.readThread('t'))).not.toContain('secret');
    const { model } = await say('three', 'next');
    expect(model.prompts[0]).toContain('About public.');
    expect(model.prompts[0]).not.toContain('secret');
    for (const id of ['one', 'three']) other.remove(id);
    expect(store.readThread('t')).toBeUndefined();
  });
});
