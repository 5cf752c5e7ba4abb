// Records the run's steps in the workflow, and passes them to activities that write them to the shared store.
import { condition, scheduleActivity } from '@temporalio/workflow';
import type { RunEvent } from '../../../define/events.js';
import type { Watcher } from '../../../run/watcher.js';
import { type Recorded, Recorder } from '../../../store/recorder.js';
import type { Checkpoint } from '../../../store/steps.js';
import {
  ACTIVITY,
  MAX_INLINE_CHARS,
  type Mirrored,
  type RecordTask,
  type RootRun,
  type Unstored,
} from '../protocol.js';
import type { LargePayloads } from './large-payloads.js';

const RECORD_TIMEOUT_MS = 60_000;
const LONGEST_RETRY_MS = 5_000;

/**
 * Most steps are sent with the activity of the stage that follows them. Only the rest need an activity of their own.
 */
export class Mirror implements Watcher {
  readonly #payloads: LargePayloads;
  readonly #root: RootRun;
  readonly #recorder: Recorder;
  readonly #startedAt: number;
  readonly #steps: Recorded[] = [];
  /** Counts of steps: those known to be stored, those that an activity has, and those that somebody waits for. */
  #stored: number;
  #sent: number;
  #awaited = 0;
  #hasNews = false;

  constructor(payloads: LargePayloads, root: RootRun, { steps, startedAt }: Mirrored, standing: readonly Checkpoint[]) {
    this.#payloads = payloads;
    this.#root = root;
    this.#recorder = new Recorder(standing, { startedAt });
    this.#startedAt = startedAt;
    this.#stored = this.#sent = steps;
    void this.#keepUp();
  }

  get isUpToDate(): boolean {
    return this.#steps.length === 0 && !this.#hasNews;
  }

  get position(): Mirrored {
    return { steps: this.#stored + this.#steps.length, startedAt: this.#startedAt };
  }

  /** Records an event. Pass it as followers see it: numbered across all executions, and never repeated. */
  note(event: RunEvent): void {
    this.#recorder.event(event);
    this.#hasNews ||= event.type === 'wait' || event.type === 'stream.start' || event.type === 'stream.discard';
  }

  checkpoint(checkpoint: Checkpoint): void {
    if (checkpoint.cause !== 'run.restored') this.#add(this.#recorder.checkpoint(checkpoint));
  }

  parked(): void {
    this.#add(this.#recorder.flush());
  }

  end(): Promise<void> {
    this.#add(this.#recorder.flush());
    return this.waitUntilStored();
  }

  /** Resolves once the steps so far are in the store. */
  waitUntilStored(): Promise<void> {
    const { steps } = this.position;
    this.#awaited = steps;
    return condition(() => this.#stored >= steps);
  }

  /** Hands the unstored steps to `deliver`, which must have stored them by the time it resolves. */
  async carry<Result>(deliver: (unstored: Unstored) => Promise<Result>): Promise<Result> {
    const { steps } = this.position;
    this.#sent = steps;
    try {
      const result = await deliver({ from: this.#stored, steps: [...this.#steps] });
      this.#stored += this.#steps.splice(0, Math.max(0, steps - this.#stored)).length;
      return result;
    } catch (thrown) {
      this.#sent = this.#stored;
      throw thrown;
    }
  }

  #add(recorded: Recorded | undefined): void {
    this.#hasNews = false;
    if (recorded) this.#steps.push(recorded);
  }

  async #keepUp(): Promise<never> {
    const options = { startToCloseTimeout: RECORD_TIMEOUT_MS, retry: { maximumInterval: LONGEST_RETRY_MS } };
    for (;;) {
      await condition(() => this.#hasNews || this.#sent < this.position.steps || this.#stored < this.#awaited);
      if (this.#hasNews) this.#add(this.#recorder.flush('running'));
      await this.carry(async (unstored) => {
        const payload = this.#payloads.pack<RecordTask>({ root: this.#root, unstored }, MAX_INLINE_CHARS);
        await scheduleActivity(ACTIVITY.record, [payload], options);
        this.#payloads.discard(payload);
      });
    }
  }
}
