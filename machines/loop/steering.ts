// Steers are messages that a user adds while a run is at work. Each one that is accepted has to reach a prompt.
import { addNotes } from '../history.js';
import { createContext, isAtLimit, type LoopContext, type RunStart } from './context.js';
import type { EventOf, Update } from './events.js';
import { hasGuardsAt } from './position.js';
import { addSecrets } from './words.js';

export function acceptsSteer(context: LoopContext): boolean {
  return context.outcome === null && !isAtLimit(context);
}

export function addSteer(context: LoopContext, { text, secrets }: EventOf<'steer'>): Update {
  const { pending, count } = context.steering;
  return {
    steering: { ...context.steering, pending: [...pending, text], count: count + 1 },
    ...addSecrets(context, secrets),
  };
}

/** How many of the pending steers may go into a prompt. The rest have yet to pass the input guards. */
export function countCleared({ run, steering: { pending, count, passed = 0 } }: LoopContext): number {
  if (pending.length === 0 || !hasGuardsAt(run, 'steer')) return pending.length;
  return Math.max(0, pending.length - (count - passed));
}

/** The first steer that has yet to pass the input guards, and its number in the tree. */
export function findUncheckedSteer(context: LoopContext): { text: string; number: number } | undefined {
  const { pending, count } = context.steering;
  const index = countCleared(context);
  const text = pending[index];
  return text === undefined ? undefined : { text, number: count - pending.length + index + 1 };
}

export function passSteer(context: LoopContext): Update {
  return { steering: { ...context.steering, passed: findUncheckedSteer(context)?.number } };
}

export function takeSteers(context: LoopContext, taken: number = countCleared(context)): Update {
  const { history, steering } = context;
  if (taken === 0) return {};
  const notes = steering.pending.slice(0, taken).map((text) => ({ kind: 'steer', text }) as const);
  const pending = steering.pending.slice(taken);
  return {
    history: addNotes(history, notes),
    steering: { ...steering, pending, heard: steering.count - pending.length },
  };
}

/**
 * Whether the run must take another turn, because a steer came that no model has seen. A child that takes no turns,
 * such as a router, leaves the steer to the runs after it.
 */
export function owesTurn(context: LoopContext): boolean {
  const { steering, iteration, run, outcome } = context;
  const isUnheard = steering.pending.length > 0 && steering.heard < steering.count;
  return isUnheard && (iteration > 0 || !run.parentId) && outcome?.status === 'completed' && !isAtLimit(context);
}

/**
 * Gives a child that is starting, or coming back from the store, the steers that its parent has had in the meantime.
 */
export function withParentsSteers(child: RunStart, parent: LoopContext): RunStart {
  const { pending, count } = parent.steering;
  if (count === 0) return child;
  const context = createContext(child);
  const { steering } = context;
  const missed = pending.slice(Math.max(0, pending.length - (count - steering.count)));
  const told: LoopContext = {
    ...context,
    ...addSecrets(context, parent.secrets),
    steering: { ...steering, pending: [...steering.pending, ...missed], count },
  };
  return told;
}

/** Counts the tree's steers that have passed this run's input guards, or needed none, from the first. */
export function countClearedSteers(context: LoopContext): number {
  const { count, pending } = context.steering;
  return count - pending.length + countCleared(context);
}

/** Gives the text of the steer with this number, or undefined if it came before this run began. */
export function findSteer({ steering: { count, pending }, history }: LoopContext, number: number): string | undefined {
  const heard = history.flatMap(({ notes }) => notes.flatMap((note) => (note.kind === 'steer' ? note.text : [])));
  return [...heard, ...pending].at(number - count - 1);
}
