import { execFileSync } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { smartQa } from 'loopchart/loops';
import { describe, expect, it } from 'vitest';
import { openFolder } from '../../../loops/shared/folder/folder.js';
import { act, attachment, folderWith, play, savedAs } from './on-files.js';

const loop = smartQa.with({ spin: false, verification: false, maxIterations: 50 });
const read = (path, from) => act('read_file', { path, from });
const find = (pattern, path) => act('find_files', { pattern, path });
const grep = (pattern, more) => act('grep_files', { pattern, ...more });
const search = (query) => act('search_knowledge', { query });

async function look(dir, turns, more = {}) {
  const { feedback, model } = await play(loop, 'Look.', [...turns, { answer: 'Seen.' }], { options: { dir }, ...more });
  return Object.assign(feedback, { prompt: model.prompts.at(-1) });
}

describe('the folder', () => {
  it('holds every action inside it, through links too', async () => {
    const dir = folderWith({ 'a.txt': 'inside', '../outside.txt': 'canary', '../project-2/b.txt': 'canary' });
    symlinkSync('../outside.txt', join(dir, 'file-link'));
    symlinkSync('..', join(dir, 'folder-link'));
    symlinkSync('a.txt', join(dir, 'inner-link'));
    symlinkSync('.', join(dir, 'circle'));
    const paths = [
      '../outside.txt',
      join(dir, '../outside.txt'),
      '../project-2/b.txt',
      'file-link',
      'folder-link/outside.txt',
      'folder-link/none',
    ];
    const refused = await look(dir, [
      ...paths.map((path) => read(path)),
      find('', '..'),
      grep('.', { path: 'folder-link' }),
    ]);
    expect(refused).toHaveLength(8);
    for (const told of refused) expect(told).toContain('is outside the folder');
    expect(refused.prompt).not.toContain('canary');

    expect([...(await look(dir, [find(), grep('.'), read('inner-link'), read(join(dir, 'a.txt'))]))]).toEqual([
      'a.txt',
      'a.txt:1: inside',
      'a.txt:1\n1: inside',
      'a.txt:1\n1: inside',
    ]);
  });

  it('hides secrets, whether listed, named, linked to or searched for', async () => {
    const secrets = [
      '.env',
      'app/.ENV.local',
      'prod.env',
      '.git/config',
      '.loopchart/runs.db',
      'id_rsa',
      'tls/site.pem.bak',
      '.aws/credentials',
      'gcp-credentials.json',
      '.npmrc',
    ];
    const dir = folderWith({
      ...Object.fromEntries(secrets.map((path) => [path, 'value canary'])),
      '.gitignore': '!.env',
      deploy: `-----BEGIN PRIVATE KEY-----\n${'A'.repeat(64)}\nvalue canary`,
      'credentials.ts': 'const value = "-----BEGIN PRIVATE KEY-----";',
    });
    symlinkSync('.env', join(dir, 'notes.txt'));
    symlinkSync('.git', join(dir, 'docs'));
    const named = [...secrets, 'notes.txt', 'docs/config', 'deploy', 'app/../.env'];
    const told = await look(dir, [find(), grep('value'), search('value'), ...named.map((path) => read(path))]);
    expect(told[0]).toBe('.gitignore\ncredentials.ts\ndeploy');
    expect(told[1]).toMatch(/^credentials\.ts:1: [^\n]+$/);
    for (const text of told.slice(3)) expect(text).toContain('off limits');
    expect(told.prompt).not.toContain('canary');
  });

  it('ignores what git ignores', async () => {
    const names =
      'a.log keep.log top.txt build/x.js src/top.txt src/b.log src/c.log src/gen/d.ts src/e.ts lib/gen/f.ts private.md'.split(
        ' ',
      );
    const dir = folderWith({
      ...Object.fromEntries(names.map((name) => [name, 'text'])),
      '.gitignore': savedAs.bom(savedAs.crlf('*.log\n!keep.log\n/top.txt\nbuild/\n')),
      'src/.gitignore': 'gen\n!b.log\n',
      'build/.gitignore': '!x.js\n',
      '.git/info/exclude': 'private.md\n',
    });
    execFileSync('git', ['init', '-q'], { cwd: dir });
    const byGit = execFileSync('git', ['ls-files', '--others', '--exclude-standard'], { cwd: dir, encoding: 'utf8' });
    symlinkSync('build/x.js', join(dir, 'link.js'));
    const [listed, ...reads] = await look(dir, [find(), read('build/x.js'), read('link.js'), read('src/gen/d.ts')]);
    expect(listed.split('\n').sort()).toEqual(byGit.trim().split('\n').sort());
    for (const told of reads) expect(told).toContain('is an ignored path');

    expect((await look(join(dir, 'src'), [find('.log')]))[0]).toBe('b.log');
    expect((await look(join(dir, 'build'), [find('*.js')]))[0]).toBe('x.js');
  });

  it('never waits on a pipe, and says why a file cannot be read', async () => {
    const dir = folderWith({ 'sub/a.txt': 'text', 'image.png': Buffer.alloc(500) });
    execFileSync('mkfifo', [join(dir, 'pipe.txt'), join(dir, '.gitignore')]);
    const told = await look(dir, [
      grep('text'),
      read('pipe.txt'),
      read('image.png'),
      read('sub'),
      read('none'),
      read('sub/a.txt', 9),
    ]);
    const expected = [
      'sub/a.txt:1: text',
      'not a regular file',
      'binary',
      'is a folder',
      'does not exist',
      'has 1 line',
    ];
    expect([...told]).toEqual(expected.map((text) => expect.stringContaining(text)));
  });

  it('stops a walk at its limit, and says so', async () => {
    const dir = folderWith({ a: '', b: '', 'sub/c': '', 'sub/d': '', 'sub/e': '' });
    const { paths, partial } = await openFolder(dir, new AbortController().signal, 4).list('.');
    expect([paths.length, partial]).toEqual([3, true]);
  });
});

describe('the actions', () => {
  it('find files by a glob or a part of the path', async () => {
    const dir = folderWith({
      'a.ts': '',
      'src/b.ts': '',
      'src/deep/c.tsx': '',
      'src/[id].md': '',
      'node_modules/x/d.ts': '',
    });
    expect([
      ...(await look(
        dir,
        ['*.ts', 'src/**/*.{ts,tsx}', 'DEEP', '[id].*', '*.go'].map((glob) => find(glob)),
      )),
    ]).toEqual(['a.ts\nsrc/b.ts', 'src/b.ts\nsrc/deep/c.tsx', 'src/deep/c.tsx', 'src/[id].md', 'No file matches.']);
  });

  it('find files by a class of characters, in folders with brackets, and by many stars at once', async () => {
    const long = 'a'.repeat(200);
    const dir = folderWith({ 'a.ts': '', 'b.js': '', 'c.cs': '', 'app/(auth)/[id]/page.tsx': '', [long]: '' });
    const globs = ['*.[jt]s', '[!ab].?s', 'a.[jt]s', '(auth)/[id]/*', 'app/**', `${'*a'.repeat(20)}*b`];
    const page = 'app/(auth)/[id]/page.tsx';
    expect([
      ...(await look(
        dir,
        globs.map((glob) => find(glob)),
      )),
    ]).toEqual(['a.ts\nb.js', 'c.cs', 'a.ts', page, page, 'No file matches.']);
  });

  it('bound what they return, and say how to go on', async () => {
    const many = Object.fromEntries(Array.from({ length: 130 }, (_, index) => [`many/${index}.txt`, 'hit']));
    const dir = folderWith({
      ...many,
      'long.txt': 'hit\n'.repeat(1000),
      'wide.txt': `${'x'.repeat(99_000)}needle${'x'.repeat(99_000)}`,
    });
    const told = await look(dir, [
      find('many'),
      grep('hit'),
      grep('needle'),
      read('long.txt'),
      read('long.txt', 999),
      read('wide.txt'),
    ]);
    expect(told[0]).toContain('and 30 more');
    expect(told[1]).toMatch(/long.txt has more matches, from line 11.\nThe search stopped/);
    expect(told[2]).toMatch(/^wide.txt:1: …x+needlex+…$/);
    expect(told[3]).toContain('"from": 201');
    expect(told[4]).toBe('long.txt:999-1000\n999: hit\n1000: hit');
    for (const text of told) expect(text.length).toBeLessThan(8_200);
  });

  it.each(Object.keys(savedAs))('give the same for a file saved as %s', async (form) => {
    const text = '# 配置\n\nThe port is 8080\n';
    const turns = [grep('8080$'), grep('^# 配置'), read('a.md'), search('port')];
    const clean = await look(folderWith({ 'a.md': text }), turns);
    expect(clean[0]).toBe('a.md:3: The port is 8080');
    expect([...(await look(folderWith({ 'a.md': savedAs[form](text) }), turns))]).toEqual([...clean]);
  });

  it('read attachments too, even two of one name', async () => {
    const attachments = [attachment('a.md', 'one'), attachment('a.md', 'two')];
    const [told] = await look(folderWith({ 'a.md': 'three' }), [grep('.')], { attachments });
    expect(told).toBe('attached/a.md:1: one\nattached/2/a.md:1: two\na.md:1: three');
  });
});
