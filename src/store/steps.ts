// Reading a stored run.
import type { Checkpoint } from '../../machines/loop/checkpoint.js';
import { type LoopContext, listPendingChildren } from '../../machines/loop/context.js';
import type { Phase } from '../../machines/loop/position.js';
import type { Status } from '../../machines/outcome.js';
import { patch } from './delta.js';
import type { Step } from './store.js';
import { asStored, upgradeCheckpoint } from './upgrade.js';

export type { Checkpoint };

export function isEnded(phase: Phase | 'running' | 'waiting'): phase is Status {
  return phase === 'completed' || phase === 'failed' || phase === 'cancelled';
}

/** Applies a step, and returns its run's checkpoint. `before` is that run's context as of its previous step. */
export function applyStep(before: LoopContext | undefined, step: Step): Checkpoint {
  const { runId: _runId, at: _at, events: _events, delta, ...position } = step;
  return upgradeCheckpoint({ ...position, context: patch(before && asStored(before), delta) as LoopContext });
}

/** Each step's checkpoint, in order. */
export function* readCheckpoints(steps: Iterable<Step>): Generator<Checkpoint> {
  const contexts = new Map<string, LoopContext>();
  for (const step of steps) {
    const checkpoint = applyStep(contexts.get(step.runId), step);
    contexts.set(step.runId, checkpoint.context);
    yield checkpoint;
  }
}

/** Where the tree stood after these steps: the root first, then each child whose parent hasn't seen it end. */
export function readStanding(steps: Iterable<Step>): Checkpoint[] {
  const last = new Map<string, Checkpoint>();
  for (const checkpoint of readCheckpoints(steps)) last.set(checkpoint.context.run.id, checkpoint);
  return collectTree(last, last.keys().next().value ?? '');
}

/** This run's checkpoint, and then those of the descendants that it hasn't seen end. */
export function collectTree(latest: ReadonlyMap<string, Checkpoint>, id: string): Checkpoint[] {
  const checkpoint = latest.get(id);
  if (!checkpoint) return [];
  return [checkpoint, ...listPendingChildren(checkpoint.context).flatMap(({ run }) => collectTree(latest, run.id))];
}

export function findNextSeq(steps: readonly Step[]): number {
  const events = steps.findLast((step) => step.events.length > 0)?.events ?? [];
  return events.reduce((next, { seq }) => Math.max(next, seq + 1), 0);
}
