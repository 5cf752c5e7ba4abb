import { transition } from 'xstate';
import type { FlowTask } from '../flow.js';
import { getChart } from './chart.js';
import type { LoopContext } from './context.js';
import type { LoopEvent } from './events.js';
import { DUE } from './guard-group.js';
import { findDueStart, type GuardPlace, POINTS, type Position, type Stage, stateIdOf, toPosition } from './position.js';

/**
 * All that it takes to go on with one run: the state that it has entered, and its context. A watcher is given one for
 * each step.
 */
export type Checkpoint = Position & {
  /** The run's context as it enters the state. */
  readonly context: LoopContext;
  /** The type of the chart's event that led here. */
  readonly cause: string;
  /** How often the state's work will have begun by the time that the run leaves it. Defaults to 1. */
  readonly starts?: number;
  /** The id of the command, such as a steer or an answer, that this step applies. */
  readonly command?: string;
};

/** The work of one state, as a session gives it to a worker. For a run that has ended, `stage` is its status. */
export type Task = {
  readonly stage: Stage;
  readonly context: LoopContext;
  readonly post?: GuardPlace;
  /** The contexts of the run's ancestors, the root's first. It is set if the run has inherited guards from them. */
  readonly above?: readonly LoopContext[];
  /** Set if the stage may move the loop's flow. */
  readonly flow?: FlowTask;
};

export function toTask({ phase, point, context }: Omit<Checkpoint, 'cause'>): Task {
  return point ? { stage: 'guard', context, post: { point, guard: phase } } : { stage: phase as Stage, context };
}

/** Works out which task the chart would go on to after this event, without starting anything. */
export function computeNextTask({ stage, context, post }: Task, event: LoopEvent): Task {
  const chart = getChart(context.run.guards);
  const from = stage === 'due' ? { phase: DUE, point: post?.point } : toPosition(stage, post);
  const { path } = chart.getStateNodeById(stateIdOf(from));
  const value = path.slice(0, -1).reduceRight<unknown>((inner, key) => ({ [key]: inner }), path.at(-1));
  const [snapshot] = transition(chart, chart.resolveState({ value: value as never, context }), event);

  const { key, id } = snapshot._nodes.find(({ type }) => type !== 'compound') as { key: string; id: string };
  const point = POINTS.find((candidate) => id === stateIdOf({ phase: key, point: candidate }));
  if (key !== DUE || !point) return toTask({ phase: key, point, context: snapshot.context });
  return { stage: 'due', context: snapshot.context, post: findDueStart(point, event) };
}
