// A flow's outline as a graph, and the places in it that a state value or a move stands for.
import { isJsonObject, type Json } from '../../machines/json.js';
import type { FlowOutline } from '../../src/define/flow/outline.js';
import { type Arrow, type Graph, matchesEvent, type State, type Trigger } from './graph.js';

/** The machine's root, whose transitions leave from any state. Each state's id is its place in the outline. */
export const ANY_STATE = '0';

/** A transition with no target is drawn as an arrow back to its state, since it may be what allows or forbids an action there. */
export function toFlowGraph(outline: FlowOutline): Graph {
  const arrows = outline.flatMap(({ on = [] }, from): Arrow[] => {
    const triggers = new Map<number, Trigger[]>();
    for (const { event, guard, forbids, to = [from] } of on) {
      const trigger = forbids
        ? { event, forbids, guard: guard ? `forbidden if ${guard}` : 'forbidden' }
        : { event, guard };
      for (const target of to) triggers.set(target, [...(triggers.get(target) ?? []), trigger]);
    }
    return [...triggers].map(([to, all]) => ({ from: String(from), to: String(to), triggers: all }));
  });
  const states = outline.slice(1).map(
    ({ name, kind, parent, initial = false, description }, index): State => ({
      id: String(index + 1),
      name,
      kind: kind ?? 'atomic',
      initial,
      description,
      ...(parent ? { parent: String(parent) } : {}),
    }),
  );
  const needsRoot = states.length === 0 || arrows.some(({ from, to }) => from === ANY_STATE || to === ANY_STATE);
  const root: State = { id: ANY_STATE, name: 'any state', kind: 'atomic', initial: false };
  return {
    states: needsRoot ? [...states, root] : states,
    arrows,
    interrupts: [],
    isParallel: outline[0]?.kind === 'parallel',
  };
}

/** The states that are active in this value, the outer ones first. A state that the graph lacks is left out. */
export function findActive({ states }: Graph, value: Json): State[] {
  const findInside = (parent: string | undefined, inner: Json | undefined): State[] =>
    states.flatMap((state) => {
      if (state.parent !== parent || state.id === ANY_STATE) return [];
      if (inner === state.name) return [state];
      const isActive = isJsonObject(inner) && Object.hasOwn(inner, state.name);
      return isActive ? [state, ...findInside(state.id, inner[state.name])] : [];
    });
  return states.every(({ id }) => id === ANY_STATE) ? [...states] : findInside(undefined, value);
}

export function findInnermost(active: readonly State[]): State[] {
  return active.filter(({ id }) => !active.some(({ parent }) => parent === id));
}

/** The id of a state, and then those of the states around it. */
function listOutwards(graph: Graph, id: string): string[] {
  if (id === ANY_STATE) return [id];
  return [id, ...listOutwards(graph, graph.states.find((state) => state.id === id)?.parent ?? ANY_STATE)];
}

/** The states to mark a refused call on. Of parallel ones, those are meant whose region speaks of the action. */
export function findRefusers(graph: Graph, value: Json, action: string): State[] {
  const innermost = findInnermost(findActive(graph, value));
  const naming = graph.arrows
    .filter(({ triggers }) => triggers.some(({ event }) => event !== '*' && matchesEvent(event, `action.${action}`)))
    .flatMap(({ from }) => listOutwards(graph, from));
  const nearness = innermost.map(({ id }) => listOutwards(graph, id).filter((one) => naming.includes(one)).length);
  return innermost.filter((_, index) => nearness[index] === Math.max(...nearness));
}

/**
 * The arrows that a move took. A move records only its event and the values before and after it, so this gives the
 * shortest way between those, from each state that was active.
 */
export function findWay(graph: Graph, move: { event: string; from: Json; value: Json }): Arrow[] {
  const [before, after] = [findActive(graph, move.from), findActive(graph, move.value)];
  const isActive = (id: string): boolean => id === ANY_STATE || after.some((state) => state.id === id);
  const hasArrived = ({ to }: Arrow): boolean => {
    const target = graph.states.find(({ id }) => id === to);
    return isActive(target?.kind === 'history' ? (target.parent ?? ANY_STATE) : to);
  };
  const findLeaving = (id: string, test: (event: string) => boolean): Arrow[] =>
    listOutwards(graph, id).flatMap((source) =>
      graph.arrows.filter(
        ({ from, triggers }) => from === source && triggers.some(({ event, forbids }) => !forbids && test(event)),
      ),
    );
  const isAutomatic = (event: string): boolean => event === '' || event.startsWith('xstate.');
  // The flow may also have raised an event of its own.
  const mayFollow = (event: string): boolean => !event.startsWith('action.') && event !== move.event;

  const ways = findInnermost(before).flatMap(({ id }) => {
    const firsts = findLeaving(id, (event) => matchesEvent(event, move.event));
    const hasStayed = isActive(id);
    const seen = new Set(firsts);
    const open = firsts.map((arrow) => [arrow]);
    for (const way of open) {
      const last = way.at(-1) as Arrow;
      // An arrow back to its own state doesn't explain why that state was left.
      if (hasArrived(last) && (hasStayed || last.from !== last.to)) return way;
      for (const next of findLeaving(last.to, hasStayed ? isAutomatic : mayFollow))
        if (!seen.has(next) && seen.add(next)) open.push([...way, next]);
    }
    return hasStayed ? [] : findLeaving(id, isAutomatic).filter(hasArrived).slice(0, 1);
  });
  return [...new Set(ways)];
}
