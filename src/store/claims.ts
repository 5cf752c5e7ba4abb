import { keepTrying } from '../define/patience.js';
import { beingRun, type Lease, runKey, type Store } from './store.js';

export type Claims = Pick<Store, 'claim'>;

/** Throws at once if a living process owns the run. */
export async function claimRun(store: Claims, id: string): Promise<Lease> {
  const lease = await store.claim(runKey(id));
  if (!lease) throw beingRun(id);
  return lease;
}

/** For a key that nobody holds for long. */
export async function claimWhenFree(store: Claims, key: string): Promise<Lease> {
  return (await keepTrying(() => store.claim(key))) as Lease;
}

export async function isUnowned(store: Claims, id: string): Promise<boolean> {
  const lease = await store.claim(runKey(id));
  await lease?.release();
  return lease !== undefined;
}
