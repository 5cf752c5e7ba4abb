import type { RunFilter, RunSummary, Store } from './store.js';

/** Whether the run meets every condition of the filter, apart from those that choose a page. */
export function matchesFilter(run: RunSummary, filter: RunFilter): boolean {
  const { thread = run.thread, status = run.status, loop = run.loop, owner, hasWaits, dueBy, before } = filter;
  return (
    run.thread === thread &&
    run.status === status &&
    run.loop === loop &&
    (owner === undefined || run.meta?.owner === owner) &&
    (!hasWaits || Boolean(run.waits?.length)) &&
    (dueBy === undefined || (run.deadline !== undefined && run.deadline <= dueBy)) &&
    (before === undefined || run.updatedAt < before)
  );
}

/**
 * Lists all the runs that match, the earliest first. A user's own store may not know every filter, so each run is
 * checked again.
 */
export async function findRuns(
  store: Pick<Store, 'list'>,
  filter: Omit<RunFilter, 'limit' | 'after'>,
): Promise<RunSummary[]> {
  return (await store.list(filter)).filter((run) => matchesFilter(run, filter)).reverse();
}

/** The thread's runs that work, queue or wait. */
export async function findUnended(store: Pick<Store, 'list'>, thread: string): Promise<RunSummary[]> {
  const found = [
    ...(await findRuns(store, { thread, hasWaits: true })),
    ...(await findRuns(store, { thread, status: 'running' })),
  ];
  return [...new Map(found.map((run) => [run.id, run])).values()];
}
