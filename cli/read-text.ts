import { readFile, stat } from 'node:fs/promises';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { UsageError } from './exit.js';

const MAX_BYTES = 100_000_000;

/** A file that the command line names, in UTF-8 or whatever its BOM says. */
export async function readText(path: string): Promise<string> {
  const { size = 0 } = (await stat(path).catch(() => undefined)) ?? {};
  if (size > MAX_BYTES) throw new UsageError(`${path} is larger than ${MAX_BYTES / 1e6} MB, too large to read.`);
  const bytes = await readFile(path).catch(({ code, message }: NodeJS.ErrnoException) => {
    throw new UsageError(`Cannot read ${path}: ${code === 'ENOENT' ? 'no such file' : message}.`);
  });
  return legacyHookDecode(bytes);
}
