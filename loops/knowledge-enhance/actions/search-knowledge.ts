import { queryParams } from '../../shared/knowledge/retrieve.js';
import { search } from '../search.js';
import { defineAction } from '../setup.js';

export const searchKnowledgeAction = defineAction({
  name: 'search_knowledge',
  description: 'Search the sources. Each passage comes with the number to cite it by.',
  params: queryParams,
  idempotent: true,
  timeoutMs: 120_000,
  handle: (ctx) => search(ctx, ctx.params.query),
});
