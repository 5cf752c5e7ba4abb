// The samples in comments, which an editor shows on hover.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { compile, root } from './samples.js';

const sources = ['machines', 'src', 'loops', 'visualizer'].flatMap((folder) =>
  readdirSync(join(root, folder), { recursive: true, encoding: 'utf8' })
    .filter((file) => /\.tsx?$/.test(file))
    .map((file) => ({ path: `${folder}/${file}`, text: readFileSync(join(root, folder, file), 'utf8') })),
);

const examples = sources.flatMap(({ path, text }) =>
  [...text.replace(/^ *\*(?: |$)/gm, '').matchAll(/^@example.*\n```(tsx?)\n([\s\S]*?)^```/gm)].map(
    ([, language, code], index) => ({ file: `${path.replace(/\W/g, '-')}-${index + 1}.${language}`, code }),
  ),
);

test('every @example compiles against the built package', () => {
  expect(examples).toHaveLength(sources.flatMap(({ text }) => text.match(/@example\b(?!\.)/g) ?? []).length);
  expect(compile(examples)).toBe('');
});
