import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { expect, test } from 'vitest';
import { scratch } from '../store/stores.js';

test('an order is saved at its approval, and finished by a new process, with each side effect once', async () => {
  const outfile = '.cache/order-flow.mjs';
  await build({
    entryPoints: ['examples/order-flow/main.ts'],
    outfile,
    bundle: true,
    format: 'esm',
    packages: 'external',
    tsconfigRaw: {},
  });
  const file = join(scratch(), 'order.json');
  const run = () => promisify(execFile)(process.execPath, [outfile, file]);
  expect(await run()).toEqual({
    stdout: 'Reserved a kettle.\nThe charge needs an approval. Run this again to give it.\n',
    stderr: '',
  });
  expect(await run()).toEqual({
    stdout: 'Charged 3900 cents.\nShipped a kettle.\nYour kettle is paid for. It is on its way.\n',
    stderr: '',
  });
});
