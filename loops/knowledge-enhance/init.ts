import { type LoopCtx, type Op, op } from 'loopchart';
import { begin, refuse } from '../shared/folder/begin.js';
import { type FolderOptions, HOW_TO_GIVE_A_FOLDER } from '../shared/folder/options.js';
import { isDocument } from '../shared/knowledge/file-index.js';
import { retrieverIn } from '../shared/knowledge/retriever.js';
import { search } from './search.js';
import type { Research } from './setup.js';

/** The question itself is the first search, which saves a turn. */
export async function init(ctx: LoopCtx<Research, unknown, FolderOptions>): Promise<Op<Research>> {
  if (!ctx.input.trim()) return refuse('There is no question. Ask one for the sources to answer.');
  const begun = await begin(ctx);
  if ('error' in begun) return begun;
  const { root, target, paths } = begun;
  if (!retrieverIn(ctx.deps) && !paths.some(isDocument))
    return refuse(
      `There are no sources to search, such as Markdown or text files. ${HOW_TO_GIVE_A_FOLDER}, or attach some.`,
    );

  try {
    const { vars, feedback } = await search({ ...ctx, vars: { ...ctx.vars, root } }, ctx.redact(ctx.input));
    return op.Continue({ vars: { ...vars, root, target }, feedback });
  } catch (cause) {
    return refuse(
      new Error(`The sources could not be searched: ${cause instanceof Error ? cause.message : cause}`, { cause }),
    );
  }
}
