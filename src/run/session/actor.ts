// The loop's chart with its actors provided. A machine serves every run that has the same guards.
import {
  type Actor,
  type AnyActorLogic,
  type AnyActorRef,
  createActor,
  fromCallback,
  type InspectionEvent,
} from 'xstate';
import { getChart, type LoopChart } from '../../../machines/loop/chart.js';
import type { GuardRef, LoopContext, RunStart } from '../../../machines/loop/context.js';
import type { EventOf, LoopEvent } from '../../../machines/loop/events.js';
import { findDueStart, type Stage } from '../../../machines/loop/position.js';
import { buildChartKey, type CallActor, type StageInput, type Work } from '../../../machines/loop/setup.js';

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
}

/**
 * The session of each tree, by its root actor. The actor system can't be the key, since all the runs in an app's
 * machine share one.
 */
const drivers = new WeakMap<AnyActorRef, Driver>();

function findDriver(actor: AnyActorRef): Driver {
  return drivers.get(actor) ?? findDriver(actor._parent as AnyActorRef);
}

/**
 * The work of the state that one loop's actor is in. An invoked actor for each state would do the same, but would make
 * a step cost a tenth more.
 */
class CurrentWork {
  readonly #actor: LoopActor;
  #next: { readonly stage: Stage; readonly input: StageInput } | undefined;
  #leave: (() => void) | undefined;

  constructor(actor: LoopActor) {
    const stop = (): void => this.stop();
    this.#actor = actor;
    currentWork.set(actor, this);
    actor.subscribe({ next: () => this.#begin(), error: stop, complete: stop });
  }

  /** The work begins once the transition is over, and only if the chart hasn't passed through the state. */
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
    const actor = this.#actor;
    const next = this.#next;
    this.#next = undefined;
    if (next) this.#leave = findDriver(actor).enter(actor, next.stage, next.input, actor.send.bind(actor));
  }
}

const currentWork = new WeakMap<AnyActorRef, CurrentWork>();

const call: CallActor = fromCallback(({ self, input, sendBack }) =>
  findDriver(self).enter(self._parent as LoopActor, 'call', input, sendBack),
);

/** The actors that every machine shares, so that any machine can spawn any other by its key. */
const actors: Record<string, AnyActorLogic> = { call };

/** Returns the machine for a run with these guards, and registers it. Call this before such a run is spawned. */
export function registerMachine(guards: readonly GuardRef[]): LoopChart {
  const key = buildChartKey(guards);
  if (!actors[key]) {
    const machine = getChart(guards).provide({
      actions: {
        startWork: ({ self, context, event }, work) =>
          (currentWork.get(self) ?? new CurrentWork(self as LoopActor)).start(work, context, event),
        stopWork: ({ self }) => currentWork.get(self)?.stop(),
        noteSteer: ({ self, event }) => event.type === 'steer' && findDriver(self).steered(self as LoopActor, event),
        shortenDeadline: ({ self }) => findDriver(self).shortenDeadline(self as LoopActor),
        // The session is told only once the transition is over, since its subscribers may send events of their own.
        end: ({ self, context, event }) =>
          self.subscribe({ complete: () => findDriver(self).end(self as LoopActor, { context, cause: event }) }),
      },
    });
    machine.implementations.actors = actors;
    actors[key] = machine;
  }
  return actors[key] as LoopChart;
}

/**
 * Creates a root run's actor. With a `parent`, it lives in that actor's system but isn't one of its children, since it
 * has to outlive them to run `finalize`.
 */
export function createLoopActor(start: RunStart, driver: Driver, parent?: AnyActorRef, inspect?: Inspect): LoopActor {
  const actor = createActor(registerMachine(start.run.guards), { id: start.run.id, input: start, parent, inspect });
  drivers.set(actor, driver);
  // This comes before the user's subscribers, so that they find the session in the state that they are told of.
  new CurrentWork(actor);
  return actor;
}

export type Inspect = (event: InspectionEvent) => void;
