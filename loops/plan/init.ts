import { type LoopCtx, type Op, op } from 'loopchart';
import { begin, refuse } from '../shared/folder/begin.js';
import { HOW_TO_GIVE_A_FOLDER } from '../shared/folder/options.js';
import { usableGathering, withheld } from './gathering.js';
import type { Planning, PlanOptions } from './setup.js';

export async function init(ctx: LoopCtx<Planning, unknown, PlanOptions>): Promise<Op<Planning>> {
  if (!ctx.input.trim()) return refuse('There is no goal to plan for. Say what you want to get done.');
  if (ctx.options.check && !ctx.options.dir)
    return refuse(`A check needs a folder to run in. ${HOW_TO_GIVE_A_FOLDER}.`);
  const begun = await begin(ctx);
  if ('error' in begun) return begun;
  const { root, target, paths, overview } = begun;
  const gathering = usableGathering(ctx, paths.length > 0);
  return op.Continue({
    vars: { root, target, gathering },
    feedback: overview,
    load: gathering,
    without: withheld(ctx),
  });
}
