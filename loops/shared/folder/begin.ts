// The start that the loops on files share.
import { type FailOp, type LoopCtx, op, render } from 'loopchart';
import { overview } from '../../../prompts/folder.generated.js';
import { inertText } from '../markdown.js';
import { rootOf } from './confine.js';
import { filesOf } from './files.js';
import type { FolderOptions } from './options.js';
import { claimTarget, type Target } from './target.js';

export interface Beginning {
  readonly root: string | null;
  readonly target: Target | null;
  readonly paths: readonly string[];
  /** For `init`'s feedback: file names are data, so they stay out of the instruction. */
  readonly overview: string;
}

const SHOWN_PATHS = 40;

/** Checks the `dir` and `out` options, and lists the files. */
export async function begin(ctx: LoopCtx<object, unknown, FolderOptions>): Promise<Beginning | FailOp<object>> {
  const { dir, out } = ctx.options;
  try {
    const root = dir ? await rootOf(dir) : null;
    const target = out ? await claimTarget(root, out, ctx.options) : null;
    const { paths, partial } = await filesOf({ ...ctx, vars: { root } }).list();
    const shown = paths.slice(0, SHOWN_PATHS);
    return { root, target, paths, overview: render(overview, { shown, total: paths.length, partial }).trim() };
  } catch (error) {
    return refuse(error);
  }
}

/** Fails with the message as the answer, so that no model is asked to explain it. */
export function refuse(error: unknown): FailOp<object> {
  return op.Fail(error, { answer: inertText(error instanceof Error ? error.message : String(error)) });
}
