import type { Observable } from 'rxjs';
import type { Json, JsonObject } from '../../machines/json.js';
import type { RunResult } from '../../machines/outcome.js';
import type { RunEvent } from '../define/events.js';
import { redactSaid } from '../define/secrets/taken.js';
import type { WaitResponse } from '../states/work/perform.js';
import type { LoopActor } from './session/actor.js';
import type { Session, Waiting } from './session/session.js';
import type { OpenWait } from './session/waits.js';

/**
 * One loop at work on one input. While a stored run waits, this follows the store: `events$`, `waits` and `result` show
 * what other processes do, and `respond`, `steer` and `cancel` reach the run wherever it is. Past 1,000 waiting runs, a runtime
 * keeps only the jobs and deadlines of the oldest.
 */
export interface Run<Vars = JsonObject, Output = Json> {
  readonly id: string;
  readonly loop: string;
  /** Never rejects. */
  readonly result: Promise<RunResult<Vars, Output>>;
  /** The result, or the open waits as soon as the run can only wait. Read it again after answering one. */
  readonly settled: Promise<RunResult<Vars, Output> | Waiting>;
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
  /** Lets go of the run without ending it, as a crash would. A stored run can be resumed. */
  detach(): void;
}

export class SessionRun implements Run {
  readonly id: string;
  readonly loop: string;
  readonly #session: Session;
  readonly #redact: (text: string) => string;

  constructor(session: Session, redact: (text: string) => string) {
    const { run } = session.actor.getSnapshot().context;
    this.id = run.id;
    this.loop = run.loop;
    this.#session = session;
    this.#redact = redact;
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
  readonly steer = (text: string): boolean => this.#session.steer(redactSaid(String(text), this.#redact));
  readonly respond = (waitId: string, response: WaitResponse): Promise<void> => this.#session.respond(waitId, response);
  readonly detach = (): void => this.#session.detach();
}
