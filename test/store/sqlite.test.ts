import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { copyFileSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { DatabaseSync } from '@photostructure/sqlite';
import { StoreError } from 'loopchart';
import { sqliteStore } from 'loopchart/sqlite';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { CommitSeries } from '../../src/adapters/commits/series.js';
import { Connection } from '../../src/adapters/sqlite/connection.js';
import { openFile } from '../../src/adapters/sqlite/schema.js';
import { loopWith, noting, start } from '../engine/harness.js';
import { bytesIn, open, scratch, stepOf, summaryOf } from './stores.js';

const FIXTURE = new URL('../fixtures/store/v1.db', import.meta.url);

function copy(sql = '') {
  const path = join(scratch(), 'runs.db');
  copyFileSync(FIXTURE, path);
  const database = new DatabaseSync(path);
  database.exec(sql);
  database.close();
  return path;
}

test.skipIf(process.platform === 'win32')('its folder and every file are for the owner alone', () => {
  const folder = join(scratch(), 'new');
  const store = open(join(folder, 'runs.db'));
  store.claim('k');
  store.append(0, stepOf('r'), summaryOf('r'));
  const modeOf = (path) => statSync(path).mode & 0o777;
  expect(modeOf(folder)).toBe(0o700);
  expect(readdirSync(folder).map((name) => modeOf(join(folder, name)))).toEqual([0o600, 0o600, 0o600, 0o600]);
});

test('claims that follow each other share one lock file, which goes soon after the last', () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const folder = scratch();
  const [store, other] = [open(join(folder, 'runs.db')), open(join(folder, 'runs.db'))];
  const locks = () => readdirSync(folder).filter((name) => name.includes('owner'));
  store.claim('first').release();
  const kept = locks();
  const second = store.claim('second');
  vi.advanceTimersByTime(1_000);
  expect([kept.length, locks(), other.claim('second')]).toEqual([1, kept, undefined]);
  second.release();
  other.claim('second').release();
  vi.advanceTimersByTime(1_000);
  expect(locks()).toEqual([]);
});

describe('several runs at work', () => {
  const ids = ['a', 'b', 'c', 'd'];

  function claimAll() {
    const path = join(scratch(), 'runs.db');
    const store = open(path);
    const leases = Object.fromEntries(ids.map((id) => [id, store.claim(`run:${id}`)]));
    const append = (id, { index = 0, phase = 'llm' } = {}) =>
      store.append(index, { ...stepOf(id), phase }, summaryOf(id), { lease: leases[id] });
    const storedIds = () =>
      open(path)
        .list()
        .map(({ id }) => id)
        .sort();
    return { store, append, storedIds };
  }

  test.each([
    ['llm', false],
    ['handle', true],
  ])('share one commit, and with a step in %s among them its sync is %s', async (phase, synced) => {
    const { append, storedIds } = claimAll();
    const write = vi.spyOn(Connection.prototype, 'write');
    onTestFinished(() => write.mockRestore());
    await Promise.all(ids.map((id) => append(id, id === 'c' ? { phase } : {})));
    expect(write.mock.calls.map(([, options]) => options.synced)).toEqual([synced]);
    expect(storedIds()).toEqual(ids);
  });

  test('are stored though one of them is refused', async () => {
    const { append, storedIds } = claimAll();
    const outcomes = await Promise.allSettled(ids.map((id) => append(id, { index: id === 'c' ? 7 : 0 })));
    expect(outcomes.map(({ reason }) => reason?.name)).toEqual([undefined, undefined, 'StoreError', undefined]);
    expect(storedIds()).toEqual(['a', 'b', 'd']);
  });

  test('are stored though the store is closed at once', async () => {
    const { store, append, storedIds } = claimAll();
    const appended = ids.map((id) => append(id));
    store.close();
    await Promise.all(appended);
    expect(storedIds()).toEqual(ids);
  });
});

test('closing leaves one whole file, gives up its runs, and may be done twice', () => {
  const path = join(scratch(), 'runs ?#%.db');
  const store = sqliteStore(path);
  const lease = store.claim('k');
  store.append(0, stepOf('r'), summaryOf('r'));
  store.close();
  store.close();
  lease.release();
  expect(() => store.list()).toThrow('is closed');
  expect(readdirSync(dirname(path))).toEqual(['runs ?#%.db']);
  expect(open(path).claim('k')).toBeDefined();
  expect(open(path).list()).toHaveLength(1);
});

test("a removed run's bytes are in no file, and the file shrinks", () => {
  const folder = scratch();
  const store = open(join(folder, 'runs.db'));
  open(join(folder, 'runs.db')).append(0, stepOf('kept'), summaryOf('kept'));
  store.append(0, stepOf('tiny'), summaryOf('tiny'));
  store.remove('tiny');
  const sizeBefore = bytesIn(folder).length;
  const [small, large] = [20, 200_000].map((size) => stepOf('r', randomBytes(size).toString('hex')));
  for (const [index, step] of [small, large].entries()) store.append(index, step, summaryOf('r', { input: 'SECRET' }));
  const found = () => ['SECRET', new CommitSeries().pack([small])].map((part) => bytesIn(folder).includes(part));
  expect(found()).toEqual([true, true]);
  store.remove('r');
  expect(found()).toEqual([false, false]);
  expect(bytesIn(folder).length).toBeLessThanOrEqual(sizeBefore);
  expect(store.read('kept').steps).toHaveLength(1);
});

test('SQLite is a build that has no race between a commit and a checkpoint', () => {
  const file = openFile(join(scratch(), 'runs.db'));
  const [{ version }] = file.queryRows('SELECT sqlite_version() AS version');
  file.close();
  expect(version.localeCompare('3.51.3', 'en', { numeric: true })).toBeGreaterThanOrEqual(0);
});

test('a second owner is refused at once, also in the middle of a write', () => {
  const path = join(scratch(), 'runs.db');
  open(path).claim('k');
  const writer = openFile(path);
  expect(writer.write(() => open(path).claim('k'), { synced: false })).toBeUndefined();
  writer.close();
});

test('a full disk is called that, and the write leaves no trace', () => {
  const file = openFile(join(scratch(), 'runs.db'));
  file.exec('PRAGMA max_page_count = 40');
  const insert = (id, size) => file.run('INSERT INTO blobs VALUES (?, ?)', id, randomBytes(size));
  file.write(() => insert('kept', 1), { synced: false });
  expect(() => file.write(() => insert('a', 1) + insert('b', 100_000), { synced: false })).toThrow('is full');
  file.write(() => insert('later', 1), { synced: false });
  expect(file.queryRows('SELECT hash AS id FROM blobs ORDER BY id')).toEqual([{ id: 'kept' }, { id: 'later' }]);
  file.close();
});

describe('a file is refused and left as it is', () => {
  function holding(bytes) {
    const path = join(scratch(), 'runs.db');
    writeFileSync(path, bytes);
    return path;
  }

  test.each([
    ['when newer', () => copy('PRAGMA user_version = 4'), 'Upgrade loopchart'],
    [
      "when another program's",
      () => copy('PRAGMA application_id = 0; PRAGMA user_version = 0'),
      'not a loopchart store',
    ],
    ['when it is text', () => holding('My notes.\n'.repeat(500)), 'not a loopchart store'],
    ['when it is one byte', () => holding('x'), 'not a loopchart store'],
    ['when cut off', () => holding(readFileSync(FIXTURE).subarray(0, 9_000)), 'damaged'],
  ])('%s', (_, make, message) => {
    const path = make();
    const before = bytesIn(dirname(path));
    expect(() => sqliteStore(path)).toThrow(StoreError);
    expect(() => sqliteStore(path)).toThrow(message);
    expect(bytesIn(dirname(path)).equals(before)).toBe(true);
  });

  test('when the path is none of a file', () => {
    expect(() => sqliteStore(scratch())).toThrow('must be a file');
    expect(() => sqliteStore(join(holding(''), 'below.db'))).toThrow(StoreError);
    for (const path of [undefined, '', ':memory:']) expect(() => sqliteStore(path)).toThrow('memoryStore');
  });
});

test.each([
  ["UPDATE steps SET step = x'00ff' WHERE key = (1 << 32) + 3", 'step 3 of the run "ended"'],
  ['DELETE FROM steps WHERE key = (1 << 32) + 3', 'has 14 of its 15 steps'],
  ["UPDATE runs SET summary = replace(summary, 'completed', 'cancelled')", 'summary of the run "ended"'],
  ["UPDATE runs SET summary = CAST(x'ff' AS TEXT) WHERE id = 'ended'", 'summary of the run "ended"'],
])('a damaged row is named, spares the other runs, and can be removed: %s', (sql, message) => {
  const store = open(copy(sql));
  expect(() => store.read('ended')).toThrow(message);
  expect(store.read('parked').steps).toHaveLength(19);
  expect(store.remove('ended')).toBe(true);
  expect(store.list()).toHaveLength(1);
});

test("a table's damaged definition is named, and two lost indexes hide no run", () => {
  const path = join(scratch(), 'runs.db');
  const store = sqliteStore(path);
  store.append(0, stepOf('r'), summaryOf('r', { status: 'waiting', waits: [{ waitId: 'r:1' }] }));
  store.close();
  const database = new DatabaseSync(path);
  database.exec('DROP INDEX runs_with_waits; DROP INDEX runs_with_waits_again');
  database.close();
  const reopened = sqliteStore(path);
  expect(reopened.list({ hasWaits: true }).map(({ id }) => id)).toEqual(['r']);
  reopened.close();

  const text = readFileSync(path, 'latin1').replaceAll(
    'key INTEGER PRIMARY KEY, step',
    'key INTEGER PRIEARY KEY, step',
  );
  writeFileSync(path, text, 'latin1');
  expect(() => sqliteStore(path)).toThrow('the definition of its table "steps" has changed');
});

test('a damaged thread is named, and can be removed', () => {
  const store = open(copy("UPDATE threads SET thread = x'00'"));
  expect(() => store.readThread('customer')).toThrow('the thread "customer"');
  expect(store.removeThread('customer')).toBe(true);
  expect([store.readThread('customer'), store.list()]).toEqual([[], []]);
});

describe('a row is checked against its key', () => {
  function damagedBy(sql) {
    const path = join(scratch(), 'runs.db');
    const store = open(path);
    for (const id of ['alice', 'bob']) {
      const entries = ['a', 'b'].map((text) => ({ kind: 'message', id, text, runId: id, at: 1 }));
      store.append(0, stepOf(id), summaryOf(id, { thread: id }), { entries });
    }
    const database = new DatabaseSync(path);
    database.exec(sql);
    database.close();
    return store;
  }

  test.each([
    ['UPDATE runs SET (summary, checksum) = (SELECT summary, checksum FROM runs WHERE key = 2)', 'read'],
    ['UPDATE steps SET (step, checksum) = (SELECT step, checksum FROM steps WHERE key = 2 << 32)', 'read'],
    ['UPDATE threads SET length = 1 WHERE key = 1', 'readThread'],
    ['DELETE FROM entries WHERE key = 1 << 32', 'readThread'],
    [
      'REPLACE INTO entries SELECT 1 << 32, run, kind, kind, entry, checksum FROM entries WHERE key = 2 << 32',
      'readThread',
    ],
  ])('%s', (sql, method) => {
    const store = damagedBy(sql);
    expect(() => store[method]('alice')).toThrow(/damaged.*"alice"/);
    expect(JSON.stringify(store[method]('bob'))).toContain('bob');
  });
});

test("a damaged index doesn't hide a run", () => {
  const path = copy();
  const bytes = readFileSync(path);
  const index = 3 * 1024;
  bytes.write('pArked', bytes.indexOf('parked', index));
  writeFileSync(path, bytes);
  expect(open(path).read('parked').steps).toHaveLength(19);
});

test('a flipped byte gives a StoreError, or the same steps: never other steps', { tags: 'long' }, () => {
  const bytes = readFileSync(FIXTURE);
  const whole = open(copy()).read('parked');
  const folder = scratch();
  let refused = 0;
  for (let at = 0; at < bytes.length; at += 97) {
    const path = join(folder, `${at}.db`);
    writeFileSync(path, bytes.with(at, bytes[at] ^ 0xff));
    let store;
    let read = whole;
    try {
      store = sqliteStore(path);
      read = store.read('parked');
    } catch (thrown) {
      expect(thrown, `byte ${at}`).toBeInstanceOf(StoreError);
      refused++;
    }
    store?.close();
    expect(read, `byte ${at}`).toEqual(whole);
  }
  expect(refused).toBeGreaterThan(20);
});

test('bits flipped all through a file give the right answer, or name the damage', { tags: 'long' }, async () => {
  const script = fileURLToPath(new URL('flip-bits.mjs', import.meta.url));
  const { stdout } = await promisify(execFile)(process.execPath, ['--expose-gc', script, '101', '80']);
  const lines = stdout.trim().split('\n');
  const counts = JSON.parse(lines.pop());
  expect(lines).toEqual([]);
  expect(counts.one).toBeGreaterThan(100);
  expect(counts.several).toBeLessThan(counts.one / 5);
});

test('a damaged run is listed as that, among the others', () => {
  const store = open(copy("UPDATE runs SET summary = '{' WHERE id = 'ended'"));
  expect(store.list()).toMatchObject([
    { id: 'parked', status: 'waiting' },
    { id: 'ended', status: 'failed', damage: expect.stringContaining('summary of the run "ended"') },
  ]);
});

describe('while another process is stopped inside a write', () => {
  function stuck() {
    const path = join(scratch(), 'runs.db');
    const store = open(path);
    store.append(0, stepOf('old'), summaryOf('old'));
    const lease = store.claim('run:old');
    const other = new DatabaseSync(path);
    onTestFinished(() => other.close());
    other.exec('BEGIN IMMEDIATE');
    // Only a timer ends the write, so a store that blocks never sees it end.
    return { store, path, lease, other, goOn: () => sleep(100).then(() => other.exec('COMMIT')) };
  }

  test('runs wait without blocking, reads are answered, and all go on when it does', async () => {
    const { store, path, goOn } = stuck();
    const runs = ['a', 'b', 'c'].map(
      (id) => start(loopWith(), [noting(id), { answer: 'Done.' }], { runtime: { store }, run: { id, thread: id } }).run,
    );
    expect(open(path).list()).toHaveLength(1);
    await goOn();
    for (const { result } of runs) expect(await result).toEqual(expect.objectContaining({ status: 'completed' }));
  });

  test('writes keep their order', async () => {
    const { store, path, lease, goOn } = stuck();
    const writes = [
      ...[0, 1, 2].map((index) => store.append(index, stepOf('r'), summaryOf('r'))),
      store.claim('k'),
      store.claim('k'),
      store.publish('run:r', '1'),
      lease.release(),
      store.remove('old'),
    ];
    await goOn();
    expect((await Promise.all(writes)).map(Boolean)).toEqual([false, false, false, true, false, false, false, true]);
    expect(open(path).read('r').steps).toHaveLength(3);
  });

  test('a write gives up in the end, and a lease that was released meanwhile is freed later', async () => {
    const { store, path, lease, other } = stuck();
    other.exec('COMMIT');
    store.claim('kept');
    other.exec('BEGIN IMMEDIATE');
    const writes = [lease.release(), store.append(0, stepOf('r'), summaryOf('r'))];
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 16_000 });
    onTestFinished(() => vi.useRealTimers());
    await expect(Promise.all(writes)).rejects.toThrow('another process is stuck');
    vi.useRealTimers();
    other.exec('COMMIT');
    const next = open(path);
    await vi.waitFor(() => expect(next.claim('run:old')).toHaveProperty('release'), 10_000);
  });

  test('or inside a read, a removal waits to clear the log, and other writes go on', async () => {
    const { store, path, lease, other, goOn } = stuck();
    other.exec('COMMIT; BEGIN; SELECT * FROM runs');
    lease.release();
    store.append(0, stepOf('r'), summaryOf('r', { input: 'SECRET' }));
    const removed = store.remove('r');
    expect(store.append(1, stepOf('old'), summaryOf('old'))).toBeUndefined();
    await goOn();
    expect([await removed, bytesIn(dirname(path)).includes('SECRET')]).toEqual([true, false]);
  });
});

test('a run of format 1 that its table has lost is named', () => {
  const path = copy();
  const bytes = readFileSync(path);
  // The number of rows in the table's page.
  bytes[2 * 1024 + 4] = 1;
  writeFileSync(path, bytes);
  const store = open(path);
  expect(() => store.read('parked')).toThrow(/damaged.*"parked"/);
  expect(store.read('ended').steps).toHaveLength(15);
});

describe.skipIf(process.platform === 'win32')('a write is never lost', () => {
  test('once a copy has cost the process its locks', async () => {
    const path = join(scratch(), 'runs.db');
    const store = open(path);
    store.append(0, stepOf('kept'), summaryOf('kept'));
    readFileSync(path);
    const code =
      "const s = (await import('loopchart/sqlite')).sqliteStore(process.argv[1]); console.log(s.list().length); s.close()";
    const countElsewhere = async () =>
      (await promisify(execFile)(process.execPath, ['--input-type=module', '-e', code, path])).stdout.trim();
    expect(await countElsewhere()).toBe('1');
    store.append(0, stepOf('r'), summaryOf('r'));
    expect(await countElsewhere()).toBe('2');
  });

  test('but refused, once its log has been deleted', () => {
    const path = join(scratch(), 'runs.db');
    const store = open(path);
    store.append(0, stepOf('kept'), summaryOf('kept'));
    rmSync(`${path}-wal`);
    expect(() => store.append(0, stepOf('r'), summaryOf('r'))).toThrow('would now be lost');
  });
});

describe('a thread is not taken for empty', () => {
  function damagedAt(table, change) {
    const path = join(scratch(), 'runs.db');
    const store = sqliteStore(path);
    for (const id of ['a', 'b', 'c']) {
      const entries = ['message', 'summary'].map((kind) => ({ kind, text: id.repeat(350), runId: id, at: 1 }));
      store.append(0, stepOf(id), summaryOf(id, { thread: id }), { entries });
    }
    store.close();
    const database = new DatabaseSync(path);
    const [{ rootpage }] = database.prepare('SELECT rootpage FROM sqlite_schema WHERE name = ?').all(table);
    database.close();
    const bytes = readFileSync(path);
    change(bytes.subarray((rootpage - 1) * 1024, rootpage * 1024));
    writeFileSync(path, bytes);
    return open(path);
  }

  test("when another's row has taken its key", () => {
    // The second cell: its size, and then its key.
    const store = damagedAt('threads', (page) => page.writeUInt8(3, page.readUInt16BE(10) + 1));
    expect(() => store.readThread('c')).toThrow(/damaged.*"c"/);
  });
});
