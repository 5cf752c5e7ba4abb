// Some hosts freeze a function after its response. This uses `waitUntil` to keep it alive while runs are at work.
import { keepTrying } from '../../define/patience.js';
import type { Reopening } from '../../run/shared/shared-runs.js';
import { isUnowned } from '../../store/claims.js';
import type { HandlerSettings } from './options.js';

/**
 * How long to wait for a run's lease to be released after its last step. A lease that is held for longer means that the
 * run has been answered and is at work again.
 */
const RELEASE_MS = 2_000;

/**
 * Keeps the function alive until these runs end or wait. Call it during the request that may have started them. It
 * ignores a rejection.
 */
export type KeepAlive = (runIds: Promise<readonly string[]>) => void;

export function createKeepAlive({ runs, waitUntil, onError }: HandlerSettings, reopening: Reopening): KeepAlive {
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
