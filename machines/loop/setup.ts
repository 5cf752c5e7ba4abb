// The names that the loop's chart uses. src/run/session provides the actors, and the actions that reach outside.
import {
  type AnyActorLogic,
  type AnyActorRef,
  assign,
  type CallbackActorLogic,
  type EventObject,
  enqueueActions,
  fromCallback,
  setup,
} from 'xstate';
import type { RunResult } from '../outcome.js';
import { addToBatch, callsAtWork, contextOfCall } from './batch.js';
import { conditions } from './conditions.js';
import { type GuardRef, type LoopContext, pendingChildren, type RunStart, resultOf } from './context.js';
import { type LoopEvent, STAGES, type Stage } from './events.js';
import { giveUp, reduce } from './reduce.js';
import { withParentsSteers } from './steering.js';
import { beginTurn } from './turn.js';

export type StageInput = { readonly context: LoopContext; readonly cause: LoopEvent };

/** Does a state's work, and sends back the event that says how it went. */
export type StageActor = CallbackActorLogic<EventObject, StageInput>;

export function stageActors(actorFor: (stage: Stage) => StageActor): Record<Stage, StageActor> {
  const stages: Stage[] = [...STAGES, 'guard'];
  return Object.fromEntries(stages.map((stage) => [stage, actorFor(stage)])) as Record<Stage, StageActor>;
}

/** The `src` of a child with these guards. Loops with the same guards share a chart. */
export function chartKeyOf(guards: readonly GuardRef[]): string {
  return `loop(${guards.map(({ name, at }) => `${name}@${at.join('+')}`).join()})`;
}

const idle: StageActor = fromCallback(() => {});
const provided = (): void => {};
const callId = (call: number): string => `call:${call}`;

function childOf(parent: AnyActorRef, id: string): AnyActorRef | undefined {
  return parent.getSnapshot().children?.[id];
}

/** The children that have started, and whose `finalize` hooks haven't run. */
function childrenAtWork(parent: AnyActorRef, context: LoopContext): { actor: AnyActorRef; context: LoopContext }[] {
  return pendingChildren(context)
    .flatMap(({ run }) => childOf(parent, run.id) ?? [])
    .map((actor) => ({ actor, context: actor.getSnapshot().context as LoopContext }))
    .filter((child) => !child.context.closing);
}

const cancelOf = ({ outcome }: LoopContext): LoopEvent => ({
  type: outcome?.reason === 'budget' ? 'budget.expired' : 'cancel',
});

export const loopSetup = setup({
  types: {} as { context: LoopContext; events: LoopEvent; input: RunStart; output: RunResult; tags: 'resting' },
  actors: { ...stageActors(() => idle), call: idle, loop: idle as AnyActorLogic },
  guards: conditions,
  actions: {
    apply: assign(({ context, event }) => reduce(context, event)),
    beginTurn: assign(({ context }) => beginTurn(context)),
    giveUp: assign(({ context }) => giveUp(context)),

    addToBatch: assign(({ context }) => addToBatch(context)),
    spawnCalls: enqueueActions(({ context, event, self, enqueue }) => {
      for (const entry of callsAtWork(context).filter(({ call }) => !childOf(self, callId(call))))
        enqueue.spawnChild('call', {
          id: callId(entry.call),
          input: { context: contextOfCall(context, entry), cause: event },
        });
    }),
    releaseCalls: enqueueActions(({ context, event, enqueue }) => {
      for (const { call } of event.type === 'call.ended' ? [event] : callsAtWork(context))
        enqueue.stopChild(callId(call));
    }),

    spawnChildren: enqueueActions(({ context, event, enqueue }) => {
      for (const start of event.type === 'children.ready' ? event.starts : []) {
        const { id, guards } = start.run;
        enqueue.spawnChild(chartKeyOf(guards) as 'loop', { id, input: withParentsSteers(start, context.steering) });
        // It came back from the store only to pass its `finalize`.
        if (context.outcome && !(start as LoopContext).closing) enqueue.sendTo(id, cancelOf(context));
      }
    }),
    collectChild: enqueueActions(({ event, self, enqueue }) => {
      const id = 'actorId' in event ? event.actorId : '';
      const child = childOf(self, id)?.getSnapshot().context as LoopContext;
      const { spawned, spawnedBelow, steering } = child;
      enqueue.stopChild(id);
      enqueue.raise({
        type: 'child.ended',
        result: resultOf(child),
        spawned: spawned + spawnedBelow,
        heard: steering.heard,
      });
    }),
    steerChildren: enqueueActions(({ context, event, self, enqueue }) => {
      for (const child of childrenAtWork(self, context)) if (!child.context.outcome) enqueue.sendTo(child.actor, event);
    }),
    cancelChildren: enqueueActions(({ context, self, enqueue }) => {
      for (const child of childrenAtWork(self, context))
        if (child.context.outcome?.status !== 'cancelled') enqueue.sendTo(child.actor, cancelOf(context));
    }),

    noteSteer: provided,
    shortenDeadline: provided,
    end: provided,
  },
});

export function work<S extends Stage>(
  stage: S,
  id: string = stage,
): { id: string; src: S; input: (moment: { context: LoopContext; event: LoopEvent }) => StageInput } {
  return { id, src: stage, input: ({ context, event }) => ({ context, cause: event }) };
}
