// Puts the built package beside the SDK, where a user's install would have it. A link wouldn't find its peers.
import { execSync } from 'node:child_process';
import { cpSync, existsSync, rmSync } from 'node:fs';

const here = (path) => new URL(path, import.meta.url);

if (!existsSync(here('node_modules/@temporalio/worker')))
  execSync('npm ci --ignore-scripts', { cwd: here('.'), stdio: 'inherit' });
rmSync(here('node_modules/loopchart'), { recursive: true, force: true });
for (const part of ['package.json', 'dist'])
  cpSync(here(`../../${part}`), here(`node_modules/loopchart/${part}`), { recursive: true });
