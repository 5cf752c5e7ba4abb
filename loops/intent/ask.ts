import { type Attachment, clip, type LoopCtx, render } from 'loopchart';
import * as v from 'valibot';
import { route } from '../../prompts/intent.generated.js';
import { type Catalogue, namesOf } from '../capabilities/catalogue.js';
import { firstChunkOf, listOf } from '../capabilities/listing.js';
import { MAX_MATCHES } from '../capabilities/search.js';
import { readText } from '../shared/text.js';
import { queryOf } from './full-text.js';
import type { IntentVars, Route } from './vars.js';

const LISTED_CHARS = { loop: 8_000, skill: 3_000, tool: 4_000 };
const SHOWN_ATTACHMENTS = 5;
const SHOWN_EXCHANGES = 3;
const EXCERPT_CHARS = 300;
/** More than is shown, so that a cut doesn't part a credential from its name. */
const MASKED_CHARS = 50_000;

const verdict = v.object({
  analysis: v.pipe(v.string(), v.description('What the user wants, in one sentence.')),
  loop: v.nullish(v.pipe(v.string(), v.description('The name of one loop, or "none".'))),
  capabilities: v.optional(v.pipe(v.array(v.string()), v.description('The names of tools and skills.')), []),
});

/** One call, of bounded size whatever the request and the catalogue hold. */
export async function askSpeedTier(
  catalogue: Catalogue,
  ctx: LoopCtx<IntentVars>,
  last: string | null,
): Promise<Route> {
  const exchanges = ctx.conversation.slice(-SHOWN_EXCHANGES).map(({ input, answer }) => ({
    user: excerpt(input, EXCERPT_CHARS, ctx),
    answer: clip(answer, EXCERPT_CHARS),
  }));
  // A follow-up such as "and the other one?" has no words of its own to search by.
  const used = catalogue.named([last ?? '', ...(ctx.previous?.vars.capabilities ?? [])]);
  const ranked = [...new Set([...used, ...catalogue.ranked(`${queryOf(ctx)} ${exchanges.at(-1)?.user ?? ''}`)])];
  const listed = (kind: keyof typeof LISTED_CHARS): string =>
    listOf(
      firstChunkOf(
        ranked.filter((entry) => entry.kind === kind),
        LISTED_CHARS[kind],
      ),
    );

  const { analysis, loop, capabilities } = await ctx.forge({
    name: 'route_request',
    tier: 'speed',
    prompt: render(route, {
      loops: listed('loop'),
      skills: listed('skill'),
      tools: listed('tool'),
      max: MAX_MATCHES,
      last: last ?? '',
    }),
    data: {
      ...(exchanges.length > 0 && { conversation: exchanges, last_loop: last ?? 'none' }),
      ...(ctx.vars.settings.length > 0 && { options_set: ctx.vars.settings }),
      attachments: await Promise.all(ctx.attachments.slice(0, SHOWN_ATTACHMENTS).map((file) => glance(file, ctx))),
      request: excerpt(ctx.input, 2_000, ctx),
    },
    output: verdict,
    timeline: false,
    maxAttempts: 2,
  });
  return {
    analysis: clip(analysis, 1_000),
    loop: catalogue.ofKind('loop', [loop?.trim() ?? ''])[0]?.name ?? null,
    capabilities: namesOf(catalogue.named(capabilities).slice(0, MAX_MATCHES)),
  };
}

/** Routing needs no credentials. */
function excerpt(text: string, maxChars: number, { redact }: LoopCtx): string {
  return clip(redact(text), maxChars);
}

async function glance(file: Attachment, { signal, redact }: LoopCtx): Promise<{ name: string; start: string }> {
  const name = clip(file.name, 200);
  try {
    const { text } = await readText(file, { maxLength: MASKED_CHARS, signal });
    return { name, start: redact(text).slice(0, EXCERPT_CHARS) };
  } catch {
    // The loop that needs the file will say what is wrong with it.
    return { name, start: '(not readable as text)' };
  }
}
