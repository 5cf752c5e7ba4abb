import { checkConfig } from '../../define/checks.js';
import type { AnyLoop } from '../../define/context.js';
import { loopSpecOf } from '../../define/loop.js';
import { type ExploreOptions, exploreRules, type Setup } from './options.js';
import { buildRepertoire } from './repertoire.js';
import { createProgressLine, createReport, type ExploreReport } from './report.js';
import { Search } from './search.js';

/**
 * Plays every model and every approver against the real engine, handlers included, and looks for a path on which `never`
 * is true. It rejects if it can't finish, so a report that `holds` has covered every path.
 *
 * @example
 * const report = await explore({
 *   loop: support,
 *   calls: { refund: [{ cents: 500 }, { cents: 50_000 }] },
 *   deps: () => fakeShop(),
 *   never: ({ deps }) => deps.paid > 10_000,
 * });
 */
export async function explore<Vars, Needs, Options, Deps extends Needs = Needs>(
  options: ExploreOptions<Vars, Deps, Options> & { readonly loop: AnyLoop<Vars, Needs, Options, unknown> },
): Promise<ExploreReport> {
  checkConfig('explore', options, exploreRules, ['loop', 'never']);
  const { depth = 6, messages = [], maxPaths = 20_000 } = options;
  const setup = { ...options, depth, messages, maxPaths } as unknown as Setup;
  const repertoire = await buildRepertoire(loopSpecOf(setup.loop), setup.calls);
  const line = createProgressLine();
  try {
    return createReport(setup, repertoire, await new Search(setup, repertoire).run(setup.onProgress ?? line.show));
  } finally {
    line.clear();
  }
}
