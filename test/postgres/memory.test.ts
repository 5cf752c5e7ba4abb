import { storeMemory } from 'loopchart';
import { expect, test } from 'vitest';
import { testStoredForgetting } from '../threads/forgetting.js';
import { open, useServer } from './harness.js';

const server = await useServer();
let url: string;

const begin = testStoredForgetting(async () => {
  url = await server.createDatabase();
  return [open(url), open(url)].map((store) => ({ store, memory: storeMemory(store) }));
});

test('removed runs leave no row of their memories', async () => {
  const { first, one } = await begin();
  await one.store.remove(first.id);
  await one.store.removeThread('kept');
  const rows = await server.query(
    'SELECT key FROM loopchart.memories UNION SELECT memory FROM loopchart.memory_terms',
    url,
  );
  expect(rows).toEqual([]);
});
