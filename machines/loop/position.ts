// Where in the chart a run stands, in names that are stored. They don't depend on how the chart nests its states.
import type { Outcome } from '../outcome.js';
import type { GuardPoint, GuardRef, RunFacts } from './context.js';

/** The states that do work, apart from guards. Stored runs hold these names, so they stay even if a state is renamed. */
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

/** A kind of work. Every guard's state does `guard`. `due` asks which guard is next, and is no step of its own. */
export type Stage = (typeof STAGES)[number] | 'guard' | 'due';

/** A state's name: a stage's, an ending's or a guard's. */
export type Phase = (typeof STAGES)[number] | Outcome['status'] | (string & {});

/** The chart's groups of guards: each one's id, and which guards it holds. */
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

/** A guard may have several states, so its position has the point as well as its name. */
export type Position = { readonly phase: Phase; readonly point?: Point };

/** Tells a stage in a group of guards where it is. `guard` is the one that checks, or for `due`, the last that has. */
export type Post = { readonly point: Point; readonly guard?: string };

/** Here a run hears from the user or speaks to them without its ancestors in between, so their guards stand here too. */
const WITH_USER: readonly Point[] = ['steer', 'reply', 'remark', 'question'];

export function isWithUser(point: Point): boolean {
  return WITH_USER.includes(point);
}

/** An advisory guard holds nothing back, so it isn't shown a remark or a question. */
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

export function positionOf(stage: Stage, post: Post | undefined): Position {
  return stage === 'guard' && post ? { phase: post.guard as string, point: post.point } : { phase: stage };
}

/** Whether the run's `finalize` hooks have run. */
export function isClosing({ phase, point }: Position): boolean {
  return point
    ? point === 'closing'
    : ['summary', 'remember', 'deferred', 'completed', 'failed', 'cancelled'].includes(phase);
}

/** A group asks on from the guard whose verdict has led back to it, or else from its first guard. */
export function postOfDue(point: Point, { by }: { readonly by?: Post }): Post {
  return { point, guard: by?.point === point ? by.guard : undefined };
}
