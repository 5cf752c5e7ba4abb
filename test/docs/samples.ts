import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('../..', import.meta.url));

export const pages = ['README.md', ...readdirSync(join(root, 'docs')).map((file) => `docs/${file}`)]
  .filter((path) => path.endsWith('.md'))
  .map((path) => ({ path, text: readFileSync(join(root, path), 'utf8') }));

export const samples = pages.flatMap(({ path, text }) =>
  [...text.matchAll(/^```(tsx?|js)\n([\s\S]*?)^```/gm)].map(([, language, code], index) => ({
    file: `${path.replace(/\W/g, '-')}-${index + 1}.${language}`,
    code,
  })),
);

/** The Temporal SDK is installed for `npm run test:temporal` alone, so that test compiles these. */
export const needsTemporal = ({ code }) => code.includes("'@temporalio/");

/** Compiles each sample as a strict module of a program in `folder`, and gives the compiler's errors. */
export function compile(chosen, folder = root) {
  mkdirSync(join(folder, '.loopchart'), { recursive: true });
  const dir = mkdtempSync(join(folder, '.loopchart', 'samples-'));
  const compilerOptions = {
    strict: true,
    module: 'nodenext',
    target: 'es2023',
    jsx: 'react-jsx',
    types: ['node'],
    checkJs: true,
    skipLibCheck: true,
    noEmit: true,
    moduleDetection: 'force',
  };
  writeFileSync(join(dir, 'tsconfig.json'), JSON.stringify({ compilerOptions, files: chosen.map(({ file }) => file) }));
  for (const { file, code } of chosen) writeFileSync(join(dir, file), code);
  const { stdout, stderr, status } = spawnSync(
    process.execPath,
    [join(root, 'node_modules/typescript/bin/tsc'), '-p', dir],
    { encoding: 'utf8' },
  );
  rmSync(dir, { recursive: true });
  return status === 0 ? '' : `${stdout}${stderr}` || 'The compiler did not run.';
}
