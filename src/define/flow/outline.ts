// A flow's shape as JSON. It is stored with a run, so that the flow can be drawn where its machine isn't at hand.
import type { AnyStateMachine, AnyStateNode, AnyTransitionDefinition } from 'xstate';
import { withoutUndefined } from '../json/copy.js';
import { listStates } from './check-flow.js';

export type OutlinedTransition = {
  /** The type of the event. It is empty for an `always` transition. */
  readonly event: string;
  /** The indexes of the target states in the outline. A transition that stays in its state has none. */
  readonly to?: readonly number[];
  /** The name of the transition's guard, or `guard` if that has no name. */
  readonly guard?: string;
  /**
   * Set if the transition has neither a target nor an action. XState then refuses the event, even if an outer state
   * would take it.
   */
  readonly forbids?: true;
};

export type OutlinedState = {
  readonly name: string;
  /** Left out for an atomic state. */
  readonly kind?: Exclude<AnyStateNode['type'], 'atomic'>;
  /** The index in the outline of this state's parent. */
  readonly parent?: number;
  readonly initial?: true;
  readonly description?: string;
  readonly on?: readonly OutlinedTransition[];
};

/** The machine's root comes first, and each state comes before those inside it. */
export type FlowOutline = readonly OutlinedState[];

export function outlineMachine({ root }: AnyStateMachine): FlowOutline {
  const places = new Map(listStates(root).map((node, place) => [node, place]));
  return [...places.keys()].map((node) => {
    const { key, type, parent, description } = node;
    const on = listTransitions(node).map((transition) =>
      withoutUndefined({
        event: transition.eventType,
        to: transition.target?.map((target) => places.get(target) as number),
        guard: transition.guard === undefined ? undefined : nameGuard(transition) || 'guard',
        forbids: (!transition.target && transition.actions.length === 0) || undefined,
      }),
    );
    return withoutUndefined({
      name: key,
      kind: type === 'atomic' ? undefined : type,
      parent: parent && places.get(parent),
      initial: (parent?.type === 'compound' && parent.initial.target.includes(node)) || undefined,
      description,
      on: on.length > 0 ? on : undefined,
    });
  });
}

export function listTransitions(node: AnyStateNode): AnyTransitionDefinition[] {
  return [...[...node.transitions.values()].flat(), ...(node.always ?? [])];
}

export function nameGuard({ guard }: AnyTransitionDefinition): string | undefined {
  if (guard === undefined || typeof guard === 'string') return guard;
  if (!('type' in guard)) return guard.name;
  return typeof guard.params === 'string' ? `${guard.type} ${guard.params}` : guard.type;
}
