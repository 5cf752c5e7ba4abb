import { type Action, defineAction, type LoopCtx, op, render } from 'loopchart';
import * as v from 'valibot';
import { found, match } from '../../prompts/capabilities.generated.js';
import type { Capability, Catalogue } from './catalogue.js';
import { chunksOf, listOf } from './listing.js';

export const MAX_MATCHES = 8;
const CHUNK_CHARS = 6_000;
const CALLS_AT_ONCE = 4;
const MAX_CHUNKS = 1 + 4 * CALLS_AT_ONCE;

const matches = v.object({ names: v.array(v.string()) });

type Finding = { readonly entries: readonly Capability[]; readonly isPartial: boolean };

export function searchAction(catalogue: Catalogue): Action {
  return defineAction({
    name: 'search_capabilities',
    description: 'Find the tools, loops and skills for a need, among those that are not loaded yet.',
    params: v.object({
      query: v.pipe(
        v.string(),
        v.nonEmpty(),
        v.maxLength(1_000),
        v.description('What you need to do, in a few words.'),
      ),
    }),
    idempotent: true,
    async handle(ctx) {
      const { entries, isPartial } = await search(catalogue, ctx.params.query, ctx);
      return op.Continue({ feedback: render(found, { list: listOf(entries.slice(0, MAX_MATCHES)), isPartial }) });
    },
  });
}

/** The speed tier reads the best full-text matches. It reads on only if none fits, since a need may be put in other words. */
async function search(catalogue: Catalogue, query: string, ctx: LoopCtx): Promise<Finding> {
  const ranked = catalogue.ranked(query);
  if (ranked.length <= MAX_MATCHES) return { entries: ranked, isPartial: false };
  const chunks = chunksOf(ranked, CHUNK_CHARS);
  const unread = chunks.slice(0, MAX_CHUNKS);
  for (let batch = unread.splice(0, 1); batch.length > 0; batch = unread.splice(0, CALLS_AT_ONCE)) {
    const picks = await Promise.allSettled(batch.map((chunk) => pick(chunk, query, ctx)));
    ctx.signal.throwIfAborted();
    const entries = picks.flatMap((picked) => (picked.status === 'fulfilled' ? picked.value : []));
    if (entries.length > 0) return { entries, isPartial: false };
    if (picks.some(({ status }) => status === 'rejected')) return { entries: catalogue.search(query), isPartial: true };
  }
  return { entries: [], isPartial: chunks.length > MAX_CHUNKS };
}

async function pick(chunk: readonly Capability[], query: string, ctx: LoopCtx): Promise<Capability[]> {
  const { names } = await ctx.forge({
    name: 'match_capabilities',
    tier: 'speed',
    prompt: render(match, { max: MAX_MATCHES }),
    data: `The need: ${query}\n\nThe capabilities:\n${listOf(chunk)}`,
    output: matches,
    timeline: false,
    maxAttempts: 2,
  });
  return [...new Set(names)].flatMap((name) => chunk.find((entry) => entry.name === name) ?? []);
}
