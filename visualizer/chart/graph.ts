// The loop's machine, read as states and the arrows between them.
import type { AnyStateNode, AnyTransitionDefinition } from 'xstate';
import { loopChart } from '../../machines/loop/chart.js';

export type State = {
  readonly name: string;
  readonly final: boolean;
  /** The compound state that it lies in. */
  readonly group?: string;
};

/** `event` is empty for a transition that is taken at once. */
export type Trigger = { readonly event: string; readonly guard?: string };

/** All the transitions from one state to another. */
export type Arrow = { readonly from: string; readonly to: string; readonly triggers: readonly Trigger[] };

export type Graph = {
  readonly initial: string;
  readonly states: readonly State[];
  readonly arrows: readonly Arrow[];
  /** The root's transitions, which leave from any state. */
  readonly interrupts: readonly Arrow[];
};

/** It leads from the start to every state, and says nothing of how a loop works. */
const RESTORE = 'run.restored';

export function chartGraph(): Graph {
  const root: AnyStateNode = loopChart.root;
  const leaves = leavesOf(root);
  return {
    initial: entryOf(root).key,
    states: leaves.map(({ key, type, parent }) => ({
      name: key,
      final: type === 'final',
      ...(parent !== root && { group: parent?.key }),
    })),
    arrows: leaves.flatMap(arrowsOf),
    interrupts: arrowsOf(root),
  };
}

function guardNameOf({ guard }: AnyTransitionDefinition): string | undefined {
  if (guard === undefined || typeof guard === 'string') return guard;
  return 'type' in guard ? [guard.type, guard.params].filter(Boolean).join(' ') : guard.name;
}

function leavesOf(node: AnyStateNode): AnyStateNode[] {
  return node.type === 'compound' ? Object.values(node.states).flatMap(leavesOf) : [node];
}

function entryOf(node: AnyStateNode): AnyStateNode {
  return node.type === 'compound' ? entryOf(node.initial.target[0] as AnyStateNode) : node;
}

function arrowsOf(node: AnyStateNode): Arrow[] {
  const triggers = new Map<string, Trigger[]>();
  for (const transition of [...[...node.transitions.values()].flat(), ...(node.always ?? [])]) {
    const [target] = transition.target ?? [];
    if (!target || transition.eventType === RESTORE) continue;
    const to = entryOf(target).key;
    triggers.set(to, [...(triggers.get(to) ?? []), { event: transition.eventType, guard: guardNameOf(transition) }]);
  }
  return [...triggers].map(([to, all]) => ({ from: node.key, to, triggers: all }));
}
