// The loop's chart with its actions and actors provided. A machine serves every run that has the same guards.
import { type AnyActorLogic, type AnyActorRef, createActor, fromCallback, type InspectionEvent } from 'xstate';
import { getChart, type LoopChart } from '../../../machines/loop/chart.js';
import type { GuardRef, RunStart } from '../../../machines/loop/context.js';
import { buildChartKey, type CallActor } from '../../../machines/loop/setup.js';
import { CurrentWork, type Driver, type LoopActor } from './current-work.js';

export type { Driver, LoopActor };

const findDriver = (actor: AnyActorRef): Driver => CurrentWork.of(actor).driver;

const call: CallActor = fromCallback(({ self: { _parent }, input, sendBack }) =>
  findDriver(_parent as LoopActor).enter(_parent as LoopActor, 'call', input, sendBack),
);

/** The actors that every machine shares, so that any machine can spawn any other by its key. */
const actors: Record<string, AnyActorLogic> = { call };

/** Returns the machine for a run with these guards, and registers it. Call this before such a run is spawned. */
export function registerMachine(guards: readonly GuardRef[]): LoopChart {
  const key = buildChartKey(guards);
  if (!actors[key]) {
    const machine = getChart(guards).provide({
      actions: {
        startWork: ({ self, context, event }, work) => CurrentWork.of(self).start(work, context, event),
        stopWork: ({ self }) => CurrentWork.of(self).stop(),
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
  // This subscribes before any user can, so that they find the session in the state that they are told of.
  CurrentWork.of(actor, driver);
  return actor;
}

export type Inspect = (event: InspectionEvent) => void;
