// Messages that a user adds while a run is at work. Each that is accepted reaches a prompt.
import { addNotes } from '../history.js';
import { isAtLimit, type LoopContext, type RunStart, type Steering, startingContext } from './context.js';
import type { Update } from './events.js';
import { maySendBack } from './guards.js';

export function acceptsSteer(context: LoopContext): boolean {
  return context.outcome === null && !isAtLimit(context);
}

export function addSteer({ steering }: LoopContext, text: string): Update {
  return { steering: { ...steering, pending: [...steering.pending, text], count: steering.count + 1 } };
}

export function takeSteers({ history, steering }: LoopContext, taken = steering.pending.length): Update {
  if (taken === 0) return {};
  const notes = steering.pending.slice(0, taken).map((text) => ({ kind: 'steer', text }) as const);
  const pending = steering.pending.slice(taken);
  return {
    history: addNotes(history, notes),
    steering: { ...steering, pending, heard: steering.count - pending.length },
  };
}

/** A child that takes no turns, such as a router, leaves the message to the runs after it. */
export function owesTurn(context: LoopContext): boolean {
  const { steering, iteration, run } = context;
  const isUnheard = steering.pending.length > 0 && steering.heard < steering.count;
  return isUnheard && (iteration > 0 || !run.parentId) && maySendBack(context, 'answer');
}

/** A child that starts now, or comes back from the store, with what its parent was told in the meantime. */
export function withParentsSteers(child: RunStart, { pending, count }: Steering): RunStart {
  if (count === 0) return child;
  const context = startingContext(child);
  const { steering } = context;
  const missed = pending.slice(Math.max(0, pending.length - (count - steering.count)));
  const told: LoopContext = { ...context, steering: { ...steering, pending: [...steering.pending, ...missed], count } };
  return told;
}
