// Reading a stored run.
import type { LoopContext } from '../../machines/loop/context.js';
import type { Phase } from '../../machines/loop/events.js';
import type { Status } from '../../machines/outcome.js';
import { patch } from './delta.js';
import type { Step } from './store.js';

/** All that it takes to go on with one run: the state that it has entered, and its context. */
export type Checkpoint = {
  readonly phase: Phase;
  readonly context: LoopContext;
  /** The type of the chart's event that led here. */
  readonly cause: string;
};

export function isEnded(phase: Phase | 'running' | 'waiting'): phase is Status {
  return phase === 'completed' || phase === 'failed' || phase === 'cancelled';
}

/** Each step's checkpoint, in order. */
export function* checkpointsOf(steps: Iterable<Step>): Generator<Checkpoint> {
  const contexts = new Map<string, LoopContext>();
  for (const { runId, phase, cause, delta } of steps) {
    const context = patch(contexts.get(runId), delta) as LoopContext;
    contexts.set(runId, context);
    yield { phase, cause, context };
  }
}

/** Where the tree stood after these steps: the root first, then each child whose parent hasn't seen it end. */
export function standingOf(steps: Iterable<Step>): Checkpoint[] {
  const last = new Map<string, Checkpoint>();
  for (const checkpoint of checkpointsOf(steps)) last.set(checkpoint.context.run.id, checkpoint);
  const withDescendants = (checkpoint: Checkpoint | undefined): Checkpoint[] => {
    if (!checkpoint) return [];
    const pending = checkpoint.context.children.flatMap((child) => ('seed' in child ? child.seed.run.id : []));
    return [checkpoint, ...pending.flatMap((id) => withDescendants(last.get(id)))];
  };
  return withDescendants(last.values().next().value);
}

export function nextSeqOf(steps: readonly Step[]): number {
  const events = steps.findLast((step) => step.events.length > 0)?.events ?? [];
  return events.reduce((next, { seq }) => Math.max(next, seq + 1), 0);
}
