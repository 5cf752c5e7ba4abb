// A loop's machine as a graph, and what makes its drawing easy to read.
import type { AnyStateMachine, AnyStateNode } from 'xstate';
import { DUE } from '../../machines/loop/guard-group.js';
import { GROUPS, type Point } from '../../machines/loop/position.js';
import { hasWork } from '../../machines/loop/setup.js';
import { type Arrow, type Graph, graphOf, type Hints, type State } from './graph.js';

/** It leads from the start to every state, and says nothing of how a loop works. */
const RESTORE = 'run.restored';

const ENDINGS = ['completed', 'failed', 'cancelled'];

/** The ways that runs usually take, which decide the layout. Each state is drawn above those that it lists. */
const DOWNWARD: Readonly<Record<string, readonly string[]>> = {
  start: ['inputGuards', 'init'],
  inputGuards: ['init'],
  init: ['turnGuards'],
  steerGuards: ['prompt'],
  turnGuards: ['steerGuards', 'prompt', 'limits', 'steered', 'postIteration'],
  prompt: ['llm', 'compact', 'retry'],
  llm: ['verify'],
  retry: ['verify'],
  remarkGuards: ['actionGuards', 'approval', 'handle'],
  verify: ['remarkGuards', 'actionGuards', 'approval', 'handle', 'parallel'],
  actionGuards: ['approval', 'handle'],
  approval: ['gate', 'handle'],
  gate: ['gateGuards', 'handle'],
  gateGuards: ['handle'],
  parallel: ['applying'],
  handle: ['postIteration', 'delegating', 'questionGuards', 'waiting'],
  questionGuards: ['waiting'],
  waiting: ['replyGuards'],
  replyGuards: ['postIteration'],
  applying: ['postIteration'],
  join: ['delegating', 'postIteration'],
  postIteration: ['answerGuards', 'finalize'],
  answerGuards: ['finalize'],
  endedByGuard: ['finalize'],
  stopping: ['finalize'],
  finalize: ['summary', 'remember', 'deferred', ...ENDINGS],
  summary: ['closingGuards', 'remember', 'deferred', ...ENDINGS],
  closingGuards: ['remember', 'deferred', ...ENDINGS],
  remember: ['deferred', ...ENDINGS],
  deferred: ENDINGS,
};

export function loopGraph(chart: AnyStateMachine): Graph {
  const entryOf = (node: AnyStateNode): AnyStateNode =>
    node.type === 'compound' ? entryOf(node.initial.target[0] as AnyStateNode) : node;
  return graphOf(chart, (target, event) => (event === RESTORE ? undefined : entryOf(target)));
}

/** Most runs never come to these groups of guards. */
const RARE: readonly Point[] = ['steer', 'reply', 'remark', 'question', 'gate', 'endedByGuard', 'closing'];
/** The one group that is drawn as a box, with the state that asks which guard is due. */
const BOXED = GROUPS.turn.id;

/** The rare groups that a run has entered, given the ids of its states. */
export function rareGroupsIn(visited: readonly string[]): string[] {
  return RARE.filter((point) => visited.some((id) => id.startsWith(`${point}:`))).map((point) => GROUPS[point].id);
}

/**
 * Without the states that a run only passes through, such as a group with no guards, and without the rare groups that
 * aren't `shown`. Their arrows lead straight on.
 */
export function drawnLoopGraph(chart: AnyStateMachine, shown: readonly string[] = []): Graph {
  const { states, arrows, interrupts } = loopGraph(chart);
  const folded = RARE.map((point): string => GROUPS[point].id).filter((id) => !shown.includes(id));
  const isPassed = (id: string): boolean => {
    const node = chart.getStateNodeById(id);
    const { type, key, parent } = node;
    if (folded.includes(id) || folded.includes(parent?.id ?? '')) return true;
    return type === 'atomic' && (!hasWork(node) || (key === DUE && parent?.id !== BOXED));
  };
  const through = (arrow: Arrow, passed: readonly string[] = []): Arrow[] => {
    if (!isPassed(arrow.to)) return passed.length > 0 && arrow.to === arrow.from && isGuard(arrow.to) ? [] : [arrow];
    // A folded guard's verdicts aren't ways of their own, so only the asking leads on.
    const isOnward = ({ from, to }: Arrow): boolean =>
      from === arrow.to && !passed.includes(to) && !(isPassed(to) && isGuard(to));
    return arrows.filter(isOnward).flatMap(({ to }) => through({ ...arrow, to }, [...passed, arrow.to]));
  };
  const merged = new Map<string, Arrow>();
  for (const arrow of arrows.filter(({ from }) => !isPassed(from)).flatMap((arrow) => through(arrow))) {
    const key = `${arrow.from} ${arrow.to}`;
    merged.set(key, { ...arrow, triggers: [...new Set([...(merged.get(key)?.triggers ?? []), ...arrow.triggers])] });
  }
  return { states: states.filter(({ id }) => !isPassed(id)), arrows: [...merged.values()], interrupts };
}

/** Most runs go from `start` to their end without these. */
const SIDE_ROADS = [
  ...['retry', 'compact', 'steered', 'approval', 'gate', 'parallel', 'applying', 'delegating', 'join', 'waiting'],
  ...['stopping', 'summary', 'remember', 'deferred', 'cancelled'],
];

/** Without the side roads that aren't `shown`. Every way that a run has taken leads between states that it has entered. */
export function foldSideRoads(graph: Graph, shown: readonly string[]): Graph {
  const isKept = (id: string): boolean => !SIDE_ROADS.includes(id) || shown.includes(id);
  return {
    ...graph,
    states: graph.states.filter(({ id }) => isKept(id)),
    arrows: graph.arrows.filter(({ from, to }) => isKept(from) && isKept(to)),
  };
}

export function sideRoadsIn(visited: readonly string[]): string[] {
  return SIDE_ROADS.filter((id) => visited.includes(id));
}

function isGuard(id: string): boolean {
  return id.includes(':') && !id.endsWith(DUE);
}

export function loopHints({ states }: Graph): Hints {
  const byId = new Map(states.map((state) => [state.id, state]));
  const flat = states.filter(({ id, parent }) => isGuard(id) && parent !== BOXED);
  // The box is entered and left through the state that asks which guard is due. Other groups are a row of guards.
  const placeOf = (id: string): string => {
    const state = byId.get(id) as State;
    const { name, parent } = state;
    return name === DUE || flat.includes(state) ? (parent as string) : id;
  };
  const isAbove = (upper: string, lower: string): boolean => {
    return DOWNWARD[placeOf(upper)]?.includes(placeOf(lower)) ?? false;
  };
  return {
    // ELK gives a group a row to itself, which would leave no room for the side roads.
    unboxed: ['turn', 'closing', ...new Set(flat.map(({ parent }) => parent as string))],
    noted: ['limits', ...flat.map(({ id }) => id)],
    isUpward: ({ from, to }) => isAbove(to, from),
    isRare: ({ from, to }) => !isAbove(from, to) && !isAbove(to, from),
  };
}
