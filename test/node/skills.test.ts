import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { withCapabilities } from 'loopchart/loops';
import { loadSkills } from 'loopchart/node';
import { expect, onTestFinished, test } from 'vitest';
import { loopWith, play } from '../engine/harness.js';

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
  [{ 'a/SKILL.md': '---\nname: a\ndescription: "Open\n---\n' }, /not YAML.*line \d/s],
  [{ 'a/SKILL.md': TEXT + 'x'.repeat(300_000) }, /limit of 256 KB/],
  [{ 'README.md': '' }, /has no skills/],
])('a bad folder is refused with the cause', async (files, message) => {
  await expect(loadSkills(folderOf(files))).rejects.toThrow(message);
});

test.each([
  ['Use when: the user asks', 'Use when: the user asks'],
  ['Notes. Use when\n  asked for: "notes" # or logs', 'Notes. Use when asked for: "notes" # or logs'],
  ['For these:', 'For these:'],
])('an unquoted description may hold a colon', async (written, description) => {
  const root = folderOf({ 'a/SKILL.md': `---\nname: a # short\ndescription: ${written}\nmetadata:\n  by: x\n---\n` });
  expect(await loadSkills(root)).toMatchObject([{ name: 'a', description }]);
});

test('a broken or repeated skill is reported, and the others load', async () => {
  const root = folderOf({
    'a/SKILL.md': TEXT,
    'b/SKILL.md': TEXT.replace('Be brief', 'Be long'),
    'c/SKILL.md': '---\nname: c\n---\n',
    'd/SKILL.md': '---\ndescription: [\n---\n',
  });
  const warnings = [];
  expect(await loadSkills(root, { onWarning: (message) => warnings.push(message) })).toMatchObject([NOTES]);
  expect(warnings).toEqual(
    [/b.SKILL.*a.SKILL\.md is also named "notes"/, /c.SKILL.*needs a "description"/, /d.SKILL.*not YAML/].map((words) =>
      expect.stringMatching(words),
    ),
  );
});

test('the model sees all of a description of 1,024 characters', async () => {
  const description = `${'word '.repeat(204)}end.`;
  const skills = await loadSkills(folderOf({ 'a/SKILL.md': `---\ndescription: ${description}\n---\n` }));
  const { model } = await play(withCapabilities(loopWith({}), { skills }), [{ answer: 'Done.' }]);
  expect(model.prompts[0]).toContain(description);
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
