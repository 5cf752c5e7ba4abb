// The conditions on the chart's transitions.
import { addFault, mayRetry } from '../attempts.js';
import { lastTurn } from '../history.js';
import { isLimit, type Outcome } from '../outcome.js';
import { isParallel, listRunningCalls } from './batch.js';
import { isAtLimit, type LoopContext, listPendingChildren } from './context.js';
import { isAction, type LoopEvent } from './events.js';
import { maySendBack } from './guards.js';
import { hasGuardsAt, type Phase, stateIdOf } from './position.js';
import { findUncheckedSteer, owesTurn } from './steering.js';
import { holdsWords, questionOf } from './words.js';

type Moment = { context: LoopContext; event: LoopEvent };

const serializeAnswer = (outcome: Outcome | null): string => JSON.stringify([outcome?.answer, outcome?.output]);

export const conditions = {
  stoppedAt: ({ event }: Moment, id: string): boolean => event.type === 'run.restored' && stateIdOf(event) === id,
  stoppedBefore: ({ event }: Moment, id: string): boolean =>
    event.type === 'run.restored' && event.isUnbegun === true && stateIdOf(event) === id,

  mayRetry: ({ context, event }: Moment): boolean =>
    'fault' in event &&
    mayRetry(
      addFault(context.attempts, event.fault, event.models),
      context.run.settings.maxAttempts,
      context.run.settings.outageMs,
    ),
  isOverBudget: ({ context, event }: Moment): boolean => (event.meter ?? context.meter).spent !== undefined,

  /** The call can go straight to its handler: it needs no guard, approval or gate, and isn't `parallel`. */
  isReadyToHandle: ({ context, event }: Moment): boolean =>
    isAction(event) &&
    !event.action.approval &&
    event.action.flow !== 'named' &&
    !hasGuardsAt(context.run, 'action') &&
    !(event.turn ?? lastTurn(context.history)).calls[context.call]?.parallel,
  isLastCall: ({ context }: Moment): boolean => context.batch.filter(({ result }) => !result).length === 1,
  isLastAtWork: ({ context }: Moment): boolean =>
    listRunningCalls(context).length === 1 && context.batch.some(({ action }) => action.isStale),

  makesRemark: ({ context, event }: Moment): boolean =>
    isAction(event) && Boolean(event.turn?.thought.trim()) && holdsWords(context.run),
  asksQuestion: ({ context, event }: Moment): boolean =>
    event.type === 'op.Wait' && questionOf(event.wait) !== '' && holdsWords(context.run),
  bringsReply: ({ event }: Moment): boolean => event.held !== undefined,
  isQuestionOfJob: ({ context: { held } }: Moment): boolean => held?.kind === 'question' && held.wait.kind === 'job',
  hasUncheckedAttachment: ({ context }: Moment): boolean => Boolean(context.unchecked?.length),
  hasNoUncheckedSteer: ({ context }: Moment): boolean => findUncheckedSteer(context) === undefined,
  isCallOpen: ({ context }: Moment): boolean => context.action !== null,

  isBeforeFirstTurn: ({ context }: Moment): boolean => context.iteration === 0,
  hasChildrenAtWork: ({ context }: Moment): boolean => listPendingChildren(context).length > 0,
  isLastChild: ({ context }: Moment): boolean => listPendingChildren(context).length === 1,

  /** Before the first turn, the turn guards check only if an op has asked for one. */
  hasNothingToReview: ({ context: { iteration, requested } }: Moment): boolean =>
    iteration === 0 && !requested.reflect && !requested.verify,
  isReadyToPrompt: ({ context }: Moment): boolean =>
    !context.requested.reflect && !context.requested.verify && !isAtLimit(context),
  maySendBack: ({ context, event }: Moment): boolean =>
    maySendBack({ ...context, meter: event.meter ?? context.meter }, 'answer'),
  owesTurn: ({ context }: Moment): boolean => owesTurn(context),

  needsApproval: ({ context }: Moment): boolean => context.action?.approval !== undefined,
  joinsBatch: ({ context }: Moment): boolean => isParallel(context),
  isStale: ({ context }: Moment): boolean => context.action?.isStale === true,
  needsAdmission: ({ context, event }: Moment): boolean =>
    (event.type === 'gate.passed' ? event.admission : context.action?.flow) === 'named',
  hasStaleBatch: ({ context }: Moment): boolean =>
    context.batch.some(({ action }) => action.isStale) && !isParallel(context),
  isBatchDone: ({ context: { batch } }: Moment): boolean => batch.length > 0 && batch.every(({ result }) => result),
  hasBacklog: ({ context }: Moment): boolean => context.backlog !== null,
  hasOutcome: ({ context }: Moment): boolean => context.outcome !== null,
  isBatchComplete: ({ context }: Moment): boolean => context.batch.length > 0 && !isParallel(context),
  hasMoreCalls: ({ context }: Moment): boolean => context.call < lastTurn(context.history).calls.length,
  isAtLimit: ({ context }: Moment): boolean => isAtLimit(context),

  needsSummary: ({ event }: Moment): boolean =>
    event.type === 'finalize.done' && event.outcome.answer === undefined && isLimit(event.outcome.reason),
  /**
   * `finalize` has changed the answer, which therefore has to pass the guards. The answer before it has passed them
   * already.
   */
  hasNewAnswer: ({ context, event }: Moment): boolean =>
    event.type === 'finalize.done' && serializeAnswer(event.outcome) !== serializeAnswer(context.outcome),
  isRemembered: ({ context: { run, outcome, refused } }: Moment): boolean =>
    refused !== 0 && !run.parentId && run.memoryScope !== undefined && outcome?.status === 'completed',
  hasDeferred: ({ context }: Moment): boolean => context.hasDeferred === true,
  endedAs: ({ context }: Moment, status: Phase): boolean => context.outcome?.status === status,
};
