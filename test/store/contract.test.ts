import { createRuntime, memoryStore } from 'loopchart';
import { storeContract } from 'loopchart/testing';
import { describe, expect, test } from 'vitest';
import { kinds } from './stores.js';

describe.each(kinds)('%s', (_, create) => {
  for (const { name, run } of storeContract(create)) test(name, run);
});

test.each([
  [
    'ignores the lease',
    (store) => ({ append: (i, step, run, more) => store.append(i, step, run, { ...more, lease: undefined }) }),
  ],
  ['ignores filters', (store) => ({ list: () => store.list() })],
  ['loses blobs', () => ({ readBlob: () => undefined })],
  ['leaves the runs of a thread', () => ({ removeThread: () => true })],
])('the contract fails a store that %s', async (_, change) => {
  const checks = storeContract(() => {
    const store = memoryStore();
    return { ...store, ...change(store) };
  }).filter(({ name }) => !name.startsWith('tells'));
  const outcomes = await Promise.allSettled(checks.map(({ run }) => run()));
  expect(outcomes.map(({ status }) => status)).toContain('rejected');
});

test('a store that lacks a method is refused by name', () => {
  expect(() => createRuntime({ store: { ...memoryStore(), readBlob: undefined } })).toThrow('lacks readBlob');
});
