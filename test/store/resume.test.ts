import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createRuntime, MismatchError, memoryStore, op, replay } from 'loopchart';
import { fileAttachment } from 'loopchart/node';
import { scriptedModel } from 'loopchart/testing';
import * as v from 'valibot';
import { describe, expect, test } from 'vitest';
import { STAGES } from '../../machines/loop/position.js';
import { readStanding } from '../../src/store/steps.js';
import { action, follow, gate, loopWith, never, next, noting, play, start } from '../engine/harness.js';
import { ask, attend, classify, clerk, note, office, officeModel, split } from './office.js';
import { scratch, taped } from './stores.js';

const resume = (loop, store, turns, live) =>
  createRuntime({ model: scriptedModel(turns), store }).resume(loop, 'r', live);

async function recordOffice(script) {
  const tape = taped();
  const did = [];
  const runtime = createRuntime({ model: officeModel(script), store: tape.store });
  const result = await attend(runtime.run(office, 'Work.', { id: 'r', deps: { did } }));
  return { ...tape, did, result, steps: tape.store.read('r').steps };
}

test.each(['text', 'tools'])(
  'under %s, a run goes on from each of its steps to the same end',
  { tags: 'long' },
  async (protocol) => {
    const whole = await recordOffice({ protocol });
    const phases = new Set(whole.steps.map(({ phase }) => phase));
    expect(STAGES.filter((stage) => !phases.has(stage))).toEqual([
      'compact',
      'parallel',
      'applying',
      'steered',
      'stopping',
      'remember',
      'deferred',
    ]);

    for (let count = 1; count <= whole.steps.length; count++) {
      const store = whole.cutAt(count);
      const before = store.read('r').steps;
      const standing = readStanding(before);
      const [did, asked] = [[], []];
      const run = await createRuntime({ model: officeModel({ protocol }), store }).resume(office, 'r', {
        deps: { did },
      });
      const result = await attend(run, asked);
      const where = `after step ${count}: ${standing.map(({ phase }) => phase)}`;

      const reached = new Map();
      for (const { runId, delta } of before)
        for (const [, path, value] of delta) if (path.join() === 'step') reached.set(runId, value);
      const isLeft = (entry, slack = 0) => {
        const [runId, step] = entry.split(/[: ]/);
        return Number(step) + slack >= (reached.get(runId) ?? 0);
      };
      expect(
        asked.filter((waitId) => !isLeft(waitId, 1)),
        where,
      ).toEqual([]);
      expect(
        did.filter((entry) => !isLeft(entry)),
        where,
      ).toEqual([]);

      const stored = store.read('r');
      const seqs = stored.steps.flatMap(({ events }) => events.map(({ seq }) => seq));
      expect(new Set(seqs).size, where).toBe(seqs.length);
      if (count % 7 === 0) expect((await replay(office, stored, { rerun: true })).difference, where).toBeUndefined();

      const paying = standing.filter(
        ({ phase, context }) => phase === 'handle' && context.action.params.text === 'paid',
      );
      if (paying.length === 0) {
        expect(result, where).toEqual(whole.result);
        expect(did.toSorted(), where).toEqual(whole.did.filter((entry) => isLeft(entry)).toSorted());
      } else {
        expect(
          result.vars.facts.filter((fact) => fact === 'paid'),
          where,
        ).toHaveLength(3 - paying.length);
      }
    }
  },
);

test('the model is told that a cut-off handler has an unknown outcome', async () => {
  const { store, cutAfter } = taped();
  let calls = 0;
  const loop = loopWith({ actions: [action('send', () => op.Continue({ feedback: ++calls }))] });
  await play(loop, [{ action: 'send' }, { answer: 'Sent.' }], { runtime: { store }, run: { id: 'r' } });
  const model = scriptedModel([{ answer: 'Unsure.' }]);
  const run = await createRuntime({ model, store: cutAfter(({ phase }) => phase === 'handle') }).resume(loop, 'r');
  expect((await run.result).answer).toBe('Unsure.');
  expect(calls).toBe(1);
  expect(model.prompts[0]).toContain('outcome is unknown');
});

test('a run goes on from the summary of its history', async () => {
  const { store, cutAfter } = taped();
  const script = () =>
    scriptedModel(
      ({ purpose }) => (purpose.iteration < 12 ? noting(`${purpose.iteration} `.repeat(200)) : { answer: 'Done.' }),
      {
        contextTokens: 2_500,
        forge: { summarize_history: { summary: 'Much.' } },
      },
    );
  const result = await createRuntime({ model: script(), store }).run(loopWith(), '', { id: 'r' }).result;
  const cut = cutAfter(({ phase }) => phase === 'compact');
  expect(await (await createRuntime({ model: script(), store: cut }).resume(loopWith(), 'r')).result).toEqual(result);
  expect((await replay(loopWith(), cut.read('r'), { rerun: true })).difference).toBeUndefined();
});

test('a cancel that a crash cut off still finalizes each child that started, before the parent', async () => {
  const { store, cutAfter } = taped();
  const first = createRuntime({ model: officeModel(), store }).run(office, '', { id: 'r' });
  await first.settled;
  first.cancel();
  await first.result;
  const did = [];
  const run = await resume(
    office,
    cutAfter(({ phase }) => phase === 'stopping'),
    [],
    { deps: { did } },
  );
  expect((await run.result).status).toBe('cancelled');
  expect(did.map((entry) => entry.replace(/:\d+/, ''))).toEqual([
    'r.1 finalize',
    'r.2 finalize',
    'r.3 finalize',
    'r finalize',
  ]);
});

test('an ended run gives its result, and does and stores nothing', async () => {
  const { store, result, steps } = await recordOffice();
  const did = [];
  const run = await resume(office.with({ actions: [] }), store, [], { deps: { did } });
  const events = follow(run);
  expect(await run.result).toEqual(result);
  expect([did, events.at(-1).type, store.read('r').steps]).toEqual([[], 'run.end', steps]);
});

test('tokens and time that were spent still count', async () => {
  for (const budget of [{ tokens: 900 }, { ms: 600 }]) {
    const { store, cutAfter } = taped();
    const loop = loopWith({ budget });
    const slow = () => new Promise((resolve) => setTimeout(resolve, 'ms' in budget ? 50 : 0, noting('x')));
    const { result } = await play(loop, slow, { runtime: { store }, run: { id: 'r' } });
    const cut = cutAfter(({ events }) => events.some(({ iteration }) => iteration === result.iterations));
    const resumed = await (await resume(loop, cut, slow)).result;
    expect(resumed.reason).toBe('budget');
    expect(resumed.iterations).toBeLessThanOrEqual(result.iterations + 1);
  }
});

test('a steer outlives a crash', async () => {
  const store = memoryStore();
  const { run } = start(loopWith(), [never], { runtime: { store }, run: { id: 'r' } });
  await next(run, ({ state }) => state === 'llm');
  run.steer('Be brief.');
  run.detach();
  await run.result;
  const model = scriptedModel([noting('x'), { answer: 'Done.' }]);
  await (await createRuntime({ model, store }).resume(loopWith(), 'r')).result;
  expect(model.prompts[1]).toContain('Be brief.');
});

describe('ownership', () => {
  test('a run at work can be neither resumed nor started again', async () => {
    const store = memoryStore();
    const reply = gate();
    const first = start(loopWith(), [() => reply.opened], { runtime: { store }, run: { id: 'r' } });
    await next(first.run, ({ state }) => state === 'llm');
    await expect(first.runtime.resume(loopWith(), 'r')).rejects.toThrow('already running');
    await expect(resume(loopWith(), store)).rejects.toThrow('already running');
    reply.open({ answer: 'Mine.' });
    expect((await first.run.result).answer).toBe('Mine.');
    const { result } = await play(loopWith(), [], { runtime: { store }, run: { id: 'r' } });
    expect(result).toMatchObject({
      reason: 'store_error',
      error: { message: expect.stringContaining('already stored') },
    });
    expect(store.read('r').summary.status).toBe('completed');
  });

  test('an owner that was replaced stops before its next side effect', async () => {
    const store = { ...memoryStore(), claim: () => ({ release() {} }) };
    const sent = [];
    const loop = loopWith({ actions: [action('send', ({ deps }) => op.Exit({ answer: `${sent.push(deps)}` }))] });
    const reply = gate();
    const old = start(loop, [() => reply.opened], { runtime: { store }, run: { id: 'r', deps: 'old' } });
    await next(old.run, ({ state }) => state === 'llm');
    await (await resume(loop, store, [{ action: 'send' }], { deps: 'new' })).result;
    reply.open({ action: 'send' });
    expect((await old.run.result).reason).toBe('store_error');
    expect(sent).toEqual(['new']);
  });

  test('a store that fails stops the run, which goes on once it works', async () => {
    const store = memoryStore();
    const append = async (index, ...rest) =>
      index === 5 ? Promise.reject(new Error('No room.')) : store.append(index, ...rest);
    const { result } = await play(loopWith(), [noting('a')], {
      runtime: { store: { ...store, append } },
      run: { id: 'r' },
    });
    expect(result).toMatchObject({ reason: 'store_error', error: { message: 'No room.' }, vars: { facts: [] } });
    expect((await (await resume(loopWith(), store, [{ answer: 'Done.' }])).result).vars.facts).toEqual(['a']);
  });

  test('an unknown run, or no store, is said plainly', async () => {
    await expect(resume(loopWith(), memoryStore())).rejects.toThrow('No run "r" is stored');
    await expect(resume(loopWith(), undefined)).rejects.toThrow('"store"');
  });
});

describe('a changed definition', () => {
  const parked = async () => (await recordOffice()).cutAfter(({ cause }) => cause === 'flush');
  const withClerk = (changes) => office.with({ children: [clerk.with(changes)] });

  test.each([
    [office.with({ name: 'shop' }), 'belongs to the loop "office"'],
    [office.with({ actions: [note, ask, classify] }), 'no action "split"'],
    [office.with({ children: [] }), 'no child "clerk"'],
    [office.with({ vars: { facts: [] } }), 'no var "kind"'],
    [office.with({ vars: { facts: {}, kind: '' } }), '"facts" was a list'],
    [withClerk({ actions: [note] }), 'no action "pay"'],
    [
      withClerk({ actions: [note, action('pay', never, { params: v.object({ sum: v.number() }) })] }),
      '"pay" no longer takes',
    ],
  ])('is refused, with the difference (%#)', async (loop, difference) => {
    const store = await parked();
    const error = await resume(loop, store).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(MismatchError);
    expect(error.message).toContain(difference);
    expect((await (await resume(office, store)).settled).status).toBe('waiting');
  });

  test("gives a new var its default, also in a child that hasn't started", async () => {
    const seen = [];
    const loop = withClerk({ vars: { facts: [], fresh: 7 }, finalize: ({ vars }) => void seen.push(vars.fresh) });
    const runtime = createRuntime({ model: officeModel(), store: await parked() });
    await attend(await runtime.resume(loop.with({ actions: [split, note, ask, classify] }), 'r'));
    expect(seen).toEqual([7, 7, 7]);
  });
});

describe('attachments', () => {
  const text = (content) => ({ name: 'a.txt', open: () => new Blob([content]).stream() });
  const loop = loopWith({
    init: async ({ attachments }) => op.Exit({ answer: await new Response(attachments[0].open()).text() }),
  });
  async function crashed(attachment, phase) {
    const { store, cutAfter } = taped();
    await play(loop, [], { runtime: { store }, run: { id: 'r', attachments: [attachment], deps: { key: 'DEPS' } } });
    return cutAfter((step) => step.phase === phase);
  }

  test.each(['start', 'init'])('must be given again after a crash in %s, and are not stored', async (phase) => {
    const store = await crashed(text('BYTES'), phase);
    expect(JSON.stringify(store.read('r'))).not.toMatch(/BYTES|DEPS/);
    await expect(resume(loop, store)).rejects.toThrow('needs its attachment "a.txt"');
    expect((await (await resume(loop, store, [], { attachments: [text('BYTES')] })).result).answer).toBe('BYTES');
  });

  test('a file is opened again, unless it has changed or is gone', async () => {
    const path = join(scratch(), 'a.txt');
    writeFileSync(path, 'one');
    const store = await crashed(fileAttachment(path), 'init');
    writeFileSync(path, 'two');
    await expect(resume(loop, store)).rejects.toThrow('has changed');
    rmSync(path);
    await expect(resume(loop, store)).rejects.toThrow(MismatchError);
    writeFileSync(path, 'one');
    expect((await (await resume(loop, store)).result).answer).toBe('one');
  });
});
