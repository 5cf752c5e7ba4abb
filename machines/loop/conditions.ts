// The conditions on the chart's transitions.
import { addFault, mayRetry } from '../attempts.js';
import { lastTurn } from '../history.js';
import { isLimit } from '../outcome.js';
import { isParallel } from './batch.js';
import { isAtLimit, type LoopContext, pendingChildren } from './context.js';
import { isAction, type LoopEvent, type Phase } from './events.js';
import { owesTurn } from './steering.js';

type Moment = { context: LoopContext; event: LoopEvent };

export const conditions = {
  stoppedAt: ({ event }: Moment, phase: Phase): boolean => event.type === 'run.restored' && event.phase === phase,
  stoppedClosingAt: ({ context, event }: Moment, phase: Phase): boolean =>
    context.closing !== undefined && event.type === 'run.restored' && event.phase === phase,

  mayRetry: ({ context, event }: Moment): boolean =>
    'fault' in event &&
    mayRetry(
      addFault(context.attempts, event.fault, event.models),
      context.run.settings.maxAttempts,
      context.run.settings.outageMs,
    ),
  isOverBudget: ({ context, event }: Moment): boolean => (event.meter ?? context.meter).spent !== undefined,

  /** No guard is due, no person has to be asked, and it runs alone. */
  isReadyToHandle: ({ context, event }: Moment): boolean =>
    isAction(event) &&
    event.checking?.guard === undefined &&
    !event.action.approval &&
    !(event.turn ?? lastTurn(context.history)).calls[context.call]?.parallel,
  isLastCall: ({ context }: Moment): boolean => context.batch?.calls.filter(({ result }) => !result).length === 1,

  isBeforeFirstTurn: ({ context }: Moment): boolean => context.iteration === 0,
  hasChildrenAtWork: ({ context }: Moment): boolean => pendingChildren(context).length > 0,
  isLastChild: ({ context }: Moment): boolean => pendingChildren(context).length === 1,

  /** After the last turn there is no next one to guard. */
  isDue: ({ context }: Moment, name: string): boolean =>
    context.checking?.guard === name && !(context.checking.at === 'turn' && isAtLimit(context)),
  hasResultToApply: ({ context }: Moment): boolean => context.batch?.applying !== undefined,
  owesTurn: ({ context }: Moment): boolean => owesTurn(context),
  hasOutcome: ({ context }: Moment): boolean => context.outcome !== null,
  isBeforeInit: ({ context }: Moment): boolean => context.checking?.at === 'input',
  needsApproval: ({ context }: Moment): boolean => context.wait !== null,
  joinsBatch: ({ context }: Moment): boolean => context.action !== null && isParallel(context),
  hasAction: ({ context }: Moment): boolean => context.action !== null,
  isBatchComplete: ({ context }: Moment): boolean => context.batch !== null && !isParallel(context),
  hasMoreCalls: ({ context }: Moment): boolean => context.call < lastTurn(context.history).calls.length,
  isAtLimit: ({ context }: Moment): boolean => isAtLimit(context),

  needsSummary: ({ event }: Moment): boolean =>
    event.type === 'finalize.done' && event.outcome.answer === undefined && isLimit(event.outcome.reason),
  isRemembered: ({ context: { run, outcome } }: Moment): boolean =>
    !run.parentId && run.memoryScope !== undefined && outcome?.status === 'completed',
  hasDeferred: ({ context }: Moment): boolean => context.closing?.deferred === true,
  endedAs: ({ context }: Moment, status: Phase): boolean => context.outcome?.status === status,
};
