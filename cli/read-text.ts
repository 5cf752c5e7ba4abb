import { readFile } from 'node:fs/promises';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { UsageError } from './exit.js';

/** A file that the command line names, in UTF-8 or whatever its BOM says. */
export async function readText(path: string): Promise<string> {
  const bytes = await readFile(path).catch(({ code, message }: NodeJS.ErrnoException) => {
    throw new UsageError(`Cannot read ${path}: ${code === 'ENOENT' ? 'no such file' : message}.`);
  });
  return legacyHookDecode(bytes);
}
