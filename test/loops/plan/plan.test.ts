import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { defineLoop, ModelError, op } from 'loopchart';
import { plan } from 'loopchart/loops';
import { describe, expect, it } from 'vitest';
import { act, folderWith, parentOf, play, protocols } from '../shared/on-files.js';

const goal = 'Move to Postgres.';
const project = () => ({ dir: folderWith({ 'db.ini': 'engine = mysql\n' }) });
const task = (id, ...depends_on) => ({ id, title: `Do ${id}`, description: `All of ${id}.`, depends_on });
const diamond = [task('d', 'b', 'c'), task('a'), task('b', 'a'), task('c', 'a')];
const forging = (...lists) => ({
  write_guidance: [{ guidance: 'Go slowly.' }],
  list_tasks: lists.map((tasks) => ({ tasks })),
});
const read = act('read_file', { path: 'db.ini' });
const record = (facts) => act('record_facts', {}, { FACTS: facts });
const finish = act('finish');
const textOf = ({ messages }) => messages.map(({ content }) => content).join('\n');
const taskOf = (request) => /Your task: Do (\w)/.exec(textOf(request))[1];

describe.each(protocols)('under %s', (protocol) => {
  it('gathers facts, then forges guidance and tasks until their dependencies are valid', async () => {
    const forge = forging([task('a'), task('a')], [task('a', 'z')], [task('a', 'b'), task('b', 'a')], diamond);
    const turns = [read, record('- db.ini says "mysql"\n- One table'), record('One table'), finish];
    const run = await play(plan, goal, turns, { protocol, forge, options: project() });
    expect(run).toMatchObject({ status: 'completed', vars: { facts: ['db.ini says "mysql"', 'One table'] } });
    expect(run.feedback[0]).toContain('engine = mysql');
    expect(run.rejections).toEqual(['Two tasks', '"z"', 'cycle'].map((text) => expect.stringContaining(text)));
    expect(run.vars.tasks.map(({ id }) => id)).toEqual(['a', 'b', 'c', 'd']);
    expect(run.answer).toMatch(/Go slowly[\s\S]+- `d` \*\*Do d\*\* \(after `b`, `c`\): All of d\./);
    expect(run.model.forgePrompts('write_guidance')[0]).toContain('One table');
    expect(run.of('child.start')).toEqual([]);
  });

  it('loses its gathering actions on the last turn, and still plans', async () => {
    const settings = { protocol, forge: forging(diamond), options: project() };
    const run = await play(plan.with({ maxIterations: 2 }), goal, [read, read, record('MySQL')], settings);
    expect(run.rejections).toEqual([expect.stringContaining('not available this turn')]);
    expect(run).toMatchObject({ status: 'completed', answer: expect.stringContaining('Do d') });
  });

  it('runs the tasks in dependency order, as a child too, and hands their results on', async () => {
    const briefs = {};
    const work = (request) => {
      briefs[taskOf(request)] = textOf(request);
      return request.purpose.iteration === 1 ? read : { answer: `Result of ${taskOf(request)}.` };
    };
    const parent = parentOf(plan, { ...project(), execute: true });
    const run = await play(parent, goal, [{ answer: 'MySQL' }], {
      protocol,
      forge: forging(diamond),
      loops: { plan_task: work },
    });
    const ofTasks = [...run.of('child.start'), ...run.of('child.end')].filter(
      ({ childLoop }) => childLoop === 'plan_task',
    );
    expect(
      ofTasks
        .sort((a, b) => a.seq - b.seq)
        .map(({ type }) => type.slice(6))
        .join(' '),
    ).toBe('start end start start end end start end');
    expect(briefs.d).toMatch(/Result of b[\s\S]+Result of c[\s\S]+engine = mysql/);
    expect(briefs.b).not.toContain('Result of c');
    expect(run).toMatchObject({
      status: 'completed',
      answer: 'Result of d.\n\n- Do a (done)\n- Do b (done)\n- Do c (done)\n- Do d (done)',
    });
    expect(run.of('artifact').at(-1)).toMatchObject({
      name: 'plan.md',
      content: expect.stringMatching(/^Result of d.+Go slowly.+MySQL.+Result of a/s),
    });
  });

  it('drafts the plan in finalize when the model never concludes', async () => {
    const settings = { protocol, forge: forging(diamond), options: project() };
    const run = await play(plan.with({ maxIterations: 1, maxAttempts: 1 }), goal, [read], settings);
    expect(run.reason).toBe('bad_replies');
    expect(run.answer).toMatch(/incomplete[\s\S]+Do d/);
  });
});

it('skips only what depends on a task that was not done, and fails', async () => {
  const work = (request) =>
    taskOf(request) === 'b' ? act('cannot_do', { reason: 'No access.' }) : { answer: 'Fine.' };
  const run = await play(plan, goal, [finish], {
    forge: forging(diamond),
    loops: { plan_task: work },
    options: { execute: true },
  });
  expect(run).toMatchObject({ status: 'failed', error: { message: 'These tasks were not done: b, d.' } });
  expect(run.answer).toMatch(/Do b \(not done\)\n\nNo access[\s\S]+Do c \(done\)[\s\S]+Do d \(not run\)/);
});

it('keeps finished results through a cancel', async () => {
  const work = (request) =>
    taskOf(request) === 'c' ? new Promise(() => {}) : { answer: `Result of ${taskOf(request)}.` };
  let ended = 0;
  const onEvent = ({ type }, run) => type === 'child.end' && ++ended === 2 && run.cancel();
  const run = await play(plan, goal, [finish], {
    forge: forging(diamond),
    loops: { plan_task: work },
    options: { execute: true },
    onEvent,
  });
  expect(run.status).toBe('cancelled');
  expect(run.answer).toMatch(/Do c \(not done\)[\s\S]+Result of b/);
});

it('changes files through write_code, a task at a time, when it has a check', async () => {
  const options = { ...project(), execute: true, check: 'grep -q . *.txt', out: 'plan.md' };
  let open = 0;
  const onEvent = (event, run) => {
    if (event.childLoop === 'plan_task') open += event.type === 'child.start' ? 1 : -1;
    if (event.type === 'wait') run.respond(event.waitId, { approved: open === 1 });
  };
  const briefs = [];
  const write = (request) => {
    briefs.push(textOf(request));
    return request.purpose.iteration > 1 ? finish : act('write_code', { path: `${taskOf(request)}.txt`, code: 'done' });
  };
  const run = await play(plan, goal, [{ answer: 'db.ini names MySQL' }], {
    forge: forging([task('a'), { ...task('b'), read_only: true }]),
    // Only the task that was not expected to change files takes a turn of its own.
    loops: { plan_task: [act('write_code', { input: 'Write it down.' })], write_code: write },
    options,
    onEvent,
  });
  expect(briefs).toEqual(Array(4).fill(expect.stringContaining('- db.ini names MySQL')));
  expect(run.of('action').filter(({ loop }) => loop === 'plan_task')).toHaveLength(1);
  expect(run).toMatchObject({
    status: 'completed',
    answer: expect.stringMatching(/\+\+\+ b\/a\.txt.+\+\+\+ b\/b\.txt/s),
  });
  expect(readFileSync(join(options.dir, 'b.txt'), 'utf8')).toBe('done\n');
  expect(
    [run.answer, readFileSync(join(options.dir, 'plan.md'), 'utf8')].map((text) => text.includes('Go slowly')),
  ).toEqual([false, true]);
});

it('runs the tasks with a loop of your own', async () => {
  const own = defineLoop({ name: 'plan_task', instruction: 'Work.', init: () => op.Exit({ answer: 'Mine.' }) });
  const tasks = [{ id: 1, title: 'Only', description: '' }];
  const run = await play(plan.with({ children: [own] }), goal, [finish], {
    forge: forging(tasks),
    options: { execute: true },
  });
  expect(run.vars.results).toEqual([{ id: '1', done: true, answer: 'Mine.' }]);
});

it('fails with its facts when the plan cannot be forged, and offers no file action without files', async () => {
  const run = await play(plan, goal, [record('MySQL'), finish], {
    forge: { write_guidance: [new ModelError('fatal', 'down')] },
  });
  expect(run.status).toBe('failed');
  expect(run.answer).toMatch(/down[\s\S]+No plan was drawn up[\s\S]+- MySQL/);
  expect(run.model.prompts[0]).not.toContain('read_file');
});

it('ends early without a goal', async () => {
  expect(await play(plan, '', [])).toMatchObject({ status: 'failed', answer: expect.stringContaining('no goal') });
});
