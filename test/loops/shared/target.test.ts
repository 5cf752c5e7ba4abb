import { chmodSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { claimTarget, writeTarget } from '../../../loops/shared/folder/target.js';
import { folderWith, savedAs } from './on-files.js';

const overwrite = { overwrite: true };

it('refuses a file outside the folder or among its secrets, whether or not its parents exist', async () => {
  const dir = folderWith({ '.git/config': '', 'sub/a': '' });
  symlinkSync('..', join(dir, 'up'));
  symlinkSync('../not-yet', join(dir, 'dangling'));
  symlinkSync('.git', join(dir, 'meta'));
  const refusals = {
    '../a.md': 'outside',
    [join(dir, '../a.md')]: 'outside',
    'up/new/deeper/a.md': 'outside',
    dangling: 'broken link',
    'dangling/a.md': 'broken link',
    '.env': 'secrets',
    'meta/hooks/pre-commit': 'secrets',
    sub: 'is a folder',
  };
  for (const [out, why] of Object.entries(refusals))
    await expect(claimTarget(dir, out, overwrite)).rejects.toThrow(why);
});

it('looks again when it writes', async () => {
  const dir = folderWith({});
  const [behindLink, taken] = [await claimTarget(dir, 'new/a.md', {}), await claimTarget(dir, 'b.md', {})];
  symlinkSync('..', join(dir, 'new'));
  writeFileSync(join(dir, 'b.md'), 'theirs');
  await expect(writeTarget(behindLink, 'ours')).rejects.toThrow('outside');
  await expect(writeTarget(taken, 'ours')).rejects.toThrow('changed by something else');
  expect(readFileSync(join(dir, 'b.md'), 'utf8')).toBe('theirs');
});

it('makes the parents, and may repeat a write after a crash', async () => {
  const dir = folderWith({});
  const target = await claimTarget(dir, 'new/deeper/a.md', {});
  expect(await writeTarget(target, 'text')).toEqual(await writeTarget(target, 'text'));
  expect(readFileSync(join(dir, 'new/deeper/a.md'), 'utf8')).toBe('text');
});

it.each(Object.keys(savedAs))('replaces a file only when asked, and keeps its mode and %s', async (form) => {
  const dir = folderWith({ 'run.sh': savedAs[form]('old\n') });
  const path = join(dir, 'run.sh');
  chmodSync(path, 0o775);
  await expect(claimTarget(dir, 'run.sh', {})).rejects.toThrow('--overwrite');
  await writeTarget(await claimTarget(dir, 'run.sh', overwrite), 'né\nw\n');
  expect(readFileSync(path)).toEqual(Buffer.from(savedAs[form]('né\nw\n')));
  expect([statSync(path).mode & 0o777, readdirSync(dir)]).toEqual([0o775, ['run.sh']]);
});
