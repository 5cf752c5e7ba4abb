import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { loadSkills } from 'loopchart/node';
import { expect, onTestFinished, test } from 'vitest';

const TEXT = '---\nname: notes\ndescription: >\n  Release notes,\n  café style.\n---\n\n# Steps\n\n---\nBe brief.\n';
const NOTES = { name: 'notes', description: 'Release notes, café style.', instructions: '# Steps\n\n---\nBe brief.' };

function folderOf(files) {
  const root = mkdtempSync(join(tmpdir(), 'skills-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content);
  }
  return root;
}

test.each([
  ['clean', TEXT],
  ['a BOM and CRLF', `\ufeff${TEXT.replaceAll('\n', '\r\n')}`],
  ['CR', TEXT.replaceAll('\n', '\r')],
  ['UTF-16', Buffer.from(`\ufeff${TEXT}`, 'utf16le')],
  ['a blank line first, and spaces after the dashes', `\n${TEXT.replace('---', '---  ')}`],
  ['no-break spaces', TEXT.replaceAll(': ', ':\u00a0')],
  ['no name', TEXT.replace('name: notes\n', '')],
])('a skill saved with %s', async (_, content) => {
  expect(await loadSkills(folderOf({ 'notes/SKILL.md': content }))).toMatchObject([NOTES]);
});

test('skills are found in the folder itself, in groups and through links, each once', async () => {
  const root = folderOf({
    'all/group/a/skill.md': TEXT,
    'all/README.md': '',
    'b/SKILL.md': TEXT.replace('notes', '2024'),
  });
  symlinkSync(join(root, 'b'), join(root, 'all/linked'));
  symlinkSync(join(root, 'all'), join(root, 'all/circle'));
  expect((await loadSkills(join(root, 'all'))).map(({ name }) => name).sort()).toEqual(['2024', 'notes']);
  expect(await loadSkills(join(root, 'b'))).toHaveLength(1);
});

test.each([
  [{ 'a/SKILL.md': '# Steps' }, /a.SKILL\.md is not a usable skill: it must start with front matter/],
  [{ 'a/SKILL.md': '---\nname: a\n---\n' }, /needs a "description"/],
  [{ 'a/SKILL.md': '---\nname: a\ndescription: Use when: always\n---\n' }, /in quotes.*line 3/s],
  [{ 'a/SKILL.md': TEXT + 'x'.repeat(300_000) }, /limit of 256 KB/],
  [{ 'a/SKILL.md': TEXT, 'b/SKILL.md': TEXT }, /both named "notes"/],
  [{ 'README.md': '' }, /has no skills/],
])('a bad folder is refused with the cause', async (files, message) => {
  await expect(loadSkills(folderOf(files))).rejects.toThrow(message);
});

test('a missing folder is named', async () => {
  await expect(loadSkills(join(folderOf({}), 'gone'))).rejects.toThrow(/gone can't be read/);
});

test("resources are text of bounded size, inside the skill's folder", async () => {
  const root = folderOf({
    'a/SKILL.md': TEXT,
    'a/docs/style.md': '\ufeffone\r\ntwo',
    'a/.env': 'secret',
    'a/big.txt': 'x'.repeat(5_000_000),
    'a/logo.png': Buffer.from([0x89, 0, 0, 1]),
    'a-private/key': 'secret',
  });
  symlinkSync(join(root, 'a-private/key'), join(root, 'a/file-link'));
  symlinkSync(join(root, 'a-private'), join(root, 'a/folder-link'));
  symlinkSync(join(root, 'a'), join(root, 'a/docs/circle'));
  symlinkSync('docs/style.md', join(root, 'a/inner-link'));
  const [{ resources, readResource }] = await loadSkills(root);

  expect(resources).toEqual(['big.txt', 'docs/style.md', 'inner-link', 'logo.png']);
  expect(await readResource('./docs/style.md')).toBe('one\ntwo');
  expect(await readResource('inner-link')).toBe('one\ntwo');
  await expect(readResource('big.txt')).rejects.toThrow('limit');
  await expect(readResource('logo.png')).rejects.toThrow('not text');
  const refused = [
    '../a-private/key',
    join(root, 'a-private/key'),
    'file-link',
    'folder-link/key',
    '.env',
    'docs',
    'gone',
  ];
  for (const path of refused) await expect(readResource(path)).rejects.toThrow("not a file inside the skill's folder");
});
