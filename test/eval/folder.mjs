import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const parent = mkdtempSync(join(tmpdir(), 'loopchart-eval-'));
process.on('exit', () => rmSync(parent, { recursive: true, force: true }));

/** A new folder with these files, which lasts until the process ends. */
export function folderWith(files) {
  const dir = mkdtempSync(join(parent, 'case-'));
  for (const [name, text] of Object.entries(files)) writeFileSync(join(dir, name), text);
  return dir;
}
