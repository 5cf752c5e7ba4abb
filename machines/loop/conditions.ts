// The chart's named guards.
import { addFault, mayRetry } from '../attempts.js';
import { isRepeating, isSuspect } from '../guards/spin.js';
import { lastTurn } from '../history.js';
import type { LoopContext } from './context.js';
import { isAction, type LoopEvent, type Phase } from './events.js';

type Moment = { context: LoopContext; event: LoopEvent };

const MAX_SENT_BACK = 2;

function isAtLimit({ context }: Moment): boolean {
  return context.meter.spent !== undefined || context.iteration >= context.run.settings.maxIterations;
}

export const conditions = {
  stoppedAt: ({ event }: Moment, phase: Phase): boolean => event.type === 'run.restored' && event.phase === phase,
  endedAs: ({ event }: Moment, status: Phase): boolean =>
    event.type === 'finalize.done' && event.outcome.status === status,
  isBeforeFirstTurn: ({ context }: Moment): boolean => context.iteration === 0,
  needsApproval: ({ event }: Moment): boolean => isAction(event) && event.approval !== undefined,
  hasOutcome: ({ context }: Moment): boolean => context.outcome !== null,
  hasMoreCalls: ({ context }: Moment): boolean => context.call < lastTurn(context.history).calls.length,
  hasChildrenAtWork: ({ context }: Moment): boolean => context.children.some((child) => 'seed' in child),
  isLastChild: ({ context }: Moment): boolean => context.children.filter((child) => 'seed' in child).length === 1,
  isOverBudget: ({ context, event }: Moment): boolean => (event.meter ?? context.meter).spent !== undefined,
  isAtLimit,

  mayRetry: ({ context, event }: Moment): boolean =>
    'fault' in event &&
    mayRetry(addFault(context.attempts, event.fault, event.models), context.run.settings.maxAttempts),

  looksLikeSpin: ({ context: { run, guards, iteration } }: Moment): boolean => {
    const { spin } = run.settings;
    return spin && (isRepeating(guards.spin, iteration, spin) || isSuspect(guards.spin, spin));
  },

  wantsReflection: ({ context }: Moment): boolean =>
    context.run.settings.reflection && context.guards.reflection !== null,

  isVerificationDue: ({ context: { run, guards, iteration } }: Moment): boolean => {
    const { verification } = run.settings;
    return guards.verification.asked || (verification && iteration - guards.verification.at >= verification.every);
  },

  /** Only while there is a turn left for a better answer. */
  mustVerifyExit: (moment: Moment): boolean => {
    const { run, guards, iteration, outcome } = moment.context;
    const { verification } = run.settings;
    if (verification === false || !verification.onExit || outcome?.status !== 'completed') return false;
    return guards.verification.at < iteration && guards.verification.sentBack < MAX_SENT_BACK && !isAtLimit(moment);
  },

  isPerceptionDue: ({ context: { run, guards, iteration } }: Moment): boolean => {
    const { perception } = run.settings;
    return perception && iteration - guards.perception.at >= perception.every * 2 ** guards.perception.doublings;
  },
};
