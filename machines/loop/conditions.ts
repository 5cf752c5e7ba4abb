// The conditions on the chart's transitions.
import { addFault, mayRetry } from '../attempts.js';
import { lastTurn } from '../history.js';
import { isLimit, type Outcome } from '../outcome.js';
import { isParallel } from './batch.js';
import { isAtLimit, type LoopContext, pendingChildren } from './context.js';
import { isAction, type LoopEvent } from './events.js';
import { maySendBack } from './guards.js';
import { type Phase, standsAt, stateIdOf } from './position.js';
import { owesTurn } from './steering.js';

type Moment = { context: LoopContext; event: LoopEvent };

const wordsOf = (outcome: Outcome | null): string => JSON.stringify([outcome?.answer, outcome?.output]);

export const conditions = {
  stoppedAt: ({ event }: Moment, id: string): boolean => event.type === 'run.restored' && stateIdOf(event) === id,

  mayRetry: ({ context, event }: Moment): boolean =>
    'fault' in event &&
    mayRetry(
      addFault(context.attempts, event.fault, event.models),
      context.run.settings.maxAttempts,
      context.run.settings.outageMs,
    ),
  isOverBudget: ({ context, event }: Moment): boolean => (event.meter ?? context.meter).spent !== undefined,

  /** The call has no guard to pass and no person to ask, and it runs alone. */
  isReadyToHandle: ({ context, event }: Moment): boolean =>
    isAction(event) &&
    !event.action.approval &&
    !context.run.guards.some(standsAt('action')) &&
    !(event.turn ?? lastTurn(context.history)).calls[context.call]?.parallel,
  isLastCall: ({ context }: Moment): boolean => context.batch.filter(({ result }) => !result).length === 1,

  isBeforeFirstTurn: ({ context }: Moment): boolean => context.iteration === 0,
  hasChildrenAtWork: ({ context }: Moment): boolean => pendingChildren(context).length > 0,
  isLastChild: ({ context }: Moment): boolean => pendingChildren(context).length === 1,

  /** Before the first turn, the turn guards check only if an op has asked for one. */
  hasNothingToReview: ({ context: { iteration, requested } }: Moment): boolean =>
    iteration === 0 && !requested.reflect && !requested.verify,
  maySendBack: ({ context, event }: Moment): boolean =>
    maySendBack({ ...context, meter: event.meter ?? context.meter }, 'answer'),
  owesTurn: ({ context }: Moment): boolean => owesTurn(context),

  needsApproval: ({ context }: Moment): boolean => context.action?.approval !== undefined,
  joinsBatch: ({ context }: Moment): boolean => isParallel(context),
  hasBacklog: ({ context }: Moment): boolean => context.backlog !== null,
  hasOutcome: ({ context }: Moment): boolean => context.outcome !== null,
  isBatchComplete: ({ context }: Moment): boolean => context.batch.length > 0 && !isParallel(context),
  hasMoreCalls: ({ context }: Moment): boolean => context.call < lastTurn(context.history).calls.length,
  isAtLimit: ({ context }: Moment): boolean => isAtLimit(context),

  needsSummary: ({ event }: Moment): boolean =>
    event.type === 'finalize.done' && event.outcome.answer === undefined && isLimit(event.outcome.reason),
  /** What came into `finalize` has been checked. */
  hasNewAnswer: ({ context, event }: Moment): boolean =>
    event.type === 'finalize.done' && wordsOf(event.outcome) !== wordsOf(context.outcome),
  isRemembered: ({ context: { run, outcome } }: Moment): boolean =>
    !run.parentId && run.memoryScope !== undefined && outcome?.status === 'completed',
  hasDeferred: ({ context }: Moment): boolean => context.hasDeferred === true,
  endedAs: ({ context }: Moment, status: Phase): boolean => context.outcome?.status === status,
};
