import type { Observable } from 'rxjs';
import type { FlowEvent, FlowState } from '../../machines/flow.js';
import type { Json, JsonObject } from '../../machines/json.js';
import type { RunResult } from '../../machines/outcome.js';
import type { RunEvent } from '../define/events.js';
import type { LoopSpec } from '../define/loop.js';
import { redactSaid } from '../define/secrets/taken.js';
import type { WaitResponse } from '../states/work/perform.js';
import type { ThreadStore } from '../store/thread/view.js';
import { sendToFlow } from './send-event.js';
import type { LoopActor } from './session/actor.js';
import type { Session, Waiting } from './session/session.js';
import type { OpenWait } from './session/waits.js';

/**
 * One loop at work on one input.
 *
 * With a store, this object keeps working while the run waits, even if another process goes on with it. `events$`,
 * `waits` and `result` then show what that process does, and `respond`, `steer` and `cancel` reach it. A runtime keeps
 * up to 1,000 waiting runs in memory. Of older ones it keeps only the jobs and deadlines, and reads the rest from the
 * store when it is needed.
 */
export interface Run<Vars = JsonObject, Output = Json, Flow = FlowState | undefined, Sent = FlowEvent> {
  /** Identifies the run in events and in the store. */
  readonly id: string;
  /** The name of the run's loop. */
  readonly loop: string;
  /**
   * Resolves when the run has ended, however long it waits before that. It never rejects, so check the result's
   * `status`.
   */
  readonly result: Promise<RunResult<Vars, Output, Flow>>;
  /**
   * Resolves to the result, or to `{ status: 'waiting', waits }` as soon as the run can only wait. With a store, the
   * process may then exit. After you have answered a wait, read this again for a new promise.
   */
  readonly settled: Promise<RunResult<Vars, Output, Flow> | Waiting>;
  /**
   * An RxJS observable of the events of this run and its descendants, up to this run's `run.end`. It doesn't replay, so
   * subscribe before your next `await`. A subscriber that throws doesn't disturb the run.
   *
   * @example
   * ```ts
   * import type { Run } from 'loopchart';
   *
   * declare const run: Run;
   * run.events$.subscribe((event) => {
   *   if (event.type === 'action') console.log(event.name, event.params);
   * });
   * ```
   */
  readonly events$: Observable<RunEvent>;
  /**
   * The XState actor that runs the loop's chart. A child's live vars are in the context of
   * `actor.getSnapshot().children[childId]`.
   */
  readonly actor: LoopActor;
  /** The waits that are open now, including those of children. */
  readonly waits: readonly OpenWait[];
  /** Stops every request, handler and child. Each run's `finalize` still runs, the deepest child's first. */
  cancel(): void;
  /**
   * Adds a user message to the next turn of this run, and of its children that are at work. The text passes `redact`
   * and the `input` guards, and then reaches the model even if that takes one more turn. Returns false if the run is
   * ending, or has no turn left.
   */
  steer(text: string): boolean;
  /**
   * Answers a wait of this run or of one of its children. The promise resolves once the answer is stored, and rejects
   * if another process answered first.
   *
   * Throws a `RespondError` if the wait is unknown, answered or past its deadline. It also throws, and leaves the wait
   * open, if the response doesn't fit the wait or this process couldn't go on with the run.
   */
  respond(waitId: string, response: WaitResponse): Promise<void>;
  /**
   * Gives an event to the loop's flow, which takes it before the run's next step. Resolves to true once the event is
   * stored, or to false if the run is ending and has no thread to keep the event. Throws if the loop has no flow.
   */
  send(event: Sent): Promise<boolean>;
  /**
   * Lets go of the run without ending it, as a crash would. `finalize` doesn't run, and `result` resolves with the
   * reason `detached`. A stored run can be resumed.
   */
  detach(): void;
}

/**
 * The `Run` that lives in one session, as with no store. A stored run that is still going gets a `RunHandle` instead.
 */
export class SessionRun implements Run {
  readonly id: string;
  readonly loop: string;
  readonly #session: Session;
  readonly #spec: LoopSpec;
  readonly #threads: ThreadStore;

  constructor(session: Session, spec: LoopSpec, threads: ThreadStore) {
    const { run } = session.actor.getSnapshot().context;
    this.id = run.id;
    this.loop = run.loop;
    this.#session = session;
    this.#spec = spec;
    this.#threads = threads;
  }

  get result(): Run['result'] {
    return this.#session.result;
  }

  get settled(): Run['settled'] {
    return this.#session.settled;
  }

  get events$(): Run['events$'] {
    return this.#session.publisher.events$;
  }

  get actor(): LoopActor {
    return this.#session.actor;
  }

  get waits(): readonly OpenWait[] {
    return this.#session.waits.open;
  }

  // These are arrow functions, so that they can be passed to a button or a signal without binding.
  readonly cancel = (): void => this.#session.cancel();
  readonly steer = (text: string): boolean => this.#session.steer(redactSaid(String(text), this.#spec.redact));
  readonly send = (event: FlowEvent): Promise<boolean> => {
    const { thread } = this.actor.getSnapshot().context.run;
    return sendToFlow({ loop: this.#spec, threads: this.#threads, thread }, event, (checked) =>
      this.#session.send(checked),
    );
  };
  readonly respond = (waitId: string, response: WaitResponse): Promise<void> => this.#session.respond(waitId, response);
  readonly detach = (): void => this.#session.detach();
}
