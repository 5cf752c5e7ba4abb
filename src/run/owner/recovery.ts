// Takes over the stored runs whose owner has died, or whose deadline has passed.
import pLimit from 'p-limit';
import { sleep } from '../../define/abort.js';
import { isUnowned } from '../../store/claims.js';
import { findRuns } from '../../store/filter.js';
import { hasCode, type RunSummary, type Store } from '../../store/store.js';
import type { Run } from '../run.js';
import type { Reopening } from '../shared/shared-runs.js';
import type { Means, Runs } from './runs.js';

const AT_ONCE = 8;
/** How long `recover` waits for a run's `deps`. That run still goes on whenever they come. */
const SLOW_DEPS_MS = 3_000;
/** After this, a takeover that still waits for its `deps` no longer keeps another from being tried. */
const STUCK_MS = 60_000;

export class Recovery {
  readonly #store: Store;
  readonly #runs: Runs;
  /**
   * Limits how many takeovers use the store at once. Waiting for `deps` is outside this limit, so that it holds up no
   * other run.
   */
  readonly #withRoom = pLimit(AT_ONCE);
  readonly #underWay = new Map<string, { readonly since: number; readonly run: Promise<Run | undefined> }>();

  constructor(store: Store, runs: Runs) {
    this.#store = store;
    this.#runs = runs;
  }

  async recover(reopening: Reopening): Promise<Run[]> {
    const found = [
      ...(await findRuns(this.#store, { status: 'running' })),
      ...(await findRuns(this.#store, { dueBy: Date.now() })),
    ];
    const runs: (Run | undefined)[] = [];
    const done = new AbortController();
    let progressAt = Date.now();
    const takeovers = [...new Map(found.map((one) => [one.id, one])).values()].map(async (summary, index) => {
      runs[index] = await this.takeOver(summary, reopening);
      progressAt = Date.now();
    });
    void Promise.all(takeovers).finally(() => done.abort());
    const isStuck = (): boolean => this.#withRoom.activeCount === 0 && Date.now() - progressAt >= SLOW_DEPS_MS;
    while (!done.signal.aborted && !isStuck()) await sleep(SLOW_DEPS_MS / 10, done.signal);
    return runs.filter((run) => run !== undefined);
  }

  /** Resolves to the run if this process has taken it over. It never rejects. */
  takeOver(summary: RunSummary, reopening: Reopening): Promise<Run | undefined> {
    const { id } = summary;
    const known = this.#underWay.get(id);
    if (known && Date.now() - known.since < STUCK_MS) return known.run;
    const run = this.#takeOver(summary, reopening)
      .catch((thrown: unknown) => void (isBusy(thrown) || reopening.onError(thrown, summary)))
      .finally(() => this.#underWay.get(id)?.run === run && this.#underWay.delete(id));
    this.#underWay.set(id, { since: Date.now(), run });
    return run;
  }

  /**
   * Whether a run that is ahead in its thread's queue will go on, because it has an owner or this process takes it over
   * now.
   */
  async willGoOn(ahead: RunSummary, reopening: Reopening | undefined): Promise<boolean> {
    const { id } = ahead;
    if (this.#runs.findHeld(id)?.run.isHere) return true;
    if (this.#underWay.has(id) || !(await isUnowned(this.#store, id))) return true;
    const run = reopening && (await this.takeOver(ahead, reopening));
    // Another server may have claimed the run in the meantime.
    return run !== undefined || !(await isUnowned(this.#store, id));
  }

  /** Goes on with a run whose deadline has passed, under the handle that was waiting for that. */
  async wake(id: string, means: Means): Promise<void> {
    const summary = await this.#store.readSummary(id);
    try {
      if (summary && needsOwner(summary)) await this.#runs.inTurn(id, () => this.#runs.open(id, means));
    } catch (thrown) {
      if (!hasCode(thrown, 'owned')) throw thrown;
    }
    await means.handle?.refresh();
  }

  async #takeOver(summary: RunSummary, reopening: Reopening): Promise<Run | undefined> {
    const { id } = summary;
    const loop = reopening.loops.find(({ name }) => name === summary.loop);
    if (!loop || !needsOwner(summary) || this.#runs.isDraining || this.#runs.findHeld(id)?.run.isHere) return undefined;
    // Read the summary again, since the owner may have ended or parked the run since it was listed.
    const latest = await this.#withRoom(async () => (await isUnowned(this.#store, id)) && this.#store.readSummary(id));
    if (!latest || !needsOwner(latest)) return undefined;
    const means = { loop, live: { deps: await reopening.deps(latest) }, reopening };
    return this.#withRoom(() => this.#runs.inTurn(id, () => this.#runs.open(id, means)));
  }
}

function needsOwner({ status, temporal, deadline = Number.POSITIVE_INFINITY }: RunSummary): boolean {
  return !temporal && (status === 'running' || (status === 'waiting' && deadline <= Date.now()));
}

/** Another process got the run first, or this one has begun to drain. */
function isBusy(thrown: unknown): boolean {
  return hasCode(thrown, 'owned') || hasCode(thrown, 'draining');
}
