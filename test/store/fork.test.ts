import { createRuntime, exportRun, maskSecrets, memoryStore, op, parseRun, replay } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import { expect, test } from 'vitest';
import { action, loopWith, noting, play } from '../engine/harness.js';
import { attend, office, officeModel } from './office.js';

const loop = loopWith({ reactive: 'Facts: {{ vars.facts }}' });

async function original() {
  const store = memoryStore();
  await play(loop, [noting('a'), noting('b'), { answer: 'Old.' }], {
    runtime: { store },
    run: { id: 'r', thread: 't' },
  });
  return store;
}

test('a fork goes on live with changed vars, and leaves the original and its thread alone', async () => {
  const store = await original();
  const before = structuredClone([store.read('r'), store.readThread('t')]);
  const model = scriptedModel([noting('c'), { answer: 'New.' }]);
  const run = await createRuntime({ model, store }).fork(loop, 'r', {
    id: 'f',
    turn: 2,
    effects: 'live',
    vars: { facts: ['x'] },
    meta: { why: 'a try' },
  });
  expect(await run.result).toMatchObject({ runId: 'f', answer: 'New.', iterations: 3, vars: { facts: ['x', 'c'] } });
  expect(model.prompts[0]).toMatch(/Recorded a\.[\s\S]*Facts: \["x"\]/);
  expect([store.read('r'), store.readThread('t')]).toEqual(before);
  expect(store.read('f').summary.meta).toEqual({ why: 'a try', forkOf: { runId: 'r', turn: 2 } });
  expect((await replay(loop, store.read('f'), { rerun: true })).difference).toBeUndefined();
});

test.each([
  ['text', noting('edited')],
  ['tools', noting('edited')],
  ['schema', '{"@action": "note", "text": "edited"}'],
])("under %s, a changed reply stands in for the model's, from an export and with no store", async (protocol, reply) => {
  const source = parseRun(exportRun((await original()).read('r')));
  const model = scriptedModel([{ answer: 'New.' }], { protocol });
  const run = await createRuntime({ model }).fork(loop, source, { turn: 2, reply, effects: 'live' });
  expect((await run.result).vars.facts).toEqual(['a', 'edited']);
  expect(model.requests).toHaveLength(1);
});

test("a changed reply that is wrong is rejected like a model's", async () => {
  const model = scriptedModel([{ answer: 'New.' }]);
  const store = await original();
  const run = await createRuntime({ model, store }).fork(loop, 'r', { turn: 1, reply: { action: 'no' } });
  expect((await run.result).answer).toBe('New.');
  expect(model.prompts[0]).toContain('There is no action "no"');
  expect((await replay(loop, store.read(run.id))).difference).toBeUndefined();
});

test.each([false, true])(
  "a fork at a child's turn goes on to the parent's end (after a crash: %s)",
  async (crashes) => {
    const runtime = createRuntime({ model: officeModel(), store: memoryStore() });
    await attend(runtime.run(office, '', { id: 'r' }));
    const did = [];
    let run = await runtime.fork(office, 'r', {
      id: 'f',
      runId: 'r.3',
      turn: 2,
      vars: { facts: ['forked'] },
      deps: { did },
    });
    if (crashes) {
      run.detach();
      await run.result;
      run = await runtime.resume(office, 'f', { deps: { did } });
    }
    const { vars } = await attend(run);
    expect(vars.facts.slice(0, 6)).toEqual(['read', 'paid', 'read', 'paid', 'forked', 'paid']);
    expect(did.filter((entry) => /^r|\.\d:\d+ note/.test(entry))).toEqual([]);
  },
);

test('a wrong turn, reply or id is refused, and nothing is stored', async () => {
  const store = await original();
  const runtime = createRuntime({ model: scriptedModel(), store });
  await expect(runtime.fork(loop, 'r', { turn: 9 })).rejects.toThrow('no turn 9');
  await expect(runtime.fork(loop, 'r', { turn: 1, reply: 5 })).rejects.toThrow('"reply"');
  await expect(runtime.fork(loop, 'r', { turn: 1, vars: { facts: new Map() } })).rejects.toThrow('vars.facts');
  await expect(runtime.fork(loop, 'r', { turn: 1, id: 'r' })).rejects.toThrow('already stored');
  expect(store.list()).toHaveLength(1);
  expect(store.remove('r')).toBe(true);
});

test.each([
  ['an earlier message', 'recorded'],
  ['an earlier message', 'live'],
  ['a later steer', 'recorded'],
  ['a later steer', 'live'],
])('a secret from %s stays out of a %s fork, of its own fork and of their exports', async (source, effects) => {
  const said = 'My password is CANARYhorse42';
  const look = action('look', () => op.Continue({ feedback: 'The record says CANARYhorse42.' }));
  const desk = loopWith({ actions: [look], redact: maskSecrets });
  let run;
  const model = scriptedModel(({ purpose: { iteration }, runId }) => {
    if (runId === 'r' && iteration === 1 && source === 'a later steer') run.steer(said);
    return iteration === 1 && runId !== 'first' ? { action: 'look' } : { answer: 'Done.' };
  });
  const store = memoryStore();
  const runtime = createRuntime({ model, store });
  const thread = source === 'an earlier message' ? 't' : undefined;
  if (thread) await runtime.run(desk, said, { thread, id: 'first' }).result;
  run = runtime.run(desk, 'Look.', { thread, id: 'r' });
  await run.result;
  for (const id of ['r', 'r+']) {
    await (await runtime.fork(desk, id, { turn: 1, id: `${id}+`, effects })).result;
    expect(model.prompts.at(-1)).toContain('The record says [masked]');
    expect(model.prompts.join() + exportRun(store.read(`${id}+`))).not.toContain('CANARY');
    expect((await replay(desk, store.read(`${id}+`))).difference).toBeUndefined();
  }
});
