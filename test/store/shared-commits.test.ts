import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createRuntime, defineAction, defineLoop, memoryStore, op } from 'loopchart';
import { sqliteStore } from 'loopchart/sqlite';
import { scriptedModel } from 'loopchart/testing';
import * as v from 'valibot';
import { expect, onTestFinished, test, vi } from 'vitest';
import { assign, createMachine } from 'xstate';

function open() {
  const folder = mkdtempSync(join(tmpdir(), 'loopchart-'));
  const store = sqliteStore(join(folder, 'runs.db'));
  onTestFinished(() => {
    store.close();
    rmSync(folder, { recursive: true });
  });
  return store;
}

function start(store, { action = {}, loop = {}, watch = [], thread } = {}) {
  const pay = defineAction({
    name: 'pay',
    description: 'Pays.',
    params: v.object({}),
    handle: () => op.Continue(),
    ...action,
  });
  const payer = defineLoop({ name: 'payer', instruction: 'Pay.', actions: [pay], verification: false, ...loop });
  const model = scriptedModel([{ action: 'pay' }, { answer: 'Paid.' }]);
  return createRuntime({ model, store, watch }).run(payer, 'Go.', { id: 'r', thread, memoryScope: thread });
}

const phasesIn = (store) => store.read('r').steps.map(({ phase }) => phase);

function recordCommits(file) {
  const commits: string[] = [];
  const append = (index, step, summary, more) => {
    commits.push([...more.preceding, step].map(({ phase }) => phase).join('+'));
    return file.append(index, step, summary, more);
  };
  return { commits, store: { ...file, append } };
}

test('a turn takes two commits, and stores the same steps', async () => {
  const [file, memory] = [open(), memoryStore()];
  const { commits, store } = recordCommits(file);
  await start(store).result;
  await start(memory).result;
  expect(commits.slice(1, 5)).toEqual([
    'init+prompt+llm',
    'verify+handle',
    'postIteration+prompt+llm',
    'verify+handle+postIteration+finalize+completed',
  ]);
  expect(phasesIn(file)).toEqual(phasesIn(memory));
});

test('a turn in a thread takes two commits too, and stores the same entries', async () => {
  const [file, memory] = [open(), memoryStore()];
  const { commits, store } = recordCommits(file);
  await start(store, { thread: 't' }).result;
  await start(memory, { thread: 't' }).result;
  expect(commits.slice(1, -1)).toEqual([
    'init+prompt+llm',
    'verify+handle',
    'postIteration+prompt+llm',
    'verify+handle+postIteration+finalize+remember+completed',
  ]);
  const entriesIn = (one) => one.readThread('t', {}).map(({ kind, calls }) => [kind, calls]);
  expect(entriesIn(file)).toEqual(entriesIn(memory));
});

test("a flow takes an answer after the app's event that was stored while the question was open", async () => {
  const note = { actions: assign({ seen: ({ context, event }) => [...context.seen, event.text ?? event.type] }) };
  const flow = createMachine({ context: { seen: [] }, on: { 'user.message': note, ping: note } });
  const store = open();
  const action = { handle: () => op.Wait({ question: 'Which card?' }) };
  const run = start(store, { action, loop: { flow }, thread: 't' });
  const { waits } = await run.settled;
  await createRuntime({ store }).threads.send('t', defineLoop({ name: 'payer', instruction: 'Pay.', flow }), {
    type: 'ping',
  });
  await run.respond(waits[0].waitId, { text: 'The red one.' });
  expect((await run.result).flow.context.seen).toEqual(['Go.', 'ping', 'The red one.']);
});

test('all is stored before any hook or handler runs', async () => {
  const store = open();
  const seen: string[] = [];
  const look = () => void seen.push(phasesIn(store).at(-1));
  const handle = () => {
    look();
    return op.Continue();
  };
  await start(store, { action: { verify: look, handle }, loop: { postIteration: look } }).result;
  expect(seen.slice(0, 3)).toEqual(['verify', 'handle', 'postIteration']);
});

test("a handler's result is stored while the run is held in a brief state", async () => {
  const store = open();
  let goOn = () => {};
  const held = new Promise<void>((resolve) => {
    goOn = resolve;
  });
  const run = start(store, {
    watch: [() => ({ checkpoint: ({ phase }) => (phase === 'postIteration' ? held : undefined) })],
  });
  await vi.waitFor(() => expect(phasesIn(store).at(-1)).toBe('postIteration'), 30_000);
  goOn();
  expect((await run.result).answer).toBe('Paid.');
});

test("another server is told that a steer came too late only once the run's ending is stored", async () => {
  const file = open();
  const gate = { isReached: false, open: () => {} };
  const opened = new Promise((resolve) => {
    gate.open = resolve;
  });
  const append = async (index, step, ...rest) => {
    gate.isReached ||= step.phase === 'completed';
    if (gate.isReached) await opened;
    return file.append(index, step, ...rest);
  };
  const run = start({ ...file, append }, { thread: 't' });
  await vi.waitFor(() => expect(gate.isReached).toBe(true));

  const loops = [defineLoop({ name: 'payer', instruction: 'Pay.' })];
  const verdicts = [];
  const told = createRuntime({ store: file })
    .shared.control('r', { type: 'steer', id: 's', text: 'Wait.' }, { loops, deps() {}, onError() {} })
    .then((isTaken) => verdicts.push([isTaken, file.readSummary('r').status]));
  // After a crash now, the model would be asked again, and the same steer would be in time.
  await new Promise((resolve) => setTimeout(resolve, 200));
  gate.open();
  await Promise.all([told, run.result]);
  expect(verdicts).toEqual([[false, 'completed']]);
});

test('a steer that came too late for an ending that is never stored goes to the next session, once', async () => {
  const file = open();
  let fail: (() => void) | undefined;
  const append = (index, step, ...rest) =>
    step.phase === 'completed'
      ? new Promise((_resolve, reject) => (fail = () => reject(new Error('The disk is full.'))))
      : file.append(index, step, ...rest);
  const run = start({ ...file, append }, { thread: 't' });
  await vi.waitFor(() => expect(fail).toBeDefined());

  const pay = defineAction({ name: 'pay', description: 'Pays.', params: v.object({}), handle: () => op.Continue() });
  const loops = [defineLoop({ name: 'payer', instruction: 'Pay.', actions: [pay], verification: false })];
  const runtime = createRuntime({ store: file, model: scriptedModel(() => ({ answer: 'Waiting.' })) });
  const publish = vi.spyOn(file, 'publish');
  const told = runtime.shared.control(
    'r',
    { type: 'steer', id: 's', text: 'Wait.' },
    { loops, deps() {}, onError() {} },
  );
  await vi.waitFor(() => expect(publish).toHaveBeenCalled());
  fail();
  expect([(await run.result).reason, await told]).toEqual(['store_error', true]);
  await vi.waitFor(() => expect(file.readSummary('r').status).toBe('completed'));
  expect((await runtime.threads.read('t')).messages.map(({ text }) => text)).toEqual(['Go.', 'Wait.', 'Waiting.']);
});
