// What a guard state's verdict does to the context.
import { addNotes } from '../history.js';
import type { LoopContext } from '../loop/context.js';
import type { EventOf, Update } from '../loop/events.js';
import { failed, type Outcome } from '../outcome.js';
import type { GuardState } from './state.js';

function advise(context: LoopContext, guards: Partial<GuardState>, advice?: string): Update {
  const { nextTurn } = context;
  return {
    guards: { ...context.guards, ...guards },
    nextTurn: advice ? { ...nextTurn, advice: [...(nextTurn.advice ?? []), advice] } : nextTurn,
  };
}

export function warnOfSpin(context: LoopContext, { advice }: EventOf<'spin.warned'>): Update {
  const { spin, reflection } = context.guards;
  // Only a proven repeat counts towards the end of the run. A judge merely advises.
  const counted = spin.period > 0 && { warnings: spin.warnings + 1, warnedAt: context.iteration };
  return advise(context, { spin: { ...spin, ...counted, streak: 0 }, reflection: reflection ?? 'standard' }, advice);
}

export function clearSpin(context: LoopContext): Update {
  const { spin } = context.guards;
  return advise(context, { spin: { ...spin, streak: 0, doublings: spin.doublings + 1 } });
}

export function noteReflection(context: LoopContext, { advice }: EventOf<'reflection.done'>): Update {
  return advise(context, { reflection: null }, advice);
}

export function noteVerification(context: LoopContext, { advice, missed }: EventOf<'verification.done'>): Update {
  const sendsBack = Boolean(context.outcome && missed);
  const sentBack = context.guards.verification.sentBack + Number(sendsBack);
  const update = advise(context, { verification: { at: context.iteration, asked: false, sentBack } }, advice);
  if (!sendsBack) return update;
  const value = 'Not delivered: this does not meet the goal yet.';
  return {
    ...update,
    outcome: null,
    history: addNotes(context.history, [{ kind: 'feedback', call: context.call - 1, value }]),
  };
}

export function notePerception(context: LoopContext, event: EventOf<'perception.done'>): Update {
  const { latest, doublings } = context.guards.perception;
  return advise(context, {
    perception: {
      at: context.iteration,
      doublings: event.changed ? 0 : doublings + 1,
      latest: event.perception ?? latest,
    },
  });
}

export function limitReached({ meter, run }: LoopContext, spent = meter.spent): Outcome {
  if (spent) {
    const message = `The ${spent === 'ms' ? 'time' : 'token'} budget is spent.`;
    return failed(null, 'budget', { name: 'BudgetError', message });
  }
  const message = `The limit of ${run.settings.maxIterations} turns is reached.`;
  return failed(null, 'max_iterations', { name: 'IterationLimitError', message });
}
