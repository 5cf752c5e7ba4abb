// What a recall of storeMemory costs as a store grows: npm run build && node test/bench/memory.mjs
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { storeMemory } from '../../dist/node/index.js';
import { postgresStore } from '../../dist/node/postgres.js';
import { sqliteStore } from '../../dist/node/sqlite.js';
import { startPostgres } from '../postgres/server.mjs';

const SIZES = [
  { own: 100, others: 1_000 },
  { own: 100, others: 10_000 },
  { own: 1_000, others: 1_000 },
  { own: 10_000, others: 1_000 },
];
const ROUNDS = 300;
const VOCABULARY = 20_000;

let seed = 1;
function random() {
  seed = (seed * 48_271) % 2_147_483_647;
  return seed / 2_147_483_647;
}
const words = Array.from({ length: VOCABULARY }, () =>
  Array.from({ length: 3 + Math.floor(random() * 6) }, () => String.fromCharCode(97 + random() * 26)).join(''),
);
/** All users share one vocabulary, in which a few words are common, as Zipf's law has it. */
const textOf = (length) => Array.from({ length }, () => words[Math.floor(VOCABULARY ** random())]).join(' ');
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

async function time(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

async function measure(name, open) {
  const cases = [];
  for (const [index, { own, others }] of SIZES.entries()) {
    const store = open(index);
    const memory = storeMemory(store);
    const writes = [];
    for (let id = 0; id < own + others; id++) {
      const isOwn = (id * own) % (own + others) < own;
      const entry = { scope: isOwn ? 'ann' : `user ${id % (others / 100)}`, id: String(id), text: textOf(50) };
      writes.push(await time(() => memory.remember(entry)));
    }
    cases.push({ own, others, store, memory, writes, recalls: [] });
  }
  // The sizes take turns, so that a busy machine slows them alike.
  for (let round = 0; round < ROUNDS; round++) {
    const query = textOf(12);
    for (const { memory, recalls } of cases) recalls.push(await time(() => memory.recall({ scope: 'ann', query })));
  }
  console.log(name);
  console.table(
    cases.map(({ own, others, recalls, writes }) => ({
      own,
      others,
      'recall, ms': median(recalls).toFixed(2),
      ratio: (median(recalls) / median(cases[0].recalls)).toFixed(2),
      'remember, ms': median(writes).toFixed(2),
    })),
  );
  for (const { store } of cases) await store.close();
}

const folder = mkdtempSync(join(tmpdir(), 'loopchart-memory-'));
// Filling it needn't wait for the disk.
const server = await startPostgres({ synchronous_commit: 'off' });
try {
  await measure('SQLite', (index) => sqliteStore(join(folder, `${index}.db`)));
  await measure('Postgres', (index) => postgresStore(server.url, { schema: `s${index}` }));
} finally {
  await server.stop();
  rmSync(folder, { recursive: true });
}
