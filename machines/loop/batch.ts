// How `parallel` calls are gathered into a batch and run, how their results are applied, and how any call is closed.
import { lastTurn } from '../history.js';
import { jsonToText } from '../json.js';
import type { Backlog, BatchCall, CallResult, LoopContext, VerifiedAction } from './context.js';
import type { EventOf, Update } from './events.js';
import { applyChanges, listPatchedVars, refuseCall } from './ops.js';

export function isParallel({ history, call }: LoopContext): boolean {
  return lastTurn(history).calls[call]?.parallel === true;
}

/**
 * Adds the current call, which has passed its checks, to the batch. There it waits for the `parallel` calls after it.
 */
export function addToBatch({ batch, call, step, action }: LoopContext): Update {
  const { resumeAt, ...admitted } = action as VerifiedAction;
  // The gate rewinds the guards' states to what they were before a call, so every call after a stale one has to pass
  // the gate too.
  const isStale = resumeAt === undefined && batch.some((entry) => entry.action.isStale);
  const entry = { call, step, action: isStale ? { ...admitted, isStale } : admitted };
  return {
    batch: [...batch, entry].sort((a, b) => a.call - b.call),
    call: resumeAt ?? call + 1,
    step: step + 1,
    action: null,
  };
}

/**
 * Returns the calls of the batch that are running. A call starts only after the step that made room for it is stored,
 * so after a crash these are the only ones that may have begun.
 */
export function listRunningCalls({ batch, run }: LoopContext): BatchCall[] {
  return batch.filter(({ result, action }) => !result && !action.isStale).slice(0, run.settings.concurrency);
}

/** Returns the context as the handler of one call in the batch sees it. */
export function narrowToCall(context: LoopContext, { call, step, action }: BatchCall): LoopContext {
  return { ...context, call, step, action, batch: [] };
}

export function noteResult(context: LoopContext, { call, result }: EventOf<'call.ended'>): Update {
  const calls = context.batch.map((entry) => (entry.call === call ? { ...entry, result } : entry));
  return calls.some((entry) => !entry.result) ? { batch: calls } : closeBatch({ ...context, batch: calls });
}

/** Moves a batch whose calls all have results into the backlog, from which the results are applied one at a time. */
export function closeBatch({ batch, call }: LoopContext): Update {
  return { batch: [], ...applyNext({ calls: batch, next: call, patched: [] }) };
}

/** Finishes the current call, and moves on to the next result in the backlog or the next call of the reply. */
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

/** Returns the `parallel` calls that are running, or whose results have yet to be applied. */
export function callsSideBySide({ batch, backlog }: LoopContext): readonly BatchCall[] {
  return backlog?.calls ?? batch;
}

/**
 * Returns the next result in the backlog, without changes that conflict with an earlier one. Its handler has run, so it
 * applies even if an earlier call has ended the run, but then it can't exit, spawn or wait.
 */
export function prepareNextResult({ backlog, outcome }: LoopContext): CallResult {
  const { calls, patched } = backlog as Backlog;
  const given = withoutConflicts(calls[0]?.result as CallResult, patched);
  if (!outcome || !['op.Exit', 'op.Spawn', 'op.Wait'].includes(given.type)) return given;
  return { ...given, type: 'op.Continue' };
}

function withoutConflicts(result: CallResult, patched: readonly string[]): CallResult {
  if (result.type === 'handler.failed' || result.type === 'stage.crashed') return result;
  const conflicts = listPatchedVars(result).filter((name) => patched.includes(name));
  if (conflicts.length === 0) return result;
  const { vars: _vars, unset: _unset, feedback, ...rest } = result;
  const warning = `This call ran, but its change to the vars was not applied: a call beside it had already changed ${conflicts.join(', ')}. Make such calls in separate replies.`;
  return { ...rest, feedback: feedback === undefined ? warning : `${jsonToText(feedback)}\n${warning}` };
}

/**
 * Closes a batch when the run ends in the middle of it. Finished calls keep their results. The others are noted as cut
 * off or as not done, so that none looks as if it succeeded.
 */
export function abandonBatch(context: LoopContext, started: readonly BatchCall[] = []): LoopContext {
  const { batch, backlog } = context;
  if (!backlog && batch.length === 0) return context;
  let now: LoopContext = { ...context, backlog: backlog ?? { calls: [], next: 0, patched: [] } };
  // A call whose result has already gone to the chart needs nothing more here.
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

/** Removes the first result from the backlog, now that it has gone to the chart as an event. */
export function takeResult({ backlog }: LoopContext): Update {
  const [first, ...later] = backlog?.calls ?? [];
  if (!backlog || !first?.result) return {};
  const { result: _result, ...taken } = first;
  return { backlog: { ...backlog, calls: [taken, ...later] } };
}
