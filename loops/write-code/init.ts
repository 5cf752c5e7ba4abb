import { type Op, op } from 'loopchart';
import { begin, refuse } from '../shared/folder/begin.js';
import type { Context } from './revision.js';
import type { Coding } from './setup.js';
import { readSource } from './source-file.js';

export async function init(ctx: Context): Promise<Op<Coding>> {
  const { dir, out, check } = ctx.options;
  const missing = [
    !ctx.input.trim() && 'a description of the code',
    !dir && 'the folder to work in (--dir)',
    !out && 'the file to write (--out)',
    !check?.trim() && 'a command that checks it (--check)',
  ].filter(Boolean);
  // A failure, unlike the other loops' early exits: here, success means that the check has passed.
  if (missing.length > 0)
    return refuse(`Nothing was written. Give ${new Intl.ListFormat('en').format(missing as string[])}.`);

  const begun = await begin(ctx);
  if ('error' in begun) return begun;
  try {
    const source = begun.target && (await readSource(begun.target));
    if (source?.code)
      await ctx.emit.artifact({ name: `${source.target.path.split('/').at(-1)}.orig`, content: source.code });
    return op.Continue({ vars: { root: begun.root, ...source, passed: false }, feedback: begun.overview });
  } catch (error) {
    return refuse(error);
  }
}
