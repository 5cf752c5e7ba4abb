// The loop's chart with its actors provided. A machine serves every run that has the same guards.
import {
  type Actor,
  type AnyActorLogic,
  type AnyActorRef,
  createActor,
  fromCallback,
  type InspectionEvent,
} from 'xstate';
import { chartFor, type LoopChart } from '../../../machines/loop/chart.js';
import type { GuardRef, RunStart } from '../../../machines/loop/context.js';
import type { EventOf, LoopEvent } from '../../../machines/loop/events.js';
import type { Stage } from '../../../machines/loop/position.js';
import { chartKeyOf, type StageActor, type StageInput, stageActors } from '../../../machines/loop/setup.js';

export type LoopActor = Actor<LoopChart>;

/** What the chart asks of the session that runs it. */
export interface Driver {
  /** Gives the function to call when the state is left. `call` is one call of the `parallel` state. */
  enter(actor: LoopActor, stage: Stage | 'call', input: StageInput, sendBack: (event: LoopEvent) => void): () => void;
  steered(actor: LoopActor, event: EventOf<'steer'>): void;
  shortenDeadline(actor: LoopActor): void;
  end(actor: LoopActor, input: StageInput): void;
}

/** By the root's actor, since the runs in a host's machine all share its system. */
const drivers = new WeakMap<AnyActorRef, Driver>();

function driverOf(actor: AnyActorRef): Driver {
  return drivers.get(actor) ?? driverOf(actor._parent as AnyActorRef);
}

const stageActor = (stage: Stage | 'call'): StageActor =>
  fromCallback(({ self, input, sendBack }) => driverOf(self).enter(self._parent as LoopActor, stage, input, sendBack));

/** Every machine shares this, so that any of them can spawn any other by its key. */
const actors: Record<string, AnyActorLogic> = { ...stageActors(stageActor), call: stageActor('call') };

/** Call it before a run with these guards is spawned. */
export function machineFor(guards: readonly GuardRef[]): LoopChart {
  const key = chartKeyOf(guards);
  if (!actors[key]) {
    const machine = chartFor(guards).provide({
      actions: {
        noteSteer: ({ self, event }) => event.type === 'steer' && driverOf(self).steered(self as LoopActor, event),
        shortenDeadline: ({ self }) => driverOf(self).shortenDeadline(self as LoopActor),
        // Once the transition is over, since subscribers may send events of their own.
        end: ({ self, context, event }) =>
          self.subscribe({ complete: () => driverOf(self).end(self as LoopActor, { context, cause: event }) }),
      },
    });
    machine.implementations.actors = actors;
    actors[key] = machine;
  }
  return actors[key] as LoopChart;
}

/** With a `parent`, it lives in that actor's system, but not among its children: it has to outlive them to finalize. */
export function createLoopActor(start: RunStart, driver: Driver, parent?: AnyActorRef, inspect?: Inspect): LoopActor {
  const actor = createActor(machineFor(start.run.guards), { id: start.run.id, input: start, parent, inspect });
  drivers.set(actor, driver);
  return actor;
}

export type Inspect = (event: InspectionEvent) => void;
