import { type LoopCtx, type Op, op } from 'loopchart';
import { begin, refuse } from '../shared/folder/begin.js';
import type { FolderVars } from '../shared/folder/files.js';
import { HOW_TO_GIVE_A_FOLDER } from '../shared/folder/options.js';
import type { QaOptions } from './setup.js';

export async function init(ctx: LoopCtx<FolderVars, unknown, QaOptions>): Promise<Op<FolderVars>> {
  if (!ctx.options.dir && ctx.attachments.length === 0)
    return refuse(`There are no files to look in. ${HOW_TO_GIVE_A_FOLDER}, or attach files.`);
  if (!ctx.input.trim()) return refuse('There is no question. Ask one about the files.');

  const begun = await begin(ctx);
  if ('error' in begun) return begun;
  if (begun.paths.length === 0)
    return refuse('The folder has no files to look in. Ignored and secret files are left out.');
  return op.Continue({ vars: { root: begun.root }, feedback: begun.overview });
}
