import { execFileSync } from 'node:child_process';
import { smartQa } from 'loopchart/loops';
import { expect, it } from 'vitest';
import { act, attachment, folderWith, play } from './on-files.js';

const loop = smartQa.with({ spin: false, verification: false });
const look = async (dir, turns, more) =>
  (await play(loop, 'Look.', [...turns, { answer: 'Seen.' }], { options: { dir }, ...more })).feedback;

it('lists what git lists: tracked files, and folders that a deeper rule brings back', async () => {
  const names =
    'build/a.js src/build/b.js src/build/sub/c.js src/build/d.log [x]/build/e.js lib/build/f.js lib/build/g.js kept.log lost.log';
  const dir = folderWith({
    ...Object.fromEntries(names.split(' ').map((name) => [name, 'text'])),
    '.gitignore': 'build/\n*.log\n',
    'src/.gitignore': '!build/\n',
    '[x]/.gitignore': '!build/\n',
  });
  const git = (...words) => execFileSync('git', words, { cwd: dir, encoding: 'utf8' });
  git('init', '-q');
  git('add', '-f', 'kept.log', 'lib/build/f.js');
  const reads = ['lib/build/f.js', 'lib/build/g.js'].map((path) => act('read_file', { path }));
  const [listed, tracked, ignored] = await look(dir, [act('find_files'), ...reads]);
  expect(listed.split('\n').sort()).toEqual(git('ls-files', '-co', '--exclude-standard').trim().split('\n').sort());
  expect([tracked, ignored]).toEqual([expect.stringContaining('1: text'), expect.stringContaining('ignored')]);
});

it('asks no judge about file after file, or about a batch of one action in any loop', async () => {
  const reads = [1, 2, 3, 4].map((from) => act('read_file', { path: 'a.txt', from }));
  const settings = { options: { dir: folderWith({ 'a.txt': '1\n2\n3\n4\n' }) }, protocol: 'tools' };
  const quiet = smartQa.with({ verification: false });
  const oneByOne = await play(quiet, 'Look.', [...reads, { answer: 'Seen.' }], settings);
  const batches = reads.map((read) => [read, reads[0]]);
  const batched = await play(quiet.with({ spin: true }), 'Look.', [...batches, { answer: 'Seen.' }], settings);
  expect([oneByOne.of('spin'), batched.of('spin'), batched.of('action').length]).toEqual([[], [], 9]);
});

it('reads up to a last line, and greps with context', async () => {
  const dir = folderWith({ 'a.txt': 'one\n  two\nhit\nhit\nfive\nsix\nseven\nhit\n' });
  expect(
    await look(dir, [
      act('read_file', { path: 'a.txt', from: 2, to: 3 }),
      act('grep_files', { pattern: 'hit', context: 1 }),
    ]),
  ).toEqual([
    'a.txt:2-3\n2:   two\n3: hit',
    'a.txt:2-   two\na.txt:3: hit\na.txt:4: hit\na.txt:5- five\n--\na.txt:7- seven\na.txt:8: hit',
  ]);
});

it("masks a file's secrets for every action, so that no pattern can probe them", async () => {
  const code = "const token = readToken();\nconst apiKey = 'k3y0f7h35cr1p7';\n";
  const turns = [
    act('read_file', { path: 'a.ts' }),
    act('grep_files', { pattern: 'k3y0' }),
    act('grep_files', { pattern: 'apiKey' }),
    act('search_knowledge', { query: 'apiKey' }),
  ];
  const told = await look(folderWith({ 'a.ts': code }), turns, { attachments: [attachment('b.ts', code)] });
  expect(told.slice(0, 2)).toEqual([
    "a.ts:1-2\n1: const token = readToken();\n2: const apiKey = '[masked-1]';",
    'No line matches.',
  ]);
  for (const text of told.slice(2)) expect(text).toMatch(/^(?!.*k3y0).*\[masked-1\]/s);
});
