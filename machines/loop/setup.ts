// The names that the loop's chart uses. src/session provides the actors, and the actions that reach outside.
import {
  type AnyActorLogic,
  assign,
  type CallbackActorLogic,
  type EventObject,
  enqueueActions,
  fromCallback,
  setup,
} from 'xstate';
import type { RunResult } from '../outcome.js';
import { conditions } from './conditions.js';
import type { LoopContext, RunStart } from './context.js';
import { type LoopEvent, STAGES, type Stage } from './events.js';
import { giveUp, reduce, reduceAndCloseCall } from './reduce.js';
import { beginTurn } from './turn.js';

export type StageInput = { readonly context: LoopContext; readonly cause: LoopEvent };

/** Does a state's work, and sends back the event that says how it went. */
export type StageActor = CallbackActorLogic<EventObject, StageInput>;

export function stageActors(actorFor: (stage: Stage) => StageActor): Record<Stage, StageActor> {
  return Object.fromEntries(STAGES.map((stage) => [stage, actorFor(stage)])) as Record<Stage, StageActor>;
}

const idle: StageActor = fromCallback(() => {});
const provided = (): void => {};

export const loopSetup = setup({
  types: {} as { context: LoopContext; events: LoopEvent; input: RunStart; output: RunResult },
  actors: { ...stageActors(() => idle), loop: idle as AnyActorLogic },
  guards: conditions,
  actions: {
    apply: assign(({ context, event }) => reduce(context, event)),
    closeCall: assign(({ context, event }) => reduceAndCloseCall(context, event)),
    beginTurn: assign(({ context }) => beginTurn(context)),
    giveUp: assign(({ context }) => giveUp(context)),
    spawnChildren: enqueueActions(({ event, enqueue }) => {
      if (event.type !== 'children.ready') return;
      for (const seed of event.seeds) enqueue.spawnChild('loop', { id: seed.run.id, input: seed });
    }),
    releaseChild: enqueueActions(({ event, enqueue }) => {
      if (event.type === 'child.ended') enqueue.stopChild(event.result.runId);
    }),
    passOnSteer: provided,
    hurry: provided,
    end: provided,
  },
});

export function work<S extends Stage>(
  stage: S,
): { id: S; src: S; input: (moment: { context: LoopContext; event: LoopEvent }) => StageInput } {
  return { id: stage, src: stage, input: ({ context, event }) => ({ context, cause: event }) };
}
