import { keepTrying } from '../define/patience.js';
import { beingRun, type Lease, runKey, type Store } from './store.js';

export type Claims = Pick<Store, 'claim'>;

/** Takes the lease on a run. Throws at once if a living process owns it. */
export async function claimRun(store: Claims, id: string): Promise<Lease> {
  const lease = await store.claim(runKey(id));
  if (!lease) throw beingRun(id);
  return lease;
}

/** Waits until a key can be claimed, with no time limit. Use it only for a key that nobody holds for long. */
export async function claimWhenFree(store: Claims, key: string): Promise<Lease> {
  return (await keepTrying(() => store.claim(key))) as Lease;
}

export async function isUnowned(store: Claims, id: string): Promise<boolean> {
  const lease = await store.claim(runKey(id));
  await lease?.release();
  return lease !== undefined;
}

/** Leases that hold within this process alone. */
export class MemoryClaims implements Claims {
  readonly #claimed = new Set<string>();
  readonly #released = new WeakSet<Lease>();

  readonly claim = (key: string): Lease | undefined => {
    if (this.#claimed.has(key)) return undefined;
    const lease: Lease = {
      release: () => {
        if (!this.isLost(lease)) this.#claimed.delete(key);
        this.#released.add(lease);
      },
    };
    this.#claimed.add(key);
    return lease;
  };

  isTaken(key: string): boolean {
    return this.#claimed.has(key);
  }

  isLost(lease: Lease): boolean {
    return this.#released.has(lease);
  }
}
