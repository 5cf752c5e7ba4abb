// The transitions that several of the chart's states share.
import type { GuardRef } from './context.js';
import { buildGuardGroup } from './guard-group.js';
import { hasGuardsAt, POINTS, type Point, STAGES, standsAt, stateIdOf } from './position.js';
import { type StateConfig, to, type Way } from './setup.js';

/** Enters the state anew, so that it is stored and its work starts again. */
export const again = (id: string) => ({ ...to(id), reenter: true }) as const;
/** Goes to a state unless the budget is spent. It is for the transitions to more work that don't pass `turnGuards`. */
export const withinBudget = (id: string) => [{ guard: 'isOverBudget', ...to('limits') }, to(id)] as const;

/**
 * Goes on after children or a wait. If those came from `init`, there is no call to finish, so the first turn begins.
 */
export const goesOn = [{ guard: 'isBeforeFirstTurn', ...to('turn') }, to('postIteration')] as const;

export const retryOrGiveUp = [
  { guard: 'mayRetry', ...to('retry') },
  { target: '#finalize', actions: ['apply', 'giveUp'] },
] as const;

/** A `parallel` call joins the batch, and waits there until the calls next to it have passed their checks too. */
export const joinBatch = { guard: 'joinsBatch', target: '#nextCall', actions: 'addToBatch' } as const;
/** A call that has waited since it was checked goes to the gate. */
export const ifStale = { guard: 'isStale', target: '#gate' } as const;
/** A call that the flow names goes to the gate, where the flow admits or refuses it. */
export const ifUnadmitted = { guard: 'needsAdmission', target: '#gate' } as const;

/** Returns a function that adds an action to a transition, before the transition's own. */
export const first =
  (action: string) =>
  ({ actions, ...way }: Way): Way =>
    ({ ...way, actions: [action, ...[actions ?? []].flat()] }) as Way;
export const toPrompt = { target: '#prompt', actions: 'beginTurn' } as const;

export const guardFailsRun = { 'op.Fail': to('endedByGuard'), 'guard.crashed': to('finalize') } as const;
/** Before there is an answer, any guard may end the run. */
export const guardEndsRun = { 'op.Exit': to('endedByGuard'), ...guardFailsRun } as const;

/**
 * The transitions for a cancel, a spent time budget or a crash. A run with children stops them first, so that they end
 * before it.
 */
export const interrupt = [
  { guard: 'hasChildrenAtWork', target: '.stopping', actions: 'apply' },
  { target: '.finalize', actions: ['releaseCalls', 'apply'] },
] as const;

/**
 * From `finalize` on, nothing interrupts a run. A `stage.crashed` here is from the stage that a cancel has just cut
 * short, and is ignored.
 */
export const uninterrupted = {
  cancel: { actions: 'shortenDeadline' },
  'budget.expired': {},
  'stage.crashed': {},
} as const;

/** If no guard checks between turns unless an op asks, the next turn can usually go straight to its prompt. */
export function skipIdleGuards(guards: readonly GuardRef[]): Way[] {
  const areIdle = guards.filter(standsAt('turn')).every(({ onRequest }) => onRequest);
  return areIdle && !hasGuardsAt({ guards }, 'steer') ? [{ guard: 'isReadyToPrompt', ...toPrompt }] : [];
}

/** Builds the shared transitions that depend on which guards the loop has. */
export function buildWays(guards: readonly GuardRef[]) {
  /** These two leave a transition or a group out of the chart if the loop has no guard at that point. */
  const ifGuarded = (point: Point, way: Way): Way[] => (hasGuardsAt({ guards }, point) ? [way] : []);
  const sideGroup = (point: Point, ways: Parameters<typeof buildGuardGroup>[2]): Record<string, StateConfig> =>
    hasGuardsAt({ guards }, point) ? { [`${point}Guards`]: buildGuardGroup(point, guards, ways) } : {};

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

  /**
   * Sends a stored run to the state where it stopped. A call whose handler hadn't begun has now waited, so it goes back
   * to the gate.
   */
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
