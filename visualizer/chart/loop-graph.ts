// A loop's machine as a graph, and what makes its drawing easy to read.
import type { AnyStateMachine, AnyStateNode } from 'xstate';
import { type Graph, graphOf, type Hints, isGroup, type State } from './graph.js';

/** It leads from the start to every state, and says nothing of how a loop works. */
const RESTORE = 'run.restored';

/** From the top down. A turn goes down one side and comes up the other, which halves the drawing's height. */
const ORDER = [
  ...['start', 'init', 'a guard', 'choosing', 'steered', 'prompt', 'compact', 'llm', 'retry', 'postIteration', 'join'],
  ...['waiting', 'delegating', 'applying', 'parallel', 'handle', 'verify', 'approval', 'stopping', 'finalize'],
];

/** The states that most of their neighbours can lead to, each with the ones from which runs usually do. */
const USUAL_SOURCES: Readonly<Record<string, readonly string[]>> = {
  finalize: ['choosing', 'stopping'],
  limits: ['choosing'],
  delegating: ['handle'],
  waiting: ['handle'],
  retry: ['llm', 'verify'],
  verify: ['llm', 'choosing'],
  handle: ['verify', 'choosing'],
  applying: ['parallel'],
  completed: ['choosing', 'deferred'],
  failed: ['deferred'],
  cancelled: ['deferred'],
};

export function loopGraph(chart: AnyStateMachine): Graph {
  const entryOf = (node: AnyStateNode): AnyStateNode =>
    node.type === 'compound' ? entryOf(node.initial.target[0] as AnyStateNode) : node;
  return graphOf(chart, (target, event) => (event === RESTORE ? undefined : entryOf(target)));
}

export function loopHints({ states }: Graph): Hints {
  const byId = new Map(states.map((state) => [state.id, state]));
  const nameOf = (id: string): string => byId.get(id)?.name ?? id;
  const rankOf = (id: string): number => {
    const { name, parent } = byId.get(id) as State;
    const rank = ORDER.indexOf(parent === 'guards' && name !== 'choosing' ? 'a guard' : name);
    return rank < 0 || parent === 'closing' ? ORDER.length : rank;
  };
  return {
    // ELK gives a group a row to itself, which would leave a gap in the turn beside it.
    unboxed: 'closing',
    isUpward: ({ from, to }) => rankOf(from) > rankOf(to),
    isRare: ({ from, to, triggers }) =>
      from === to ||
      triggers.every(({ guard, event }) => guard === 'isBeforeFirstTurn' || event === 'call.rejected') ||
      (Object.hasOwn(USUAL_SOURCES, nameOf(to)) && !USUAL_SOURCES[nameOf(to)]?.includes(nameOf(from))),
  };
}

/** An `answer` guard has a second state, for a run that is already closing. */
export function stateOfPhase({ states }: Graph, phase: string, isClosing: boolean): State | undefined {
  return states.filter((state) => state.name === phase && !isGroup(state)).at(isClosing ? -1 : 0);
}
