// The checks that any Store must pass. They use no test framework, so that any can run them.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import type { NewEntry } from '../../machines/thread.js';
import type { Awaitable } from '../define/context.js';
import { storeMemory } from '../store/memory/store-memory.js';
import { MAX_MESSAGE_BYTES, MEMORY_METHODS, type RunSummary, type Step, type Store } from '../store/store.js';

/** One check that a `Store` must pass. */
export interface StoreCheck {
  /** Says what is checked, for use as a test's name. */
  readonly name: string;
  /** Runs the check on a new store. Rejects with what the store did wrong. */
  run(): Promise<void>;
}

type Check = (store: Store, other: Store) => Promise<void>;

const NOTICE_WITHIN_MS = 10_000;
const ODD_IDS = ['1', '01', "it's; --", 'A', 'a', 'a\0b', '../é', '%', '_', '\\', 'x\ud800', 'x\ud801', 'x\ufffd'];

/**
 * Returns the checks that the shipped stores pass, to run against a `Store` of your own in any test framework.
 *
 * `open` is called once for each check, and must return a new, empty store. It may return two handles on that store, as
 * two processes would have.
 *
 * @example
 * ```ts
 * import { test } from 'node:test';
 * import type { Store } from 'loopchart';
 * import { storeContract } from 'loopchart/testing';
 *
 * declare function openEmptyStore(): Promise<Store>;
 *
 * for (const { name, run } of storeContract(openEmptyStore)) test(name, run);
 * ```
 */
export function storeContract(open: () => Awaitable<Store | readonly [Store, Store]>): StoreCheck[] {
  return Object.entries(checks).map(([name, check]) => ({
    name,
    async run() {
      const opened = await open();
      await ('append' in opened ? check(opened, opened) : check(...opened));
    },
  }));
}

const makeStep = (runId: string, text = ''): Step => ({
  runId,
  at: 1,
  cause: 'xstate.init',
  phase: 'start',
  delta: [['set', [], { text, b: 1, a: 2 }]],
  events: [],
});

const makeSummary = (id: string, more: Partial<RunSummary> = {}): RunSummary => ({
  id,
  loop: 'notes',
  input: '',
  status: 'running',
  iterations: 0,
  startedAt: 1,
  updatedAt: 1,
  ...more,
});

const makeMessage = (runId: string, text: string, at = 1): NewEntry => ({ kind: 'message', id: text, text, runId, at });

const makeThreadSummary = (runId: string, text: string): NewEntry => {
  const carried = { previous: [], paused: [], waits: [], attachments: [] };
  return { kind: 'summary', upTo: 1, text, ...carried, runId, at: 1 };
};

function makeBlob(text: string): { hash: string; bytes: Uint8Array } {
  const bytes = Uint8Array.from([0, 255, ...new TextEncoder().encode(text)]);
  return { hash: createHash('sha256').update(bytes).digest('hex'), bytes };
}

/** Stores the first step of a run in a thread. */
async function begin(store: Store, id: string, thread: string, ...entries: NewEntry[]): Promise<void> {
  await store.append(0, makeStep(id), makeSummary(id, { thread }), { entries });
}

const listIds = async (listed: Awaitable<{ id: string }[]>): Promise<string[]> => (await listed).map(({ id }) => id);

const listTexts = async (entries: Awaitable<NewEntry[]>): Promise<unknown[]> =>
  (await entries).map((entry) => 'text' in entry && entry.text);

const assertRefuses = (work: () => unknown): Promise<void> =>
  assert.rejects(async () => work(), { name: 'StoreError' });

/** Listens to `key` while `work` goes on. `until` waits for what has been heard to pass a test. */
async function listenWhile(
  store: Store,
  key: string,
  work: (until: (test: (heard: (string | undefined)[]) => boolean) => Promise<(string | undefined)[]>) => Promise<void>,
): Promise<void> {
  const heard: (string | undefined)[] = [];
  let wake = (): void => {};
  const stop = await store.subscribe(key, (message) => {
    heard.push(message);
    wake();
  });
  let timer: ReturnType<typeof setTimeout> | undefined;
  try {
    await work(
      (test) =>
        new Promise((resolve, reject) => {
          clearTimeout(timer);
          timer = setTimeout(() => reject(new Error(`A listener of ${key} wasn't told.`)), NOTICE_WITHIN_MS);
          wake = () => {
            if (!test(heard)) return;
            wake = () => {};
            resolve(heard.splice(0));
          };
          wake();
        }),
    );
  } finally {
    clearTimeout(timer);
    stop();
  }
}

const keepsMemories = (store: Store): boolean => MEMORY_METHODS.some((name) => store[name] !== undefined);

async function remember(store: Store, scope: string, id: string, text: string): Promise<void> {
  await storeMemory(store).remember({ scope, id, text, signal: new AbortController().signal });
}

async function recall(store: Store, scope: string, query: string): Promise<string[]> {
  return [...(await storeMemory(store).recall({ scope, query, signal: new AbortController().signal }))];
}

const checks: Record<string, Check> = {
  async 'gives back the same steps, whatever their text, with keys in order'(store, other) {
    const steps = ['', '日本語 😀', 'nul \0 and a lone \ud800', 'x'.repeat(3_000_000)].map((text) =>
      makeStep('r', text),
    );
    for (const [index, step] of steps.entries())
      await store.append(index, step, makeSummary('r', { iterations: index }));
    const read = await other.read('r');
    assert.deepEqual(read, { summary: makeSummary('r', { iterations: 3 }), steps });
    assert.ok(JSON.stringify(read.steps) === JSON.stringify(steps), 'The order of keys has changed.');
    assert.equal(await other.read('unknown'), undefined);
  },

  async 'commits the preceding steps too, if it shares commits'(store, other) {
    if (!store.sharesCommits) return;
    const [a, b, c, d] = ['a', 'b', 'c', 'd'].map((text) => makeStep('r', text)) as [Step, Step, Step, Step];
    await store.append(0, a, makeSummary('r'));
    await assertRefuses(() => store.append(1, d, makeSummary('r'), { preceding: [b] }));
    await assertRefuses(() => store.append(3, d, makeSummary('r'), { preceding: [b] }));
    await store.append(3, d, makeSummary('r'), { preceding: [b, c] });
    await store.append(4, a, makeSummary('r'));
    assert.deepEqual((await other.read('r'))?.steps, [a, b, c, d, a]);
    assert.deepEqual((await other.read('r', { from: 2 }))?.steps, [c, d, a]);
  },

  async 'reads from a step on, or the summary alone'(store, other) {
    const steps = ['a', 'b', 'c'].map((text) => makeStep('r', text));
    for (const [index, step] of steps.entries()) await store.append(index, step, makeSummary('r'));
    for (const from of [0, 2, 3, 9])
      assert.deepEqual(await other.read('r', { from }), { summary: makeSummary('r'), steps: steps.slice(from) });
    assert.deepEqual(await other.readSummary('r'), makeSummary('r'));
    assert.equal(await other.readSummary('unknown'), undefined);
  },

  async 'keeps runs, threads and leases apart, whatever their ids'(store, other) {
    for (const id of ODD_IDS) await begin(store, id, id, makeMessage(id, id));
    for (const id of ODD_IDS) await store.append(1, makeStep(id), makeSummary(id, { thread: id }));
    assert.deepEqual(await listIds(other.list()), ODD_IDS.toReversed());
    assert.deepEqual(await listIds(other.listThreads()), ODD_IDS.toReversed());
    const leases = [];
    for (const id of ODD_IDS) {
      assert.deepEqual((await other.read(id))?.steps, [makeStep(id), makeStep(id)]);
      assert.deepEqual(await listTexts(other.readThread(id)), [id]);
      assert.deepEqual(await listIds(other.list({ thread: id })), [id]);
      const alike = ODD_IDS.filter((each) => each.startsWith(id)).reverse();
      assert.deepEqual(await listIds(other.list({ prefix: id })), alike);
      assert.deepEqual(await listIds(other.listThreads({ prefix: id })), alike);
      leases.push(await store.claim(`run:${id}`));
    }
    for (const lease of leases) await (lease ?? assert.fail('Two keys were taken for one.')).release();
  },

  async 'keeps entries that belong to no run, if it takes them'(store, other) {
    await begin(store, 'r', 't', makeMessage('r', 'first'));
    if (!store.addToThread) return;
    await store.addToThread('t', [{ kind: 'title', title: 'Named', runId: '', at: 7 }]);
    await store.remove('r');
    const title = { kind: 'title', title: 'Named', runId: '', at: 7, position: 1 };
    assert.deepEqual(await other.readThread('t', { kind: 'title', latestFirst: true, limit: 1 }), [title]);
  },

  async 'lists runs by page, status, waits and deadline'(store, other) {
    const waits = [{ waitId: 'w', kind: 'question', question: '?', runId: 'r', loop: 'notes' }] as const;
    const soon = 1_800_000_000_000;
    const runs = [
      makeSummary('a', { status: 'completed' }),
      makeSummary('b', { status: 'waiting', waits, deadline: soon }),
      makeSummary('c', { waits, deadline: soon + 1 }),
      makeSummary('d', { status: 'waiting', waits }),
      makeSummary('e'),
    ];
    for (const { id } of runs) await store.append(0, makeStep(id), makeSummary(id, { waits, deadline: 1 }));
    for (const run of runs.toReversed()) await store.append(1, makeStep(run.id), run);
    assert.deepEqual(await other.list(), runs.toReversed());
    for (const [filter, ids] of [
      [{ limit: 2 }, 'ed'],
      [{ limit: 2, after: 'd' }, 'cb'],
      [{ after: 'a' }, ''],
      [{ status: 'running' }, 'ec'],
      [{ status: 'completed' }, 'a'],
      [{ status: 'waiting', after: 'c' }, 'b'],
      [{ hasWaits: true, limit: 2 }, 'dc'],
      [{ dueBy: soon }, 'b'],
    ] as const)
      assert.deepEqual(await listIds(other.list(filter)), [...ids], `list(${JSON.stringify(filter)})`);
    await assertRefuses(() => other.list({ after: 'unknown' }));
  },

  async 'leaves out no run that matches a loop, an owner or a time'(store, other) {
    const runs = [
      makeSummary('a', { loop: 'mail', updatedAt: 5 }),
      makeSummary('b', { meta: { owner: 'ann' }, updatedAt: 9 }),
    ];
    for (const run of runs) await store.append(0, makeStep(run.id), run);
    // A store may ignore these filters, at the price of speed: the runtime checks each summary again.
    for (const [filter, id] of [
      [{ loop: 'mail' }, 'a'],
      [{ owner: 'ann' }, 'b'],
      [{ before: 6 }, 'a'],
    ] as const)
      assert.ok((await listIds(other.list(filter))).includes(id), `list(${JSON.stringify(filter)})`);
  },

  async 'refuses a step out of turn, and stores nothing of its commit'(store, other) {
    await assertRefuses(() => store.append(1, makeStep('r'), makeSummary('r')));
    await begin(store, 'r', 't', makeMessage('r', 'kept'));
    const late = makeSummary('r', { status: 'failed', thread: 't' });
    const more = { entries: [makeMessage('r', 'late')], blobs: [makeBlob('late')] };
    for (const index of [0, 2]) await assertRefuses(() => other.append(index, makeStep('r'), late, more));
    assert.deepEqual(await store.read('r'), { summary: makeSummary('r', { thread: 't' }), steps: [makeStep('r')] });
    assert.deepEqual(await listTexts(store.readThread('t')), ['kept']);
    assert.equal(await store.readBlob(makeBlob('late').hash), undefined);
  },

  async 'takes one of two steps that race, and every entry of runs that race'(store, other) {
    await store.append(0, makeStep('r'), makeSummary('r'));
    const raced = await Promise.allSettled(
      [store, other].map(async (by) => by.append(1, makeStep('r'), makeSummary('r'))),
    );
    assert.deepEqual(raced.map(({ status }) => status).sort(), ['fulfilled', 'rejected']);
    const ids = [...'abcdef'];
    await Promise.all(
      ids.map((id, at) => begin(at % 2 ? store : other, id, 't', makeMessage(id, id), makeMessage(id, id))),
    );
    const entries = await store.readThread('t');
    assert.deepEqual(
      entries.map(({ position }) => position),
      [...Array(12).keys()],
    );
    assert.match((await listTexts(entries)).join(''), /^(?:(\w)\1){6}$/, "A commit's entries must stand together.");
  },

  async 'gives a key to one owner at a time, and refuses the writes of one that has lost it'(store, other) {
    const lease = await store.claim('run:r');
    assert.ok(lease);
    assert.deepEqual([await store.claim('run:r'), await other.claim('run:r')], [undefined, undefined]);
    await store.append(0, makeStep('r'), makeSummary('r'), { lease });
    await lease.release();
    const next = await other.claim('run:r');
    assert.ok(next);
    await lease.release();
    assert.equal(await store.claim('run:r'), undefined);
    await assertRefuses(() => store.append(1, makeStep('r'), makeSummary('r'), { lease }));
    await other.append(1, makeStep('r'), makeSummary('r'), { lease: next });
    await next.release();
  },

  async 'reads a thread by range and kind, and with a run the part that it was given'(store, other) {
    const entries = [
      makeMessage('r', 'a\0'),
      makeThreadSummary('r', 'b'),
      makeMessage('r', 'c'),
      makeMessage('r', 'd\ud800'),
    ];
    await begin(store, 'r', 't', ...entries);
    const all = entries.map((entry, position) => ({ ...entry, position }));
    for (const [filter, positions] of [
      [undefined, [0, 1, 2, 3]],
      [{ from: 1, to: 3 }, [1, 2]],
      [{ from: 9 }, []],
      [{ kind: 'message', from: 1, limit: 1 }, [2]],
      [{ latestFirst: true, to: 3, limit: 2 }, [2, 1]],
      [{ latestFirst: true, kind: 'summary', limit: 1 }, [1]],
    ] as const)
      assert.deepEqual(
        await other.readThread('t', filter),
        positions.map((position) => all[position]),
      );
    assert.deepEqual(await other.readThread('unknown'), []);
    await store.append(0, makeStep('s'), makeSummary('s', { thread: 't', earlier: { from: 1, to: 3 } }));
    assert.deepEqual((await other.read('s'))?.earlier, all.slice(1, 3));
    assert.equal((await other.read('s', { from: 0 }))?.earlier, undefined);
  },

  async 'lists threads by page, the latest to change first'(store, other) {
    for (const id of ['a', 'b', 'c']) await begin(store, id, id, makeMessage(id, id, 5));
    await begin(store, 'again', 'a', makeMessage('again', 'x', 5), makeMessage('again', 'y', 1_800_000_000_000));
    await begin(store, 'silent', 'b');
    assert.deepEqual(await other.listThreads({ limit: 1 }), [{ id: 'a', updatedAt: 1_800_000_000_000 }]);
    assert.deepEqual(await listIds(other.listThreads({ after: 'a' })), ['c', 'b']);
    await assertRefuses(() => other.listThreads({ after: 'unknown' }));
  },

  async 'removes a run with its entries and the summaries after them, unless it is being run'(store, other) {
    await begin(store, 'a', 't', makeMessage('a', 'first'), makeThreadSummary('a', 'before'));
    await begin(store, 'r', 't', makeMessage('r', 'secret'));
    await begin(store, 'b', 't', makeThreadSummary('b', 'after'), makeMessage('b', 'last'));
    const lease = await store.claim('run:r');
    for (const handle of [store, other]) await assertRefuses(() => handle.remove('r'));
    await lease?.release();
    assert.deepEqual([await other.remove('r'), await other.remove('r')], [true, false]);
    assert.deepEqual(await listIds(store.list()), ['b', 'a']);
    await begin(store, 'r', 't', makeMessage('r', 'new'));
    assert.deepEqual(await listTexts(store.readThread('t')), ['first', 'before', 'last', 'new']);
    assert.deepEqual(await listTexts(store.readThread('t', { from: 1, limit: 2 })), ['before', 'last']);
    assert.deepEqual(await listTexts(store.readThread('t', { from: 5 })), ['new']);
    for (const id of ['a', 'b', 'r']) await other.remove(id);
    assert.deepEqual(await store.listThreads(), []);
  },

  async 'removes a thread with its runs and their forks, or nothing while one is being run'(store, other) {
    for (const id of ['a', 'b']) await begin(store, id, 't', makeMessage(id, id));
    await begin(store, 'kept', 'u', makeMessage('kept', 'kept'));
    for (const id of ['fork', 'gone']) await store.append(0, makeStep(id), makeSummary(id, { forkedIn: 't' }));
    await other.remove('gone');
    assert.deepEqual(await listTexts(store.readThread('t')), ['a', 'b']);
    const lease = await store.claim('run:b');
    await assertRefuses(() => other.removeThread('t'));
    assert.deepEqual(await listIds(store.list({ thread: 't' })), ['b', 'a']);
    await lease?.release();
    assert.deepEqual([await other.removeThread('t'), await other.removeThread('t')], [true, false]);
    assert.deepEqual([await listIds(store.list()), await listIds(store.listThreads())], [['kept'], ['u']]);
    assert.deepEqual(await store.readThread('t'), []);
  },

  async 'keeps a blob until the last run that added it is removed'(store, other) {
    const blob = makeBlob('a file');
    await store.append(0, makeStep('a'), makeSummary('a'), { blobs: [blob, blob] });
    await store.append(0, makeStep('b'), makeSummary('b', { thread: 't' }), { blobs: [blob] });
    await store.remove('a');
    assert.deepEqual(Uint8Array.from((await other.readBlob(blob.hash)) ?? []), blob.bytes);
    await store.removeThread('t');
    assert.equal(await other.readBlob(blob.hash), undefined);
  },

  async 'keeps the latest memory of each scope and id, if it keeps memories'(store, other) {
    if (!keepsMemories(store)) return;
    for (const scope of ODD_IDS)
      for (const text of ['tea before', `tea ${scope}`]) await remember(store, scope, 'r', text);
    for (const scope of ODD_IDS) assert.deepEqual(await recall(other, scope, 'tea before'), [`tea ${scope}`]);
    for (const id of ODD_IDS) await remember(store, 'ann', id, `tea ${id}`);
    await other.removeMemories?.('ann', ['r', ...ODD_IDS.slice(1)]);
    assert.deepEqual([await recall(store, 'ann', 'tea'), await recall(store, 'a', 'tea')], [['tea 1'], ['tea a']]);

    for (const text of ['first', 'second', 'third'])
      await store.addMemory?.({ scope: 'bob', id: text, text, terms: ['x'] });
    const [none, keys = []] = (await other.findMemories?.('bob', ['y', 'x'], 2)) ?? [];
    const texts = (await other.readMemories?.('bob', keys))?.map(({ text }) => text);
    assert.deepEqual([none, texts?.sort(), await other.readMemories?.('ann', keys)], [[], ['second', 'third'], []]);
  },

  async 'erases a memory when its run is removed or withdrawn, if it keeps memories'(store, other) {
    if (!keepsMemories(store)) return;
    for (const id of ['a', 'b', 'c', 'd']) {
      await begin(store, id, id, makeMessage(id, id));
      await remember(store, 'ann', id, `tea ${id}`);
    }
    await other.remove('a');
    await other.removeThread('b');
    await begin(other, 'edit', 'c', { kind: 'withdrawal', from: 0, runs: ['c'], runId: 'edit', at: 1 });
    assert.deepEqual(await recall(store, 'ann', 'tea'), ['tea d']);
    assert.equal((await store.findMemories?.('ann', ['tea'], 9))?.flat().length, 1);
  },

  async 'tells of a change to a run or a thread'(store, other) {
    for (const key of ['run:r', 'thread:t'])
      await listenWhile(other, key, async (until) => {
        await begin(store, 'r', 't', makeMessage('r', 'a'));
        await until((heard) => heard.includes(undefined));
        await store.removeThread('t');
        await until((heard) => heard.includes(undefined));
      });
  },

  async 'carries messages in order, to those who listen to their key'(store, other) {
    const sent = ['a', 'a', '茶 \0', 'x'.repeat(MAX_MESSAGE_BYTES - 2), 'end'].map((text) => JSON.stringify(text));
    const stopped: unknown[] = [];
    (await other.subscribe('run:1', (message) => stopped.push(message)))();
    for (const [index, listener] of [store, other].entries())
      await listenWhile(listener, `run:${index}`, async (until) => {
        await store.publish('run:another', '"stray"');
        for (const message of sent) await store.publish(`run:${index}`, message);
        assert.deepEqual((await until((heard) => heard.includes('"end"'))).filter(Boolean), sent);
      });
    assert.deepEqual(stopped, []);
  },
};
