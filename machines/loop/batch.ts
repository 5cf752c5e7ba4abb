// Calls side by side, and the end of any call.
import { lastTurn } from '../history.js';
import { textOf } from '../json.js';
import type { Backlog, BatchCall, CallResult, LoopContext, VerifiedAction } from './context.js';
import type { EventOf, Update } from './events.js';
import { applyChanges, patchedBy, refuseCall } from './ops.js';

export function isParallel({ history, call }: LoopContext): boolean {
  return lastTurn(history).calls[call]?.parallel === true;
}

/** The call at work has been admitted, and waits for its neighbours. */
export function addToBatch({ batch, call, step, action }: LoopContext): Update {
  const { resumeAt, ...admitted } = action as VerifiedAction;
  // A guard's state is rewound for each call that passes the gate, so every call after a stale one has to pass it too.
  const isStale = resumeAt === undefined && batch.some((entry) => entry.action.isStale);
  const entry = { call, step, action: isStale ? { ...admitted, isStale } : admitted };
  return {
    batch: [...batch, entry].sort((a, b) => a.call - b.call),
    call: resumeAt ?? call + 1,
    step: step + 1,
    action: null,
  };
}

/** A call starts only once the step that made room for it is stored, so after a crash no other has begun. */
export function callsAtWork({ batch, run }: LoopContext): BatchCall[] {
  return batch.filter(({ result, action }) => !result && !action.isStale).slice(0, run.settings.concurrency);
}

/** The context as that call's handler sees it. */
export function contextOfCall(context: LoopContext, { call, step, action }: BatchCall): LoopContext {
  return { ...context, call, step, action, batch: [] };
}

export function noteResult(context: LoopContext, { call, result }: EventOf<'call.ended'>): Update {
  const calls = context.batch.map((entry) => (entry.call === call ? { ...entry, result } : entry));
  return calls.some((entry) => !entry.result) ? { batch: calls } : closeBatch({ ...context, batch: calls });
}

/** Every call of the batch has its result, and those begin to apply. */
export function closeBatch({ batch, call }: LoopContext): Update {
  return { batch: [], ...applyNext({ calls: batch, next: call, patched: [] }) };
}

/** The call at work is done with. */
export function closeCall({ backlog, call, action }: LoopContext): Update {
  return backlog
    ? applyNext({ ...backlog, calls: backlog.calls.slice(1) })
    : { call: action?.resumeAt ?? call + 1, action: null, wait: null };
}

function applyNext(backlog: Backlog): Update {
  const [first] = backlog.calls;
  return first
    ? { backlog, call: first.call, action: first.action, wait: null }
    : { backlog: null, call: backlog.next, action: null, wait: null };
}

/** The calls that run or ran side by side, for as long as any of their results has yet to apply. */
export function callsSideBySide({ batch, backlog }: LoopContext): readonly BatchCall[] {
  return backlog?.calls ?? batch;
}

/** The next result, as far as it can still apply. Its handler has run, so it counts even after another has ended the run. */
export function resultToApply({ backlog, outcome }: LoopContext): CallResult {
  const { calls, patched } = backlog as Backlog;
  const given = withoutConflicts(calls[0]?.result as CallResult, patched);
  if (!outcome || !['op.Exit', 'op.Spawn', 'op.Wait'].includes(given.type)) return given;
  return { ...given, type: 'op.Continue' };
}

function withoutConflicts(result: CallResult, patched: readonly string[]): CallResult {
  if (result.type === 'handler.failed' || result.type === 'stage.crashed') return result;
  const conflicts = patchedBy(result).filter((name) => patched.includes(name));
  if (conflicts.length === 0) return result;
  const { vars: _vars, unset: _unset, feedback, ...rest } = result;
  const warning = `This call ran, but its change to the vars was not applied: a call beside it had already changed ${conflicts.join(', ')}. Make such calls in separate replies.`;
  return { ...rest, feedback: feedback === undefined ? warning : `${textOf(feedback)}\n${warning}` };
}

/** The run ends in the middle of a batch. What its finished calls did is kept, and no other looks as if it was done. */
export function abandonBatch(context: LoopContext, started: readonly BatchCall[] = []): LoopContext {
  const { batch, backlog } = context;
  if (!backlog && batch.length === 0) return context;
  let now: LoopContext = { ...context, backlog: backlog ?? { calls: [], next: 0, patched: [] } };
  // Once a result has gone to the chart, that call is like any other.
  for (const entry of backlog?.calls.filter(({ result }) => result) ?? batch) {
    const { call, result } = entry;
    if (result && result.type !== 'stage.crashed')
      now = {
        ...now,
        ...applyChanges({ ...now, call }, withoutConflicts(result, now.backlog?.patched ?? []) as never),
      };
    else if (result || started.includes(entry))
      now = { ...now, ...applyChanges({ ...now, call }, { feedback: 'It was cut off, and its outcome is unknown.' }) };
    else now = { ...now, ...refuseCall(now, call, 'Not done: the run ended first.') };
  }
  return { ...now, batch: [], backlog: null };
}

/** Takes the result that has gone to the chart out of the backlog. */
export function takeResult({ backlog }: LoopContext): Update {
  const [first, ...later] = backlog?.calls ?? [];
  if (!backlog || !first?.result) return {};
  const { result: _result, ...taken } = first;
  return { backlog: { ...backlog, calls: [taken, ...later] } };
}
