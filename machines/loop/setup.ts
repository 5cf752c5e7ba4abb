// The names that the loop's chart uses. src/run/session provides the actors, and the actions that reach outside.
import {
  type AnyActorLogic,
  type AnyActorRef,
  type AnyStateNode,
  assign,
  type CallbackActorLogic,
  type EventObject,
  enqueueActions,
  fromCallback,
  setup,
} from 'xstate';
import type { RunResult } from '../outcome.js';
import { addToBatch, closeBatch, listRunningCalls, narrowToCall } from './batch.js';
import { conditions } from './conditions.js';
import { buildRunResult, type GuardRef, type LoopContext, listPendingChildren, type RunStart } from './context.js';
import type { LoopEvent } from './events.js';
import { takeStale } from './gate.js';
import type { GuardPlace, Point, Stage } from './position.js';
import { giveUp, noteDue, openApproval, reduce } from './reduce.js';
import { passSteer, withParentsSteers } from './steering.js';
import { beginTurn } from './turn.js';
import { deliverWords, holdNextAttachment, holdQuestion, holdRemark } from './words.js';

export type StageInput = { readonly context: LoopContext; readonly cause: LoopEvent; readonly post?: GuardPlace };

/** What a state has to do. For a guard's state, and for the one that asks which guard is due, it also says where. */
export type Work = { readonly stage: Stage; readonly point?: Point; readonly guard?: string };

/** Runs one of the calls that go side by side, and sends back the event that says how it went. */
export type CallActor = CallbackActorLogic<EventObject, StageInput>;

/** The `src` of a child with these guards. Loops with the same guards share a chart. */
export function buildChartKey(guards: readonly GuardRef[]): string {
  return `loop(${guards.map(({ name, at, onRequest }) => `${name}${onRequest ? '?' : ''}@${at.join('+')}`).join()})`;
}

const idle: CallActor = fromCallback(() => {});
const provided = (): void => {};
const callId = (call: number): string => `call:${call}`;

function findChildActor(parent: AnyActorRef, id: string): AnyActorRef | undefined {
  return parent.getSnapshot().children?.[id];
}

/** Returns the children that have started, and whose `finalize` hooks haven't run. */
function listChildrenAtWork(parent: AnyActorRef, context: LoopContext): { actor: AnyActorRef; context: LoopContext }[] {
  return listPendingChildren(context)
    .flatMap(({ run }) => findChildActor(parent, run.id) ?? [])
    .filter((actor) => actor.getSnapshot().status === 'active' && !actor.getSnapshot().matches('closing'))
    .map((actor) => ({ actor, context: actor.getSnapshot().context as LoopContext }));
}

const toCancelEvent = ({ outcome }: LoopContext): LoopEvent => ({
  type: outcome?.reason === 'budget' ? 'budget.expired' : 'cancel',
});

export const loopSetup = setup({
  types: {} as { context: LoopContext; events: LoopEvent; input: RunStart; output: RunResult; tags: 'resting' },
  actors: { call: idle, loop: idle as AnyActorLogic },
  guards: conditions,
  actions: {
    apply: assign(({ context, event }) => reduce(context, event)),
    beginTurn: assign(({ context }) => beginTurn(context)),
    noteDue: assign(({ context, event }) => noteDue(context, event)),
    openApproval: assign(({ context }) => openApproval(context)),
    giveUp: assign(({ context }) => giveUp(context)),

    holdRemark: assign(({ context }) => holdRemark(context)),
    holdQuestion: assign(({ context }) => holdQuestion(context)),
    holdNextAttachment: assign(({ context }) => holdNextAttachment(context)),
    deliverWords: assign(({ context }) => deliverWords(context)),
    passSteer: assign(({ context }) => passSteer(context)),

    takeStale: assign(({ context }) => takeStale(context)),
    closeBatch: assign(({ context }) => closeBatch(context)),
    addToBatch: assign(({ context }) => addToBatch(context)),
    spawnCalls: enqueueActions(({ context, event, self, enqueue }) => {
      for (const entry of listRunningCalls(context).filter(({ call }) => !findChildActor(self, callId(call))))
        enqueue.spawnChild('call', {
          id: callId(entry.call),
          input: { context: narrowToCall(context, entry), cause: event },
        });
    }),
    releaseCalls: enqueueActions(({ context, event, enqueue }) => {
      for (const { call } of event.type === 'call.ended' ? [event] : listRunningCalls(context))
        enqueue.stopChild(callId(call));
    }),

    spawnChildren: enqueueActions(({ context, event, enqueue }) => {
      if (event.type !== 'children.ready') return;
      for (const start of event.starts) {
        const { id, guards } = start.run;
        enqueue.spawnChild(buildChartKey(guards) as 'loop', { id, input: withParentsSteers(start, context) });
      }
      for (const id of event.toCancel ?? []) enqueue.sendTo(id, toCancelEvent(context));
    }),
    collectChild: enqueueActions(({ event, self, enqueue }) => {
      const id = 'actorId' in event ? event.actorId : '';
      const child = findChildActor(self, id)?.getSnapshot().context as LoopContext;
      const { run, spawned, spawnedBelow, steering, secrets, refused } = child;
      enqueue.stopChild(id);
      enqueue.raise({
        type: 'child.ended',
        result: buildRunResult(child),
        spawned: spawned + spawnedBelow,
        heard: steering.heard,
        secrets,
        sources: child.sources,
        refusedInput: refused === 0 ? run.input : undefined,
      });
    }),
    steerChildren: enqueueActions(({ context, event, self, enqueue }) => {
      for (const child of listChildrenAtWork(self, context))
        if (!child.context.outcome) enqueue.sendTo(child.actor, event);
    }),
    cancelChildren: enqueueActions(({ context, self, enqueue }) => {
      for (const child of listChildrenAtWork(self, context))
        if (child.context.outcome?.status !== 'cancelled') enqueue.sendTo(child.actor, toCancelEvent(context));
    }),

    startWork: provided as (moment: unknown, work: Work) => void,
    stopWork: provided,
    noteSteer: provided,
    shortenDeadline: provided,
    end: provided,
  },
});

export type StateConfig = Parameters<typeof loopSetup.createStateConfig>[0];

/** One transition, or one of a list of which the first that applies is taken. */
export type Way = Exclude<NonNullable<StateConfig['always']>, string | readonly unknown[]>;

/** Applies the event to the context, and goes to the state with this id. */
export function to(id: string): { readonly target: string; readonly actions: 'apply' } {
  return { target: `#${id}`, actions: 'apply' };
}

/** A state that works from when it is entered until it is left. By default, its id is the name of its stage. */
export function work(stage: Stage, place?: Omit<Work, 'stage'>, id: string = stage) {
  return { id, entry: [{ type: 'startWork', params: { stage, ...place } }], exit: ['stopWork'] } as const;
}

/** Whether a state has work to do. The chart only passes through the others. */
export function hasWork({ exit }: AnyStateNode): boolean {
  return exit.includes('stopWork');
}
