// A loop's machine as a graph, and what makes its drawing easy to read.
import type { AnyStateMachine, AnyStateNode } from 'xstate';
import { DUE } from '../../machines/loop/guard-group.js';
import { type Arrow, type Graph, graphOf, type Hints, type State } from './graph.js';

/** It leads from the start to every state, and says nothing of how a loop works. */
const RESTORE = 'run.restored';

/** The ways that runs usually take, which decide the layout. Each state is drawn above those that it lists. */
const DOWNWARD: Readonly<Record<string, readonly string[]>> = {
  start: ['inputGuards', 'init'],
  inputGuards: ['init'],
  init: ['turnGuards'],
  turnGuards: ['prompt', 'limits', 'steered', 'postIteration'],
  prompt: ['llm', 'compact', 'retry'],
  llm: ['verify'],
  retry: ['verify'],
  verify: ['actionGuards', 'approval', 'handle', 'parallel'],
  actionGuards: ['approval', 'handle'],
  approval: ['gate', 'handle'],
  gate: ['handle'],
  parallel: ['applying'],
  handle: ['postIteration', 'delegating', 'waiting'],
  applying: ['postIteration'],
  join: ['delegating', 'postIteration'],
  postIteration: ['answerGuards', 'finalize'],
  answerGuards: ['finalize'],
  endedByGuard: ['finalize'],
  stopping: ['finalize'],
  finalize: ['summary', 'remember', 'deferred', 'completed', 'failed', 'cancelled'],
  summary: ['closingGuards'],
};

export function loopGraph(chart: AnyStateMachine): Graph {
  const entryOf = (node: AnyStateNode): AnyStateNode =>
    node.type === 'compound' ? entryOf(node.initial.target[0] as AnyStateNode) : node;
  return graphOf(chart, (target, event) => (event === RESTORE ? undefined : entryOf(target)));
}

/** Without the states that a run only passes through, such as a group with no guards. Their arrows lead straight on. */
export function drawnLoopGraph(chart: AnyStateMachine): Graph {
  const { states, arrows, interrupts } = loopGraph(chart);
  const isPassed = (id: string): boolean => {
    const { type, invoke } = chart.getStateNodeById(id);
    return type === 'atomic' && invoke.length === 0;
  };
  const through = (arrow: Arrow): Arrow[] =>
    isPassed(arrow.to)
      ? arrows.filter(({ from }) => from === arrow.to).flatMap(({ to }) => through({ ...arrow, to }))
      : [arrow];
  const merged = new Map<string, Arrow>();
  for (const arrow of arrows.filter(({ from }) => !isPassed(from)).flatMap(through)) {
    const key = `${arrow.from} ${arrow.to}`;
    merged.set(key, { ...arrow, triggers: [...new Set([...(merged.get(key)?.triggers ?? []), ...arrow.triggers])] });
  }
  return { states: states.filter(({ id }) => !isPassed(id)), arrows: [...merged.values()], interrupts };
}

export function loopHints({ states }: Graph): Hints {
  const byId = new Map(states.map((state) => [state.id, state]));
  // A group is entered and left through the state that asks which guard is due.
  const placeOf = (id: string): string => {
    const { name, parent } = byId.get(id) as State;
    return name === DUE ? (parent as string) : id;
  };
  const isAbove = (upper: string, lower: string): boolean => {
    const [{ parent }, below] = [byId.get(upper) as State, byId.get(lower) as State];
    if (below.name === DUE && parent === below.parent && upper !== lower) return true;
    return DOWNWARD[placeOf(upper)]?.includes(placeOf(lower)) ?? false;
  };
  return {
    // ELK gives a group a row to itself, which would leave no room for the side roads.
    unboxed: ['turn', 'closing'],
    isUpward: ({ from, to }) => isAbove(to, from),
    isRare: ({ from, to }) => !isAbove(from, to) && !isAbove(to, from),
  };
}
