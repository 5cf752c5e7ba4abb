// Turns the chart's inner events into the public events of `events$`.
import { lastTurn } from '../../../machines/history.js';
import type { LoopContext } from '../../../machines/loop/context.js';
import { isAction, isOp, type LoopEvent } from '../../../machines/loop/events.js';
import { holdsWords } from '../../../machines/loop/words.js';
import { type Emit, THOUGHT_NODE } from '../../define/events.js';
import { streamWhole } from '../../define/text-stream.js';

/** Emits the public events for `cause`, once it has turned the context `before` into `after`. */
export function announce(
  cause: LoopEvent,
  before: LoopContext,
  after: LoopContext,
  emit: Emit,
  holdsAnswer: boolean,
): void {
  const { calls } = (isAction(cause) && cause.turn) || lastTurn(before.history);
  const call = calls[before.call];
  if (isAction(cause) && call) {
    const isHeld = (holdsAnswer && cause.action.answers) || (holdsWords(after.run) && cause.action.asks);
    const params = isHeld ? {} : (cause.action.params ?? call.args);
    emit({
      type: 'action',
      name: call.action,
      params,
      thought: lastTurn(after.history).thought || undefined,
      callId: call.id,
    });
  } else if (isOp(cause) && cause.by) {
    // A guard's verdict has an event of its own, so only its change to the vars is announced here.
    if (cause.vars || cause.unset) emit({ type: 'op', op: cause.type, vars: cause.vars, unset: cause.unset });
  } else if (isOp(cause)) {
    const { type, vars, unset, feedback, send } = cause;
    const note = 'note' in cause ? cause.note : undefined;
    const error = 'error' in cause ? cause.error : undefined;
    emit({ type: 'op', op: type, vars, unset, feedback, send, note, error, callId: call?.id });
  } else if (cause.type === 'handler.failed') {
    emit({
      type: 'action.failed',
      name: call?.action ?? '',
      error: cause.error,
      callId: call?.id,
      isUnknown: cause.isUnknown,
    });
  } else if (cause.type === 'child.ended') {
    const { runId, loop, status, reason } = cause.result;
    emit({ type: 'child.end', childId: runId, childLoop: loop, status, reason });
  }
  for (const move of cause.flow?.moves ?? []) emit({ type: 'flow', ...move });
  announceRemark(before, after, emit);
  if (after.timeline === before.timeline) return;
  for (const { name, data } of after.timeline.slice(before.timeline.length)) emit({ type: 'timeline', name, data });
}

/** A remark that had guards to pass didn't stream as it was written, so it is sent whole once it is in the history. */
function announceRemark(before: LoopContext, after: LoopContext, emit: Emit): void {
  const [was, { iteration, thought }] = [lastTurn(before.history), lastTurn(after.history)];
  const isNew = thought !== '' && (was.iteration !== iteration || was.thought === '');
  if (isNew && holdsWords(after.run))
    streamWhole(emit, { nodeId: THOUGHT_NODE, contentType: 'text/markdown' }, thought);
}
