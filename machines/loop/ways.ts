// The transitions that several of the chart's states share.
import type { GuardRef } from './context.js';
import { guardGroup } from './guard-group.js';
import { hasGuardsAt, POINTS, type Point, STAGES, standsAt, stateIdOf } from './position.js';
import { type StateConfig, to, type Way } from './setup.js';

/** Enters the state anew, so that it is stored and its work starts again. */
export const again = (id: string) => ({ ...to(id), reenter: true }) as const;
/** For the ways to more work that don't pass `turnGuards`. */
export const withinBudget = (id: string) => [{ guard: 'isOverBudget', ...to('limits') }, to(id)] as const;

/** Children and waits come from `init` too, and then there is no call to finish. */
export const goesOn = [{ guard: 'isBeforeFirstTurn', ...to('turn') }, to('postIteration')] as const;

export const retryOrGiveUp = [
  { guard: 'mayRetry', ...to('retry') },
  { target: '#finalize', actions: ['apply', 'giveUp'] },
] as const;

/** A call that runs beside others waits until its neighbours are admitted too. */
export const joinBatch = { guard: 'joinsBatch', target: '#nextCall', actions: 'addToBatch' } as const;
/** It has waited since it was checked. */
export const ifStale = { guard: 'isStale', target: '#gate' } as const;
/** The flow has the last word on a call that it names. */
export const ifUnadmitted = { guard: 'needsAdmission', target: '#gate' } as const;

/** The same way, with one more action before its own. */
export const first =
  (action: string) =>
  ({ actions, ...way }: Way): Way =>
    ({ ...way, actions: [action, ...[actions ?? []].flat()] }) as Way;
export const toPrompt = { target: '#prompt', actions: 'beginTurn' } as const;

export const guardFailsRun = { 'op.Fail': to('endedByGuard'), 'guard.crashed': to('finalize') } as const;
/** Before there is an answer, any guard may end the run. */
export const guardEndsRun = { 'op.Exit': to('endedByGuard'), ...guardFailsRun } as const;

/** Children end before their parent. */
export const interrupt = [
  { guard: 'hasChildrenAtWork', target: '.stopping', actions: 'apply' },
  { target: '.finalize', actions: ['releaseCalls', 'apply'] },
] as const;

/** From `finalize` on, nothing interrupts. A crash can only come from the stage that a cancel has just overtaken. */
export const uninterrupted = {
  cancel: { actions: 'shortenDeadline' },
  'budget.expired': {},
  'stage.crashed': {},
} as const;

/** Those that depend on which guards the loop has. */
export function waysFor(guards: readonly GuardRef[]) {
  /** These ways and states are left out of the chart of a loop that has no guards for them. */
  const ifGuarded = (point: Point, way: Way): Way[] => (hasGuardsAt({ guards }, point) ? [way] : []);
  const sideGroup = (point: Point, ways: Parameters<typeof guardGroup>[2]): Record<string, StateConfig> =>
    hasGuardsAt({ guards }, point) ? { [`${point}Guards`]: guardGroup(point, guards, ways) } : {};

  const toQuestionGuards: Way = {
    guard: 'asksQuestion',
    target: '#questionGuards',
    actions: ['apply', 'holdQuestion'],
  };
  const toReplyGuards = ifGuarded('reply', { guard: 'bringsReply', ...to('replyGuards') });
  const delegatesOrWaits = {
    'op.Spawn': to('delegating'),
    'op.Wait': [...ifGuarded('question', toQuestionGuards), again('waiting')],
  };
  const callIsHandled = { ...delegatesOrWaits, 'op.*': to('postIteration'), 'handler.failed': to('postIteration') };
  const callOrInitGoesOn = {
    ...delegatesOrWaits,
    'op.Continue': goesOn,
    'op.*': [{ guard: 'isBeforeFirstTurn', ...to('answerGuards') }, to('postIteration')],
  } as const;
  const toHandler: Way[] = [joinBatch, { target: '#handle' }];

  /** A stored run goes on in the state where it stopped. A call that hadn't begun has waited, and so goes back to the gate. */
  const restore = [
    { guard: { type: 'stoppedBefore', params: 'handle' }, ...to('gate') },
    { guard: { type: 'stoppedBefore', params: 'parallel' }, ...to('nextCall') },
    ...[
      ...[...STAGES.slice(1), 'completed', 'failed', 'cancelled'],
      ...POINTS.flatMap((point) => guards.filter(standsAt(point)).map(({ name }) => stateIdOf({ phase: name, point }))),
    ].map((id): Way => ({ guard: { type: 'stoppedAt', params: id }, ...to(id) })),
  ] as const;

  return { ifGuarded, sideGroup, toReplyGuards, delegatesOrWaits, callIsHandled, callOrInitGoesOn, toHandler, restore };
}
