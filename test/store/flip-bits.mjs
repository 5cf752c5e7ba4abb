// Flips one bit at a time all through a store, and prints each answer that is wrong. It is a process of its own, since
// the driver can abort on damage. Usage: node flip-bits.mjs [bits between flips] [first bit]
import { createHash } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { sqliteStore } from 'loopchart/sqlite';

const [stride = 1, first = 0] = process.argv.slice(2).map(Number);
const folder = mkdtempSync(join(tmpdir(), 'loopchart-flips-'));
// Each id is one bit from another.
const RUNS = ['r0', 'r1', 'r2', 'r3', 'r4', 'r5'];
const THREADS = ['t0', 't1', 't2'];
const bytes = Uint8Array.of(1, 2, 3);
const blob = { hash: createHash('sha256').update(bytes).digest('hex'), bytes };

function fill(store) {
  for (const index of [0, 1])
    for (const [at, id] of RUNS.entries()) {
      const status = ['completed', 'waiting'][at % 2];
      const waiting = status === 'waiting' && { waits: [{ waitId: id }], deadline: at };
      const summary = { id, loop: 'notes', input: id, status, thread: THREADS[at % 3], ...waiting };
      const step = { runId: id, at: index, cause: 'test', phase: 'prompt', delta: [['set', [], id]], events: [] };
      const entries = [{ kind: ['message', 'summary'][index], text: id, runId: id, at: 1_800_000_000_000 + at }];
      store.append(index, step, summary, { entries, blobs: [blob] });
    }
}

const reads = [
  ...RUNS.flatMap((id) => [
    ['read', id],
    ['readSummary', id],
  ]),
  ...THREADS.flatMap((id) =>
    [undefined, { kind: 'summary', latestFirst: true, limit: 1 }, { from: 1, limit: 2 }].map((filter) => [
      'readThread',
      id,
      filter,
    ]),
  ),
];
const lists = [
  ...[
    {},
    { limit: 2 },
    { prefix: 'r1' },
    { thread: 't1' },
    { status: 'completed' },
    { hasWaits: true },
    { dueBy: 3 },
  ].map((filter) => ['list', filter]),
  ...[{}, { limit: 2 }].map((page) => ['listThreads', page]),
];

function attempt(work) {
  try {
    return { value: work() };
  } catch (error) {
    return { error };
  }
}

const ask = (store, [method, ...args]) => attempt(() => store[method](...args));
const namesDamage = (error, id = '') =>
  error.name === 'StoreError' && /damaged|Upgrade/.test(error.message) && error.message.includes(id);
const isMarked = (item) => 'damage' in item || item.updatedAt === 0;

const source = sqliteStore(join(folder, 'whole.db'));
fill(source);
const right = new Map([...reads, ...lists].map((question) => [question, ask(source, question).value]));
source.close();
const whole = readFileSync(join(folder, 'whole.db'));

/** Gives the runs and threads that can't be read. */
function check(store, wrong) {
  const unreadable = new Set();
  for (const question of reads) {
    const { value, error } = ask(store, question);
    if (error) unreadable.add(question[1]);
    if (error ? !namesDamage(error, `"${question[1]}"`) : !isDeepStrictEqual(value, right.get(question)))
      wrong(question, error?.message ?? value);
  }
  for (const question of lists) {
    const { value, error } = ask(store, question);
    if (error) {
      if (!namesDamage(error) || unreadable.size < 3) wrong(question, error.message);
      continue;
    }
    // What is marked as damaged may take a place on the page. All else is there, in order.
    const marked = value.filter(isMarked).map(({ id }) => id);
    const expected = right.get(question).filter(({ id }) => !marked.includes(id));
    const sound = value.filter((item) => !isMarked(item));
    const isShort = sound.length < expected.length && value.length !== question[1].limit;
    if (
      isShort ||
      !isDeepStrictEqual(sound.slice(0, expected.length), expected.slice(0, sound.length)) ||
      (sound.length > expected.length && !question[1].limit)
    )
      wrong(question, value);
  }
  const { value, error } = ask(store, ['readBlob', blob.hash]);
  if (error ? !namesDamage(error) : !isDeepStrictEqual(value, bytes)) wrong(['readBlob'], error?.message ?? value);

  // Writing to one run, or removing one, changes no other.
  const { summary, steps } = right.get(reads[2]);
  ask(store, ['append', 2, steps[0], summary]);
  ask(store, ['remove', 'r0']);
  for (const question of reads.slice(4, 2 * RUNS.length)) {
    const { value, error } = ask(store, question);
    if (!error && !isDeepStrictEqual(value, right.get(question))) wrong(['after writes', question], value);
  }
  return unreadable;
}

const counts = { flips: 0, harmless: 0, one: 0, several: 0, refused: 0 };
for (let bit = first; bit < whole.length * 8; bit += stride) {
  const at = bit >> 3;
  // Unused room.
  if (at % 1024 > 40 && whole.subarray(at - 16, at + 16).every((byte) => byte === 0)) continue;
  const path = join(folder, `${bit}.db`);
  writeFileSync(path, whole.with(at, whole[at] ^ (1 << (bit & 7))));
  const wrong = (question, answer) =>
    console.log(JSON.stringify({ bit, page: at >> 10, offset: at & 1023, question, answer }));
  const { value: store, error } = attempt(() => sqliteStore(path));
  if (error && !namesDamage(error)) wrong(['open'], error.message);
  counts.flips++;
  counts[error ? 'refused' : (['harmless', 'one'][check(store, wrong).size] ?? 'several')]++;
  store?.close();
  for (const suffix of ['', '-wal', '-shm']) rmSync(path + suffix, { force: true });
  // The driver closes a file only when its statements are collected.
  if (counts.flips % 50 === 0) await nextTurn(globalThis.gc?.());
}
rmSync(folder, { recursive: true });
console.log(JSON.stringify(counts));
