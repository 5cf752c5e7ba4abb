// The public events that tell of the chart's own.
import { lastTurn } from '../../../machines/history.js';
import type { LoopContext } from '../../../machines/loop/context.js';
import { isAction, isOp, type LoopEvent } from '../../../machines/loop/events.js';
import type { Emit } from '../../define/events.js';

/** Called once `cause` has taken effect, and has turned `before` into `after`. */
export function announce(cause: LoopEvent, before: LoopContext, after: LoopContext, emit: Emit): void {
  if (isAction(cause)) {
    const { calls, thought } = lastTurn(after.history);
    const call = calls[after.call];
    if (call)
      emit({
        type: 'action',
        name: call.action,
        params: cause.action.params ?? call.args,
        thought: thought || undefined,
        callId: call.id,
      });
  } else if (isOp(cause)) {
    const { type, vars, unset, feedback } = cause;
    const note = 'note' in cause ? cause.note : undefined;
    emit({ type: 'op', op: type, vars, unset, feedback, note, error: 'error' in cause ? cause.error : undefined });
  } else if (cause.type === 'handler.failed') {
    emit({
      type: 'action.failed',
      name: lastTurn(before.history).calls[before.call]?.action ?? '',
      error: cause.error,
    });
  } else if (cause.type === 'child.ended') {
    const { runId, loop, status, reason } = cause.result;
    emit({ type: 'child.end', childId: runId, childLoop: loop, status, reason });
  }
  if (after.timeline === before.timeline) return;
  for (const { name, data } of after.timeline.slice(before.timeline.length)) emit({ type: 'timeline', name, data });
}
