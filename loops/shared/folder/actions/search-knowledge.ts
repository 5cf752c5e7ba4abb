import { op } from 'loopchart';
import { queryParams, retrieve } from '../../knowledge/retrieve.js';
import { keep, numbered, placeOf } from '../excerpts.js';
import { defineAction, TIMEOUT_MS } from './setup.js';

export const searchKnowledgeAction = defineAction({
  name: 'search_knowledge',
  description: "Find the passages that are most about some keywords. Use it when you don't know the exact text.",
  params: queryParams,
  idempotent: true,
  timeoutMs: TIMEOUT_MS,
  async handle(ctx) {
    const { passages, note } = await retrieve(ctx, ctx.params.query, { limit: 4 });
    const found = passages.map((passage) => `${placeOf(passage)}\n${numbered(passage)}`);
    return op.Continue({
      vars: { excerpts: keep(ctx.vars.excerpts, passages) },
      feedback: [...(found.length > 0 ? found : ['Nothing matches. Try other words.']), note].join('\n\n').trim(),
    });
  },
});
