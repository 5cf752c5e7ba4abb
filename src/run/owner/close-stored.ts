import { claimRun } from '../../store/claims.js';
import { isEnded, readStanding } from '../../store/steps.js';
import { readLatest, type Store } from '../../store/store.js';
import { EntryRecorder } from '../../store/thread/entry-recorder.js';
import { Journal } from '../journal.js';

/** Ends a run whose loop this process doesn't know, and so without its `finalize`. */
export async function closeStored(store: Store, id: string): Promise<void> {
  const lease = await claimRun(store, id);
  try {
    const stored = await readLatest(store, id);
    if (!stored || isEnded(stored.summary.status)) return;
    const standing = readStanding(stored.steps);
    const journal = new Journal(store, { stored, standing, lease });
    const recorder = new EntryRecorder(() => '', standing);
    for (const { context } of standing.toReversed().filter(({ phase }) => !isEnded(phase))) {
      const outcome = { status: 'cancelled', reason: 'cancelled' } as const;
      const checkpoint = { phase: 'cancelled', cause: 'cancel', context: { ...context, wait: null, outcome } } as const;
      journal.add(() => ({ entries: recorder.checkpoint(checkpoint, Date.now()) }));
      await journal.checkpoint(checkpoint);
    }
    await journal.end();
  } finally {
    await lease.release();
  }
}
