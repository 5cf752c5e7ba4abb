import { clip, type LoopCtx } from 'loopchart';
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

/** The best match among the loops. One word in common is chance, unless a file comes with it. */
export function routeByText(catalogue: Catalogue, ctx: LoopCtx): Route {
  const query = queryOf(ctx);
  const best = catalogue.search(query).find(({ kind }) => kind === 'loop');
  const words = new Set(
    Array.from(new Intl.Segmenter('en', { granularity: 'word' }).segment(query.toLowerCase()), (part) => part.segment),
  );
  const shared = best ? [...words].filter((word) => catalogue.search(word).includes(best)) : [];
  const fits = best !== undefined && (shared.length > 1 || ctx.attachments.length > 0);
  return {
    analysis: 'No model is set, so the request was matched by its words.',
    loop: fits ? best.name : null,
    capabilities: matchByText(catalogue, ctx),
  };
}
