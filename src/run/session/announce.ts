// The public events that tell of the chart's own.
import { lastTurn } from '../../../machines/history.js';
import type { LoopContext } from '../../../machines/loop/context.js';
import { isAction, isOp, type LoopEvent } from '../../../machines/loop/events.js';
import type { Emit } from '../../define/events.js';

/** Called once `cause` has taken effect, and has turned `before` into `after`. */
export function announce(
  cause: LoopEvent,
  before: LoopContext,
  after: LoopContext,
  emit: Emit,
  holdsAnswer: boolean,
): void {
  const { calls, thought } = (isAction(cause) && cause.turn) || lastTurn(before.history);
  const call = calls[before.call];
  if (isAction(cause) && call) {
    const params = holdsAnswer && cause.action.answers ? {} : (cause.action.params ?? call.args);
    emit({ type: 'action', name: call.action, params, thought: thought || undefined, callId: call.id });
  } else if (isOp(cause) && cause.by) {
    // A guard has its own event, so only its patch is news.
    if (cause.vars || cause.unset) emit({ type: 'op', op: cause.type, vars: cause.vars, unset: cause.unset });
  } else if (isOp(cause)) {
    const { type, vars, unset, feedback } = cause;
    const note = 'note' in cause ? cause.note : undefined;
    const error = 'error' in cause ? cause.error : undefined;
    emit({ type: 'op', op: type, vars, unset, feedback, note, error, callId: call?.id });
  } else if (cause.type === 'handler.failed') {
    emit({ type: 'action.failed', name: call?.action ?? '', error: cause.error, callId: call?.id });
  } else if (cause.type === 'child.ended') {
    const { runId, loop, status, reason } = cause.result;
    emit({ type: 'child.end', childId: runId, childLoop: loop, status, reason });
  }
  if (after.timeline === before.timeline) return;
  for (const { name, data } of after.timeline.slice(before.timeline.length)) emit({ type: 'timeline', name, data });
}
