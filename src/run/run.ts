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
 * One loop at work on one input. While a stored run waits, this follows the store: `events$`, `waits` and `result` show
 * what other processes do, and `respond`, `steer` and `cancel` reach the run wherever it is. Past 1,000 waiting runs, a runtime
 * keeps only the jobs and deadlines of the oldest.
 */
export interface Run<Vars = JsonObject, Output = Json, Flow = FlowState | undefined, Sent = FlowEvent> {
  readonly id: string;
  readonly loop: string;
  /** Never rejects. */
  readonly result: Promise<RunResult<Vars, Output, Flow>>;
  /** The result, or the open waits as soon as the run can only wait. Read it again after answering one. */
  readonly settled: Promise<RunResult<Vars, Output, Flow> | Waiting>;
  /**
   * This run's events and its descendants', until its `run.end`. It doesn't replay: subscribe in the tick that made the
   * run. A subscriber that throws doesn't disturb the run.
   */
  readonly events$: Observable<RunEvent>;
  /** The XState actor. A child's live vars are in the context of `actor.getSnapshot().children[childId]`. */
  readonly actor: LoopActor;
  /** The open waits, children's too. */
  readonly waits: readonly OpenWait[];
  /** Stops every request, handler and child. Each run still passes `finalize`, the deepest first. */
  cancel(): void;
  /** Adds a user message to the next turn, also of the children at work. False if it is ending, or has no turn left. */
  steer(text: string): boolean;
  /**
   * Throws, and leaves the wait open, for a response that the run couldn't act on here; also if the wait is unknown or
   * answered. The promise resolves once the answer is stored, and rejects if another process answered first.
   */
  respond(waitId: string, response: WaitResponse): Promise<void>;
  /**
   * Gives an event to the loop's flow, which takes it before the run's next stage. Resolves once the event is stored.
   * Gives false if the run is ending and has no thread in which the flow lasts. Throws if the loop has no flow.
   */
  send(event: Sent): Promise<boolean>;
  /** Lets go of the run without ending it, as a crash would. A stored run can be resumed. */
  detach(): void;
}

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

  // Bound, so that they can be handed to a button or a signal as they are.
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
