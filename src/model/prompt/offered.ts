import type { LoopContext } from '../../../machines/loop/context.js';
import type { ActionSpec } from '../../define/action.js';
import type { LoopSpec } from '../../define/loop.js';

/** Whether the prompt offers several actions in one reply. It counts actions not yet loaded, so that it never changes. */
export function offersLists({ actions }: LoopSpec): boolean {
  for (const { parallel } of actions.values()) if (parallel) return true;
  return false;
}

/** The actions that the model has been told of. */
export function knownActions(loop: LoopSpec, { loaded }: LoopContext): readonly ActionSpec[] {
  if (loaded.length === 0) return loop.standing;
  return [...loop.standing, ...loaded.flatMap((name) => loop.actions.get(name) ?? [])];
}

/** The actions that this turn accepts. */
export function offeredActions(loop: LoopSpec, context: LoopContext): readonly ActionSpec[] {
  const { only, without } = context.thisTurn;
  const known = knownActions(loop, context);
  if (!only && !without) return known;
  return known.filter(({ name }) => (only?.includes(name) ?? true) && !without?.includes(name));
}
