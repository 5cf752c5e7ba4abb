// Tells a host that freezes a function after its response of the work that is still going on.
import { keepTrying } from '../../define/patience.js';
import type { Reopening } from '../../run/shared/shared-runs.js';
import { isUnowned } from '../../store/claims.js';
import type { Settings } from './options.js';

/** An owner lets go of a run a moment after its last step. If the run is owned for longer, it has been answered meanwhile. */
const RELEASE_MS = 2_000;

/** To be called during a request, with the ids of the runs that it may have set to work. It ignores a rejection. */
export type KeepAlive = (runIds: Promise<readonly string[]>) => void;

export function createKeepAlive({ runs, waitUntil, onError }: Settings, reopening: Reopening): KeepAlive {
  if (!waitUntil) return (runIds) => void runIds.catch(() => {});

  async function settle(id: string): Promise<void> {
    await new Promise<void>((resolve, reject) => {
      const caughtUp = (isParked: boolean): void => {
        if (!isParked) return;
        stop();
        resolve();
      };
      const close = (failure: unknown): void => (failure === undefined ? resolve() : reject(failure));
      const stop = runs.follow(id, { event() {}, caughtUp, close }, reopening);
    });
    await keepTrying(async () => (await isUnowned(runs.store, id)) || undefined, RELEASE_MS);
  }

  return (runIds) => {
    const settled = runIds.catch(() => []).then((ids) => Promise.all(ids.map((id) => settle(id).catch(onError))));
    waitUntil(settled.then(() => {}));
  };
}
