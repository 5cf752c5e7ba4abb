import { type ContinueOp, type LoopCtx, op, render } from 'loopchart';
import { results } from '../../prompts/knowledge-enhance.generated.js';
import { placeOf } from '../shared/folder/excerpts.js';
import { retrieve } from '../shared/knowledge/retrieve.js';
import type { Research } from './setup.js';

const LIMIT = 5;

/** Numbers what it finds. A passage keeps its number when it is found again. */
export async function search(ctx: LoopCtx<Research>, query: string): Promise<ContinueOp<Research>> {
  const { passages: found, note } = await retrieve(ctx, query, { limit: LIMIT, documentsOnly: true });
  const passages = [...ctx.vars.passages];
  const hits = found.map((passage) => {
    const known = passages.findIndex(({ source, text }) => source === passage.source && text === passage.text);
    const number = known >= 0 ? known + 1 : passages.push(passage);
    return { number, place: placeOf(passage), title: passage.title ?? '', text: passage.text };
  });
  const isNothingNew = passages.length === ctx.vars.passages.length;
  return op.Continue({
    vars: { passages, queries: [...ctx.vars.queries, query.slice(0, 200)], caveat: note },
    feedback: render(results, { hits, isNothingNew, note }).trim(),
  });
}
