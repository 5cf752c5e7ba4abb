import { type Op, op } from 'loopchart';
import { begin, refuse } from '../shared/folder/begin.js';
import { editFilesAction } from './actions/revisions.js';
import { refreshed } from './open-files.js';
import type { Coding, Context } from './setup.js';

/** A caller's starting vars can't stand in for the check. */
const UNCHECKED = { checked: false, passed: false };

export async function init(ctx: Context): Promise<Op<Coding>> {
  const { dir, check } = ctx.options;
  const missing = [
    !ctx.input.trim() && 'a description of the code',
    !dir && 'the folder to work in (--dir, or /dir in the terminal chat)',
    !check?.trim() && 'a command that checks it (--check)',
  ].filter(Boolean);
  if (missing.length > 0)
    return refuse(`Nothing was written. Give ${new Intl.ListFormat('en').format(missing as string[])}.`);

  const begun = await begin(ctx);
  if ('error' in begun) return begun;
  const { root, target, overview: feedback } = begun;
  if (!target) return op.Continue({ vars: { root, ...UNCHECKED }, feedback, load: [editFilesAction.name] });
  try {
    const { hash, code } = await refreshed(target.root, { path: target.path, hash: null, code: null });
    return op.Continue({ vars: { root, target: { ...target, hash }, code, ...UNCHECKED }, feedback });
  } catch (error) {
    return refuse(error);
  }
}
