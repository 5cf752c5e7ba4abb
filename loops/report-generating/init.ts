import { type LoopCtx, type Op, op } from 'loopchart';
import { begin, refuse } from '../shared/folder/begin.js';
import { type FolderOptions, HOW_TO_GIVE_A_FOLDER } from '../shared/folder/options.js';
import type { Drafting } from './setup.js';

export async function init(ctx: LoopCtx<Drafting, unknown, FolderOptions>): Promise<Op<Drafting>> {
  if (!ctx.input.trim()) return refuse('There is no subject. Say what the report should cover.');
  const begun = await begin(ctx);
  if ('error' in begun) return begun;
  const { root, target, paths, overview } = begun;
  if (paths.length === 0)
    return refuse(`There are no reference files to report on. ${HOW_TO_GIVE_A_FOLDER}, or attach files.`);
  return op.Continue({ vars: { root, target }, feedback: overview });
}
