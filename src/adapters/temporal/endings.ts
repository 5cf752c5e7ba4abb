// Makes the store agree with Temporal about whether a run has ended.
import { closeStored } from '../../run/owner/close-stored.js';
import type { Forgetter } from '../../store/memory/forgetter.js';
import { isEnded } from '../../store/steps.js';
import type { RunSummary, Store } from '../../store/store.js';
import type { TemporalClient } from './connection.js';
import { isNotFound } from './inquiry.js';

/**
 * A client stores a run before it starts the workflow. After this long without one, the start is taken to have failed.
 */
const START_MS = 30_000;

/** Ends a stored run whose workflow was terminated or never started, since it would hold up its thread for good. */
export async function closeIfOrphaned(
  client: TemporalClient,
  store: Store,
  summary: RunSummary,
  forgetter?: Forgetter,
): Promise<void> {
  if (!summary.temporal || isEnded(summary.status)) return;
  const isOrphaned = await client.workflow
    .getHandle(summary.id)
    .describe()
    .then(
      ({ status }) => status.name !== 'RUNNING' && status.name !== 'CONTINUED_AS_NEW',
      (thrown: unknown) => isNotFound(thrown) && Date.now() - summary.updatedAt > START_MS,
    );
  if (!isOrphaned) return;
  await forgetter?.finishEdit(summary);
  // A failure is ignored: another process may be closing the run, and whoever finds it still open tries again.
  await closeStored(store, summary.id).catch(() => {});
}

/** Cancels the run, and resolves once it has ended. */
export async function endRun(client: TemporalClient, store: Store, id: string): Promise<void> {
  const summary = await store.readSummary(id);
  if (!summary?.temporal || isEnded(summary.status)) return;
  const handle = client.workflow.getHandle(id);
  await handle.cancel().catch((thrown: unknown) => isNotFound(thrown) || Promise.reject(thrown));
  await handle.result().catch(() => closeIfOrphaned(client, store, summary));
}

/** Ends a run that an edit has withdrawn, and then has the memory forget it. */
export async function endWithdrawn(
  client: TemporalClient,
  store: Store,
  id: string,
  forgetter: Forgetter | undefined,
): Promise<void> {
  await endRun(client, store, id);
  await forgetter?.forgetWithdrawn(id);
}
