// Gives a stored run's handle one unbroken stream of events and one result, however many sessions and processes have
// had the run.
import type { Observable } from 'rxjs';
import type { RunResult } from '../../../machines/outcome.js';
import type { RunEvent } from '../../define/events.js';
import { EventStream } from '../session/event-stream.js';

export class EventOutlet {
  readonly #stream = new EventStream();
  /**
   * The ids of the open waits and live children that have been announced. Every new session announces them again, and
   * those events are dropped.
   */
  readonly #announced = new Set<string>();
  /** The jobs that were started here and whose session has been dropped, by the ids of their waits. */
  readonly #jobs = new Map<string, AbortController>();
  readonly #result: Promise<RunResult>;
  #resolve!: (result: RunResult) => void;
  #isAwaited = false;
  #heldBack: (() => void)[] | undefined;

  constructor() {
    this.#result = new Promise((resolve) => {
      this.#resolve = resolve;
    });
  }

  get events$(): Observable<RunEvent> {
    return this.#stream.events$;
  }

  get result(): Promise<RunResult> {
    this.#isAwaited = true;
    return this.#result;
  }

  /** Whether anything depends on the run's next events. */
  get isAttended(): boolean {
    return this.#isAwaited || this.#stream.isObserved || this.#jobs.size > 0;
  }

  keepJobs(jobs: Iterable<[waitId: string, job: AbortController]>): void {
    for (const [waitId, job] of jobs) this.#jobs.set(waitId, job);
  }

  /** Buffers the events until the returned function is called. It does nothing if somebody is subscribed already. */
  hold(): () => void {
    if (this.#stream.isObserved || this.#heldBack) return () => {};
    const held: (() => void)[] = [];
    this.#heldBack = held;
    return () => {
      for (const tell of held) tell();
      this.#heldBack = undefined;
    };
  }

  /**
   * Passes an event on. `isLater` means that it isn't from the handle's first session, so that the events which only
   * announce a restored run are dropped.
   */
  emit(event: RunEvent, isLater: boolean): void {
    if (isLater && isRestored(event)) return;
    if (event.type === 'wait' || event.type === 'child.start') {
      const id = event.type === 'wait' ? event.waitId : event.childId;
      if (this.#announced.has(id)) return;
      this.#announced.add(id);
    }
    if (event.type === 'child.end') this.#announced.delete(event.childId);
    if (event.type === 'wait.end') {
      this.#announced.delete(event.waitId);
      if (event.how === 'cancelled' || event.how === 'timeout') this.#jobs.get(event.waitId)?.abort();
      this.#jobs.delete(event.waitId);
    }
    this.#tell(() => this.#stream.next(event));
  }

  finish(result: RunResult): void {
    for (const job of this.#jobs.values()) job.abort();
    this.#tell(() => {
      this.#stream.complete();
      this.#resolve(result);
    });
  }

  #tell(tell: () => void): void {
    if (this.#heldBack) this.#heldBack.push(tell);
    else tell();
  }
}

function isRestored(event: RunEvent): boolean {
  if (event.type === 'run.start') return event.resumed === true;
  return event.type === 'state' && event.cause === 'run.restored';
}
