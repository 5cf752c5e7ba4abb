import { ANSWER_NODE, defineLoop, op, serveRun, THOUGHT_NODE } from 'loopchart';
import { defaultLoop, logAnalyze } from 'loopchart/loops';
import * as v from 'valibot';
import { expect, test } from 'vitest';
import { action, loopWith, next, noGuards, noting, shown, start } from '../engine/harness.js';
import { framesOf, serve, textOf } from './wire.js';

const child = defineLoop({
  name: 'child',
  instruction: 'Help.',
  vars: { facts: ['SECRET child var'] },
  ...noGuards,
  init: () => op.Continue({ vars: { facts: ['SECRET child patch'] } }),
});

const secretive = loopWith({
  instruction: 'SECRET instruction',
  vars: { facts: ['first'], key: 'SECRET var', gone: 1, SECRET_gone: 1 },
  children: [child],
  actions: [
    action(
      'work',
      async ({ emit }) => {
        emit.status('Working');
        await emit.stream('draft', 'PRIVATE draft');
        await emit.artifact({ name: 'a.txt', content: 'PRIVATE artifact' });
        const vars = { facts: ['first', 'second'], key: 'SECRET patch', gone: undefined, SECRET_gone: undefined };
        return op.Spawn({ loop: child, input: 'PRIVATE task' }, { vars, timeline: { seen: 'PRIVATE entry' } });
      },
      { params: v.object({ text: v.string() }) },
    ),
    action('crash', () => Promise.reject(new Error('PRIVATE error'))),
    action('job', () => op.Wait({ job: { token: 'PRIVATE job' }, timeoutMs: 1 })),
  ],
  finalize: () => op.Continue({ vars: { key: 'SECRET at the end' } }),
});

async function sent(expose) {
  const turns = [
    { action: 'work', params: { text: 'PRIVATE param' }, thought: 'PRIVATE thought' },
    { action: 'crash' },
    { action: 'job' },
    { answer: 'The answer.' },
  ];
  const { served, run } = serve(secretive, turns, {
    input: 'PRIVATE input',
    script: { loops: { child: [{ answer: 'PRIVATE child answer' }] } },
    runtime: { artifacts: () => '/SECRET/path' },
    serve: { expose },
  });
  const text = await textOf(served);
  expect((await run.result).status).toBe('completed');
  return { text, frames: framesOf(text) };
}

test('by default only the answer, its stream, status and waits are sent', async () => {
  const { text, frames } = await sent();
  expect(text).not.toMatch(/SECRET|PRIVATE/);
  expect([...new Set(frames.map(({ type }) => type))]).toEqual([
    ...['run.start', 'status', 'wait', 'wait.end'],
    ...['stream.start', 'stream.delta', 'stream.end', 'result', 'run.end'],
  ]);
  expect(shown(frames, ANSWER_NODE)).toEqual(['The answer.']);
  expect(frames.at(-2)).toMatchObject({ status: 'completed', answer: 'The answer.' });
  expect(frames.at(-2).vars).toEqual({});
});

test('exposed vars come at the start, in patches and in the result, and bring nothing along', async () => {
  const { text, frames } = await sent({ vars: ['facts', 'gone'] });
  expect(text).not.toMatch(/SECRET|PRIVATE/);
  expect(frames.filter(({ vars }) => vars).map(({ type, vars, unset }) => [type, vars, unset])).toEqual([
    ['run.start', { facts: ['first'], gone: 1 }, undefined],
    ['op', { facts: ['first', 'second'] }, ['gone']],
    ['result', { facts: ['first', 'second'] }, undefined],
  ]);
});

test('with every event exposed, no other var and no error gets out', async () => {
  const events = ['run.start', 'state', 'prompt', 'action', 'action.failed', 'op', 'timeline', 'artifact'];
  events.push('child.start', 'child.end', 'wait', 'model.call', 'usage', 'result', 'run.end');
  const { text, frames } = await sent({ vars: ['facts'], events });
  expect(text).not.toMatch(/SECRET|PRIVATE (error|draft)/);
  expect(frames.map(({ type }) => type)).toEqual(expect.arrayContaining(events));
  for (const part of ['input', 'param', 'job', 'entry', 'artifact', 'child answer'])
    expect(text).toContain(`PRIVATE ${part}`);
});

test('streams are exposed by node, and errors by name', async () => {
  const { text, frames } = await sent({ streams: [THOUGHT_NODE, 'draft'], events: ['action.failed'], errors: true });
  expect(shown(frames, THOUGHT_NODE)).toContain('PRIVATE thought');
  expect(shown(frames, 'draft')).toEqual(['PRIVATE draft']);
  expect(text).toContain('PRIVATE error');
  expect(text).not.toContain('child answer');
});

test.each([
  ['an outage', {}, [new Error('SECRET host')], { maxAttempts: 1 }],
  ['a failed init', { init: () => op.Fail(new Error('SECRET dsn')) }, [], {}],
  ['a hook that throws', { init: () => Promise.reject(new Error('SECRET stack')) }, [], {}],
  ['the digest of a run that met its limit', {}, [noting('SECRET param')], { maxIterations: 1 }],
])('%s tells a browser nothing', async (_, hooks, turns, settings) => {
  const { run, served } = serve(loopWith({ ...hooks, ...settings }), turns);
  const trusted = serveRun(run, { expose: { errors: true } });
  const text = await textOf(served);
  expect(text).not.toContain('SECRET');
  const frames = framesOf(text);
  expect(frames.at(-2)).toMatchObject({ status: 'failed', error: { name: 'Error' } });
  expect(shown(frames, ANSWER_NODE).join('')).toBe(frames.at(-2).answer ?? '');
  expect(await textOf(trusted)).toContain('SECRET');
});

test.each([logAnalyze, defaultLoop()])("the outage that $name quotes in its answer isn't sent", async (loop) => {
  const outage = () => new Error('connect <db_1> & *SECRET* refused');
  const input = '2026-01-01 10:00:00 FATAL The disk is full, and nothing can be written.';
  const { run, served } = serve(loop.with({ maxAttempts: 1 }), outage, { input });
  expect((await run.result).answer).toContain('SECRET');
  expect(await textOf(served)).not.toContain('SECRET');
});

test("a child's explanation of its failure isn't sent when the default loop passes it on", async () => {
  const broken = loopWith({ name: 'broken', usage: 'Always.', init: () => op.Fail('No database.') });
  const parent = defaultLoop({ loops: [broken] }).with({
    init: () => op.Spawn({ loop: 'broken', input: '', handoff: true }, { vars: { loop: 'broken' } }),
  });
  const { run, served } = serve(parent, [], {
    script: { forge: { explain_failure: { explanation: 'SECRET is down.' } } },
  });
  expect((await run.result).answer).toBe('SECRET is down.');
  expect(await textOf(served)).not.toContain('SECRET');
});

test("a model's summary of a run that met its limit is sent", async () => {
  const script = { forge: { summarize_run: { summary: 'One fact so far.' } } };
  const { served } = serve(loopWith({ maxIterations: 1 }), [noting('a')], { script });
  expect(framesOf(await textOf(served)).at(-2).answer).toContain('One fact so far.');
});

test("a loop's own words for a failure are sent", async () => {
  const fail = action('fail', () => op.Fail('SECRET cause', { answer: 'Please call us.' }));
  const text = await textOf(serve(loopWith({ actions: [fail] }), [{ action: 'fail' }]).served);
  expect(text).not.toContain('SECRET');
  expect(shown(framesOf(text), ANSWER_NODE)).toEqual(['Please call us.']);
});

test("finalize's own answer to a limit is sent, and the output only when asked for", async () => {
  const finalize = () => op.Exit({ answer: 'Half done.', output: { id: 7 } });
  const { run, served } = serve(loopWith({ maxIterations: 1, finalize }), [noting('a')]);
  const withOutput = serveRun(run, { expose: { output: true } });
  const result = framesOf(await textOf(served)).at(-2);
  expect([result.answer, result.output]).toEqual(['Half done.', undefined]);
  expect(framesOf(await textOf(withOutput)).at(-2).output).toEqual({ id: 7 });
});

test('a run that is served late shows no more in its snapshot', async () => {
  const loop = loopWith({ vars: { facts: ['a'], key: 'SECRET' }, init: () => op.Wait({ job: 'SECRET job' }) });
  const { run } = start(loop, []);
  await next(run, ({ type }) => type === 'wait');
  const served = serveRun(run, { expose: { vars: ['facts'] } });
  run.cancel();
  const text = await textOf(served);
  expect(text).not.toContain('SECRET');
  expect(framesOf(text)[0].view).toMatchObject({ vars: { facts: ['a'] }, waits: [{ kind: 'job' }] });
});

test('a wrong option names its cause', () => {
  const { run } = start(loopWith(), [{ answer: '' }]);
  expect(() => serveRun(run, { expose: { events: ['forge'] } })).toThrow(`can't expose the event "forge"`);
  expect(() => serveRun(run, { expose: { events: ['stream.delta'] } })).toThrow('"streams"');
  expect(() => serveRun(run, { expose: { vars: 'facts' } })).toThrow('"vars" must be a list');
  expect(() => serveRun(run, { exposes: {} })).toThrow('unknown option "exposes"');
});
