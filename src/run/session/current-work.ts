// Starts and stops the work of a loop's states. An invoked actor for each state would do the same, but would make a
// step cost a tenth more.
import type { Actor, AnyActorRef } from 'xstate';
import type { LoopChart } from '../../../machines/loop/chart.js';
import type { LoopContext } from '../../../machines/loop/context.js';
import type { EventOf, LoopEvent } from '../../../machines/loop/events.js';
import { findDueStart, type Stage } from '../../../machines/loop/position.js';
import type { StageInput, Work } from '../../../machines/loop/setup.js';

export type LoopActor = Actor<LoopChart>;

/** What the chart asks of the session that runs it. */
export interface Driver {
  /**
   * Starts the work of a state, and returns the function to call when that state is left. The stage `call` is one call
   * of the `parallel` state.
   */
  enter(actor: LoopActor, stage: Stage | 'call', input: StageInput, sendBack: (event: LoopEvent) => void): () => void;
  steered(actor: LoopActor, event: EventOf<'steer'>): void;
  shortenDeadline(actor: LoopActor): void;
  end(actor: LoopActor, input: StageInput): void;
  /** The engine itself has thrown, and so the chart can't go on. */
  crash(thrown: unknown): void;
}

/** The actor system can't be the key, since all the runs in an app's machine share one. */
const byActor = new WeakMap<AnyActorRef, CurrentWork>();

/** The work of the state that one loop's actor is in. */
export class CurrentWork {
  readonly driver: Driver;
  readonly #actor: LoopActor;
  #next: { readonly stage: Stage; readonly input: StageInput } | undefined;
  #leave: (() => void) | undefined;

  /** A root's actor has to be given its driver once. A child has its parent's. */
  static of(actor: AnyActorRef, driver?: Driver): CurrentWork {
    return (
      byActor.get(actor) ??
      new CurrentWork(actor as LoopActor, driver ?? CurrentWork.of(actor._parent as AnyActorRef).driver)
    );
  }

  private constructor(actor: LoopActor, driver: Driver) {
    this.driver = driver;
    this.#actor = actor;
    byActor.set(actor, this);
    // An actor that is stopped runs no exit action.
    const stop = (): void => this.stop();
    actor.subscribe({ next: () => this.#begin(), error: stop, complete: stop });
  }

  /** The work begins once the transition is over, and only if the chart hasn't passed through the state by then. */
  start({ stage, point, guard }: Work, context: LoopContext, cause: LoopEvent): void {
    const post = point && (guard ? { point, guard } : findDueStart(point, cause));
    this.#next = { stage, input: { context, cause, post } };
  }

  stop(): void {
    const leave = this.#leave;
    this.#next = this.#leave = undefined;
    leave?.();
  }

  #begin(): void {
    const [actor, next] = [this.#actor, this.#next];
    if (!next) return;
    this.#next = undefined;
    try {
      this.#leave = this.driver.enter(actor, next.stage, next.input, (event) => actor.send(event));
    } catch (thrown) {
      // XState would report a subscriber's throw as an uncaught exception.
      this.driver.crash(thrown);
    }
  }
}
