import type { RunEvent } from '../../src/define/events.js';
import type { WatchedRun } from '../../src/run/options.js';
import type { Watcher } from '../../src/run/watcher.js';
import { type Recorded, Recorder } from '../../src/store/recorder.js';
import type { Checkpoint } from '../../src/store/steps.js';
import type { RunSummary, StoredRun } from '../../src/store/store.js';
import type { Control, WatchedStep } from '../protocol.js';
import { Gate } from './gate.js';

/** One root run of this process, in the steps that a store would hold. */
export class Recording implements Watcher {
  readonly watched: WatchedRun;
  readonly gate: Gate;
  /** It only grows. When its start changes, it is another array. */
  steps: WatchedStep[] = [];
  /** The events since the last step. */
  pending: RunEvent[] = [];
  summary: RunSummary | undefined;
  ended = false;
  readonly #recorder = new Recorder();
  readonly #changed: () => void;
  #startedAt: number | undefined;

  constructor(watched: WatchedRun, breakpoints: ReadonlySet<string>, changed: () => void) {
    this.watched = watched;
    this.gate = new Gate(breakpoints, watched.clocks);
    this.#changed = changed;
    // A cancel gets through a pause, whoever sends it. In `finalize` it changes no state, so only XState tells of it.
    const { actor } = watched.run;
    actor.system.inspect((seen) => {
      if (seen.type === '@xstate.event' && seen.actorRef === actor && seen.event.type === 'cancel') this.gate.remove();
    });
  }

  get control(): Control | null {
    return this.ended ? null : { paused: this.gate.paused, held: this.gate.held, waits: this.watched.run.waits };
  }

  event(event: RunEvent): void {
    this.#recorder.event(event);
    this.pending.push(event);
    this.#changed();
  }

  checkpoint(checkpoint: Checkpoint): Promise<void> | undefined {
    this.#add(this.#recorder.checkpoint(checkpoint));
    return this.gate.enter(checkpoint);
  }

  parked(): void {
    this.#add(this.#recorder.flush());
  }

  end(): void {
    this.ended = true;
    this.gate.remove();
    const last = this.#recorder.flush();
    // A run that was let go of stands as it did, which is also what its store says.
    this.#add(last && this.summary && !this.#recorder.hasEnded ? { ...last, summary: this.summary } : last);
  }

  /** Puts what a resumed run did earlier in front of what it has done here. */
  prepend({ summary, steps }: StoredRun): void {
    this.steps = [...steps, ...this.steps];
    this.#startedAt = summary.startedAt;
    this.summary &&= { ...this.summary, startedAt: summary.startedAt };
    this.#changed();
  }

  #add(recorded: Recorded | undefined): void {
    if (recorded) {
      const pausedMs = this.gate.takeHeldMs();
      this.steps.push(pausedMs > 0 ? { ...recorded.step, pausedMs } : recorded.step);
      this.summary = { ...recorded.summary, startedAt: this.#startedAt ?? recorded.summary.startedAt };
      this.pending = [];
    }
    this.#changed();
  }
}
