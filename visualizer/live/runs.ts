import { failureOf } from '../../src/define/json/failure.js';
import type { WatchedRun } from '../../src/run/options.js';
import type { Watcher } from '../../src/run/watcher.js';
import { isEnded } from '../../src/store/steps.js';
import type { RunSummary, Store, StoredRun } from '../../src/store/store.js';
import type { Update } from '../protocol.js';
import { Recording } from './recording.js';

/** Older ones are forgotten, so that a long-lived program doesn't grow. A store still has them. */
const MAX_ENDED_RECORDINGS = 100;

/** All the runs there are to see: those of this process, and those in the store. */
export class Runs {
  readonly breakpoints: Set<string>;
  readonly listeners = new Set<() => void>();
  readonly #store: Store | undefined;
  readonly #recordings = new Map<string, Recording>();
  #closed = false;

  constructor(store: Store | undefined, breakpoints: readonly string[]) {
    this.#store = store;
    this.breakpoints = new Set(breakpoints);
  }

  /** The latest first. */
  get live(): RunSummary[] {
    return [...this.#recordings.values()].flatMap(({ summary }) => summary ?? []).reverse();
  }

  readonly changed = (): void => {
    for (const listener of this.listeners) listener();
  };

  readonly watch = (watched: WatchedRun): Watcher | undefined => {
    if (this.#closed) return undefined;
    const { id } = watched.run;
    const recording = new Recording(watched, this.breakpoints, this.changed);
    this.#forget(id);
    this.#recordings.set(id, recording);
    const ended = [...this.#recordings].filter(([, other]) => other.ended);
    for (const [oldId] of ended.slice(0, -MAX_ENDED_RECORDINGS)) this.#forget(oldId);

    watched.run.events$.subscribe(({ type, depth, seq }) => {
      if (type === 'run.start' && depth === 0 && seq > 0) void this.#addPast(recording, seq);
    });
    return recording;
  };

  recording(id: string): Recording | undefined {
    return this.#recordings.get(id);
  }

  async stored(): Promise<NonNullable<Update['stored']>> {
    try {
      const runs = (await this.#store?.list()) ?? [];
      for (const { id, updatedAt } of runs) {
        // Another process has gone on with a run that waited here, or that this one let go of.
        const { summary, ended } = this.#recordings.get(id) ?? {};
        if (summary && (ended || summary.status === 'waiting') && updatedAt > summary.updatedAt) this.#forget(id);
      }
      return { runs };
    } catch (thrown) {
      return { runs: [], error: failureOf(thrown).message };
    }
  }

  async read(id: string): Promise<StoredRun> {
    const { summary, steps = [] } = this.#recordings.get(id) ?? {};
    const run = summary ? { summary, steps: [...steps] } : await this.#store?.read(id);
    if (!run) throw new RangeError(`There is no run "${id}" in this process${this.#store ? ' or in its store' : ''}.`);
    return run;
  }

  /** No run stays paused with nobody to resume it. */
  close(): void {
    this.#closed = true;
    for (const { gate } of this.#recordings.values()) gate.remove();
  }

  #forget(id: string): void {
    this.#recordings.get(id)?.gate.remove();
    this.#recordings.delete(id);
  }

  /** A resumed run is shown with what it did before its event number `seq`. */
  async #addPast(recording: Recording, seq: number): Promise<void> {
    const { id } = recording.watched.run;
    try {
      const stored = await this.#store?.read(id);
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
