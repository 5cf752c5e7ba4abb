import { type AnyLoop, clip, isLoop, type LoopCtx, localize } from 'loopchart';
import { type Catalogue, namesOf } from '../capabilities/catalogue.js';
import type { Route } from './vars.js';

const MAX_GUESSES = 5;

export function queryOf({ input, attachments }: LoopCtx): string {
  return [...attachments.slice(0, 8).map(({ name }) => baseName(name)), clip(input, 2_000)].join(' ');
}

/** The folders above a file say nothing of the task. */
function baseName(path: string): string {
  return path.split(/[/\\]/).at(-1) ?? path;
}

/** With no judge to ask. Skills are left out: one that is loaded by mistake would steer the answer. */
export function matchByText(catalogue: Catalogue, ctx: LoopCtx): string[] {
  const matches = catalogue.search(queryOf(ctx)).filter(({ kind }) => kind !== 'skill');
  return namesOf(matches.slice(0, MAX_GUESSES));
}

/** The best match among the loops. One word in common is chance, unless there is a file and a loop with rules to read it. `last` has the conversation so far. */
export function routeByText(catalogue: Catalogue, ctx: LoopCtx, last: string | null): Route {
  const query = queryOf(ctx);
  const words = new Set(
    Array.from(new Intl.Segmenter('en', { granularity: 'word' }).segment(query.toLowerCase()), (part) => part.segment),
  );
  const fits = (name: string, loop: AnyLoop): boolean => {
    const matching = [...words].filter((word) => namesOf(catalogue.search(word)).includes(name));
    if (ctx.attachments.length > 0)
      return matching.length > 1 || (!last && isLoop(loop) && loop.config.offlineModel !== undefined);
    // The examples in a loop's usage share words such as "what went wrong" with any question.
    const subject =
      `${name} ${localize(loop.description) || loop.usage} ${localize(loop.description, 'zh')}`.toLowerCase();
    return matching.length > 1 && matching.some((word) => subject.includes(word));
  };
  const best = catalogue.ofKind('loop', namesOf(catalogue.search(query))).find(({ name, loop }) => fits(name, loop));
  return {
    analysis: 'No model is set, so the request was matched by its words.',
    loop: best?.name ?? last,
    capabilities: matchByText(catalogue, ctx),
  };
}
