import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join, parse, resolve } from 'node:path';

const MAX_NAME_CHARS = 60;

/** Turns any name that a model or a user chose into one safe segment of a path. */
export function safeName(name: string): string {
  const safe = name.replace(/[^\p{L}\p{N}._-]+/gu, '_').replace(/^[.-]+|\.+$/g, '_');
  return [...safe].slice(-MAX_NAME_CHARS).join('') || '_';
}

/**
 * Creates a folder that only its owner can read. If the folder is new, it gets a `.gitignore` that ignores all of it.
 */
export async function makePrivateFolder(folder: string): Promise<void> {
  const created = await mkdir(folder, { recursive: true, mode: 0o700 });
  if (created) await writeFile(join(folder, '.gitignore'), '*\n');
}

/**
 * Saves an artifact and returns its path. It never overwrites: if the name is taken by other content, it adds a number.
 */
export async function saveArtifact(folder: string, runId: string, name: string, content: string): Promise<string> {
  const dir = resolve(folder, safeName(runId));
  await mkdir(dir, { recursive: true, mode: 0o700 });
  const { name: stem, ext } = parse(safeName(name));
  for (let copy = 1; ; copy++) {
    const path = join(dir, `${stem}${copy > 1 ? `-${copy}` : ''}${ext}`);
    try {
      await writeFile(path, content, { flag: 'wx', mode: 0o600 });
      return path;
    } catch (thrown) {
      if ((thrown as NodeJS.ErrnoException).code !== 'EEXIST') throw thrown;
      if ((await readFile(path, 'utf8')) === content) return path;
    }
  }
}
