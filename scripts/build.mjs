// Builds dist, unless it already is what these sources give. So each npm script can ask for a build, and one happens.
import { execSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

const RECORD = 'node_modules/.cache/loopchart-build';
const INPUTS = [
  ...JSON.parse(readFileSync('tsconfig.build.json', 'utf8')).include,
  ...readdirSync('scripts').flatMap((name) => (name.endsWith('.mjs') ? `scripts/${name}` : [])),
  'package.json',
  'tsconfig.json',
  'tsconfig.build.json',
  // npm's list of what is installed: the compiler, and the packages that get bundled.
  'node_modules/.package-lock.json',
];

function filesUnder(path) {
  if (!existsSync(path)) return [];
  if (!statSync(path).isDirectory()) return [path];
  return readdirSync(path)
    .sort()
    .flatMap((name) => filesUnder(join(path, name)));
}

function digestOf(paths) {
  const hash = createHash('sha256');
  for (const file of paths.flatMap(filesUnder)) hash.update(`\0${file}\0`).update(readFileSync(file));
  return hash.digest('hex');
}

await import('./precompile-prompts.mjs');
// Taken before the build, so that a file that is saved during it counts as changed.
const inputs = digestOf(INPUTS);
const record = () => `${inputs} ${digestOf(['dist'])}`;

if (!existsSync(RECORD) || readFileSync(RECORD, 'utf8') !== record()) {
  rmSync('dist', { recursive: true, force: true });
  try {
    execSync('tsc -p tsconfig.build.json', { stdio: 'inherit' });
  } catch {
    process.exit(1);
  }
  await import('./bundle.mjs');
  await import('./join-for-node.mjs');
  mkdirSync(dirname(RECORD), { recursive: true });
  writeFileSync(RECORD, record());
}
