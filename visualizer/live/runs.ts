import type { AnyActorRef, InspectionEvent } from 'xstate';
import type { ThreadEntry } from '../../machines/thread.js';
import { toFailure } from '../../src/define/json/failure.js';
import { hostWatchers } from '../../src/run/hosting.js';
import type { WatchedRun } from '../../src/run/options.js';
import type { Watcher } from '../../src/run/watcher.js';
import { isUnowned } from '../../src/store/claims.js';
import { isEnded } from '../../src/store/steps.js';
import type { RunSummary, Store, StoredRun } from '../../src/store/store.js';
import type { ListedRun, Update } from '../protocol.js';
import { Machines } from './machines.js';
import { Recording } from './recording.js';
import { StoredList } from './stored-list.js';

/** Older ones are forgotten, so that a long-lived program doesn't grow. A store still has them. */
const MAX_ENDED_RECORDINGS = 100;

/** All the runs there are to see: those of this process, and those in the store. */
export class Runs {
  readonly breakpoints: Set<string>;
  readonly listeners = new Set<() => void>();
  readonly machines = new Machines(() => this.changed());
  readonly store: Store | undefined;
  readonly #recordings = new Map<string, Recording>();
  /** The recordings that the store has been seen to hold, so that it is known when one is removed. */
  readonly #wereStored = new WeakSet<Recording>();
  /** The `updatedAt` at which each run was found with no owner. It isn't claimed again, which could thwart a resume. */
  readonly #ownerless = new Map<string, number>();
  readonly #list: StoredList | undefined;
  #closed = false;

  constructor(store: Store | undefined, breakpoints: readonly string[]) {
    this.store = store;
    this.#list = store && new StoredList(store);
    this.breakpoints = new Set(breakpoints.map((name) => name.replace(/^guards\./, '')));
  }

  /** The latest first. */
  get live(): RunSummary[] {
    return [...this.#recordings.values()].flatMap(({ summary }) => summary ?? []).reverse();
  }

  readonly changed = (): void => {
    for (const listener of this.listeners) listener();
  };

  readonly watch = (watched: WatchedRun): Watcher | undefined => {
    const { id } = watched.run;
    // A loop in an inspected machine may be on a watched runtime too.
    if (this.#closed || this.#recordings.get(id)?.watched.run === watched.run) return undefined;
    if (watched.host) this.machines.adopt(watched.host, 'run', id);
    const recording = new Recording(watched, this.breakpoints, this.changed);
    this.#forget(id);
    this.#recordings.set(id, recording);
    const ended = [...this.#recordings].filter(([, other]) => other.ended);
    for (const [oldId] of ended.slice(0, -MAX_ENDED_RECORDINGS)) this.#forget(oldId);

    watched.run.events$.subscribe(({ type, depth, seq }) => {
      if (type === 'run.start' && depth === 0 && seq > 0) void this.#addPast(recording, seq);
    });
    void watched.run.settled
      .then(async () => (await this.store?.readSummary(id)) && this.#wereStored.add(recording))
      .catch(() => {});
    return recording;
  };

  readonly inspect = (seen: InspectionEvent): void => {
    if (this.#closed) return;
    const { system } = seen.actorRef as AnyActorRef;
    if (seen.type === '@xstate.actor')
      hostWatchers.set(system, (hostWatchers.get(system) ?? new Set()).add(this.watch));
    this.machines.see(seen);
  };

  recording(id: string): Recording | undefined {
    return this.#recordings.get(id);
  }

  async stored(): Promise<NonNullable<Update['stored']>> {
    try {
      const earlier = [...this.#recordings].filter(([, recording]) => this.#wereStored.has(recording));
      const runs = (await this.#list?.read()) ?? [];
      const watched = runs.filter(({ id }) => this.#recordings.has(id));
      for (const [id] of earlier)
        if (!watched.some((run) => run.id === id) && !(await this.store?.readSummary(id))) this.#forget(id);
      for (const { id, updatedAt } of watched) {
        // Another process has gone on with a run that waited here, or this one has let go of it.
        const { summary, ended } = this.#recordings.get(id) ?? {};
        const isOvertaken = summary && (ended || summary.status === 'waiting') && updatedAt > summary.updatedAt;
        if (isOvertaken || (ended && summary?.status === 'running')) this.#forget(id);
      }
      const running = runs.filter(({ status }) => status === 'running');
      const verdicts = await Promise.all(running.map((run) => this.#isInterrupted(run)));
      const interrupted = new Set(running.filter((_, index) => verdicts[index]));
      const mark = (run: RunSummary): ListedRun => (interrupted.has(run) ? { ...run, interrupted: true } : run);
      return { runs: interrupted.size > 0 ? runs.map(mark) : runs };
    } catch (thrown) {
      return { runs: [], error: toFailure(thrown).message };
    }
  }

  async read(id: string): Promise<StoredRun> {
    const { summary, steps = [] } = this.#recordings.get(id) ?? {};
    const run = summary ? { summary, steps: [...steps] } : await this.store?.read(id);
    if (!run) throw this.noSuchRun(id);
    const { thread, earlier } = run.summary;
    if (run.earlier || !earlier || thread === undefined) return run;
    return { ...run, earlier: await this.readThread(thread, earlier) };
  }

  /** With no store, a thread is in the memory of the runtime that ran it. */
  async readThread(id: string, filter?: Parameters<Store['readThread']>[1]): Promise<readonly ThreadEntry[]> {
    const recording = [...this.#recordings.values()].findLast(({ summary }) => summary?.thread === id);
    return (await (recording?.watched.threads ?? this.store)?.readThread(id, filter)) ?? [];
  }

  noSuchRun(id: string): RangeError {
    return new RangeError(`There is no run "${id}" in this process${this.store ? ' or in its store' : ''}.`);
  }

  /** No run stays paused with nobody to resume it. */
  close(): void {
    this.#closed = true;
    for (const { gate } of this.#recordings.values()) gate.remove();
  }

  async #isInterrupted({ id, updatedAt, temporal }: RunSummary): Promise<boolean> {
    if (temporal || this.#recordings.has(id)) return false;
    if (this.#ownerless.get(id) !== updatedAt) {
      if (!this.store || !(await isUnowned(this.store, id))) return false;
      this.#ownerless.set(id, updatedAt);
    }
    return true;
  }

  #forget(id: string): void {
    this.#recordings.get(id)?.gate.remove();
    this.#recordings.delete(id);
  }

  /** A resumed run is shown with what it did before its event number `seq`. */
  async #addPast(recording: Recording, seq: number): Promise<void> {
    const { id } = recording.watched.run;
    try {
      const stored = await this.store?.read(id);
      if (!stored) return;
      const { summary, steps } = stored;
      const firstNew = steps.findIndex(({ events }) => events.some((event) => event.seq >= seq));
      // To resume a run that has ended only gives its result again.
      if (firstNew < 0 && isEnded(summary.status)) this.#forget(id);
      else recording.prepend({ summary, steps: firstNew < 0 ? steps : steps.slice(0, firstNew) });
    } catch (thrown) {
      console.error('loopchart: the visualizer shows this run only from where it was resumed.', thrown);
    }
  }
}
