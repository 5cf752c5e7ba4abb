import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { type Boot, documentOf, policyOf } from '../document.js';

/** The page as the build bundled it. */
export async function loadPage(can: Boot['can']): Promise<{ html: string; policy: string }> {
  const root = dirname(createRequire(import.meta.url).resolve('loopchart/package.json'));
  const read = (name: string): Promise<string> => readFile(join(root, 'dist/visualizer/page', name), 'utf8');
  const [script, style] = await Promise.all([read('main.js'), read('main.css')]).catch((cause: Error) => {
    throw new Error(`The visualizer's page is not built: run "npm run build". (${cause.message})`, { cause });
  });
  const boot = { hashes: { script: hashOf(script), style: hashOf(style) }, can };
  return { html: documentOf(boot, script, style), policy: policyOf(boot) };
}

function hashOf(text: string): string {
  return createHash('sha256').update(text).digest('base64');
}
