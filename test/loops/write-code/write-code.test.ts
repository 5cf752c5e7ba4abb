import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createRuntime, memoryStore, op, replay } from 'loopchart';
import { writeCode } from 'loopchart/loops';
import { scriptedModel } from 'loopchart/testing';
import { describe, expect, it, vi } from 'vitest';
import { act, folderWith, parentOf, play, protocols, savedAs } from '../shared/on-files.js';

const request = 'Write add(a, b).';
const wrong = 'exports.add = (a, b) => a - b;\n';
const right = 'exports.add = (a, b) => a + b;\n';
const project = (more, files) => ({
  dir: folderWith({ 'test.cjs': "require('node:assert').equal(require('./lib/add.cjs').add(2, 3), 5);", ...files }),
  out: 'lib/add.cjs',
  check: 'node test.cjs',
  ...more,
});
const write = (code) => act('write_code', {}, { CODE: code });
const mend = act('edit_code', { old_text: 'a - b', new_text: 'a + b' });
const done = act('finish');
const answering = (approved) => (event, run) => event.type === 'wait' && run.respond(event.waitId, { approved });
const onEvent = answering(true);
const fileOf = ({ dir, out }) => join(dir, out);
const saved = (options) => readFileSync(fileOf(options), 'utf8');

describe.each(protocols)('under %s', (protocol) => {
  it('revises until the check passes, shows what will run, and cannot end sooner', async () => {
    const options = project();
    const turns = [
      act('read_file', { path: 'test.cjs' }),
      { answer: 'Done!' },
      write(`\`\`\`js\n${wrong}\`\`\``),
      done,
      mend,
      done,
    ];
    const run = await play(writeCode, request, turns, { protocol, options, onEvent });
    expect(run).toMatchObject({ status: 'completed', vars: { passed: true, checks: 2 } });
    expect(run.answer).toContain('`lib/add.cjs` passes `node test.cjs`');
    expect(run.answer).toContain(`+${right}`);
    expect(saved(options)).toBe(right);
    expect(run.feedback[1]).toMatch(/exited with code 1[\s\S]+-1 == 5/);
    expect(run.rejections).toEqual(Array(2).fill(expect.stringContaining("can't end before")));
    const shown = { command: 'node test.cjs', folder: options.dir, file: 'lib/add.cjs' };
    expect(run.of('wait').map(({ params }) => params)).toEqual([
      {
        ...shown,
        diff: `--- /dev/null\n+++ b/lib/add.cjs\n@@ -0,0 +1,1 @@\n+${wrong.trim()}`,
      },
      { ...shown, diff: expect.stringContaining(`@@\n-${wrong}+${right.trim()}`) },
    ]);
  });

  it('fails at its limit, with the last output and the code', async () => {
    const run = await play(writeCode.with({ maxIterations: 1 }), request, [write(wrong)], {
      protocol,
      options: project(),
      onEvent,
    });
    expect(run).toMatchObject({ status: 'failed', reason: 'max_iterations' });
    expect(run.answer).toMatch(/has not passed[\s\S]+-1 == 5[\s\S]+a - b/);
  });

  it('works as a child', async () => {
    const run = await play(parentOf(writeCode, project()), request, [write(right), done], { protocol, onEvent });
    expect(run).toMatchObject({ status: 'completed', answer: expect.stringContaining('passes') });
  });
});

it('writes and runs nothing without approval, and may then give up', async () => {
  const options = project({ check: 'touch ran' });
  const run = await play(writeCode, request, [write(right), { answer: 'It passes!' }], {
    options,
    onEvent: answering(false),
  });
  expect(run).toMatchObject({ status: 'failed', answer: expect.stringMatching(/has not passed.*not approved/) });
  expect([existsSync(fileOf(options)), existsSync(join(options.dir, 'ran'))]).toEqual([false, false]);
});

it("runs the user's command, whatever the model adds", async () => {
  const turn = act('write_code', { code: wrong, command: 'true', check: 'true', file: 'test.cjs' });
  const run = await play(writeCode.with({ maxIterations: 1 }), request, [turn], { options: project(), onEvent });
  expect([run.status, run.of('wait')[0].params.command]).toEqual(['failed', 'node test.cjs']);
});

it('checks again when the check has changed the file', async () => {
  const options = project({ check: 'grep -q tidy lib/add.cjs || echo // tidy >> lib/add.cjs' });
  const run = await play(writeCode, request, [write(right), act('run_check'), done], { options, onEvent });
  expect(run.feedback[0]).toContain('unchecked');
  expect(run.of('wait')[1].params.diff).toContain(`+${right}+// tidy`);
  expect(run.status).toBe('completed');
});

it('is no success when a hook ends it early', async () => {
  const hasty = writeCode.with({ postIteration: () => op.Exit({ answer: 'Done!' }) });
  const run = await play(hasty, request, [write(wrong)], { options: project(), onEvent });
  expect(run).toMatchObject({ status: 'failed', answer: expect.stringContaining('has not passed') });
});

it('mends an existing file in its own line endings, and keeps the original', async () => {
  const options = project({ overwrite: true }, { 'lib/add.cjs': savedAs.crlf(`// Adds.\n${wrong}`) });
  const edit = act('edit_code', { old_text: `Adds.\n${wrong}`, new_text: `Sums.\n${right}` });
  const run = await play(writeCode, request, [act('run_check'), edit, done], { options, onEvent });
  expect([run.status, saved(options)]).toEqual(['completed', savedAs.crlf(`// Sums.\n${right}`)]);
  expect(run.of('artifact')).toMatchObject([
    { name: 'add.cjs.orig', content: expect.stringContaining('a - b') },
    { name: 'changes.diff' },
  ]);
});

it('leaves alone, and does not run, a file that changes while the approval is open', async () => {
  const options = project();
  const editing = (event, run) => {
    if (event.type === 'wait' && event.iteration === 2) writeFileSync(fileOf(options), 'theirs');
    onEvent(event, run);
  };
  const run = await play(writeCode, request, [write(wrong), mend], { options, onEvent: editing });
  expect([run.status, run.vars.checks, saved(options)]).toEqual(['failed', 1, 'theirs']);
  expect(run.answer).toMatch(/changed by something else[\s\S]+not written[\s\S]+a \+ b/);
});

it('goes on with its own file after a step that was cut off during the check', async () => {
  const actions = writeCode.config.actions.map((each) =>
    each.name === 'write_code' ? each.with({ timeoutMs: 2_000 }) : each,
  );
  const options = project({ check: 'node test.cjs || sleep 60' });
  const run = await play(writeCode.with({ actions, reflection: false }), request, [write(wrong), mend, done], {
    options,
    onEvent,
  });
  expect([run.of('action.failed').length, run.status, saved(options)]).toEqual([1, 'completed', right]);
});

it('takes its approval in another runtime', async () => {
  const [store, options] = [memoryStore(), project()];
  const first = createRuntime({ model: scriptedModel([write(wrong)]), store }).run(writeCode, request, {
    id: 'one',
    options,
  });
  const { waits } = await first.settled;
  const runtime = createRuntime({ model: scriptedModel([mend, done]), store });
  const run = await vi.waitFor(() => runtime.respond(writeCode, 'one', waits[0].waitId, { approved: true }));
  const second = await run.settled;
  const last = await runtime.respond(writeCode, 'one', second.waits[0].waitId, { approved: true });
  expect([(await last.result).status, saved(options)]).toEqual(['completed', right]);
});

it('ends early, with no model call and no success, when it lacks its input', async () => {
  const ending = async (options) => {
    const { status, answer } = await play(writeCode, request, [], { options });
    return `${status}: ${answer}`;
  };
  expect(await ending({})).toMatch(/^failed: .*--dir.*--check/);
  expect(await ending(project({ check: ' ' }))).toBe(
    'failed: Nothing was written. Give a command that checks it (--check).',
  );
  expect(await ending(project({ out: 'test.cjs' }))).toMatch(/^failed: .*--overwrite/);
  const latin1 = { 'lib/add.cjs': Buffer.from('// café', 'latin1') };
  expect(await ending(project({ overwrite: true }, latin1))).toMatch(/^failed: .*not UTF-8/);
});

it('asks nothing for a revision that changes nothing, and can give up', async () => {
  const turns = [
    write(wrong),
    write(wrong),
    act('edit_code', { old_text: 'a - b', new_text: 'a - b' }),
    act('give_up', { reason: 'No idea.' }),
  ];
  const run = await play(writeCode.with({ spin: false }), request, turns, { options: project(), onEvent });
  expect([run.of('wait').length, run.vars.checks]).toEqual([1, 1]);
  expect(run.feedback[0]).toContain("test.cjs:1\n1: require('node:assert')");
  expect(run.feedback.slice(1)).toEqual(Array(2).fill(expect.stringContaining('changes nothing')));
  expect(run).toMatchObject({ status: 'failed', answer: expect.stringMatching(/has not passed.*No idea\./) });
});

describe('without "out"', () => {
  const files = {
    'lib/add.cjs': wrong,
    'old.txt': 'mine\n',
    '.gitignore': 'local.js',
    'local.js': 'canary',
    '.env': 'canary',
  };
  const read = (path) => act('read_file', { path });
  const edits = [
    { path: 'lib/add.cjs', old_text: '(a, b) => a - b', new_text: "require('./sum.cjs')" },
    { path: 'lib/sum.cjs', new_text: 'module.exports = (a, b) => a + b;' },
  ];

  it.each(protocols)('changes several files behind one approval, and replays, under %s', async (protocol) => {
    const [options, store] = [project({ out: undefined }, files), memoryStore()];
    const change = act('edit_files', { edits, summary: 'Die Summe stimmt.' });
    const run = await play(writeCode, request, [change, read('./lib/add.cjs'), change, done], {
      protocol,
      options,
      onEvent,
      runtime: { store },
    });
    expect(run.rejections).toEqual([expect.stringContaining('Read lib/add.cjs with read_file first')]);
    const [{ params }, ...others] = run.of('wait');
    expect([params.file, others]).toEqual(['lib/add.cjs, lib/sum.cjs', []]);
    expect(run.answer).toBe(
      `Die Summe stimmt.\n\n\`node test.cjs\` passes, at the first try.\n\n\`\`\`diff\n${params.diff}\n\`\`\``,
    );
    expect(run.of('artifact').map(({ name }) => name)).toEqual(['lib_add.cjs.orig', 'changes.diff']);
    expect((await replay(writeCode, await store.read(run.runId))).ok).toBe(true);
  });

  it('replaces no file that it has not read, and reaches none that is off limits', async () => {
    const options = project({ out: undefined }, files);
    const put = (path) => act('write_code', { path, code: 'x' });
    const turns = [
      put('../x'),
      put('.env'),
      read('local.js'),
      put('local.js'),
      put('old.txt'),
      put('old.txt'),
      act('give_up', { reason: 'Stuck.' }),
    ];
    const run = await play(writeCode, request, turns, { options, onEvent });
    expect(run.rejections).toEqual(['outside', 'secrets', 'ignored'].map((text) => expect.stringContaining(text)));
    expect([readFileSync(join(options.dir, 'old.txt'), 'utf8'), run.vars.checks]).toEqual(['mine\n', 0]);
    expect(JSON.stringify([run.vars, run.model.prompts])).not.toContain('canary');
  });
});

it('changes only "out" when it is given', async () => {
  const turns = [act('write_code', { path: 'test.cjs', code: '1' }), write(right), done];
  const run = await play(writeCode, request, turns, { options: project(), onEvent });
  expect(run.rejections).toEqual([expect.stringContaining('change only lib/add.cjs')]);
});

it("shows the model none of a file's secrets, and writes no mask", async () => {
  const keys = (first, second) => `const apiKey = '${first}';\nconst db = { password: '${second}' };\n`;
  const swapped = (text) => `${text.trim().split('\n').reverse().join('\n')}\n`;
  const [real, masked] = [keys('k3y0f7h35cr1p7', 'hunter2x9'), keys('[masked-1]', '[masked-2]')];
  const options = project(
    { overwrite: true, check: 'cat lib/add.cjs; node test.cjs' },
    { 'lib/add.cjs': real + wrong },
  );
  const turns = [
    act('read_file', { path: 'lib/add.cjs' }),
    write(keys('[masked]', '[masked-2]') + right),
    write(keys('[masked-1]', '[masked-1]') + right),
    write(swapped(masked) + wrong),
    mend,
    done,
  ];
  const run = await play(writeCode, request, turns, { options, onEvent });
  expect(run.rejections).toEqual(Array(2).fill(expect.stringContaining('stands for a secret')));
  expect([run.status, saved(options)]).toEqual(['completed', swapped(real) + right]);
  expect(JSON.stringify([run.model.prompts, run.vars, run.answer, run.of('wait')])).not.toMatch(/k3y0f|hunter2/);
});

describe('when the check passes from the start', () => {
  const green = () => project({ out: undefined }, { 'lib/add.cjs': `// one\n// two\n${right}` });
  const edit = (old_text, new_text) => act('edit_code', { path: 'lib/add.cjs', old_text, new_text });
  const grep = act('grep_files', { pattern: 'one|two' });
  const textOf = ({ dir }) => readFileSync(join(dir, 'lib/add.cjs'), 'utf8');

  it.each(protocols)('goes on until the model says that the work is done, under %s', async (protocol) => {
    const options = green();
    const turns = [act('run_check'), grep, edit('one', 'first'), edit('two', 'second'), { answer: 'Renamed both.' }];
    const run = await play(writeCode, request, turns, { protocol, options, onEvent });
    expect([run.status, textOf(options)]).toEqual(['completed', `// first\n// second\n${right}`]);
    expect(run.answer).toMatch(/^Renamed both\.\n\n`node test.cjs` passes.*\+\/\/ second/s);
    // The check on the user's own files asked for nothing.
    const approvals = run.of('wait').map(({ params }) => JSON.stringify(params));
    expect(approvals).toHaveLength(2);
    expect(approvals[1].match(/second/g)).toHaveLength(1);
    // Guards and watchers still get every param.
    expect(run.of('action')[3].params).toMatchObject({ new_text: 'second' });
  });

  it('says that nothing was changed, with the reason', async () => {
    const run = await play(writeCode, request, [act('run_check'), { answer: 'It is there.' }], { options: green() });
    expect(run.answer).toBe('It is there.\n\nNo file was changed. `node test.cjs` passes as it stands.');
  });

  it('fails at its limit, though the check passes', async () => {
    const turns = [grep, edit('one', 'first')];
    const run = await play(writeCode.with({ maxIterations: 2 }), request, turns, { options: green(), onEvent });
    expect(run).toMatchObject({ status: 'failed', answer: expect.stringContaining('not finished, though') });
  });

  it('does not count a pass from before a change that fails', async () => {
    const turns = [act('run_check'), act('read_file', { path: 'lib/add.cjs' }), edit('a + b', 'a'), done];
    const run = await play(writeCode, request, [...turns, act('give_up', { reason: 'No.' })], {
      options: green(),
      onEvent,
    });
    expect([run.status, run.rejections]).toEqual(['failed', [expect.stringContaining("can't end before")]]);
  });

  it('is no success when the change is denied', async () => {
    const turns = [act('run_check'), grep, edit('one', 'first'), done];
    const run = await play(writeCode, request, turns, { options: green(), onEvent: answering(false) });
    expect(run).toMatchObject({ status: 'failed', answer: expect.stringMatching(/not finished.*not approved/) });
  });

  it.each([false, true])('is no success when a file changes after the check (seen by the model: %s)', async (looks) => {
    const options = green();
    const meddle = () => {
      writeFileSync(join(options.dir, 'lib/add.cjs'), '// one');
      return looks ? grep : done;
    };
    const rest = looks ? [done, act('give_up', { reason: 'No.' })] : [];
    const run = await play(writeCode, request, [grep, edit('one', 'first'), meddle, ...rest], { options, onEvent });
    expect(run).toMatchObject({ status: 'failed', answer: expect.stringContaining('has not passed') });
  });

  it('replaces no file of which a search showed only some lines', async () => {
    const replace = act('write_code', { path: 'lib/add.cjs', code: right });
    const turns = [grep, replace, act('read_file', { path: 'lib/add.cjs' }), grep, replace, done];
    const run = await play(writeCode, request, turns, { options: green(), onEvent });
    expect([run.status, run.rejections]).toEqual(['completed', [expect.stringContaining('only some lines')]]);
  });
});
