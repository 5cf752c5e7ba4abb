import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { op } from 'loopchart';
import { createTemporalRuntime, loopWorker } from 'loopchart/temporal';
import { scriptedModel } from 'loopchart/testing';
import { expect, test } from 'vitest';
import { allEvents, client, executionsOf, payloadsOf, serve } from './cluster.js';
import { action, loopWith, stepsThenAnswer } from './loops.mjs';

const PAYLOAD_LIMIT = 2 * 1024 * 1024;
/** Where the server starts to warn. It ends a workflow at five times these. */
const HISTORY_WARNING = { bytes: 10 * 1024 * 1024, events: 10 * 1024 };

const largestPayload = (executions) => payloadsOf(executions).reduce((most, { length }) => Math.max(most, length), 0);

test('300 turns with 4 KB results stay within the limits', { timeout: 900_000 }, async ({ annotate }) => {
  const words = () => Array.from(randomBytes(1_024), (byte) => ['ant', 'bee', 'cat', 'dog'][byte % 4]).join(' ');
  const step = action('step', ({ vars }) => op.Continue({ vars: { steps: vars.steps + 1 }, feedback: words() }));
  const loop = loopWith({ vars: { steps: 0 }, actions: [step], maxIterations: 301 });
  const model = scriptedModel(stepsThenAnswer(300), { forge: { summarize_history: { summary: 'So far, so good.' } } });
  const run = await (await serve({ loops: [loop], model })).start(loop);

  const events = await allEvents(run);
  expect(await run.result).toMatchObject({ status: 'completed', iterations: 301, vars: { steps: 300 } });
  expect(model.requests.filter(({ purpose }) => purpose.kind === 'turn')).toHaveLength(301);
  expect(events.map(({ seq }) => seq)).toEqual([...events.keys()]);
  expect(events.filter(({ type }) => type === 'action')).toHaveLength(301);

  const executions = await executionsOf(run.id);
  expect(executions.length).toBeGreaterThan(1);
  expect(largestPayload(executions)).toBeLessThan(PAYLOAD_LIMIT / 2);
  for (const { events, historySize } of executions) {
    expect(historySize).toBeLessThan(HISTORY_WARNING.bytes);
    expect(events.length).toBeLessThan(HISTORY_WARNING.events);
  }
  // A history that held each turn's prompt would take about 250 KB a turn.
  expect(executions.reduce((sum, { historySize }) => sum + historySize, 0) / 300).toBeLessThan(80_000);
  const histories = executions.map(({ events, historySize }) => `${events.length} events in ${historySize} bytes`);
  await annotate(`Largest payload: ${largestPayload(executions)} bytes. Histories: ${histories.join(', ')}.`);
});

test('vars, an artifact and a result that are each past the payload limit arrive whole', async () => {
  const large = '界"😀'.repeat(300_000);
  expect(Buffer.byteLength(large)).toBeGreaterThan(PAYLOAD_LIMIT);
  const step = action('step', () => op.Continue({ vars: { large }, feedback: large }));
  const loop = loopWith({ actions: [step] });
  const model = scriptedModel(stepsThenAnswer(1));
  const run = await (await serve({ loops: [loop], model }, { historyLength: 1 })).start(loop);

  const { status, vars } = await run.result;
  expect([status, vars.large === large]).toEqual(['completed', true]);
  expect((await allEvents(run)).find(({ type }) => type === 'artifact').content === large).toBe(true);
  expect(largestPayload(await executionsOf(run.id))).toBeLessThan(PAYLOAD_LIMIT);
});

test('children side by side, together past the payload limit, each do their work once', async () => {
  let handled = 0;
  const step = action('step', () => op.Continue({ feedback: `Step ${++handled}.` }));
  const init = () => op.Continue({ vars: { notes: 'x'.repeat(400_000) } });
  const child = loopWith({ name: 'child', init, actions: [step] });
  const six = Array.from({ length: 6 }, () => ({ loop: child, input: '' }));
  const join = ({ children }) => op.Exit({ output: children.map(({ vars }) => vars.notes.length) });
  const loop = loopWith({ children: [child], concurrency: 6, init: () => op.Spawn(six), join });
  const model = scriptedModel(stepsThenAnswer(1));
  const run = await (await serve({ loops: [loop], model }, { historyLength: 150 })).start(loop);

  const events = await allEvents(run);
  expect((await run.result).output).toEqual(Array(6).fill(400_000));
  expect([handled, events.filter(({ type }) => type === 'action.failed')]).toEqual([6, []]);
  expect((await executionsOf(run.id)).length).toBeGreaterThan(1);
});

test('what is too large for a history fails the run with the cause, and finalize runs', async () => {
  const init = () => op.Continue({ vars: { large: 'x'.repeat(11_000_000) } });
  const loop = loopWith({ init, finalize: () => op.Exit({ answer: 'finalized' }) });
  const runtime = await serve({ loops: [loop] });
  expect(await (await runtime.start(loop)).result).toMatchObject({
    status: 'failed',
    answer: 'finalized',
    error: { message: expect.stringMatching(/"init" gave 11.0 MB.*may give 10 MB/) },
  });
  await expect(runtime.start(loop, 'x'.repeat(2_000_000))).rejects.toThrow(/2.0 MB, where a client may send 1.5 MB/);
});

test('what a run on Temporal does not have is refused', async () => {
  const loop = loopWith();
  const runtime = createTemporalRuntime({ client, taskQueue: 'unused' });
  for (const key of ['deps', 'history', 'signal'])
    await expect(runtime.start(loop, '', { [key]: {} })).rejects.toThrow(`takes no "${key}". `);
  for (const key of ['watch', 'inspect', 'debug'])
    expect(() => loopWorker({ loops: [loop], [key]: {} })).toThrow(`takes no "${key}". `);
  expect(() => createTemporalRuntime({ client, taskQueue: 'unused', model: {} })).toThrow('Give it to loopWorker');
  expect(() => loopWorker({ loops: [loop, loopWith()] })).toThrow('duplicate loop');
});

test('without the SDK, importing gives the install command', () => {
  const script = "import('loopchart/temporal').catch((error) => console.log(error.message))";
  const said = execFileSync(process.execPath, ['-e', script], { cwd: new URL('../..', import.meta.url) });
  expect(String(said)).toMatch(/Run: npm install @temporalio\/client @temporalio\/worker/);
});

test('a thread, or its attachments, need a store', async () => {
  const runtime = createTemporalRuntime({ client, taskQueue: 'unused' });
  await expect(runtime.start(loopWith({}), '', { thread: 't' })).rejects.toThrow('needs a shared store');
  await expect(runtime.start(loopWith({}), '', { attachments: [] })).rejects.toThrow('need a "thread"');
});

test('a var that grows by appending adds only its new part to the history', async () => {
  const add = action('add', ({ vars, iteration }) =>
    op.Continue({ vars: { list: [...vars.list, `${iteration}`.padEnd(30_000, 'x')] } }),
  );
  const loop = loopWith({ vars: { list: [] }, actions: [add] });
  const model = scriptedModel(({ purpose }) => (purpose.iteration <= 20 ? { action: 'add' } : { answer: 'Done.' }));
  const run = await (await serve({ loops: [loop], model })).start(loop);
  expect((await run.result).vars.list).toHaveLength(20);
  const sizes = (await executionsOf(run.id)).map(({ historySize }) => historySize);
  // The list is 0.6 MB. Sent whole each turn, it would take 6.3 MB.
  expect(sizes.reduce((sum, size) => sum + size)).toBeLessThan(1_200_000);
});

test('a run that grows past what a history can hand over fails with the cause, and finalize runs', {
  timeout: 900_000,
}, async () => {
  // A quote takes four bytes in a page.
  const add = action('add', ({ vars }) => op.Continue({ vars: { list: [...vars.list, '"'.repeat(2_700_000)] } }));
  const finalized = [];
  const loop = loopWith({
    vars: { list: [] },
    actions: [add],
    finalize: ({ vars }) => void finalized.push(vars.list.length),
  });
  const run = await (await serve({ loops: [loop], model: scriptedModel(() => ({ action: 'add' })) })).start(loop);
  const { status, error } = await run.result;
  expect([status, finalized]).toEqual(['failed', [1]]);
  expect(error.message).toMatch(/would be 21\.6 MB. On Temporal they may be 20 MB/);
});
