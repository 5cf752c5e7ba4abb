// Any XState machine, read as states and the arrows between them.
import type { AnyStateMachine, AnyStateNode } from 'xstate';
import { listTransitions, nameGuard } from '../../src/define/flow/outline.js';

export type State = {
  readonly id: string;
  readonly name: string;
  readonly kind: AnyStateNode['type'];
  /** The id of the state that it lies in, unless that is the root. */
  readonly parent?: string;
  readonly initial: boolean;
  readonly description?: string;
};

/** `event` is empty for a transition that is taken at once. */
export type Trigger = { readonly event: string; readonly guard?: string; readonly forbids?: true };

/** All the transitions from one state to another. */
export type Arrow = { readonly from: string; readonly to: string; readonly triggers: readonly Trigger[] };

export type Graph = {
  /** A state comes before those inside it. */
  readonly states: readonly State[];
  readonly arrows: readonly Arrow[];
  /** The root's transitions, which leave from any state. */
  readonly interrupts: readonly Arrow[];
  /** Whether the outermost states are regions, which are all active at once. */
  readonly isParallel?: boolean;
};

/** For a machine that is known. Its drawing is denser: arrows have no labels, and two opposite ones share a line. */
export type Hints = {
  isRare(arrow: Arrow): boolean;
  isUpward(arrow: Arrow): boolean;
  /** The groups whose states are drawn without them, the outer ones first. */
  readonly unboxed: readonly string[];
  /** The states outside groups that need room for a note under their name. */
  readonly noted: readonly string[];
};

/** `targetOf` says where a transition is drawn to, or gives nothing to leave it out. */
export function graphOf(
  { root }: AnyStateMachine,
  targetOf: (target: AnyStateNode, event: string) => AnyStateNode | undefined = (target) => target,
): Graph {
  function arrowsOf(node: AnyStateNode): Arrow[] {
    const triggers = new Map<string, Trigger[]>();
    for (const transition of listTransitions(node)) {
      for (const target of transition.target ?? []) {
        const to = targetOf(target === root ? (root.initial.target[0] ?? root) : target, transition.eventType);
        const trigger = { event: transition.eventType, guard: nameGuard(transition) };
        if (to && to !== root) triggers.set(to.id, [...(triggers.get(to.id) ?? []), trigger]);
      }
    }
    return [...triggers].map(([to, all]) => ({ from: node.id, to, triggers: all }));
  }

  const nodes = descendantsOf(root);
  return {
    states: nodes.map((node) => ({
      id: node.id,
      name: node.key,
      kind: node.type,
      ...(node.parent !== root && { parent: node.parent?.id }),
      initial: node.parent?.type === 'compound' && node.parent.initial.target.includes(node),
    })),
    arrows: nodes.flatMap(arrowsOf),
    interrupts: arrowsOf(root),
    isParallel: root.type === 'parallel',
  };
}

export function isGroup({ kind }: State): boolean {
  return kind === 'compound' || kind === 'parallel';
}

/** Whether a transition for `pattern`, which may end in a wildcard, takes this event. */
export function matchesEvent(pattern: string, event: string): boolean {
  return pattern === event || (pattern.endsWith('*') && event.startsWith(pattern.slice(0, -1)));
}

/** XState's own events, in the words of a machine's config. */
export function eventName(event: string): string {
  return event.replace(/^xstate\.(?:(done|error|snapshot)|(after)\.([^.]+))\..*/s, (_, word, after, delay) =>
    after ? `after ${delay}` : word,
  );
}

/** Events that share a guard are listed together. */
export function labelOf({ triggers }: Arrow): string {
  return [...new Set(triggers.map(({ guard }) => guard))]
    .map((guard) => {
      const events = triggers.filter((trigger) => trigger.guard === guard).map(({ event }) => eventName(event));
      return [[...new Set(events)].join(', '), guard && `[${guard}]`].filter(Boolean).join(' ');
    })
    .filter(Boolean)
    .join(', ');
}

function descendantsOf(node: AnyStateNode): AnyStateNode[] {
  return Object.values(node.states).flatMap((child) => [child, ...descendantsOf(child)]);
}
