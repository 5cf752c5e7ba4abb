// The work of `runtime.prune`, which erases old runs and threads.
import { checkConfig, type Rule } from '../define/checks.js';
import { findRuns, matchesFilter } from '../store/filter.js';
import type { Forgetter } from '../store/memory/forgetter.js';
import { isEnded } from '../store/steps.js';
import { hasCode, type Page, type Store, threadKey } from '../store/store.js';

const PAGE_SIZE = 1_000;

/** The options of `runtime.prune`. */
export interface PruneOptions {
  /** Runs and threads that last changed before this time are erased. It is a `Date`, or milliseconds since 1970. */
  readonly before: Date | number;
}

/** What `runtime.prune` has erased. */
export type Pruned = {
  /** How many runs outside threads were erased. */
  readonly runs: number;
  /** How many threads were erased, each with all its runs. */
  readonly threads: number;
};

const time: Rule = [
  (value) => Number.isFinite(value instanceof Date ? value.getTime() : value),
  'a Date, or a time in milliseconds',
];

export async function prune(store: Store, options: PruneOptions, forgetter: Forgetter | undefined): Promise<Pruned> {
  checkConfig('runtime.prune', options, { before: time }, ['before']);
  const before = Number(options.before);
  // Everything is listed before anything is erased, because a page can't start after an id that is gone.
  const runs = await collect(
    (page) => store.list({ ...page, before }),
    (run) => matchesFilter(run, { before }) && isEnded(run.status) && run.thread === undefined && !run.damage,
    ({ id, memoryScope }) => ({ id, memoryScope }),
  );
  const threads = await collect(
    (page) => store.listThreads(page),
    ({ updatedAt }) => updatedAt > 0 && updatedAt < before,
    ({ id }) => id,
  );
  // A fork is erased with its original's thread.
  const unended = [...(await findRuns(store, { status: 'running' })), ...(await findRuns(store, { hasWaits: true }))];
  const inUse = new Set(unended.map(({ thread, forkedIn }) => thread ?? forkedIn));

  const pruned = { runs: 0, threads: 0 };
  await forgetter?.forgetRuns(runs);
  for (const { id } of runs) if (await unlessInUse(async () => store.remove(id))) pruned.runs++;
  for (const id of threads)
    if (!inUse.has(id) && (await unlessInUse(() => removeIfIdle(store, id, before, forgetter)))) pruned.threads++;
  return pruned;
}

/**
 * Erases a thread whose runs all ended before that time. The claim keeps a message that has just come from starting,
 * and that message's own claim on its run stops the removal.
 */
async function removeIfIdle(
  store: Store,
  thread: string,
  before: number,
  forgetter: Forgetter | undefined,
): Promise<boolean> {
  const lease = await store.claim(threadKey(thread));
  try {
    const runs = lease && (await findRuns(store, { thread }));
    const isIdle = runs?.every(({ status, updatedAt }) => isEnded(status) && updatedAt < before);
    if (!isIdle) return false;
    await forgetter?.forgetThread(thread);
    return await store.removeThread(thread);
  } finally {
    await lease?.release();
  }
}

function unlessInUse(remove: () => Promise<boolean>): Promise<boolean> {
  return remove().catch((thrown: unknown) => (hasCode(thrown, 'owned') ? false : Promise.reject(thrown)));
}

async function collect<Item extends { readonly id: string }, Kept>(
  list: (page: Page) => Item[] | Promise<Item[]>,
  isWanted: (item: Item) => boolean,
  keep: (item: Item) => Kept,
): Promise<Kept[]> {
  const kept: Kept[] = [];
  for (let after: string | undefined; ; ) {
    const page = await list({ limit: PAGE_SIZE, after });
    kept.push(...page.filter(isWanted).map(keep));
    after = page.at(-1)?.id;
    if (page.length < PAGE_SIZE) return kept;
  }
}
