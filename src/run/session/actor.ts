// The loop's chart with its actors provided. One machine serves every run; an actor's system leads to its session.
import { type Actor, type AnyActorRef, createActor, fromCallback, type InspectionEvent } from 'xstate';
import { loopChart } from '../../../machines/loop/chart.js';
import type { LoopContext, RunStart } from '../../../machines/loop/context.js';
import type { LoopEvent, Stage } from '../../../machines/loop/events.js';
import { type StageInput, stageActors } from '../../../machines/loop/setup.js';

export type LoopActor = Actor<typeof loopChart>;

/** What the chart asks of the session that runs it. */
export interface Driver {
  /** Gives the function to call when the state is left. */
  enter(stage: Stage, input: StageInput, sendBack: (event: LoopEvent) => void): () => void;
  steered(context: LoopContext, text: string): void;
  hurry(context: LoopContext): void;
  end(input: StageInput): void;
}

const drivers = new WeakMap<AnyActorRef['system'], Driver>();

const driverOf = (system: AnyActorRef['system']): Driver => drivers.get(system) as Driver;

const machine: typeof loopChart = loopChart.provide({
  actors: stageActors((stage) =>
    fromCallback(({ input, sendBack, system }) => driverOf(system).enter(stage, input, sendBack)),
  ),
  actions: {
    passOnSteer: ({ context, event, system }) =>
      event.type === 'steer' && driverOf(system).steered(context, event.text),
    hurry: ({ context, system }) => driverOf(system).hurry(context),
    end: ({ context, event, system }) => driverOf(system).end({ context, cause: event }),
  },
});
// A child is an actor of the same machine, which `provide` can't name before it exists.
machine.implementations.actors.loop = machine;

export function createLoopActor(seed: RunStart, driver: Driver, inspect?: (event: InspectionEvent) => void): LoopActor {
  const actor = createActor(machine, { id: seed.run.id, input: seed, inspect });
  drivers.set(actor.system, driver);
  return actor;
}
