import { join } from 'node:path';
import { ModelError } from 'loopchart';
import { smartQa } from 'loopchart/loops';
import { describe, expect, it } from 'vitest';
import { liveParts } from '../shared/live-parts.js';
import { act, attachment, folderWith, parentOf, play, protocols } from '../shared/on-files.js';

const question = 'Which port does it listen on?';
const project = () => ({
  dir: folderWith({
    'src/server.ts': "const db = 'db.prod:5432';\nconst port = 8123;\nlisten(port);\n",
    'my notes/说明.md': '# 端口\n默认端口\n',
    Makefile: 'all:\n',
    '.env': 'KEY=1\n',
  }),
});
const grep = act('grep_files', { pattern: 'port =' });

describe.each(protocols)('under %s', (protocol) => {
  it('looks, is sent back for a line that does not exist, and answers with references', async () => {
    const turns = [
      act('find_files', { pattern: '*.ts' }),
      act('search_knowledge', { query: 'listen port' }),
      grep,
      act('read_file', { path: 'src/server.ts' }),
      { answer: 'It is 8123 (`src/server.ts:40`).' },
      { answer: 'It is 8123 (`src/server.ts:2`).' },
    ];
    const run = await play(smartQa, question, turns, { protocol, options: project() });
    expect(run).toMatchObject({ status: 'completed', answer: 'It is 8123 (`src/server.ts:2`).' });
    for (const told of run.feedback) expect(told).toContain('src/server.ts');
    expect(run.rejections).toEqual([expect.stringContaining('the file has 3 lines')]);
    expect(run.of('reference')).toMatchObject([{ title: 'src/server.ts:2', content: '2: const port = 8123;' }]);
  });

  it('has the answer written from what it read, at its limit', async () => {
    const forge = { write_answer: [{ answer: '8123, src/server.ts:2' }] };
    const run = await play(smartQa.with({ maxIterations: 1 }), question, [grep], {
      protocol,
      forge,
      options: project(),
    });
    expect(run).toMatchObject({ status: 'completed', reason: 'max_iterations' });
    expect(run.answer).toMatch(/incomplete[\s\S]+8123, src\/server.ts:2/);
    expect(run.model.forgePrompts('write_answer')[0]).toContain('const port = 8123;');
  });

  it('works as a child', async () => {
    const run = await play(parentOf(smartQa, project()), question, [grep, { answer: 'src/server.ts:2' }], { protocol });
    expect(run).toMatchObject({ status: 'completed', answer: 'src/server.ts:2' });
  });
});

it.each([
  ['`src/ghost.ts:1`', 'src/ghost.ts is not a file'],
  ['server.ts:2', 'may be src/server.ts'],
  ['src/server.ts:0', 'has 3 lines'],
  ['src/server.ts:2-9', 'has 3 lines'],
  ['src/server.ts:2,9', 'has 3 lines'],
  ['[it](src/server.ts#L9)', 'has 3 lines'],
  ['`src/server.ts`, line 9', 'has 3 lines'],
  ['line 9 of src/server.ts.', 'has 3 lines'],
  ['见my notes/说明.md：9。', 'has 2 lines'],
  ['Makefile:5', 'has 1 line.'],
  ['.env:1', 'is not a file that you can read'],
  ['../project/../x.ts:1', 'is not a file that you can read'],
])('refuses the citation %s', async (answer, why) => {
  const run = await play(smartQa, question, [{ answer }, { answer: 'Unknown.' }], { options: project() });
  expect(run.rejections).toEqual([expect.stringContaining(why)]);
  expect(run.answer).toContain('cites no line');
});

it('takes neither an address, a time nor a quotation for a citation', async () => {
  const answer =
    'At 10:30, localhost:8123, 127.0.0.1:80, http://a.b/c.js:9, api.example.com:443 and node:20 use db.prod:5432 ' +
    '(./src/server.ts:1-2; 见my notes/说明.md:2). ![x](http://a.b/x.png)';
  const run = await play(smartQa, question, [{ answer }], { options: project() });
  expect(run.of('reference').map(({ title }) => title)).toEqual(['src/server.ts:1-2', 'my notes/说明.md:2']);
  expect(liveParts(run.answer)).toEqual([]);
});

it('quotes what it read when the written answer makes up a citation, or the model is down', async () => {
  const forge = { write_answer: [{ answer: 'See src/server.ts:77.' }] };
  const madeUp = await play(smartQa.with({ maxIterations: 1 }), question, [grep], { forge, options: project() });
  const down = await play(smartQa, question, [grep, new ModelError('fatal', 'down')], { options: project() });
  expect(madeUp.answer).not.toContain(':77');
  expect(down.status).toBe('failed');
  for (const { answer } of [madeUp, down]) expect(answer).toContain('2: const port = 8123;');
});

it('flags a file that is named without a line and does not exist', async () => {
  const run = await play(smartQa, question, [{ answer: '`src/server.ts` and `src/ghost.ts`' }], { options: project() });
  expect(run.answer).toMatch(/could be read: `src\/ghost.ts`\.$/);
});

it('answers from attachments alone', async () => {
  const run = await play(smartQa, question, [grep, { answer: 'a.ini:1' }], {
    attachments: [attachment('a.ini', 'port = 1')],
  });
  expect(run.of('reference')).toMatchObject([{ content: '1: port = 1' }]);
});

it('ends early, with no model call, when it lacks its input', async () => {
  const { dir } = project();
  const ending = async (input, options) => {
    const { status, answer } = await play(smartQa, input, [], { options });
    return `${status}: ${answer}`;
  };
  expect(await ending(question, {})).toMatch(/^failed: .*--dir/);
  expect(await ending(' ', { dir })).toMatch(/^failed: There is no question/);
  expect(await ending(question, { dir: folderWith({ '.env': '' }) })).toMatch(/^failed: The folder has no files/);
  expect(await ending(question, { dir: join(dir, 'none') })).toMatch(/^failed: .*does not exist/);
  expect(await ending(question, { dir: join(dir, 'Makefile') })).toMatch(/^failed: .*not a folder/);
});
