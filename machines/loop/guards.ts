// What a guard's verdict does to the context.
import { addNotes } from '../history.js';
import { jsonToText } from '../json.js';
import { type Failure, failOutcome, type Outcome, type Reason, withEnding } from '../outcome.js';
import { abandonBatch, closeCall } from './batch.js';
import { isAtLimit, type LoopContext, type OpEvent, type RunFacts } from './context.js';
import type { Update } from './events.js';
import { applyChanges, applyOp, refuseCall } from './ops.js';
import { GROUPS, type GuardPlace, isWithUser, type Point, standsAt } from './position.js';
import { findUncheckedSteer } from './steering.js';
import { amendWords } from './words.js';

/** Whether the answer has to be held back, and not streamed, until its guards have passed it. */
export function holdsAnswer({ guards }: RunFacts): boolean {
  return guards.some((guard) => !guard.advisory && standsAt('answer')(guard));
}

/** Whether the model can still be asked for another answer. */
export function maySendBack(context: LoopContext, point: Point): boolean {
  if (point === 'question')
    return context.held?.kind === 'question' && context.held.wait.kind !== 'job' && !isAtLimit(context);
  return point === 'answer' && context.outcome?.status === 'completed' && !isAtLimit(context);
}

/** Withdraws the run's outcome so that it takes another turn, and tells the model why its answer wasn't delivered. */
export function sendBack({ history, call }: LoopContext, why: string): Update {
  const note = { kind: 'feedback', call: Math.max(0, call - 1), value: `Not delivered: ${why}` } as const;
  return { outcome: null, history: addNotes(history, [note]) };
}

export function applyVerdict(before: LoopContext, op: OpEvent, by: GuardPlace & { reason?: Reason }): Update {
  const { point, guard, reason = 'guard' } = by;
  const { at } = GROUPS[point];
  const { feedback, ...changes } = op;
  // When no call is under way, a guard's notes are filed under the last call.
  const isAtCall = at === 'action' || point === 'remark' || point === 'question';
  const call = isAtCall || (point === 'reply' && before.action) ? before.call : Math.max(0, before.call - 1);
  const context = { ...before, ...applyChanges({ ...before, call }, at === 'input' ? op : changes) };
  if (at === 'answer' && !isWithUser(point)) return { ...context, ...judgeAnswer(context, op, by, reason) };
  if (at === 'answer' && op.type !== 'op.Fail') return { ...context, ...amendWords(context, op) };

  const stopped =
    (at === 'action' || point === 'remark') &&
    refuseCall(context, call, feedback ?? `Not done: the guard "${guard}" stopped it.`);
  const told = { ...context, ...stopped };
  if (op.type === 'op.Continue') {
    if (at === 'action') return { ...told, ...closeCall(told) };
    if (at === 'input' || feedback === undefined) return told;
    return { ...told, nextTurn: { ...told.nextTurn, advice: [...(told.nextTurn.advice ?? []), jsonToText(feedback)] } };
  }
  const { answer, output, note, diagnostic } = op as Outcome & OpEvent;
  const ending = { answer, output, note, diagnostic };
  const ended = applyOp(abandonBatch(told), { type: 'op.Exit', ...ending });
  const outcome = op.type === 'op.Fail' ? failOutcome(ended.outcome as Outcome, reason, op.error) : ended.outcome;
  return { ...ended, ...dropWords(before, point), outcome, action: null };
}

/** Drops the text that was being checked when a guard ends the run, so that neither the model nor the user gets it. */
function dropWords(context: LoopContext, point: Point | undefined): Update {
  if (point === 'input') return { refused: 0, ...(context.unchecked && { held: null, unchecked: [] }) };
  if (point === 'steer') return { refused: findUncheckedSteer(context)?.number };
  return context.held ? { held: null } : {};
}

function judgeAnswer(context: LoopContext, op: OpEvent, { point, guard: name }: GuardPlace, reason: Reason): Update {
  const outcome = context.outcome as Outcome;
  if (op.type === 'op.Exit') return { outcome: withEnding(outcome, op) };
  if (op.type === 'op.Fail') return { outcome: withEnding(withhold(outcome, reason, op.error), op) };
  if (maySendBack(context, point)) return sendBack(context, jsonToText(op.feedback ?? 'write another answer.'));
  if (context.run.guards.find((guard) => guard.name === name)?.advisory) return {};
  const message = `The guard "${name}" refused the answer, and it could not be sent back to the model.`;
  return { outcome: withhold(outcome, reason, { name: 'GuardError', message }) };
}

/** Fails the run after a guard has thrown. The call, text or answer that it was checking doesn't go ahead. */
export function applyCrash(context: LoopContext, error: Failure, point: Point | undefined): Update {
  const { outcome, call } = context;
  const isBeforeHandler = point === 'action' || point === 'gate' || point === 'remark';
  const stopped = isBeforeHandler && refuseCall(context, call, 'Not done: its guard failed.');
  return {
    ...abandonBatch({ ...context, ...stopped }),
    ...dropWords(context, point),
    action: null,
    outcome: outcome ? withhold(outcome, 'hook_error', error) : failOutcome(null, reasonOfCrash(error), error),
  };
}

export function reasonOfCrash({ name }: Failure): Reason {
  return name === 'BudgetError' ? 'budget' : 'hook_error';
}

export function withoutAnswer({
  answer: _answer,
  output: _output,
  diagnostic: _diagnostic,
  ...rest
}: Outcome): Outcome {
  return rest;
}

/**
 * Removes the answer and fails the run. A cancelled run stays cancelled, and the message of an earlier error is kept.
 */
function withhold(outcome: Outcome, reason: Reason, error: Failure): Outcome {
  const bare = withoutAnswer(outcome);
  if (outcome.status === 'cancelled') return bare;
  return failOutcome(
    bare,
    reason,
    outcome.error ? { ...error, message: `${outcome.error.message} ${error.message}` } : error,
  );
}
