import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('../..', import.meta.url));

const docs = readdirSync(join(root, 'docs'), { recursive: true, encoding: 'utf8' }).map((file) => `docs/${file}`);

export const pages = ['README.md', 'CONTRIBUTING.md', 'CHANGELOG.md', ...docs]
  // The generated pages' samples are compiled where they are written, in the comments.
  .filter((path) => path.endsWith('.md') && !/^docs\/api\/(?!README)/.test(path))
  .map((path) => ({ path, text: readFileSync(join(root, path), 'utf8') }));

/** A sample that the reader is told to save keeps that name, so that another can import it. */
export const samples = pages.flatMap(({ path, text }) =>
  [...text.matchAll(/(?:Save this as `(.+?)`.*\n\n)?^```(tsx?|js)\n([\s\S]*?)^```/gm)].map(
    ([, name, language, code], index) => ({
      page: path,
      file: name ?? `${path.replace(/\W/g, '-')}-${index + 1}.${language}`,
      code,
    }),
  ),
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
