// Names for where a run stands in the chart. They are stored, and so don't depend on how the chart nests its states.
import type { Outcome } from '../outcome.js';
import type { GuardPoint, GuardRef, RunFacts } from './context.js';

/** The states that do work, apart from guards. Stored runs hold these names, so they must never change. */
export const STAGES = [
  'start',
  'init',
  'prompt',
  'compact',
  'llm',
  'verify',
  'retry',
  'approval',
  'gate',
  'handle',
  'parallel',
  'applying',
  'delegating',
  'join',
  'waiting',
  'postIteration',
  'steered',
  'limits',
  'stopping',
  'finalize',
  'summary',
  'remember',
  'deferred',
] as const;

/**
 * A kind of work. Every guard's state does the work `guard`. `due` finds the next guard to check, and isn't stored as a
 * step.
 */
export type Stage = (typeof STAGES)[number] | 'guard' | 'due';

/** The name of a state of the loop's chart, such as `llm` or `completed`. A guard's state has the guard's name. */
export type Phase = (typeof STAGES)[number] | Outcome['status'] | (string & {});

/** The chart's groups of guards. Each has the id of its state, and the `at` of the guards that it holds. */
export const GROUPS = {
  input: { id: 'inputGuards', at: 'input' },
  steer: { id: 'steerGuards', at: 'input' },
  reply: { id: 'replyGuards', at: 'input' },
  turn: { id: 'turnGuards', at: 'turn' },
  action: { id: 'actionGuards', at: 'action' },
  gate: { id: 'gateGuards', at: 'action' },
  remark: { id: 'remarkGuards', at: 'answer' },
  question: { id: 'questionGuards', at: 'answer' },
  answer: { id: 'answerGuards', at: 'answer' },
  endedByGuard: { id: 'endedByGuard', at: 'answer' },
  closing: { id: 'closingGuards', at: 'answer' },
} as const satisfies Record<string, { id: string; at: GuardPoint }>;

export type Point = keyof typeof GROUPS;

export const POINTS = /* @__PURE__ */ Object.keys(GROUPS) as Point[];

/** Where a run stands in the chart. */
export type Position = {
  /** The name of the state. */
  readonly phase: Phase;
  /** For a guard's state, this names its group, since one guard may have a state in several. */
  readonly point?: Point;
};

/**
 * Tells a stage which group of guards it is in. `guard` names the guard that checks or, for `due`, the last that has
 * checked.
 */
export type GuardPlace = { readonly point: Point; readonly guard?: string };

/** The points at which a child hears from the user or speaks to them directly. Its ancestors' guards check here too. */
const WITH_USER: readonly Point[] = ['steer', 'reply', 'remark', 'question'];

export function isWithUser(point: Point): boolean {
  return WITH_USER.includes(point);
}

/**
 * Returns a test of whether a guard checks at this point. An advisory guard holds nothing back, so it sees no remark or
 * question.
 */
export function standsAt(point: Point): (guard: GuardRef) => boolean {
  const where = GROUPS[point].at;
  return ({ at, advisory, depth }) =>
    at.includes(where) && (isWithUser(point) ? !(advisory && where === 'answer') : depth === undefined);
}

export function hasGuardsAt({ guards }: Pick<RunFacts, 'guards'>, point: Point): boolean {
  return guards.some(standsAt(point));
}

export function stateIdOf({ phase, point }: Position): string {
  return point ? `${point}:${phase}` : phase;
}

export function toPosition(stage: Stage, post: GuardPlace | undefined): Position {
  return stage === 'guard' && post ? { phase: post.guard as string, point: post.point } : { phase: stage };
}

/** Whether the run's `finalize` hooks have run. */
export function isClosing({ phase, point }: Position): boolean {
  return point
    ? point === 'closing'
    : ['summary', 'remember', 'deferred', 'completed', 'failed', 'cancelled'].includes(phase);
}

/**
 * Says where the search for the next due guard starts: after the guard that has just given its verdict in this group,
 * or else at the first.
 */
export function findDueStart(point: Point, { by }: { readonly by?: GuardPlace }): GuardPlace {
  return { point, guard: by?.point === point ? by.guard : undefined };
}
