import type { LoopContext } from '../../../machines/loop/context.js';
import type { ActionSpec } from '../../define/action.js';
import type { LoopSpec } from '../../define/loop.js';

/**
 * Whether the prompt lets the model make several calls in one reply. Actions that aren't loaded yet count too, so that
 * the answer never changes during a run.
 */
export function offersLists({ actions }: LoopSpec): boolean {
  for (const { parallel } of actions.values()) if (parallel) return true;
  return false;
}

/** The actions that the model has been told of. */
export function listKnownActions(loop: LoopSpec, { loaded }: LoopContext): readonly ActionSpec[] {
  if (loaded.length === 0) return loop.standing;
  return [...loop.standing, ...loaded.flatMap((name) => loop.actions.get(name) ?? [])];
}

/** Returns the actions that `only` and `without` allow in this turn. The flow is asked later, about each call. */
export function listAllowedActions(loop: LoopSpec, context: LoopContext): readonly ActionSpec[] {
  const { only, without } = context.thisTurn;
  const known = listKnownActions(loop, context);
  if (!only && !without) return known;
  return known.filter(({ name }) => (only?.includes(name) ?? true) && !without?.includes(name));
}

/** The actions that the model knows of, and that the flow refuses for now. */
export function listClosedActions(loop: LoopSpec, context: LoopContext): string[] {
  const closed = (context.flow && loop.flow?.findClosed(context.flow, context.vars)) ?? [];
  return closed.filter((name) => !loop.actions.get(name)?.onDemand || context.loaded.includes(name));
}

/**
 * Caches each list of open actions, by the full list and the closed names. A schema is cached by list, so the list must
 * stay the same object.
 */
const narrowed = new WeakMap<readonly ActionSpec[], Map<string, readonly ActionSpec[]>>();

/**
 * Returns the actions that the model may begin its reply with. If the flow closes them all, none is left out, since a
 * schema can't be empty.
 */
export function listOfferedActions(loop: LoopSpec, context: LoopContext): readonly ActionSpec[] {
  const allowed = listAllowedActions(loop, context);
  const closed = loop.flow ? listClosedActions(loop, context) : [];
  if (closed.length === 0) return allowed;
  const lists = narrowed.get(allowed) ?? new Map<string, readonly ActionSpec[]>();
  const open = lists.get(closed.join()) ?? allowed.filter(({ name }) => !closed.includes(name));
  narrowed.set(allowed, lists.set(closed.join(), open));
  return open.length > 0 ? open : allowed;
}
