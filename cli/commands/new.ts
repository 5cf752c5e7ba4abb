import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join, normalize } from 'node:path';
import { UsageError } from '../exit.js';
import { scaffold } from '../loops/scaffold.js';
import { print } from '../terminal/output.js';
import { inert, shellCommand } from '../terminal/text.js';

export async function newLoop(path: string): Promise<void> {
  const folder = normalize(path).replace(/(?<=.)[/\\]+$/, '');
  if (!/^[A-Za-z][\w-]{0,63}$/.test(basename(folder)))
    throw new UsageError(
      `"${basename(folder)}" can't name a loop. Use up to 64 letters, digits, - and _, with a letter first.`,
    );
  if (existsSync(folder)) throw new UsageError(`${folder} exists already. Nothing was written.`);

  const files = Object.entries(scaffold(basename(folder).replaceAll('-', '_')));
  for (const [name, content] of files) {
    await mkdir(dirname(join(folder, name)), { recursive: true });
    await writeFile(join(folder, name), content, { flag: 'wx' });
  }
  const target = isAbsolute(folder) || folder.startsWith('..') ? folder : `./${folder}`;
  const lines = [
    ...files.map(([name]) => `Created ${inert(join(folder, name))}`),
    '\nTest it, with loopchart and valibot installed:',
    `  ${shellCommand(['node', '--test', join(target, 'loop.test.mjs')])}`,
    'Run it:',
    `  ${shellCommand(['loopchart', 'run', target, 'Ada lives in London. She has two cats.', '--model', 'MODEL'])}`,
  ];
  print(lines.join('\n'));
}
