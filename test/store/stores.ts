import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { memoryStore } from 'loopchart';
import { sqliteStore } from 'loopchart/sqlite';
import { expect, onTestFinished } from 'vitest';

export function scratch() {
  const folder = mkdtempSync(join(tmpdir(), 'loopchart-store-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export function open(path = join(scratch(), 'runs.db')) {
  const store = sqliteStore(path);
  onTestFinished(() => store.close());
  return store;
}

/** Each gives two handles on one new store, as two processes would have. */
export const kinds = [
  ['memoryStore', () => Array(2).fill(memoryStore())],
  [
    'sqliteStore',
    () => {
      const path = join(scratch(), 'runs.db');
      return [open(path), open(path)];
    },
  ],
];

export const bytesIn = (folder) => Buffer.concat(readdirSync(folder).map((name) => readFileSync(join(folder, name))));

export const stepOf = (runId, text = '') => ({
  runId,
  at: 1,
  cause: 'test',
  phase: 'prompt',
  delta: [['set', [], { text }]],
  events: [],
});

export const summaryOf = (id, more = {}) => ({
  id,
  loop: 'notes',
  input: '',
  status: 'running',
  iterations: 0,
  startedAt: 1,
  updatedAt: 1,
  ...more,
});

/** The stores that we ship must apply the filters that a user's own may ignore. */
export async function expectExactFilters(store) {
  for (const [id, more] of Object.entries({
    a: { loop: 'mail', updatedAt: 5, meta: { owner: 'Ann' } },
    b: { meta: { owner: 'ann' }, updatedAt: 6 },
    c: { loop: 'mail', meta: { owner: 'ann' }, updatedAt: 7 },
    d: { meta: { owner: 7 }, updatedAt: 8 },
  }))
    await store.append(0, stepOf(id), summaryOf(id, more));
  for (const [filter, ids] of [
    [{ loop: 'mail' }, 'ca'],
    [{ owner: 'ann' }, 'cb'],
    [{ owner: '7' }, ''],
    [{ before: 7 }, 'ba'],
    [{ loop: 'mail', owner: 'ann', limit: 1 }, 'c'],
  ])
    expect((await store.list(filter)).map(({ id }) => id).join(''), JSON.stringify(filter)).toBe(ids);
}

/** A store that also keeps what it was given, so that a crash after any step can be staged. */
export function taped() {
  const store = memoryStore();
  const tape = [];
  const append = (...entry) => {
    store.append(...entry);
    tape.push(structuredClone([...entry.slice(0, 3), { ...entry[3], lease: undefined }]));
  };
  function cutAt(count) {
    const cut = memoryStore();
    for (const entry of tape.slice(0, count))
      cut.append(...entry.slice(0, 3).map((part) => JSON.parse(JSON.stringify(part))), entry[3]);
    return cut;
  }
  /** The store as a crash would leave it, just after the first step that passes `test`. */
  const cutAfter = (test) => cutAt(tape.findIndex((entry) => test(entry[1])) + 1 || Number.NaN);
  return { store: { ...store, append }, cutAt, cutAfter };
}
