import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { chartAsMermaid } from 'loopchart/visualizer';
import { expect, test } from 'vitest';
import { compile, needsTemporal, pages, root, samples } from './samples.js';

test('every code sample compiles against the built package', () => {
  expect(samples.length).toBeGreaterThan(20);
  expect(compile(samples.filter((sample) => !needsTemporal(sample)))).toBe('');
});

test('a wrong sample would not', () => {
  expect(compile([{ file: 'wrong.ts', code: "import { op } from 'loopchart';\nop.Exit({ anwser: '' });" }])).toContain(
    'anwser',
  );
});

test('every link leads to a file, and to a heading that it has', () => {
  const anchorsOf = (file) =>
    [...readFileSync(file, 'utf8').matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = pages.flatMap(({ path, text }) =>
    [...text.replace(/```[\s\S]*?```|`[^`\n]*`/g, '').matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].flatMap(
      ([link, target, anchor]) => {
        const file = target ? join(root, dirname(path), target) : join(root, path);
        return existsSync(file) && (!anchor || anchorsOf(file).includes(anchor)) ? [] : `${path}: ${link}`;
      },
    ),
  );
  expect(broken).toEqual([]);
});

test("the README's table lists every page", () => {
  const [readme, ...docs] = pages;
  expect(docs.map(({ path }) => path).filter((path) => !readme.text.includes(`(${path})`))).toEqual([]);
});

test('the diagram is the real chart', () => {
  expect(pages.find(({ path }) => path === 'docs/architecture.md').text).toContain(
    `\`\`\`mermaid\n${chartAsMermaid()}\`\`\``,
  );
});
