// Calls side by side, and the end of any call.
import { lastTurn } from '../history.js';
import { textOf } from '../json.js';
import type { Batch, BatchCall, CallResult, LoopContext, VerifiedAction } from './context.js';
import type { EventOf, Update } from './events.js';
import { applyChanges, patchedBy, refuseCall } from './ops.js';

export function isParallel({ history, call }: LoopContext): boolean {
  return lastTurn(history).calls[call]?.parallel === true;
}

/** The call at work has been admitted, and waits for its neighbours. */
export function addToBatch({ batch, call, step, action }: LoopContext): Update {
  const calls = [...(batch?.calls ?? []), { call, step, action: action as VerifiedAction }];
  return { batch: { calls }, call: call + 1, step: step + 1, action: null };
}

/** A call starts only once the step that made room for it is stored, so after a crash no other has begun. */
export function callsAtWork({ batch, run }: LoopContext): BatchCall[] {
  return (batch?.calls ?? []).filter(({ result }) => !result).slice(0, run.settings.concurrency);
}

/** The context as that call's handler sees it. */
export function contextOfCall(context: LoopContext, { call, step, action }: BatchCall): LoopContext {
  return { ...context, call, step, action, batch: null };
}

export function noteResult(context: LoopContext, { call, result }: EventOf<'call.ended'>): Update {
  const calls = (context.batch as Batch).calls.map((entry) => (entry.call === call ? { ...entry, result } : entry));
  if (calls.some((entry) => !entry.result)) return { batch: { calls } };
  return applyNext(calls, { next: context.call, patched: [] });
}

/** The call at work is done with. */
export function closeCall({ batch, call }: LoopContext): Update {
  return batch?.applying
    ? applyNext(batch.calls.slice(1), batch.applying)
    : { call: call + 1, action: null, wait: null };
}

function applyNext(calls: readonly BatchCall[], applying: NonNullable<Batch['applying']>): Update {
  const [first] = calls;
  return first
    ? { batch: { calls, applying }, call: first.call, action: first.action, wait: null }
    : { batch: null, call: applying.next, action: null, wait: null };
}

/** The next result, as far as it can still apply. Its handler has run, so it counts even after another has ended the run. */
export function resultToApply({ batch, outcome }: LoopContext): CallResult {
  const { calls, applying } = batch as Batch;
  const given = withoutConflicts(calls[0]?.result as CallResult, applying?.patched ?? []);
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
  const { batch } = context;
  if (!batch) return context;
  // Once a result has gone to the chart, that call is like any other.
  const isApplied = (entry: BatchCall): boolean => batch.applying !== undefined && entry.result === undefined;
  let now: LoopContext = { ...context, batch: { ...batch, applying: batch.applying ?? { next: 0, patched: [] } } };
  for (const entry of batch.calls.filter((candidate) => !isApplied(candidate))) {
    const { call, result } = entry;
    if (result && result.type !== 'stage.crashed')
      now = {
        ...now,
        ...applyChanges({ ...now, call }, withoutConflicts(result, now.batch?.applying?.patched ?? []) as never),
      };
    else if (result || started.includes(entry))
      now = { ...now, ...applyChanges({ ...now, call }, { feedback: 'It was cut off, and its outcome is unknown.' }) };
    else now = { ...now, ...refuseCall(now, call, 'Not done: the run ended first.') };
  }
  return { ...now, batch: null };
}

/** Takes the result that has gone to the chart out of the batch. */
export function takeResult({ batch }: LoopContext): Update {
  const [first, ...later] = batch?.calls ?? [];
  if (!batch?.applying || !first?.result) return {};
  const { result: _result, ...taken } = first;
  return { batch: { ...batch, calls: [taken, ...later] } };
}
