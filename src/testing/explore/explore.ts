import { checkConfig } from '../../define/checks.js';
import type { AnyLoop } from '../../define/context.js';
import { getLoopSpec } from '../../define/loop.js';
import { type ExploreOptions, exploreRules, type Setup } from './options.js';
import { buildRepertoire } from './repertoire.js';
import { createProgressLine, createReport, type ExploreReport } from './report.js';
import { Search } from './search.js';

/**
 * Checks that something can never happen, whatever the model and the approvers do. It plays their possible moves
 * against the real engine, with your handlers, and reports the shortest path on which `never` is true.
 *
 * Each path is played from its start, so the loop must do the same thing each time. It rejects if it can't finish, so a
 * report that `holds` has covered every path of the listed moves, up to `depth`.
 *
 * @example
 * ```ts
 * import type { AnyLoop } from 'loopchart';
 * import { explore } from 'loopchart/testing';
 *
 * declare const support: AnyLoop<object, { paid: number }>;
 * const report = await explore({
 *   loop: support,
 *   calls: { refund: [{ cents: 500 }, { cents: 50_000 }] },
 *   deps: () => ({ paid: 0 }),
 *   never: ({ deps }) => deps.paid > 10_000,
 * });
 * console.log(report.text);
 * ```
 */
export async function explore<Vars, Needs, Options, Deps extends Needs = Needs>(
  options: ExploreOptions<Vars, Deps, Options> & { readonly loop: AnyLoop<Vars, Needs, Options, unknown> },
): Promise<ExploreReport> {
  checkConfig('explore', options, exploreRules, ['loop', 'never']);
  const { depth = 6, messages = [], maxPaths = 20_000 } = options;
  const setup = { ...options, depth, messages, maxPaths } as unknown as Setup;
  const repertoire = await buildRepertoire(getLoopSpec(setup.loop), setup.calls);
  const line = createProgressLine();
  try {
    return createReport(setup, repertoire, await new Search(setup, repertoire).run(setup.onProgress ?? line.show));
  } finally {
    line.clear();
  }
}
