import { writeFile } from 'node:fs/promises';
import { exportRun } from 'loopchart';
import { UsageError } from '../exit.js';
import type { StoreFlags } from '../flags.js';
import { Archive } from '../runs/archive.js';
import { print } from '../terminal/output.js';
import { screen } from '../terminal/screen.js';
import { inert, oneLine } from '../terminal/text.js';

export async function exportCommand(
  prefix: string,
  { store, output }: StoreFlags & { output?: string },
): Promise<void> {
  // Inside JSON, a character that is spelt out reads back as itself.
  const text = inert(exportRun(await new Archive(store).read(prefix)));
  if (output === undefined || output === '-') return print(text);
  await writeFile(output, text, { flag: 'wx', mode: 0o600 }).catch(({ code }: NodeJS.ErrnoException) => {
    throw new UsageError(code === 'EEXIST' ? `${output} exists already.` : `Cannot write ${output} (${code}).`);
  });
  screen.line(oneLine(`Wrote ${output}`));
}
