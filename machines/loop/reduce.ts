// What each event does to the context. The chart decides which state it leads to.

import { explainGivingUp } from '../attempts.js';
import { addNotes, changeCall } from '../history.js';
import { addUsage, failOutcome, joinSources, type Outcome } from '../outcome.js';
import { abandonBatch, closeCall, isParallel, listRunningCalls, noteResult, takeResult } from './batch.js';
import { type Child, type LoopContext, stepIdOf, type VerifiedAction, type Wait } from './context.js';
import { type EventOf, isAction, isDueAnswer, isOp, type LoopEvent, type Update } from './events.js';
import { markStale, markStaleAfterRestart, passGate, withGuardsBefore } from './gate.js';
import { applyCrash, applyVerdict, holdsAnswer, reasonOfCrash, sendBack, withoutAnswer } from './guards.js';
import { applyChanges, applyOp, refuseCall } from './ops.js';
import { hasGuardsAt } from './position.js';
import { addSteer, takeSteers } from './steering.js';
import { compactHistory, noteFailure, noteFault, withPreamble } from './turn.js';
import { addSecrets } from './words.js';

const CLOSE_THE_CALL: readonly LoopEvent['type'][] = ['call.rejected', 'approval.denied', 'iteration.done'];

export function reduce(before: LoopContext, event: LoopEvent): LoopContext {
  if (event.type === 'steer') return { ...before, ...addSteer(before, event) };
  if (event.type === 'run.restored') return { ...before, ...markStaleAfterRestart(before, event) };
  const context = {
    ...(before.guardError ? withoutGuardError(before) : before),
    step: before.step + 1,
    meter: event.meter ?? before.meter,
    ...(event.held && { held: event.held }),
    ...(event.replied && before.wait && { replied: { ...event.replied, waitId: before.wait.waitId } }),
    ...(event.sources && { sources: joinSources(before.sources ?? [], event.sources) }),
    ...(event.flow && { flow: event.flow.snapshot }),
    ...(event.flow?.lead && { flowLead: { ...event.flow.lead, step: before.step } }),
    ...addSecrets(before, event.secrets),
    ...(event.guards && { guards: { ...before.guards, ...event.guards } }),
    ...((isOp(event) || event.type === 'handler.failed') && takeResult(before)),
  };
  const after = { ...context, ...computeUpdate(context, event) };
  return event.closesCall || CLOSE_THE_CALL.includes(event.type) ? { ...after, ...closeCall(after) } : after;
}

/**
 * Applies what the `due` stage has found. It counts as no step, so that a step's id doesn't depend on guards that had
 * nothing to check.
 */
export function noteDue({ guards }: LoopContext, event: LoopEvent): Update {
  if (!isDueAnswer(event)) return {};
  return {
    ...(event.guards && { guards: { ...guards, ...event.guards } }),
    ...('error' in event && event.error && { guardError: event.error }),
  };
}

function withoutGuardError({ guardError: _reported, ...context }: LoopContext): LoopContext {
  return context;
}

/**
 * Opens the current call's approval. The wait takes the id of the step that has just passed the call, which is `verify`
 * or the last action guard.
 */
export function openApproval(context: LoopContext): Update {
  const { approval, ...action } = context.action as VerifiedAction;
  return {
    action,
    batch: markStale(context).batch,
    wait: { ...(approval as Wait), waitId: stepIdOf({ ...context, step: context.step - 1 }) },
  };
}

export function giveUp({ attempts }: LoopContext): Update {
  const { reason, error } = explainGivingUp(attempts);
  return { outcome: failOutcome(null, reason, error) };
}

function computeUpdate(context: LoopContext, event: LoopEvent): Update | undefined {
  if (isOp(event)) return event.by ? applyVerdict(context, event, event.by) : applyOp(context, event);
  if (isAction(event))
    return {
      history: event.turn ? [...context.history, withPreamble(context, event.turn)] : context.history,
      action: withGuardsBefore(context, event.action),
    };
  switch (event.type) {
    case 'run.started':
      return {
        ...attach(context, event),
        options: event.options,
        background: event.background,
        run: {
          ...context.run,
          nonce: event.nonce ?? context.run.nonce,
          ...(event.redactedInput !== undefined && { redactedInput: event.redactedInput }),
        },
      };
    case 'prompt.ready':
      return { prompt: event.prompt, opening: event.opening, reply: null, ...takeSteers(context, event.steers ?? 0) };
    case 'prompt.overflowed':
      return { opening: event.opening };
    case 'prompt.outdated':
      return { isTurnBegun: true, restarts: (context.restarts ?? 0) + 1 };
    case 'history.compacted':
      return compactHistory(context, event);
    case 'llm.replied':
      return { reply: event.reply, window: event.window };
    case 'prompt.failed':
    case 'llm.failed':
    case 'reply.rejected':
      return noteFault(context, event);
    case 'retry.due':
      return takeSteers(context);
    case 'approval.granted':
      return grant(context, event);
    case 'gate.passed':
      return passGate(context, event);
    case 'approval.denied':
      return refuseCall(context, context.call, event.feedback);
    case 'call.rejected':
      return applyChanges(context, { feedback: event.feedback });
    case 'handler.failed':
      return noteFailure(context, event.feedback);
    case 'call.ended':
      return noteResult(context, event);
    case 'child.ended':
      return noteChild(context, event);
    case 'answer.withdrawn':
      return sendBack(context, 'the user has added a message. Take it into account.');
    case 'limit.reached':
      return applyInterruption(context, () => failAtLimit(context));
    case 'guard.crashed':
      return applyCrash(context, event.error, event.by?.point);
    case 'stage.crashed':
      return applyInterruption(context, (outcome) => failOutcome(outcome, reasonOfCrash(event.error), event.error));
    case 'budget.expired':
      return applyInterruption(context, (outcome) => outcome ?? failAtLimit(context, 'ms'));
    case 'cancel':
      return {
        ...applyInterruption(context, (outcome) => ({ ...outcome, status: 'cancelled', reason: 'cancelled' })),
        ...(event.shown && !context.shown && { shown: event.shown }),
      };
    case 'finalize.done':
      return {
        ...applyChanges(context, event),
        outcome: event.outcome,
        children: [],
        ...(event.deferred && { hasDeferred: true }),
      };
    case 'summary.done':
    case 'remember.done':
    case 'deferred.done':
      return { outcome: event.outcome };
    default:
      return undefined;
  }
}

function attach(context: LoopContext, { files, attachments = [] }: EventOf<'run.started'>): Update {
  const { history = context.history } = applyChanges(context, { files });
  const areHeld = attachments.length > 0 && hasGuardsAt(context.run, 'input');
  return areHeld ? { history, unchecked: attachments } : { history: addNotes(history, attachments) };
}

/** Applies an approval. Params that the approver edited replace the verified ones, and the gate then checks those. */
function grant(context: LoopContext, { edit }: EventOf<'approval.granted'>): Update {
  if (!edit) return { wait: null, ...markStale(context) };
  const { args, ...stored } = edit;
  const { instances: _replaced, ...action } = context.action as VerifiedAction;
  return {
    wait: null,
    history: changeCall(context.history, context.call, { editedArgs: args }),
    ...markStale({ ...context, action: { ...action, ...stored } }),
  };
}

function noteChild(context: LoopContext, { result, spawned, heard, refusedInput }: EventOf<'child.ended'>): Update {
  const { run, children, meter, steering, spawnedBelow } = context;
  const isHandoff = children.some(
    (child) => 'start' in child && child.start.run.id === result.runId && child.start.run.handoff,
  );
  const hadOwnInput =
    isHandoff || [run.input, run.redactedInput].some((own) => own && refusedInput?.includes(own.trim()));
  return {
    ...(refusedInput !== undefined && hadOwnInput && { refused: 0 }),
    children: children.map((child): Child => {
      if (!('start' in child) || child.start.run.id !== result.runId) return child;
      return { call: child.call, result, ...(child.start.run.handoff && { handoff: true }) };
    }),
    meter: { ...meter, usage: addUsage(meter.usage, result.usage) },
    steering: heard > steering.heard ? { ...steering, heard } : steering,
    spawnedBelow: spawnedBelow + spawned,
  };
}

/**
 * Ends the run from outside its turn, as on a cancel or at a limit. An answer that hasn't passed its guards is dropped.
 */
function applyInterruption(context: LoopContext, end: (outcome: Outcome | null) => Outcome): Update {
  const { outcome, run, action } = context;
  const isUnchecked = outcome && holdsAnswer(run);
  const kept = isUnchecked ? (outcome.status === 'completed' ? null : withoutAnswer(outcome)) : outcome;
  const haveStarted = !action && !isParallel(context);
  const abandoned = abandonBatch(context, haveStarted ? listRunningCalls(context) : []);
  return { ...abandoned, ...(context.held && { held: null }), wait: null, outcome: end(kept) };
}

function failAtLimit({ meter, run }: LoopContext, spent = meter.spent): Outcome {
  if (spent) {
    const message = `The ${{ ms: 'time', tokens: 'token', usd: 'cost' }[spent]} budget is spent.`;
    return failOutcome(null, 'budget', { name: 'BudgetError', message });
  }
  const message = `The limit of ${run.settings.maxIterations} turns is reached.`;
  return failOutcome(null, 'max_iterations', { name: 'IterationLimitError', message });
}
